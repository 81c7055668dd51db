"""The repr, the notebook view and the table for the terminal."""

from dataclasses import dataclass
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from support import correlated, exact_pca, with_spectrum

import eigenpipe as ep
from eigenpipe import describe

AWKWARD = ["<script>alert(1)</script>", '"><img src=x>', "a\x1b[2Jb\nc\u202e", "$5 & $6"]


@dataclass
class Halve(ep.Stage):
    factor: float = 0.5

    def learn(self, summary):
        return ep.Affine(scale=np.full(summary.n_features, self.factor))


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def table_rows(text):
    return [line.split() for line in text.split("\n\n")[1].splitlines()[1:]]


@pytest.mark.parametrize(
    "source",
    [
        "PCA()",
        "PCA(n_components=1.0, whiten=True)",
        "Scale(weights={'a': 2, 3: 0.5})",
        "Pipeline([Standardize(ddof=0), Pipeline([PCA(), TopK(k=2)]), Halve(factor=0.5)])",
    ],
)
def test_an_unfitted_stage_shows_the_call_that_made_it(source):
    assert repr(eval(source, vars(ep) | {"Halve": Halve})) == source


def test_a_fit_adds_the_widths_and_they_survive_saving():
    model = ep.Pipeline([ep.Center(), ep.PCA(2)]).fit(correlated(1200, 6))
    expected = "Pipeline([Center(), PCA(n_components=2)]) <fitted on 1,200 rows: 6 -> 2 columns>"
    assert repr(model) == repr(ep.from_bytes(model.to_bytes())) == expected


def test_large_parameters_are_cut_short_and_long_pipelines_wrap():
    weights = [np.ones(10**5), [1.0] * 10**5, dict.fromkeys(range(10**5), 2), pd.Series(range(99))]
    lines = repr(ep.Pipeline([ep.Scale(each) for each in weights])).splitlines()
    assert len(lines) == 6
    assert max(map(len, lines)) < 150


def test_looking_at_a_stream_does_not_solve_it():
    calls = []

    class Counted(ep.Stage):
        def learn(self, summary):
            calls.append(summary.n_samples)
            return ep.Affine(center=summary.mean)

    model = ep.Pipeline([Counted(), ep.PCA(2)]).partial_fit(correlated()[:1])
    assert "1 row of 6 columns" in repr(model)
    assert "201 rows of 6 columns" in model.partial_fit(correlated())._repr_html_()
    assert not calls
    assert model.n_components_ == 2
    assert "6 -> 2" in repr(model)


def test_broken_stages_can_still_be_shown():
    class Forgetful(ep.Stage):
        def __init__(self, size):
            pass

    class Unspeakable:
        def __repr__(self):
            raise RuntimeError

    loop = ep.Pipeline([ep.PCA()])
    loop.stages.append(loop)
    for stage, expected in [
        (Forgetful(3), "Forgetful(...)"),
        (ep.PCA(Unspeakable()), "PCA(n_components=<Unspeakable>)"),
        (ep.Pipeline(None), "Pipeline(stages=None)"),
        (ep.Pipeline([]), "Pipeline([])"),
        (loop, "Pipeline([PCA(), ...])"),
    ]:
        assert repr(stage) == expected
        assert "not fitted" in Page(stage._repr_html_()).text


def test_a_plugin_that_is_not_imported_shows_its_name(monkeypatch):
    data = ep.Pipeline([Halve(), ep.PCA(2)]).fit(correlated()).to_bytes()
    monkeypatch.delitem(ep._params.REGISTRY, Halve._qualified_name)
    assert "UnknownStage('test_display.Halve')" in repr(ep.from_bytes(data))


def test_labels_stay_text():
    frame = pd.DataFrame(correlated(columns=4), columns=AWKWARD)
    model = ep.Pipeline([ep.Scale(dict.fromkeys(AWKWARD, 2)), ep.PCA(standardize=True)]).fit(frame)
    page, table = Page(model._repr_html_()), describe(model)
    assert page.tags == {"div", "b", "span", "code", "table", "tr", "th", "td", "bdi"}
    for text in (page.text, table):
        assert all(line.isprintable() for line in text.split("\n"))
        for label in [AWKWARD[0], AWKWARD[1], r"a\x1b[2Jb\nc\u202e", AWKWARD[3]]:
            assert f"{label} +" in text or f"{label} -" in text


def test_the_table_holds_eigenvalues_shares_and_the_strongest_columns():
    X = with_spectrum(50, [5, 3, 1.5, 0.5])
    model = ep.Pipeline([ep.PCA(3), ep.DropLeading(1), ep.Whiten()]).fit(X)
    text = describe(model, labels="abcd", strongest=1)
    rows = table_rows(text)
    assert [row[:4] for row in rows] == [
        ["PC2", "3.000", "30.0%", "30.0%"],
        ["PC3", "1.500", "15.0%", "45.0%"],
    ]
    for row, value, axis in zip(rows, [3, 1.5], exact_pca(X)[1][1:], strict=False):
        assert row[4:] == ["abcd"[abs(axis).argmax()], f"+{abs(axis).max() * value**0.5:.2f}"]
    assert text.endswith("2 components kept, with 45.0% of the variance.")


def test_a_long_table_says_what_it_leaves_out():
    text = describe(ep.PCA().fit(correlated(columns=30)))
    assert len(table_rows(text)) == 20
    assert text.endswith("30 components kept, with 100.0% of the variance; the first 20 are shown.")


def test_input_labels_are_not_put_on_columns_that_were_mixed():
    frame = pd.DataFrame(correlated(columns=3), columns=["height", "weight", "age"])
    assert "height" in describe(ep.PCA().fit(frame))
    assert "height" not in describe(ep.Pipeline([ep.PCA(), ep.Log1p(), ep.PCA()]).fit(frame))


def test_rotated_components_show_their_own_variance():
    model = ep.Pipeline([ep.PCA(3, standardize=True), ep.Varimax()]).fit(correlated())
    rows = table_rows(describe(model))
    assert [row[0] for row in rows] == ["RC1", "RC2", "RC3"]
    variances = [float(row[1]) for row in rows]
    np.testing.assert_allclose(variances, (model.loadings_**2).sum(axis=0), rtol=1e-3)


def test_models_without_components_or_variance_are_described():
    scaler = ep.Standardize().fit(correlated())
    assert describe(scaler) == repr(scaler)
    assert "table" not in Page(scaler._repr_html_()).tags
    flat = ep.PCA(1).fit(np.ones((5, 3)))
    assert table_rows(describe(flat)) == [["PC1", "0.000", "0.0%", "0.0%"]]


def test_describe_refuses_what_it_cannot_describe():
    with pytest.raises(ep.NotFittedError):
        describe(ep.PCA())
    with pytest.raises(TypeError, match="ndarray"):
        describe(correlated())
    with pytest.raises(ValueError, match=r"2 labels.*6 columns"):
        describe(ep.PCA().fit(correlated()), labels=["a", "b"])
