import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orthogonal_procrustes
from support import correlated, with_spectrum

import eigenpipe as ep

SERIES = with_spectrum(3000, [5, 4.6, 2, 1.9, 1, 0.9, 0.5, 0.1], seed=3) + 10


def windows(make):
    return [make().fit(SERIES[start : start + 300]) for start in range(0, 2700, 150)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: ep.PCA(6),
        lambda: ep.PCA(0.9, whiten=True, standardize=True),
        lambda: ep.Pipeline([ep.Log1p(), ep.PCA(6), ep.Standardize()]),
    ],
)
def test_each_axis_takes_the_old_sign(make):
    fits, flips = windows(make), 0
    for old, new in pairwise(fits):
        axes, scores = new.components_, new.transform(SERIES)
        restored = new.inverse_transform(scores)
        assert new.align_to(old) is new

        shared = min(new.n_components_, old.n_components_)
        assert ((new.components_[:shared] * old.components_[:shared]).sum(axis=1) >= 0).all()
        signs = np.sign((new.components_ * axes).sum(axis=1))
        flips += (signs < 0).sum()
        np.testing.assert_allclose(new.transform(SERIES), scores * signs, atol=1e-12)
        np.testing.assert_allclose(new.inverse_transform(scores * signs), restored, atol=1e-11)
        np.testing.assert_array_equal(ep.from_bytes(new.to_bytes()).components_, new.components_)
    assert flips > 0


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"standardize": True}])
def test_rotation_is_the_procrustes_map_on_the_new_rows(options):
    rows = SERIES[1000:1300]
    old, new = ep.PCA(4, **options).fit(SERIES[:300]), ep.PCA(4, **options).fit(rows)
    scores = new.transform(rows)
    restored = new.inverse_transform(scores)
    rotation = orthogonal_procrustes(scores, old.transform(rows))[0]
    rotated = new.align_to(old, rotate=True).transform(rows)
    np.testing.assert_allclose(rotated, scores @ rotation, atol=1e-9)
    np.testing.assert_allclose(new.inverse_transform(rotated), restored, atol=1e-9)


@pytest.mark.parametrize("rotate", [False, True])
def test_columns_are_matched_by_label(rotate):
    frame = pd.DataFrame(correlated(), columns=list("abcdef"))
    old = ep.PCA(3).fit(frame)
    new = ep.PCA(3).fit(-frame[list("fedcba")]).align_to(old, rotate=rotate)
    np.testing.assert_allclose(
        new.transform(frame) - new.transform(frame).mean(axis=0), old.transform(frame), atol=1e-9
    )


def test_mismatched_fits_are_refused():
    old = ep.PCA(3).fit(SERIES)
    with pytest.raises(ValueError, match="equal widths"):
        ep.PCA(2).fit(SERIES).align_to(old, rotate=True)
    with pytest.raises(ValueError, match="5 columns"):
        ep.PCA(3).fit(SERIES[:, :5]).align_to(old)
    with pytest.raises(ep.NotFittedError):
        old.align_to(ep.PCA())


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize("after", [[], [ep.Standardize()], [ep.PCA(2)]])
def test_kernel_scores_come_to_agree(after, rotate):
    X = np.random.default_rng(0).laplace(size=(300, 3)) * [3, 2, 1]
    stages = [ep.Center(), ep.KernelPCA(2, gamma=0.02, fit_inverse_transform=False), *after]
    old = ep.Pipeline(stages).fit(X[:200])
    for start in range(10, 100, 10):
        new = ep.Pipeline(stages).fit(X[start:]).align_to(old, rotate=rotate)
        assert (np.corrcoef(new.transform(X).T, old.transform(X).T).diagonal(2) > 0.8).all()


@pytest.mark.parametrize("rotate", [False, True])
def test_an_alignment_lasts_through_partial_fit_and_pickling(rotate):
    line = np.random.default_rng(0).normal(size=(400, 1))
    old, batch = ep.PCA(1).fit(line * [1, -1.05]), line * [1.05, -1]
    new = ep.PCA(1).partial_fit(batch).align_to(old, rotate=rotate)
    new = pickle.loads(pickle.dumps(new.partial_fit(batch))).partial_fit(batch)
    assert (new.transform(batch) * old.transform(batch)).sum() > 0
    assert (new.fit(batch).transform(batch) * old.transform(batch)).sum() < 0


@pytest.mark.parametrize(
    "stages",
    [
        [ep.Normalize(), ep.PCA(5, center=False)],
        [ep.PCA(4), ep.Normalize()],
        [ep.KernelPCA(3, kernel="cosine", fit_inverse_transform=True)],
    ],
    ids=repr,
)
def test_rotation_past_a_step_with_no_exact_inverse(stages):
    rows = correlated(800, 8)
    old = ep.Pipeline(stages).fit(rows[:400])
    same = ep.Pipeline(stages).fit(rows[:400]).align_to(old, rotate=True)
    np.testing.assert_allclose(same.transform(rows), old.transform(rows), atol=1e-7)
    new = ep.Pipeline(stages).fit(rows[400:])
    scores, target = new.transform(rows), old.transform(rows)
    best = np.linalg.norm(scores @ orthogonal_procrustes(scores, target)[0] - target)
    assert np.linalg.norm(new.align_to(old, rotate=True).transform(rows) - target) < 1.1 * best


def test_a_flipped_axis_keeps_its_range():
    rows = np.random.default_rng(0).normal(size=(400, 1))
    old, new = (
        ep.Pipeline([ep.PCA(1), ep.MinMaxScale()]).fit(rows * axis)
        for axis in ([1, -0.99], [0.99, -1])
    )
    scores = new.align_to(old).transform(rows * [0.99, -1])
    np.testing.assert_allclose(scores, old.transform(rows * [1, -0.99]), atol=1e-9)
