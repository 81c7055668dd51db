"""The model file against its specification, and what the reader refuses."""

import json
import pickle
import re
from pathlib import Path

import format_reference
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from support import correlated

import eigenpipe as ep

GOLDEN = Path(__file__).parents[1] / "golden"
MODELS = sorted(path.stem for path in GOLDEN.glob("*.json") if not path.stem.startswith("summary"))


def golden(name):
    return (GOLDEN / f"{name}.safetensors").read_bytes()


def expected(name):
    values = json.loads((GOLDEN / f"{name}.json").read_text("utf-8"))
    return {key: np.array(value, float) for key, value in values.items()}


@pytest.mark.parametrize("name", MODELS)
def test_golden_models_give_their_outputs(name):
    model, answers = ep.from_bytes(golden(name)), expected(name)
    for dtype, tolerance in [(np.float64, 1e-13), (np.float32, 1e-5)]:
        found = model.transform(answers["input"].astype(dtype))
        np.testing.assert_allclose(found, answers["output"], rtol=tolerance, atol=tolerance)
    if "restored" in answers:
        restored = model.inverse_transform(answers["output"])
        np.testing.assert_allclose(restored, answers["restored"], rtol=1e-13, atol=1e-13)
    else:
        with pytest.raises(ValueError, match="without an inverse"):
            model.inverse_transform(answers["output"])


def test_format_2_has_a_golden_file_for_each_kind_of_step():
    page = (GOLDEN.parents[1] / "docs" / "format.md").read_text("utf-8")
    rows = re.findall(
        r"^\| (`.*?`) \|", page[page.index("| `kind`") : page.index("Each part")], re.M
    )
    kinds = {*re.findall(r"\w+", " ".join(rows[1:])), "branches", "lookup"}
    entries = [format_reference.read(golden(name))[0] for name in MODELS]
    steps = json.dumps([own["content"]["steps"] for own in entries if own["format"] == 2])
    assert kinds == set(re.findall(r'"kind": "(\w+)"', steps))


def test_golden_metadata():
    assert ep.from_bytes(golden("metadata")).metadata_ == {"by": "µ", "runs": [1, 2.5, None]}


def test_golden_labels_keep_their_types():
    assert list(ep.from_bytes(golden("affine")).feature_names_in_) == ["height", 7, 'µ "x"']


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("summary*.json")))
def test_golden_summaries_give_their_moments(name):
    summary, answers = ep.Summary.from_bytes(golden(name)), expected(name)
    assert summary.n_samples == answers["count"]
    np.testing.assert_allclose(summary.mean, answers["mean"], atol=1e-13)
    np.testing.assert_allclose(summary.covariance, answers["covariance"], atol=1e-13)


def test_the_specification_is_enough_to_read_a_summary():
    (entry, tensors), answers = format_reference.read(golden("summary")), expected("summary")
    count = entry["content"]["count"]
    covariance = tensors["comoments"] * count / (count - 1)
    np.testing.assert_allclose(tensors["origin"] + tensors["offset"], answers["mean"])
    np.testing.assert_allclose(covariance, answers["covariance"][np.triu_indices(3)])
    np.testing.assert_allclose(tensors["squares"], tensors["comoments"][[0, 3, 5]])


def test_the_specification_is_enough_to_apply_a_new_file():
    X = correlated()
    stages = [ep.Impute(), ep.Log1p(), ep.Whiten(0.1), ep.Normalize(), ep.PCA(3, whiten=True)]
    pipe = ep.Pipeline(stages).fit(X)
    data, Z = pipe.to_bytes(), pipe.transform(X)
    np.testing.assert_allclose(format_reference.transform(data, X), Z, atol=1e-12)
    restored = format_reference.inverse_transform(data, Z)
    np.testing.assert_allclose(restored, pipe.inverse_transform(Z), atol=1e-12)


def test_the_safetensors_package_opens_the_file(tmp_path):
    pca = ep.PCA(2).fit(correlated())
    pca.save(tmp_path / "model")
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        assert json.loads(file.metadata()["eigenpipe"])["format"] == 2
        np.testing.assert_array_equal(file.get_tensor("steps.0.matrix"), pca.components_.T)


