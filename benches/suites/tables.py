"""Mixed tables: 500,000 rows of 20 numeric and 8 text columns with 500 levels, reduced to 16."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
import prince
from sklearn import compose, decomposition, impute, pipeline, preprocessing

import eigenpipe as ep

from ..harness import Row, compare, duration, extra_memory, power_law, race

LEVELS = (2, 5, 12, 24, 50, 87, 120, 200)


def table(rows: int, levels: tuple[int, ...] = LEVELS) -> pd.DataFrame:
    rng, values = np.random.default_rng(0), power_law(rows, 20)
    frame = pd.DataFrame(np.where(rng.random(values.shape) < 0.02, np.nan, values)).add_prefix("x")
    for at, count in enumerate(levels):
        names = np.array([f"level {index}" for index in range(count)], object)
        frame[f"c{at}"] = pd.Series(names[(count * rng.random(rows) ** 2).astype(int)], dtype="str")
    return frame


def ours() -> ep.Pipeline:
    groups = [("numeric", [ep.Impute(), ep.Standardize()]), ("categorical", ep.OneHot())]
    return ep.Pipeline([ep.Columns(groups), ep.PCA(16)])


def theirs(frame: pd.DataFrame, is_sparse: bool) -> pipeline.Pipeline:
    numeric = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    encoder = preprocessing.OneHotEncoder(sparse_output=is_sparse)
    groups = [("numeric", numeric, list(frame)[:20]), ("text", encoder, list(frame)[20:])]
    return pipeline.make_pipeline(compose.ColumnTransformer(groups), decomposition.PCA(16))


def run() -> Iterator[Row]:
    frame = table(500_000)
    size, model = frame.memory_usage(deep=True).sum(), ours().fit(frame[:9000])
    memory = extra_memory(lambda: model.fit(frame))
    yield Row(
        "memory of a fit",
        f"{memory / 1e6:.0f} MB",
        f"{size / 1e6:.0f} MB (the table)",
        size / max(memory, 1),
        10,
    )
    peers = {
        "scikit-learn, sparse": theirs(frame, True),
        "scikit-learn, dense": theirs(frame, False),
    }
    fits = {name: lambda peer=peer: peer.fit(frame) for name, peer in peers.items()}
    yield compare("fit", lambda: model.fit(frame), fits, 25)
    transforms = {name: lambda peer=peer: peer.transform(frame) for name, peer in peers.items()}
    yield compare("transform", lambda: model.transform(frame), transforms, 15)
    texts = list(frame)[20:]
    for name, other in {
        "objects": frame.astype(dict.fromkeys(texts, object)),
        "categories": frame.astype(dict.fromkeys(texts, "category")),
        "polars": pl.from_pandas(frame),
    }.items():
        fit, transform = race(
            {"fit": lambda X=other: model.fit(X), "transform": lambda X=other: model.transform(X)}
        ).values()
        yield Row(
            f"fit, {name}", duration(fit), f"{duration(transform)} (its transform)", transform / fit
        )
    complete = frame[:50_000].fillna(0).astype(dict.fromkeys(texts, object))
    peer = {"prince": lambda: prince.FAMD(n_components=16).fit(complete)}
    yield compare("FAMD, 50,000 rows", lambda: ep.FAMD(16).fit(complete), peer, 20)
    wide = table(500_000, (100_000,))
    memory = extra_memory(lambda: model.fit(wide))
    yield compare(
        "fit, 100,000 levels",
        lambda: model.fit(wide),
        {"scikit-learn": lambda: theirs(wide, True).fit(wide)},
        note=f"{memory / 1e6:.0f} MB more memory",
    )
