"""The limits keep their stated rate, whatever the shape of the data and whatever is missing."""

import numpy as np
import pytest
from scipy import stats

import eigenpipe as ep
from eigenpipe import diagnostics

FACTORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) / 2.16,
    "t5": lambda rng, shape: rng.standard_t(5, shape) / 1.29,
}


def sensors(rows, kind="normal", missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.random.default_rng(99).normal(size=(3, 20))
    X = FACTORS[kind](rng, (rows, 3)) @ mixing + 0.5 * rng.normal(size=(rows, 20)) + 10
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def alarms(model, X, limits):
    return (limits < np.array(diagnostics.t2_and_q(model, X)).T).mean(axis=0)


def assert_near_one_percent(rates):
    assert ((rates > 0.005) & (rates < 0.02)).all(), rates


@pytest.mark.parametrize("method", ["cross_validation", "held_out"])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("kind", FACTORS)
def test_one_percent_of_ordinary_rows_and_nearly_every_shift(kind, missing, method):
    X, other, new = np.split(sensors(24_000, kind, missing), [2000, 4000])
    model = ep.Pipeline([ep.Impute(), ep.Standardize(), ep.PCA(3)]).fit(X)
    limits = diagnostics.control_limits(model, other if method == "held_out" else X, method=method)
    assert_near_one_percent(alarms(model, new, limits))
    shifted = new + 4 * np.nanstd(X, axis=0) * np.eye(20)[np.arange(len(new)) % 20]
    seen = ~np.isnan(shifted[np.arange(len(new)), np.arange(len(new)) % 20])
    assert alarms(model, shifted[seen], limits)[1] > 0.95


@pytest.mark.parametrize("missing", [1, 4, 10])
def test_limits_from_complete_rows_serve_rows_with_missing_values(missing):
    X, new = np.split(sensors(25_000), [5000])
    model = ep.Pipeline([ep.Impute(), ep.PCA(3)]).fit(X)
    new[np.random.default_rng(1).random(new.shape).argsort(axis=1) < missing] = np.nan
    assert_near_one_percent(alarms(model, new, diagnostics.control_limits(model, X)))


def test_weights_set_which_rows_the_limits_are_for():
    X, new = np.split(sensors(24_000, "lognormal"), [4000])
    X[::2] = 10 + 3 * (X[::2] - 10)
    weights = np.tile([1e-9, 1], 2000)
    model = ep.PCA(3).fit(X, sample_weight=weights)
    limits = diagnostics.control_limits(model, X, sample_weight=weights)
    assert_near_one_percent(alarms(model, new, limits))


def test_limits_rise_with_the_confidence_even_beyond_the_rows():
    X = sensors(1000, "lognormal")
    model, levels = ep.PCA(3).fit(X), [0.1, 0.5, 0.9, 0.95, 0.99, 0.999, 1 - 1e-6]
    limits = np.array([diagnostics.control_limits(model, X, level) for level in levels])
    assert (np.diff(limits, axis=0) > 0).all()


def test_screening_flags_its_rate_of_the_training_rows():
    rates = []
    for seed in range(100):
        X = sensors(40, seed=seed)
        model = ep.PCA(3).fit(X)
        limits = diagnostics.control_limits(model, X, method="screening")
        rates.append(alarms(model, X, limits))
    assert limits.t2 == pytest.approx(39**2 / 40 * stats.beta.ppf(0.99, 1.5, 18))
    assert_near_one_percent(np.mean(rates, axis=0))
    with pytest.raises(ValueError, match="Screening needs the 40 training rows"):
        diagnostics.control_limits(model, X[1:], method="screening")


def test_gross_outliers_do_not_hide_smaller_ones_from_screening():
    X = sensors(1000)
    X[np.arange(8), np.arange(8)] += [25, 25, 25, 5, 5, 5, 5, 5]
    model = ep.PCA(3).fit(X)
    limit = diagnostics.control_limits(model, X, method="screening").q
    assert (diagnostics.reconstruction_error(model, X[:8]) > limit).all()


@pytest.mark.parametrize("scaling", [[ep.Standardize()], []])
def test_cross_validation_keeps_the_units_of_a_power_transform(scaling):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_500, 2)) @ rng.normal(size=(2, 6)) + 50
    X += 0.3 * rng.normal(size=X.shape)
    model = ep.Pipeline([ep.PowerTransform(), *scaling, ep.PCA(2)]).fit(X[:2000])
    limits = ep.diagnostics.control_limits(model, X[:2000])
    assert 0.005 < np.mean(ep.diagnostics.t2_and_q(model, X[2000:]).q > limits.q) < 0.02
