"""Real data, against the answers of R and scikit-learn."""

import numpy as np
import pytest
from support import R_TABLES, assert_equal_up_to_sign, r_table

import eigenpipe as ep


@pytest.mark.parametrize("name", R_TABLES)
@pytest.mark.parametrize("scaled", [False, True])
def test_equals_prcomp(reference_data, name, scaled):
    X, answers = r_table(reference_data, name)
    expected = answers["prcomp_scaled" if scaled else "prcomp_unscaled"]
    pca = ep.PCA(standardize=scaled).fit(X)

    np.testing.assert_allclose(pca.mean_, expected["center"], rtol=1e-12)
    np.testing.assert_allclose(pca.explained_variance_, expected["eigenvalues"], rtol=1e-8)
    assert_equal_up_to_sign(pca.components_.T, expected["rotation"], atol=1e-8)
    assert_equal_up_to_sign(pca.transform(X[:5]), expected["scores_first5"], atol=1e-8)


@pytest.mark.parametrize("name", R_TABLES)
def test_selects_as_many_components_as_r(reference_data, name):
    X, answers = r_table(reference_data, name)
    expected = answers["prcomp_scaled"]

    def kept(rule):
        return ep.Pipeline([ep.Standardize(), ep.PCA(), rule]).fit(X).n_components_

    assert kept(ep.Kaiser()) == expected["kaiser_count"]
    for share, count in expected["n_components_for_variance"].items():
        assert kept(ep.CumulativeVariance(float(share))) == count


@pytest.mark.parametrize("name", R_TABLES)
def test_whitened_length_is_the_mahalanobis_distance(reference_data, name):
    X, answers = r_table(reference_data, name)
    for stage in (ep.Whiten(), ep.PCA(whiten=True)):
        distances = (stage.fit(X).transform(X[:5]) ** 2).sum(axis=1)
        np.testing.assert_allclose(distances, answers["mahalanobis_first5"], rtol=1e-8)


@pytest.mark.parametrize(("whiten", "recognised"), [(False, 177), (True, 169)])
def test_recognises_faces(reference_data, whiten, recognised):
    faces = np.load(reference_data / "orl_faces.npz")
    pixels, subject, known = faces["images"].reshape(400, -1), faces["subject"], faces["shot"] <= 5
    pca = ep.PCA(40, whiten=whiten).fit(pixels[known])

    gaps = pca.transform(pixels[~known])[:, None] - pca.transform(pixels[known])
    nearest = (gaps**2).sum(axis=2).argmin(axis=1)
    assert (subject[known][nearest] == subject[~known]).sum() == recognised


def test_sentence_embeddings(reference_data):
    X = np.load(reference_data / "minilm_embeddings.npy")
    leading = ep.PCA(3).fit(X).explained_variance_
    np.testing.assert_allclose(leading, [0.027869, 0.026183, 0.022077], atol=6e-7)
    counts = [ep.PCA(share).fit(X).n_components_ for share in (0.8, 0.9, 0.95, 0.99)]
    assert counts == [124, 180, 225, 302]

    whitened = ep.PCA(whiten=True).fit(X)
    is_real = whitened.explained_variance_ > 0
    assert is_real.sum() >= 381
    np.testing.assert_allclose(np.cov(whitened.transform(X).T), np.diag(is_real), atol=5e-3)
