"""Progress reports during a fit."""

import threading

import numpy as np
import pytest
from support import correlated

import eigenpipe as ep


@pytest.fixture(scope="module")
def long_table():
    """Many rows in little memory: each is a window on one series."""
    series = np.random.default_rng(0).normal(size=300_000)
    return np.lib.stride_tricks.sliding_window_view(series, 256)


def test_fractions_rise_from_0_to_1_on_the_calling_thread(long_table):
    calls = []
    ep.PCA(2).fit(long_table, progress=lambda done: calls.append((done, threading.get_ident())))
    fractions, threads = zip(*calls, strict=True)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert list(fractions) == sorted(fractions)
    assert any(0 < done < 1 for done in fractions)
    assert set(threads) == {threading.get_ident()}


def test_an_error_in_the_callback_stops_the_fit_and_leaves_the_earlier_one(long_table):
    def stop(done):
        if done > 0:
            raise TimeoutError

    pca = ep.PCA(2).fit(correlated())
    with pytest.raises(TimeoutError):
        pca.fit(long_table, progress=stop)
    assert pca.n_features_in_ == 6


def test_the_bar_shows_only_on_request_and_changes_no_bit(capsys):
    plain = ep.PCA(2).fit_transform(correlated())
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(ep.PCA(2).fit_transform(correlated(), progress=True), plain)
    assert "100%" in capsys.readouterr().err
