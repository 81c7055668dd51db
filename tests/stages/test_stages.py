"""What each affine stage and selector does, and the fitted attributes."""

import numpy as np
import pytest
from sklearn import decomposition, preprocessing
from support import correlated, with_spectrum

import eigenpipe as ep

X = correlated()
SPECTRUM = np.array([8, 4, 2, 1, 0.5, 0.25])
LADDER = with_spectrum(100, SPECTRUM, columns=7)


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        (ep.Center(), X - X.mean(axis=0)),
        (ep.Standardize(), (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)),
        (ep.Standardize(ddof=0), preprocessing.StandardScaler().fit_transform(X)),
        (ep.MinMaxScale(), preprocessing.MinMaxScaler().fit_transform(X)),
        (ep.Scale([1, 2, 3, 4, 5, -6]), X * [1, 2, 3, 4, 5, -6]),
        (ep.Scale({1: 0.5}), X * [1, 0.5, 1, 1, 1, 1]),
    ],
)
def test_per_column_stages(stage, expected):
    np.testing.assert_allclose(stage.fit_transform(X), expected, atol=1e-13)
    np.testing.assert_allclose(stage.inverse_transform(expected), X, atol=1e-13)
    np.testing.assert_allclose(stage.mean_, X.mean(axis=0))
    assert (stage.n_samples_, stage.n_features_in_) == X.shape
    assert not hasattr(stage, "components_")


@pytest.mark.parametrize("whiten", [False, True])
def test_attributes_equal_scikit_learns(whiten):
    ours = ep.PCA(3, whiten=whiten).fit(X)
    theirs = decomposition.PCA(3, whiten=whiten, svd_solver="full").fit(X)
    for name in [
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
        "n_components_",
        "mean_",
        "n_samples_",
    ]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    np.testing.assert_allclose(
        ours.loadings_, theirs.components_.T * np.sqrt(theirs.explained_variance_)
    )
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-12)


class EveryOther(ep.Selector):
    def keep(self, eigenvalues, summary):
        assert len(eigenvalues) == summary.n_features
        return slice(0, None, 2)


@pytest.mark.parametrize(
    ("stages", "kept"),
    [
        ([ep.PCA(), ep.Kaiser()], [0, 1]),
        ([ep.PCA(), ep.TopK(3)], [0, 1, 2]),
        ([ep.PCA(), ep.TopK(99)], [0, 1, 2, 3, 4, 5]),
        ([ep.PCA(), ep.MinEigenvalue(0.7)], [0, 1, 2, 3]),
        ([ep.PCA(), ep.MinEigenvalue(0)], [0, 1, 2, 3, 4, 5]),
        ([ep.PCA(), ep.MinEigenvalue(99)], [0]),
        ([ep.PCA(), ep.DropLeading(2)], [2, 3, 4, 5]),
        ([ep.PCA(4), ep.DropLeading(1)], [1, 2, 3]),
        ([ep.PCA(), ep.DropLeading(1), ep.TopK(3)], [1, 2]),
        ([ep.PCA(), ep.DropLeading(1), ep.CumulativeVariance(0.85)], [1, 2]),
        ([ep.PCA(0.99), ep.Pipeline([ep.Whiten(), ep.TopK(2)])], [0, 1]),
        ([ep.PCA(), EveryOther()], [0, 2, 4]),
    ],
)
def test_selectors_keep_what_all_accept(stages, kept):
    model = ep.Pipeline(stages).fit(LADDER)
    np.testing.assert_allclose(model.explained_variance_, SPECTRUM[kept])
    np.testing.assert_allclose(model.explained_variance_ratio_, SPECTRUM[kept] / SPECTRUM.sum())
    dropped = SPECTRUM.sum() - SPECTRUM[kept].sum()
    assert model.noise_variance_ == pytest.approx(dropped / (7 - len(kept)), abs=1e-12)
    assert model.transform(LADDER).shape == (100, len(kept))


def test_kaiser_leaves_constant_columns_out_of_the_mean():
    padded = np.column_stack([LADDER, np.ones((100, 20))])
    assert ep.PCA("kaiser").fit(padded).n_components_ == 2


def test_whiten_and_a_selector_commute():
    first = ep.Pipeline([ep.PCA(), ep.Whiten(), ep.Kaiser()]).fit_transform(X)
    second = ep.Pipeline([ep.PCA(), ep.Kaiser(), ep.Whiten()]).fit_transform(X)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, ep.PCA("kaiser", whiten=True).fit_transform(X))


def test_whiten_adds_epsilon_to_each_eigenvalue():
    scores = ep.Pipeline([ep.PCA(6), ep.Whiten(0.5)]).fit_transform(LADDER)
    np.testing.assert_allclose(scores.var(axis=0, ddof=1), SPECTRUM / (SPECTRUM + 0.5))


def test_attributes_describe_the_last_pca():
    model = ep.Pipeline([ep.PCA(4), ep.Scale([1, 1, 1, 10]), ep.PCA(2)]).fit(LADDER)
    np.testing.assert_allclose(model.explained_variance_, [100, 8])
    assert model.components_.shape == (2, 4)
    assert list(model.get_feature_names_out()) == ["pca0", "pca1"]


def test_a_fit_leaves_inner_stages_alone_and_ignores_later_changes():
    pca = ep.PCA(2)
    model = ep.Pipeline([pca]).fit(X)
    assert not hasattr(pca, "components_")
    model.set_params(pca__n_components=4)
    assert ep.from_bytes(model.to_bytes()).get_params()["pca__n_components"] == 2
    assert model.transform(X).shape[1] == 2
    with pytest.raises(ValueError, match="read-only"):
        model.components_[0] = 0


def test_standardizing_very_wide_data_stays_diagonal():
    wide = np.random.default_rng(0).normal(size=(5, 200_000))
    np.testing.assert_allclose(ep.Standardize().fit_transform(wide).std(axis=0, ddof=1), 1)


def test_standardize_tells_its_scale():
    expected = preprocessing.StandardScaler().fit(X).scale_
    np.testing.assert_allclose(ep.Standardize(ddof=0).fit(X).scale_, expected)
