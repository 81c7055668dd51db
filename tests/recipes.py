"""A small mixed table, and recipes that between them use every way to group and encode it."""

import numpy as np
import pandas as pd

import eigenpipe as ep


def table(length=400):
    """Its numbers are short, so that they survive JSON, and one of its labels is ONNX's output."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "city": rng.choice(
                ["Oslo", "Rome", "Køge", 'a "b"', "7"], length, p=[0.4, 0.3, 0.2, 0.08, 0.02]
            ),
            "income": rng.lognormal(3, 1, length).round(2),
            "age": rng.integers(18, 80, length),
            "rooms": rng.choice([0.1, 1, 2.5, 4], length),
            "Y": rng.choice(["yes", "no", None], length),
            "member": rng.random(length) < 0.3,
        }
    )
    frame.loc[::7, "income"] = np.nan
    return frame


def _columns(**limits):
    return ep.Columns(
        [
            (["income"], ep.MissingIndicator()),
            (["rooms"], ep.OneHot(**limits)),
            ("numeric", [ep.Impute("median"), ep.Standardize()]),
            ("categorical", ep.OneHot(**limits)),
        ]
    )


def _nested():
    inner = ep.Columns([(["Y"], ep.OneHot(unknown="ignore")), (["age"], ep.Log1p())])
    groups = [
        (["Y", "age", "rooms"], [inner, ep.PCA(2)]),
        (["city"], [ep.OneHot(), ep.Standardize()]),
        (["income"], "passthrough"),
    ]
    return ep.Pipeline([ep.Columns(groups, remainder="drop"), ep.Impute(), ep.Clip(-50, 50)])


RECIPES = {
    "strict": lambda: ep.Pipeline([_columns(), ep.PCA(4), ep.Whiten()]),
    "rare": lambda: ep.Pipeline([_columns(min_frequency=40), ep.Standardize(), ep.PCA(3)]),
    "indicators": lambda: _columns(unknown="ignore"),
    "nested": _nested,
}
