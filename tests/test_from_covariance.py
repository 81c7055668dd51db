import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import correlated

import eigenpipe as ep

FRAME = pd.DataFrame(correlated(columns=4), columns=list("abcd"))


def model():
    return ep.Pipeline([ep.Standardize(), ep.PCA(), ep.ParallelAnalysis(), ep.Varimax()])


@pytest.mark.parametrize(
    "matrix", [FRAME.cov(), FRAME.cov()[::-1], FRAME.cov().reset_index(drop=True)]
)
def test_a_labelled_matrix_stands_for_its_rows(matrix):
    summary = ep.Summary.from_covariance(matrix, 200, FRAME.mean()[::-1])
    for own in (summary, pickle.loads(pickle.dumps(summary))):
        fitted = model().fit(own)
        assert list(fitted.feature_names_in_) == list("abcd")
        assert_allclose(fitted.transform(FRAME), model().fit_transform(FRAME), atol=1e-9)


def test_it_merges_with_rows_and_has_no_mean_by_default():
    X = FRAME.to_numpy()
    merged = ep.Summary.from_covariance(np.cov(X[1:].T), 199, X[1:].mean(0)) + ep.Summary.of(X[:1])
    assert_allclose(merged.covariance, np.cov(X.T))
    plain = ep.Summary.from_covariance([[2, 1], [1, 2]], 50)
    assert_allclose(ep.PCA().fit(plain).explained_variance_, [3, 1])
    assert (list(plain.mean), plain.n_samples, plain.labels) == ([0, 0], 50, None)
    for summary in (merged, plain):
        with pytest.raises(ValueError, match=r"MinMaxScale.*minimum and maximum"):
            ep.MinMaxScale().fit(summary)


def test_a_singular_matrix_has_null_components():
    X = np.c_[FRAME, FRAME.a - FRAME.b, np.full(200, 3.0)]
    pca = ep.PCA().fit(ep.Summary.from_covariance(np.cov(X.T), 200, X.mean(axis=0)))
    assert_allclose(pca.explained_variance_, ep.PCA().fit(X).explained_variance_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME, 200), "square"),
        (([[1, 0], [0.5, 1]], 9), "not symmetric"),
        (([[1, 2], [2, 1]], 9), "negative eigenvalue"),
        (([[1, 0], [0, -1]], 9), "column 1 a negative variance"),
        (([[1, np.nan], [np.nan, 1]], 9), "NaN"),
        ((np.eye(2), 1), "n_samples"),
        ((np.eye(2), 2.5), "n_samples"),
        ((np.eye(2), 9, [1, 2, 3]), "mean has 3 entries"),
        ((FRAME.cov().rename({"a": "z"}), 9), "rows of matrix are labelled"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ep.Summary.from_covariance(*arguments)
