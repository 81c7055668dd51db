"""Summaries merge, fade, and go to files."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import correlated
from workflow_support import assert_is_pca_of, some_weights, standardized

import eigenpipe as ep

X = correlated()
cuts = pytest.mark.parametrize("cut", [0, 1, 3, 100], ids="{} rows first".format)


@cuts
def test_merged_summaries_describe_all_the_rows(cut):
    parts = ep.Summary.of(X[:cut]), ep.Summary.of(X[cut:])
    for whole in (parts[0] + parts[1], parts[1] + parts[0], sum(parts)):
        assert (whole.n_samples, whole.n_features, whole.weight) == (200, 6, 200)
        np.testing.assert_allclose(whole.mean, X.mean(axis=0))
        np.testing.assert_allclose(whole.covariance, np.cov(X.T))
        np.testing.assert_array_equal(
            [whole.minimum, whole.maximum], [X.min(axis=0), X.max(axis=0)]
        )
        assert_is_pca_of(ep.PCA(3, standardize=True).fit(whole), standardized(X))
    assert parts[0].n_samples == cut


@pytest.mark.parametrize("shape", [(200, 6), (30, 50)])
@pytest.mark.parametrize("factor", [0.9, np.float32(0.5), 3])
def test_fading_is_weighting(shape, factor):
    rows, weights = correlated(*shape), some_weights(shape[0])
    old, new = ep.Summary.of(rows[:20], weights[:20]), ep.Summary.of(rows[20:], weights[20:])
    weights[:20] *= factor
    for whole in (factor * old + new, new + old * factor):
        assert whole.n_samples == np.count_nonzero(weights)
        assert whole.weight == pytest.approx(weights.sum())
        assert_is_pca_of(ep.PCA(3).fit(whole), rows, weights)


def test_a_long_fade_forgets_the_past():
    summary = ep.Summary.of(X + 1e6)
    for _ in range(400):
        summary = 0.1 * summary
    summary += ep.Summary.of(X)
    np.testing.assert_allclose(summary.mean, X.mean(axis=0))
    np.testing.assert_allclose(summary.variance, X.var(axis=0) * 400 / 399)


@pytest.mark.parametrize("factor", [0, -1, np.nan, np.inf])
def test_bad_fades_are_refused(factor):
    with pytest.raises(ValueError, match="above 0"):
        factor * ep.Summary.of(X)


@cuts
def test_summaries_merge_by_label(cut):
    frame = pd.DataFrame(X, columns=["a", 1, "c", 0, "e", "f"])
    first = ep.Summary.of(frame[:cut])
    pca = ep.PCA(3).fit(first + ep.Summary.of(frame.iloc[cut:, [3, 1, 5, 0, 2, 4]]))
    assert_is_pca_of(pca, X)
    assert list(pca.feature_names_in_) == list(frame.columns)
    for other, message in [(frame.iloc[:, 1:], "'a'"), (frame.assign(z=1), "'z'"), (X[:, 1:], "5")]:
        with pytest.raises(ValueError, match=message):
            first + ep.Summary.of(other)


@cuts
@pytest.mark.parametrize("needs", ["moments", "covariance"])
def test_a_saved_summary_goes_on_with_the_same_bits(cut, needs, tmp_path):
    first = 0.5 * ep.Summary.of(pd.DataFrame(X[:cut], columns=list("abcdef")), needs=needs)
    rest = ep.Summary.of(X[cut:], needs=needs)
    first.save(tmp_path / "summary")
    for back in (ep.Summary.load(tmp_path / "summary"), pickle.loads(pickle.dumps(first))):
        assert back.labels == tuple("abcdef")
        assert (back + rest).to_bytes() == (first + rest).to_bytes()


def test_damaged_and_foreign_files_are_refused():
    data = ep.Summary.of(X).to_bytes()
    flipped = data[:-3] + bytes([data[-3] ^ 1]) + data[-2:]
    for bad in (data[:-1], flipped, b""):
        with pytest.raises(ValueError, match=r"damaged|not a"):
            ep.Summary.from_bytes(bad)
    with pytest.raises(ValueError, match="model"):
        ep.Summary.from_bytes(ep.PCA().fit(X).to_bytes())
    with pytest.raises(ValueError, match="summary"):
        ep.from_bytes(data)


def test_wide_rows_are_held_in_place_of_their_covariance():
    rows = np.random.default_rng(0).normal(size=(12, 20_000))
    summary = ep.Summary.of(rows[:5]) + ep.Summary.of(rows[5:])
    assert len(summary.to_bytes()) < 2 * rows.nbytes
    assert_is_pca_of(ep.PCA(3).fit(summary), rows)


def test_what_a_summary_cannot_tell_is_refused_with_the_stages_name():
    moments = ep.Summary.of(X[:50], needs="moments") + ep.Summary.of(X[50:])
    np.testing.assert_allclose(ep.Standardize().fit(moments).transform(X), standardized(X))
    for call in (ep.PCA().fit, ep.PCA().partial_fit):
        with pytest.raises(ValueError, match=r"PCA.*covariance"):
            call(moments)
    with pytest.raises(ValueError, match="RobustScale"):
        ep.RobustScale().fit(ep.Summary.of(X))
    with pytest.raises(ValueError, match="sample_weight"):
        ep.PCA().fit(ep.Summary.of(X), sample_weight=np.ones(200))
    with pytest.raises(ValueError, match="needs"):
        ep.Summary.of(X, needs="everything")


def test_one_row_has_a_mean_but_no_fit():
    np.testing.assert_array_equal(ep.Summary.of(X[:1]).mean, X[0])
    with pytest.raises(ValueError, match="at least 2 rows"):
        ep.PCA().fit(ep.Summary.of(X[:1]))
