"""What ICA, sparse PCA and kernel PCA must do like any other stage."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import on_posix, run_python

import eigenpipe as ep

STAGES = [
    ep.ICA(3),
    ep.SparsePCA(3),
    ep.KernelPCA(3, gamma=0.05),
    ep.KernelPCA(3, "poly", landmarks=40),
    ep.KernelPCA(3, "cosine"),
    ep.KernelPCA(3, "linear"),
]


@pytest.fixture(params=STAGES, ids=["ica", "sparse", "rbf", "nystrom", "cosine", "linear"])
def stage(request):
    return clone(request.param)


def table(rows=300, columns=5):
    rng = np.random.default_rng(0)
    return rng.laplace(size=(rows, columns)) @ rng.normal(size=(columns, columns)) / 2 + 1


EXPECTED_FAILURES = {
    "check_fit2d_predict1d": "a 1-D array is one row",
    "check_sample_weight_equivalence_on_dense_data": "weights are relative",
    "check_sample_weight_equivalence_on_sparse_data": "weights are relative",
}


@pytest.mark.filterwarnings("ignore::eigenpipe.ConvergenceWarning")
@parametrize_with_checks(
    [ep.ICA(), ep.SparsePCA(), ep.KernelPCA(), ep.KernelPCA(2, "poly", landmarks=8)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("before", [ep.Standardize(), ep.PCA(4), ep.Log1p()], ids=type)
def test_a_pipeline_equals_its_stages_one_by_one(stage, before):
    X, before = table(), clone(before)
    pipe = ep.Pipeline([before, stage, ep.Standardize()]).fit(X)
    scores = stage.fit_transform(before.fit_transform(X))
    found = pipe.transform(X)
    np.testing.assert_allclose(found, ep.Standardize().fit_transform(scores), atol=1e-5)
    restored = before.inverse_transform(stage.inverse_transform(scores))
    np.testing.assert_allclose(pipe.inverse_transform(found), restored, rtol=1e-4, atol=1e-4)


def test_survives_a_file_and_a_pickle(stage, tmp_path):
    X = table()
    scores = stage.fit_transform(X)
    stage.save(tmp_path / "model.safetensors")
    for twin in (ep.load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(stage))):
        np.testing.assert_array_equal(twin.transform(X), scores)
        np.testing.assert_array_equal(twin.transform(X[7]), scores[7])
        np.testing.assert_array_equal(
            twin.inverse_transform(scores), stage.inverse_transform(scores)
        )
        np.testing.assert_equal(dict(twin.attributes_), dict(stage.attributes_))


def test_weight_zero_drops_a_row(stage):
    X = table(5000 if isinstance(stage, ep.ICA) else 400)
    kept = (np.arange(len(X)) % 3 > 0) & (np.arange(len(X)) > 0.55 * len(X))
    expected = stage.fit(X[kept]).transform(X)
    found = stage.fit(np.where(kept[:, np.newaxis], X, np.nan), sample_weight=7.0 * kept)
    np.testing.assert_allclose(found.transform(X), expected, atol=1e-5)


def test_frames_and_sparse_matrices_give_the_answer_of_arrays(stage):
    X = np.maximum(table() - 1, 0)
    expected = stage.fit_transform(X)
    np.testing.assert_allclose(stage.fit_transform(sparse.csr_array(X)), expected, atol=1e-5)
    frame = pd.DataFrame(X, columns=list("abcde"))
    np.testing.assert_allclose(
        stage.fit(frame).transform(frame[list("edcba")]), expected, atol=1e-5
    )
    assert stage.get_feature_names_out()[0] == f"{type(stage).__name__.lower()}0"


def test_a_gap_is_reported_in_its_own_column(stage):
    frame = pd.DataFrame(table(), columns=list("abcde"))
    frame.loc[17, "d"] = np.nan
    with pytest.raises(ValueError, match="row 17, column 'd'"):
        stage.fit(frame)


def test_constant_data_give_zeros(stage):
    X = np.full((60, 4), 0.1)
    np.testing.assert_allclose(stage.fit_transform(X), 0, atol=1e-15)
    assert not stage.explained_variance_.any()
    np.testing.assert_allclose(stage.inverse_transform(stage.transform(X)), X)


@pytest.mark.parametrize("rows", [3, 4, 100])
def test_collinear_and_constant_columns(stage, rows):
    first, second = table(rows, 2).T
    X = np.column_stack([first, second, first + second, first, np.full(rows, 5.0)])
    scores = stage.set_params(n_components=min(rows, 5)).fit_transform(X)
    assert np.isfinite(stage.inverse_transform(scores)).all()
    assert 0.5 < stage.explained_variance_ratio_.sum() < 1 + 1e-9


def test_the_number_of_threads_changes_no_bit(stage):
    is_exact = isinstance(stage, ep.KernelPCA) and stage.kernel == "rbf"
    X, before, files = table(1500 if is_exact else 30_000, 8), ep.get_num_threads(), set()
    try:
        for count in (1, 2, 5):
            ep.set_num_threads(count)
            files.add(stage.fit(X).to_bytes())
    finally:
        ep.set_num_threads(before)
    assert len(files) == 1


@pytest.mark.parametrize(
    "call",
    [
        "ep.ICA(tol=0, max_iter=10**9).fit(X[:500])",
        "ep.SparsePCA(30, 1e-4, tol=0, max_iter=10**9).fit(X[:500])",
        "ep.KernelPCA(2, landmarks=400).fit(np.broadcast_to(X[:, :1], (len(X), 3000)))",
    ],
)
@on_posix
def test_answers_an_interrupt(call):
    code = f"""
        import signal, numpy as np, eigenpipe as ep
        X = np.random.default_rng(0).normal(size=(100_000, 40))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code, timeout=60) == "stopped"


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (ep.ICA, "n_components", 0),
        (ep.ICA, "n_components", 6),
        (ep.ICA, "max_iter", 0),
        (ep.ICA, "tol", -1),
        (ep.ICA, "random_state", "seed"),
        (ep.SparsePCA, "n_components", 1.5),
        (ep.SparsePCA, "alpha", -1),
        (ep.SparsePCA, "alpha", np.nan),
        (ep.KernelPCA, "n_components", 301),
        (ep.KernelPCA, "kernel", "sigmoid"),
        (ep.KernelPCA, "gamma", 0),
        (ep.KernelPCA, "degree", 2.5),
        (ep.KernelPCA, "coef0", np.inf),
        (ep.KernelPCA, "landmarks", 0),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=f"{kind.__name__}: {name}"):
        kind(**{name: value}).fit(table())


@pytest.mark.parametrize("kind", [ep.ICA, ep.KernelPCA])
def test_stages_that_need_rows_refuse_a_stream(kind):
    with pytest.raises(ValueError, match=f"{kind.__name__} needs the rows"):
        kind(2).partial_fit(table())