@pytest.mark.parametrize(
    ("name", "read"), [("affine", ep.from_bytes), ("summary", ep.Summary.from_bytes)]
)
def test_every_truncation_and_every_flipped_bit_is_refused(name, read):
    data = golden(name)
    for position in range(len(data)):
        with pytest.raises(ValueError, match=r"damaged|cut short"):
            read(data[:position])
        for bit in range(8):
            flipped = bytearray(data)
            flipped[position] ^= 1 << bit
            with pytest.raises(ValueError, match=r"damaged|newer"):
                read(bytes(flipped))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an eigenpipe model file.*empty"),
        (b"height,width\n1,2\n", "not an eigenpipe model"),
        (b'{"abcd":{"a": 1}}', "not an eigenpipe model"),
        (pickle.dumps(list(range(9))), "not an eigenpipe model"),
        (safetensors.numpy.save({"w": np.ones(3)}), "not an eigenpipe model.*safetensors"),
        (golden("summary"), "not an eigenpipe model.*summary"),
        (golden("affine")[:-8], "damaged.*truncated"),
        (golden("affine") + b"\0", "damaged"),
        (golden("affine")[:-1] + b"\1", "damaged.*checksum"),
        (golden("affine").replace(rb"format\":1", rb"format\":3"), "format 3.*newer.*Upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_called_what_it_is(data, message):
    with pytest.raises(ValueError, match=message):
        ep.from_bytes(data)


def altered(name="affine", content=(), description=(), tensors=(), envelope=(), **metadata):
    """A golden file with parts replaced, and a right checksum. A tensor of None is dropped."""
    entry, stored = format_reference.read(golden(name))
    entry["content"]["description"].update(description)
    entry["content"].update(content)
    entry.update(envelope)
    stored.update(tensors)
    kept = {name: tensor for name, tensor in stored.items() if tensor is not None}
    return format_reference.write(entry, kept, **metadata)


COSINE = {"kind": "kernel", "kernel": {"name": "cosine"}}


def with_inverses(depth):
    return COSINE | {"inverse": with_inverses(depth - 1)} if depth else COSINE


def bare_steps(count, width):
    content = {"n_inputs": width, "steps": [{"kind": "affine"}, {"kind": "log1p"}] * (count // 2)}
    return {"name": "log1p", "content": content, "tensors": {"attributes.mean": np.ones(width)}}


def branches(columns, steps, n_inputs=3):
    return {
        "kind": "branches",
        "branches": {"n_inputs": n_inputs, "columns": columns, "steps": steps},
    }


def nested_branches(depth):
    return branches([[0, 1, 2]], [[nested_branches(depth - 1)] if depth > 1 else []])


def only(*steps):
    return {"name": "log1p", "content": {"steps": steps}}


def cosine(**changes):
    return {"name": "kernel_cosine", "content": {"steps": [COSINE | changes]}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"envelope": {"extra": 1}}, "unknown field `extra`"),
        ({"content": {"extra": 1}}, "unknown field `extra`"),
        ({"description": {"extra": 1}}, "description"),
        ({"extra": "1"}, "other than eigenpipe's"),
        (cosine(extra=1), "unknown field `extra`"),
        (cosine(kind="affine"), "not those of its kind"),
        (cosine(kind="softmax"), "unknown variant `softmax`"),
        (cosine(kernel={"name": "cosine", "gamma": 1}), "no parameters"),
        (cosine(kernel={"name": "rbf", "gamma": -1}), "gamma must be positive"),
        (cosine(**with_inverses(5)), "nested over 4"),
        ({"tensors": {"steps.9.scale": np.ones(3)}}, "no step uses"),
        ({"tensors": {"steps.0.scale": np.ones(4)}}, "4 entries for 3 columns"),
        ({"tensors": {"steps.0.scale": np.ones((3, 1))}}, "1-dimensional"),
        ({"tensors": {"steps.0.scale": np.full(3, np.nan)}}, "finite float64"),
        ({"tensors": {"steps.0.scale": np.ones(3, np.float32)}}, "finite float64"),
        ({"tensors": {"steps.1.matrix": (3, 0)}}, "is empty"),
        ({"tensors": {"attributes.x": (0, 2**40)}}, "is empty"),
        ({"tensors": {"attributes.x": (0,) * 33}}, "over 32 axes"),
        ({"name": "impute", "tensors": {"steps.0.fill": None}}, "missing"),
        ({"name": "log1p", "content": {"n_inputs": 2**40}}, "input columns"),
        ({"name": "log1p", "content": {"n_inputs": 0}}, "at least one input"),
        ({"content": {"labels": ["a", "b"]}}, "label of its own"),
        ({"content": {"labels": ["a", "b", "a"]}}, "label of its own"),
        (only(branches([[3]], [[]])), "out of range"),
        (only(branches([[0]], [])), "not those of its kind"),
        (only(branches([[0]], [[]], 2**60)), "the groups are for"),
        (only(nested_branches(17)), "nested over 16"),
        (only(branches([[0]], [[{"kind": "log1p"}] * 2**16])), "steps in all"),
        (only(branches([[0] * 5000], [[{"kind": "affine"}] * 5000])), "columns in all"),
        (only(branches([[0] * 5000], [[]]), *[{"kind": "affine"}] * 4000), "columns in all"),
        ({"name": "lookup", "tensors": {"steps.0.0.0.0.keys": np.ones(3)}}, "ascend"),
        ({"name": "lookup", "tensors": {"steps.0.0.0.0.rows": np.full(5, 4.0)}}, "needs a row"),
        ({"content": {"levels": [[3, ["a"]]]}}, "out of order"),
        ({"content": {"levels": [[0, [1, True]]]}}, "occurs twice"),
        ({"content": {"levels": [[0, ["a" * 70_000]]]}}, "over 65536 bytes"),
        ({"content": {"output_names": {"listed": ["a"]}}}, "output columns"),
        ({"content": {"output_names": "inputs"}}, "output columns"),
        (bare_steps(4098, 3), "over the limit of 4096"),
        (bare_steps(66, 20_000), "66 steps are over the limit"),
        ({"description": {"config": json.loads("[" * 200 + "]" * 200)}}, "recursion limit"),
        ({"description": {"config": [1]}}, "stages cannot be read"),
        ({"description": {"pca": 0}}, "position of its PCA"),
        ({"description": {"pca": 9}}, "position of its PCA"),
        ({"description": {"n_samples": 0}}, "number of rows"),
        ({"description": {"prefix": None}}, "output columns"),
        ({"description": {"prefix": "x" * 1000}}, "output columns"),
        ({"tensors": {"attributes.mean": np.ones(2)}}, "'mean'"),
        ({"tensors": {"attributes.explained_variance": np.ones(3)}}, "'explained_variance'"),
        ({"tensors": {"attributes.explained_variance": -np.ones(2)}}, "'explained_variance'"),
        ({"tensors": {"attributes.total_variance": np.ones(2)}}, "'total_variance'"),
        ({"tensors": {"attributes.ranks": np.array([0.0, 99])}}, "'ranks'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_right_checksum_excuses_nothing(changes, message):
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        ep.from_bytes(altered(**changes))


def test_a_header_over_the_limit_is_refused():
    with pytest.raises(ValueError, match="header of at most"):
        ep.from_bytes((2**26 + 1).to_bytes(8, "little") + golden("affine")[8:])


@pytest.mark.parametrize(("count", "width"), [(4096, 3), (64, 20_000)])
def test_a_file_at_the_limits_works(count, width):
    data, x = altered(**bare_steps(count, width)), np.ones((1, width))
    np.testing.assert_allclose(
        ep.from_bytes(data).transform(x), format_reference.transform(data, x)
    )


def test_groups_nested_to_the_limit_work():
    data = altered(**only(*[nested_branches(16)] * 20), description={"prefix": "p"})
    np.testing.assert_array_equal(ep.from_bytes(data).transform(np.eye(3)), np.eye(3))


def test_what_could_not_be_read_is_not_written():
    pipe = ep.Pipeline([ep.Log1p()] * 65).fit(correlated(2, 20_000))
    with pytest.raises(ValueError, match="cannot write the model: 65 steps"):
        pipe.to_bytes()


def test_an_absent_attribute_is_named_when_it_is_wanted():
    absent = {"attributes.mean": None, "attributes.explained_variance": None}
    model = ep.from_bytes(altered(tensors=absent))
    assert model.transform(np.ones(3)).shape == (2,)
    with pytest.raises(AttributeError, match="no explained_variance_"):
        _ = model.loadings_
    with pytest.raises(ValueError, match=r"needs the fitted attribute '\w+'"):
        ep.diagnostics.hotelling_t2(model, np.ones(3))


@given(
    st.sampled_from(sorted(format_reference.read(golden("affine"))[1])),
    st.none() | st.lists(st.integers(0, 3), max_size=3).map(np.ones),
)
def test_any_tensor_may_be_absent_or_misshapen(name, tensor):
    try:
        model = ep.from_bytes(altered(tensors={name: tensor}))
    except ValueError as error:
        assert "damaged" in str(error)  # noqa: PT017
        return
    assert model.inverse_transform(model.transform(np.ones(3))).shape == (3,)
    for attribute in ("mean_", "loadings_", "explained_variance_ratio_", "noise_variance_"):
        assert np.isfinite(getattr(model, attribute, 0)).all()
