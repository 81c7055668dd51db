import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import correlated, with_spectrum

import eigenpipe as ep
from eigenpipe import _core, diagnostics


@pytest.mark.parametrize(
    ("options", "statistic", "limit", "alarms"),
    [
        ({}, "t2", 25.6902, [16, 794, 784, 70, 197, 226]),
        ({}, "q", 48.0793, [17, 798, 789, 784, 218, 550]),
        ({"approximation": "chi2"}, "t2", 25.6902, [16, 794, 784, 70, 197, 226]),
        ({"approximation": "chi2"}, "q", 48.0793, [17, 798, 789, 784, 218, 550]),
        ({"approximation": "percentile"}, "q", 47.2531, [21, 798, 789, 790, 220, 560]),
        ({"approximation": "jackson_mudholkar"}, "q", 48.5427, [16, 798, 789, 782, 215, 545]),
        ({"method": "textbook"}, "q", 41.6876, [68, 798, 791, 797, 279, 616]),
    ],
)
def test_tennessee_eastman(reference_data, options, statistic, limit, alarms):
    data = np.load(reference_data / "tennessee_eastman.npz")
    model = ep.Pipeline([ep.Standardize(), ep.PCA(11)]).fit(data["d00"])
    ours = getattr(diagnostics.control_limits(model, data["d00"], **options), statistic)
    assert ours == pytest.approx(limit, abs=5e-5)
    runs = [data["d00_te"], *(data[f"d{fault:02}_te"][160:] for fault in (1, 2, 4, 5, 11))]
    found = [(getattr(diagnostics.t2_and_q(model, run), statistic) > ours).sum() for run in runs]
    assert found == alarms


@pytest.mark.parametrize("level", [0.01, 0.5, 0.99, 1 - 1e-6])
def test_quantiles_equal_scipy(level):
    for degrees in [0.05, 1, 7.3, 400, 1e5, 9e7, 1e9, 1e30]:
        expected = stats.chi2.ppf(level, degrees)
        assert _core.chi_squared_quantile(level, degrees) == pytest.approx(expected, rel=1e-7)
    for k in [1, 11, 500, 4000]:
        for rest in [1, 5, 489, 1e6, 9e7, 1e10]:
            expected = stats.f.ppf(level, k, rest)
            assert _core.f_quantile(level, k, rest) == pytest.approx(expected, rel=1e-5)


def matched_chi2(q, level=0.99):
    mean, variance = q.mean(), q.var(ddof=1)
    return variance / (2 * mean) * stats.chi2.ppf(level, 2 * mean**2 / variance)


@pytest.mark.parametrize(
    ("stages", "fixed"),
    [
        ([ep.Impute(), ep.PCA("kaiser", standardize=True), ep.Varimax()], None),
        ([ep.Impute(), ep.PCA(4), ep.DropLeading(1)], [ep.Impute(), ep.PCA(4), ep.DropLeading(1)]),
        ([ep.Impute(), ep.PCA(2, center=False)], [ep.Impute(), ep.PCA(2, center=False)]),
    ],
)
def test_folds_are_refitted_with_the_models_components(stages, fixed):
    X = correlated(103, 8)
    X[::9, 1] = np.nan
    model = ep.from_bytes(ep.Pipeline(stages).fit(X).to_bytes())
    model.set_params(stages=[ep.Center()])
    refit = ep.Pipeline(fixed or [ep.Impute(), ep.PCA(model.n_components_, standardize=True)])
    q = [
        diagnostics.reconstruction_error(refit.fit(np.delete(X, fold, axis=0)), X[fold])
        for fold in np.array_split(np.arange(103), 5)
    ]
    limits = diagnostics.control_limits(model, X, 0.95, approximation="chi2")
    assert limits.q == pytest.approx(matched_chi2(np.concatenate(q), 0.95), rel=1e-8)


