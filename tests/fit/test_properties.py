"""Identities that any correct PCA keeps, on drawn tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import centred, correlated, run_python

import eigenpipe as ep

tables = st.builds(
    correlated, rows=st.integers(3, 300), columns=st.integers(1, 70), seed=st.integers(0, 999)
)


def some_count(data, X):
    return data.draw(st.integers(1, min(len(X) - 1, X.shape[1])))


@given(tables)
def test_axes_are_orthonormal_and_signed(X):
    axes = ep.PCA().fit(X).components_
    np.testing.assert_allclose(axes @ axes.T, np.eye(min(X.shape)), atol=1e-12)
    first_largest = (abs(axes) >= abs(axes).max(axis=1, keepdims=True) * (1 - 1e-4)).argmax(axis=1)
    assert (axes[np.arange(len(axes)), first_largest] > 0).all()


@given(tables)
def test_scores_are_centred_and_uncorrelated(X):
    pca = ep.PCA().fit(X)
    scores = pca.transform(X)
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(
        scores.T @ scores / (len(X) - 1), np.diag(pca.explained_variance_), atol=1e-11
    )


@given(tables, st.data())
def test_reconstruction_loses_the_dropped_variance_and_no_basis_loses_less(X, data):
    k = some_count(data, X)
    pca = ep.PCA(k).fit(X)
    lost = ((X - pca.inverse_transform(pca.transform(X))) ** 2).sum() / (len(X) - 1)
    total = X.var(axis=0, ddof=1).sum()
    assert lost + pca.explained_variance_.sum() == pytest.approx(total, rel=1e-10)
    assert lost == pytest.approx(pca.noise_variance_ * (min(X.shape) - k), abs=1e-10 * total)

    nudge = np.random.default_rng(k).normal(size=pca.components_.T.shape)
    for size in (1e-3, 1e3):
        rival = np.linalg.qr(pca.components_.T + size * nudge)[0]
        assert total - ((centred(X) @ rival) ** 2).sum() / (len(X) - 1) >= lost - 1e-10 * total


@given(tables, st.data())
def test_whitened_covariance_is_the_identity(X, data):
    k = some_count(data, X)
    scores = ep.PCA(k, whiten=True).fit_transform(X)
    np.testing.assert_allclose(scores.T @ scores / (len(X) - 1), np.eye(k), atol=1e-8)


@given(tables, st.sampled_from([0.0, 0.3]))
def test_whitening_alone_is_the_inverse_square_root(X, epsilon):
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(X.T)) + epsilon * np.eye(X.shape[1]))
    real = values > 1e-10
    root = (vectors[:, real] / np.sqrt(values[real])) @ vectors[:, real].T
    zca = ep.Whiten(epsilon).fit(X)
    new = X[::-1] + np.random.default_rng(0).normal(size=X.shape)
    np.testing.assert_allclose(zca.transform(new), (new - X.mean(axis=0)) @ root, atol=1e-7)
    np.testing.assert_allclose(zca.inverse_transform(zca.transform(X)), X, atol=1e-9)


class Mix(ep.Stage):
    needs = "nothing"

    def learn(self, summary):
        width = summary.n_features
        rng = np.random.default_rng(width)
        matrix = np.linalg.qr(rng.normal(size=(width, width)))[0] * rng.uniform(1, 2, width)
        return ep.Affine(
            rng.normal(size=width), rng.uniform(1, 2, width), matrix, rng.normal(size=width)
        )


per_column = st.sampled_from(
    [ep.Center(), ep.Standardize(), ep.Standardize(0), ep.MinMaxScale(), ep.Log1p()]
)
any_stage = per_column | st.sampled_from([Mix(), ep.Whiten(0.1)])
pcas = st.sampled_from([ep.PCA(), ep.PCA(2), ep.PCA(0.8), ep.PCA(2, center=False)])


@given(
    st.lists(per_column | st.just(Mix()), max_size=3),
    pcas,
    st.lists(any_stage, max_size=3),
    st.integers(0, 99),
)
def test_a_fused_pipeline_equals_its_stages_in_turn(before, pca, after, seed):
    X = correlated(90, 7, seed=seed)
    stages = [*before, pca, *after]
    fused = ep.Pipeline(stages).fit(X)

    alone, expected = [ep.from_config(stage.to_config()) for stage in stages], X
    for stage in alone:
        expected = stage.fit_transform(expected)
    np.testing.assert_allclose(fused.transform(X), expected, atol=1e-9)
    for stage in reversed(alone):
        expected = stage.inverse_transform(expected)
    np.testing.assert_allclose(fused.inverse_transform(fused.transform(X)), expected, atol=1e-8)


@given(tables, st.data())
def test_merged_summaries_equal_one(X, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(X)), max_size=4)))
    merged = sum(ep.Summary.of(part) for part in np.split(X, cuts))
    assert merged.n_samples == len(X)
    np.testing.assert_allclose(merged.mean, X.mean(axis=0), atol=1e-13)
    np.testing.assert_allclose(merged.covariance, np.atleast_2d(np.cov(X.T)), atol=1e-12)
    np.testing.assert_array_equal([merged.minimum, merged.maximum], [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize("instructions", ["scalar", "avx2", "best"])
def test_every_instruction_set_equals_plain_numpy(instructions):
    code = """
        import numpy as np, eigenpipe as ep
        rng = np.random.default_rng(0)
        shapes = [(301, p) for p in (1, 2, 7, 17, 33, 50, 131, 300)] + [(40, 700), (1100, 1030)]
        for dtype, tolerance in ((np.float32, 1e-4), (np.float64, 1e-11)):
            for n, p in shapes:
                X = (rng.normal(size=(n, p)) * rng.uniform(1, 2, p) + 5).astype(dtype)
                centred = X.astype(float) - X.mean(axis=0, dtype=float)
                k = min(p, 27)
                pca = ep.PCA(k).fit(np.asfortranarray(X) if p % 2 else X)
                exact = np.linalg.eigvalsh(centred.T @ centred / (n - 1))[::-1][:k]
                np.testing.assert_allclose(pca.explained_variance_, exact, rtol=tolerance)
                scores = pca.transform(X)
                np.testing.assert_allclose(scores, centred @ pca.components_.T, atol=tolerance)
                np.testing.assert_array_equal(pca.transform(X[5]), scores[5])
        print("equal")
    """
    assert run_python(code, EIGENPIPE_SIMD=instructions) == "equal"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("inputs", "outputs"), [(1, 1), (2, 1), (3, 2), (7, 3), (24, 8), (2, 5), (5, 577), (30, 1153)]
)
def test_very_few_or_many_outputs_have_the_same_bits_in_a_batch(inputs, outputs, dtype):
    rng = np.random.default_rng(0)
    pca = ep.PCA(min(inputs, outputs)).fit(rng.normal(3, 1, (60, max(inputs, outputs))))
    X = rng.normal(3, 1, (1111, inputs)).astype(dtype)
    if inputs >= outputs:
        apply, expected = pca.transform, (X - pca.mean_) @ pca.components_.T
    else:
        apply, expected = pca.inverse_transform, X @ pca.components_ + pca.mean_
    np.testing.assert_allclose(apply(X), expected, atol=100 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(apply(X), [apply(row) for row in X])
    X[501, -1] = np.inf
    with pytest.raises(ValueError, match="row 501"):
        apply(X)
