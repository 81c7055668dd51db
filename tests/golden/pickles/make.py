"""Adds the pickles that the installed release lacks: `python tests/golden/pickles/make.py`.

A file that exists is never written again, since every later release must open it as it is.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import eigenpipe as ep

FOLDER = Path(__file__).parent
_RNG = np.random.default_rng(3)
TALL = (_RNG.laplace(size=(60, 5)) @ _RNG.normal(size=(5, 5)) + [1, -2, 0.5, 9, 0]).round(3)
WIDE = _RNG.normal(size=(14, 24)).round(3)
FRAME = pd.DataFrame(TALL, columns=["a", "b", 7, "µ", "e"])
WEIGHTS = _RNG.uniform(0.5, 2, 60).round(2)


def with_missing(X):
    return np.where(np.arange(X.size).reshape(X.shape) % 7 == 3, np.nan, X)


#: A stream's stages, all its rows, and how many of them its checkpoint has seen.
STREAMS = {
    "stream": ([ep.Standardize(), ep.PCA(3), ep.Whiten()], FRAME, 30),
    "stream_missing": ([ep.Log1p(), ep.Impute(), ep.PCA(3)], with_missing(TALL), 30),
    "stream_wide": ([ep.Standardize(), ep.PCA(3)], WIDE, 8),
    "stream_wide_missing": ([ep.Impute(), ep.PCA(3)], with_missing(WIDE), 8),
    "stream_scaling": ([ep.Impute(), ep.MinMaxScale()], with_missing(TALL), 30),
}
#: Fitted on all of `FRAME`.
FITS = {
    "pipeline": [ep.Impute(), ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()],
    "varimax": [ep.Pipeline([ep.Scale({"a": 2}), ep.PCA(3, standardize=True)]), ep.Varimax()],
    "ica": [ep.RobustScale(), ep.PCA(3), ep.ICA()],
    "sparse_pca": [ep.Center(), ep.SparsePCA(2)],
    "kernel_pca": [ep.Normalize(), ep.KernelPCA(2)],
}


MIXED = FRAME.assign(e=with_missing(TALL[:, 4]), city=["Oslo", "Rome", None] * 20)


def stages_of_0_2():
    """Those that 0.1.0 lacks, with their rows and how many a checkpoint has seen, if it is one."""
    groups = [(["e"], ep.MissingIndicator()), ("numeric", [ep.Impute(), ep.Standardize()])]
    table = [ep.Columns([*groups, ("categorical", ep.OneHot(min_frequency=2))]), ep.PCA(3)]
    reshaping = [ep.Winsorize(), ep.PowerTransform(), ep.QuantileTransform(n_quantiles=9)]
    yield "table", table, MIXED, None
    yield "famd", [ep.FAMD(2)], MIXED.drop(columns="e"), None
    yield "per_column", [*reshaping, ep.Clip(0.1), ep.Impute("median")], with_missing(TALL), None
    yield "em", [ep.Impute("em"), ep.PCA(3), ep.Promax()], with_missing(TALL), None
    yield "codes", [ep.PCA(4), ep.Rotate(), ep.Quantize()], TALL, None
    yield "stream_table", table, MIXED, 30
    yield "stream_late_fill", [ep.Standardize(), ep.Impute(), ep.PCA(3)], with_missing(TALL), 30


def every_stage():
    rules = [ep.CumulativeVariance(0.9), ep.TopK(2), ep.MinEigenvalue(0.1), ep.DropLeading(1)]
    return [
        *(stage for stages in FITS.values() for stage in stages),
        *(ep.Log1p(), ep.MinMaxScale(), ep.MinkaMLE(), ep.GavishDonoho(), ep.ParallelAnalysis()),
        *rules,
    ]


def objects():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    yield "unfitted", ep.PCA(0.9, whiten=True)
    yield "every_stage", every_stage()
    for name, stages in FITS.items():
        yield name, ep.Pipeline(stages).fit(FRAME)
    yield "frames_out", ep.PCA(2).fit(FRAME).set_output(transform="pandas")
    yield "aligned", ep.PCA(3).fit(TALL).align_to(ep.PCA(3).fit(TALL[:20]), rotate=True)
    scalers = make_pipeline(StandardScaler(with_mean=False), MinMaxScaler((-1, 1)))
    yield "converted", ep.from_sklearn(scalers.fit(TALL))
    yield "summary", 0.5 * ep.Summary.of(FRAME, WEIGHTS)
    yield "summary_wide", ep.Summary.of(WIDE, WEIGHTS[:14])
    for name, (stages, X, seen) in STREAMS.items():
        yield name, ep.Pipeline(stages).partial_fit(X[:3]).partial_fit(X[3:seen])
    yield "two_pcas", ep.Pipeline([ep.PCA(4), ep.PCA(2)]).fit(TALL)
    yield "stream_uncentred", ep.PCA(3, standardize=True, center=False).partial_fit(TALL)
    for name, stages, X, seen in stages_of_0_2():
        pipe = ep.Pipeline(stages)
        yield name, pipe.fit(X) if seen is None else pipe.partial_fit(X[:seen])
    solved = ep.PCA(3).partial_fit(TALL[:30])
    yield "stream_aligned", solved.align_to(ep.PCA(3).fit(-TALL[:20]), rotate=True)


if __name__ == "__main__":
    for name, value in objects():
        path = FOLDER / ep.__version__ / f"{name}.pickle"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(pickle.dumps(value, protocol=4))
