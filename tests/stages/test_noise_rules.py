import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import with_spectrum

import eigenpipe as ep
from eigenpipe import _core

RULES = [ep.ParallelAnalysis(), ep.GavishDonoho()]


def planted(rows, columns, rank, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    return signal + rng.normal(size=(rows, columns)) + 10


def count(rule, X, standardize=False):
    return ep.Pipeline([ep.PCA(standardize=standardize), rule]).fit(X).n_components_


@pytest.mark.parametrize("rule", [*RULES, ep.GavishDonoho(noise=1), ep.MinkaMLE()])
@pytest.mark.parametrize("rank", [1, 4, 7])
def test_finds_a_planted_rank(rule, rank):
    assert count(rule, planted(500, 60, rank, seed=rank)) == rank


@pytest.mark.parametrize("rule", RULES)
def test_finds_it_in_any_form_of_the_data(rule):
    X = planted(400, 50, 4)
    assert count(rule, X * 1e-100) == count(rule, X.astype(np.float32) * 1e6) == 4
    assert count(rule, np.column_stack([X, np.ones((400, 70))])) == 4
    assert count(rule, ep.Summary.of(X)) == 4
    assert count(rule, planted(60, 300, 4)) == 4
    stream = ep.Pipeline([ep.PCA(), rule])
    for batch in np.array_split(X, 9):
        stream.partial_fit(batch)
    assert ep.from_bytes(stream.to_bytes()).n_components_ == 4


@pytest.mark.parametrize("rule", RULES)
def test_keeps_one_component_of_noise_or_of_nothing(rule):
    noise = np.random.default_rng(0).normal(size=(300, 40))
    for X in (noise, noise[:2], noise[:, :1], np.ones((5, 3))):
        assert count(rule, X) == 1


def test_parallel_analysis_is_not_misled_by_units():
    units = np.logspace(-2, 2, 50)
    assert count(ep.ParallelAnalysis(), planted(400, 50, 4) * units, standardize=True) == 4
    assert count(ep.ParallelAnalysis(), planted(400, 50, 0) * units) == 1


@pytest.mark.parametrize(("rows", "columns"), [(12, 5), (5, 9)])
def test_noise_spectra_are_those_of_drawn_rows(rows, columns):
    variances = np.linspace(3, 1, columns)
    X = np.random.default_rng(0).normal(size=(4000, rows, columns))
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
    singular = np.linalg.svd(X * np.sqrt(variances), compute_uv=False)[:, : rows - 1]
    ours, theirs = _core.noise_spectra(variances, rows - 1, [], 4000, 0), singular**2 / (rows - 1)
    levels = [0.25, 0.5, 0.95]
    assert_allclose(np.quantile(ours, levels, 0), np.quantile(theirs, levels, 0), rtol=0.05)


def test_draws_depend_on_the_seed_alone_and_cost_nothing_for_each_row():
    def draw(seed):
        return _core.noise_spectra(np.ones(40), 10**15, [], 50, seed)

    first, threads = draw(1), ep.get_num_threads()
    assert_allclose(first, 1, atol=1e-6)
    assert (first != draw(2)).all()
    try:
        ep.set_num_threads(threads + 1)
        assert_array_equal(first, draw(1))
    finally:
        ep.set_num_threads(threads)


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [(ep.GavishDonoho(), 2.858**2), (ep.GavishDonoho(noise=2), 4 * 16 / 3)],
)
def test_gavish_donoho_has_the_published_thresholds_for_square_tables(rule, threshold):
    spectrum = [threshold * 1.01, threshold * 1.001, threshold * 0.999, *[1] * 27]
    assert count(rule, with_spectrum(31, spectrum)) == 2


def test_gavish_donoho_keeps_the_rank_of_data_without_noise():
    assert count(ep.GavishDonoho(), with_spectrum(100, [100, 1, 0.01], 20)) == 3


def test_noisy_faces(reference_data):
    faces = np.load(reference_data / "orl_faces.npz")["images"].reshape(400, -1)
    noisy = ep.Summary.of(faces + np.random.default_rng(0).normal(scale=25, size=faces.shape))
    assert count(ep.Kaiser(), noisy) == 399
    assert count(ep.GavishDonoho(), noisy) == 51


@pytest.mark.parametrize(
    "rule",
    [
        ep.ParallelAnalysis(0),
        ep.ParallelAnalysis(quantile=95),
        ep.ParallelAnalysis(random_state=-1),
        ep.GavishDonoho(noise=-1),
    ],
)
def test_bad_parameters_are_named(rule):
    with pytest.raises(ValueError, match=f"{type(rule).__name__}: .* must be"):
        count(rule, np.eye(3))
