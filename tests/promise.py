"""The accuracy promise, checked against an SVD of the data centred in extended precision."""

import numpy as np
from scipy.linalg.lapack import dgejsv
from support import centred

import eigenpipe as ep


def exact_eigenvalues(X):
    """By Jacobi rotations, which keep small values right whatever the columns' units."""
    rows = centred(X)
    singular, _, _, work, _, info = dgejsv(
        rows if len(rows) >= rows.shape[1] else rows.T, joba=2, jobu=3, jobv=3, jobr=0
    )
    assert info == 0
    return np.sort(singular * work[0] / work[1])[::-1] ** 2 / (len(rows) - 1)


def assert_keeps_promise(X, k=None, rank=None, fit=ep.Stage.fit, exact=None):
    """Checks eigenvalues, axes and whitening. `rank` is the number of real directions."""
    is_double = np.result_type(X.dtype, np.float32) == np.float64
    pca = fit(ep.PCA(k, whiten=True), X)
    values, count = pca.explained_variance_, pca.n_components_
    real = min(count, len(X) - 1, X.shape[1] if rank is None else rank)
    exact = (exact_eigenvalues(X) if exact is None else exact)[:real]

    np.testing.assert_allclose(values[:real], exact, rtol=1e-8 if is_double else 1e-3)
    np.testing.assert_allclose(values[:real], exact, rtol=0, atol=1e-5 * exact[0])
    np.testing.assert_array_equal(values[real:], 0)
    np.testing.assert_allclose(pca.components_ @ pca.components_.T, np.eye(count), atol=1e-10)
    whitened = pca.transform(X).astype(float)
    np.testing.assert_array_equal(whitened[:, real:], 0)
    covariance = np.atleast_2d(np.cov(whitened[:, :real].T))
    np.testing.assert_allclose(covariance, np.eye(real), atol=1e-6 if is_double else 5e-3)
    return pca