@pytest.mark.parametrize(("rows", "columns"), [(300, 60), (150, 400)])
def test_the_default_keeps_false_alarms_near_their_level(rows, columns):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(rows + 5000, 8)) @ rng.normal(size=(8, columns))
    X, new = np.split(signal + rng.normal(size=signal.shape), [rows])
    model = ep.PCA(8, standardize=True).fit(X)
    q = diagnostics.reconstruction_error(model, new)
    limit = diagnostics.control_limits(model, X).q
    assert 0.001 < np.mean(q > limit) < 0.02
    assert diagnostics.control_limits(model, X, method="textbook").q != limit
    held_out = diagnostics.control_limits(model, new, method="held_out", approximation="chi2")
    assert held_out.q == pytest.approx(matched_chi2(q), rel=1e-8)


def test_the_textbook_limit_survives_one_large_dropped_eigenvalue():
    spectrum = np.array([50, 10, *[0.3] * 150])
    X = with_spectrum(400, spectrum)
    limit = diagnostics.control_limits(ep.PCA(1).fit(X), X, method="textbook").q
    q = np.random.default_rng(0).chisquare(1, (20_000, 151)) @ spectrum[1:]
    assert 0.005 < np.mean(q > limit) < 0.03


@pytest.mark.parametrize("approximation", ["calibrated", "chi2", "percentile", "jackson_mudholkar"])
def test_the_form_of_the_rows_does_not_matter(approximation):
    frame = pd.DataFrame(correlated(), columns=list("abcdef"))
    model = ep.Pipeline([ep.Scale({"b": 3}), ep.PCA(2)]).fit(frame)

    def limit(X, **options):
        return diagnostics.control_limits(model, X, approximation=approximation, **options).q

    expected = pytest.approx(limit(frame), rel=1e-9)
    assert limit(frame[list("fedcba")]) == expected
    assert limit(sparse.csr_array(frame.to_numpy())) == expected
    padded = pd.concat([frame[:30] * 50, frame])
    assert limit(padded, sample_weight=np.repeat([0, 3], [30, 200])) == expected


def test_a_complete_model_has_no_residual_to_limit():
    X = correlated()
    for method in ("cross_validation", "textbook"):
        assert diagnostics.control_limits(ep.PCA().fit(X), X, method=method).q == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 99}, "confidence must be between 0 and 1"),
        ({"confidence": np.nan}, "confidence must be between 0 and 1"),
        ({"method": "guess"}, "method must be one of"),
        ({"approximation": "guess"}, "approximation must be one of"),
        ({"folds": 1}, "folds must be"),
        ({"X": np.zeros(6)}, "at least 3 rows"),
        ({"X": ep.Summary.of(correlated())}, "needs rows"),
        ({"sample_weight": [1, 2]}, "sample_weight has 2 entries"),
    ],
)
def test_bad_options_are_named(options, message):
    X = correlated()
    with pytest.raises(ValueError, match=message):
        diagnostics.control_limits(ep.PCA(2).fit(X), **{"X": X, **options})


@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("scaler", [ep.Standardize(), ep.MinMaxScale()], ids=repr)
def test_a_column_that_varies_in_one_fold_has_no_unit(scaler, noise):
    X, limits = correlated(500, 6), []
    step = (np.arange(500) < 60) + noise * np.random.default_rng(0).normal(size=500)
    for unit in (1e-3, 1, 3, 1000):
        rows = np.c_[X, unit * step]
        model = ep.Pipeline([scaler, ep.PCA(2)]).fit(rows)
        limits.append(diagnostics.control_limits(model, rows).q)
    assert limits == pytest.approx([limits[0]] * 4, rel=1e-6)
    faults = rows.mean(axis=0) + np.diag(
        8 * rows.std(axis=0) if type(scaler) is ep.Standardize else 2 * np.ptp(rows, axis=0)
    )
    assert np.median(diagnostics.reconstruction_error(model, faults)) > limits[0]


def test_cross_validation_refuses_other_rows():
    X = correlated(5040)
    with pytest.raises(ValueError, match='method="held_out"'):
        diagnostics.control_limits(ep.PCA(2).fit(X[:5000]), X[5000:])


def test_the_t2_limit_counts_effective_rows():
    X, weights = correlated(500), np.where(np.arange(500) < 20, 1, 1e-9)
    limit = diagnostics.control_limits(
        ep.PCA(2).fit(X, sample_weight=weights), X, sample_weight=weights, approximation="chi2"
    ).t2
    assert limit == pytest.approx(2 * 399 / (20 * 18) * stats.f.ppf(0.99, 2, 18), rel=1e-5)
