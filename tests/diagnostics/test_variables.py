import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import R_TABLES, assert_equal_up_to_sign, correlated, r_table

import eigenpipe as ep
from eigenpipe import diagnostics


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("name", R_TABLES)
def test_equals_factominer(reference_data, name, ddof):
    X, answers = r_table(reference_data, name)
    pipe, expected = ep.Pipeline([ep.Standardize(ddof), ep.PCA()]), answers["factominer"]
    pipe.fit(X)
    assert_equal_up_to_sign(diagnostics.correlations(pipe), expected["var_coord"], 1e-8)
    assert_allclose(diagnostics.cos2(pipe), expected["var_cos2"], rtol=0, atol=1e-8)
    assert_allclose(diagnostics.contributions(pipe), expected["var_contrib"], rtol=0, atol=1e-8)
    pipe.fit(X, sample_weight=np.arange(len(X)) % 3 + 1)
    expected = answers["factominer_weighted"]
    assert_equal_up_to_sign(diagnostics.correlations(pipe), expected["var_coord"], 1e-8)


def cross_correlations(X, Z):
    return np.corrcoef(X.T, Z.T)[: X.shape[1], X.shape[1] :]


@pytest.mark.parametrize(
    "stages",
    [
        [ep.PCA(3)],
        [ep.PCA(3, standardize=True, whiten=True)],
        [ep.Scale([1, -2, 3, 1, 1, 1]), ep.PCA(), ep.DropLeading(2), ep.Whiten(0.1)],
        [ep.PCA(3), ep.Varimax()],
        [ep.Standardize(), ep.PCA(3), ep.Whiten(), ep.Varimax()],
    ],
)
@pytest.mark.parametrize("rotate", [None, False, True])
def test_correlations_are_those_of_the_columns_with_the_outputs(stages, rotate):
    X = correlated()
    pipe = ep.Pipeline(stages).fit(X)
    if rotate is not None:
        pipe.align_to(ep.Pipeline(stages).fit(correlated(seed=5)), rotate=rotate)
    pipe = ep.from_bytes(pipe.to_bytes())
    expected = cross_correlations(X, pipe.transform(X))
    assert_allclose(diagnostics.correlations(pipe), expected, atol=1e-10)
    assert_allclose(diagnostics.cos2(pipe), expected**2, atol=1e-10)
    squares = diagnostics.contributions(pipe)
    assert_allclose(squares.sum(axis=0), 100)
    if not rotate:
        assert_allclose(squares, 100 * pipe.loadings_**2 / (pipe.loadings_**2).sum(axis=0))


def test_correlations_hold_for_units_far_apart():
    X = correlated() * np.logspace(-4, 4, 6)
    pca = ep.PCA().fit(X)
    expected = cross_correlations(X, pca.transform(X))
    assert_allclose(diagnostics.correlations(pca), expected, atol=1e-7)


def test_constant_columns_and_null_components_give_zero():
    free = correlated(columns=3)
    pca = ep.PCA(whiten=True).fit(np.column_stack([free, free.sum(axis=1), np.ones(len(free))]))
    for table in (diagnostics.correlations(pca), diagnostics.contributions(pca)):
        assert not table[4].any()
        assert not table[:, 3:].any()
    assert_allclose(diagnostics.cos2(pca).sum(axis=1), [1, 1, 1, 1, 0])


def test_a_model_must_be_fitted_and_hold_a_pca():
    with pytest.raises(ep.NotFittedError):
        diagnostics.cos2(ep.PCA())
    with pytest.raises(ValueError, match="Standardize has none"):
        diagnostics.cos2(ep.Standardize().fit(correlated()))
    with pytest.raises(TypeError, match="not a ndarray"):
        diagnostics.cos2(correlated())
