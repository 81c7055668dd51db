"""A table as people have them, and scikit-learn's reading of it."""

import numpy as np
import pandas as pd
from sklearn import compose, impute, pipeline, preprocessing

import eigenpipe as ep


def people(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    city = rng.choice(
        ["Oslo", "Rome", "São Paulo", "", "<b>"], rows, p=[0.5, 0.3, 0.15, 0.04, 0.01]
    )
    income = rng.lognormal(10, 1, rows) * np.where(city == "Oslo", 2, 1)
    return pd.DataFrame(
        {
            "id": [f"row {at}" for at in range(rows)],
            "income": np.where(rng.random(rows) < 0.1, np.nan, income),
            "city": city,
            "age": rng.integers(18, 90, rows),
            "plan": np.where(rng.random(rows) < 0.1, None, rng.choice(list("abc"), rows)),
            "member": rng.random(rows) < 0.3,
            "joined": pd.date_range("2020", periods=rows),
        }
    )


def columns(**options):
    return ep.Columns(
        [
            (["id", "joined"], "drop"),
            ("numeric", [ep.Impute(), ep.Standardize(0)]),
            ("categorical", ep.OneHot(**options)),
        ]
    )


def recipe(**options):
    return ep.Pipeline([columns(**options), ep.PCA(5), ep.Whiten()])


def expanded(frame):
    """What `columns` makes of the frame, by scikit-learn."""
    numeric = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    encoder = preprocessing.OneHotEncoder(sparse_output=False)
    groups = [("a", numeric, ["income", "age", "member"]), ("b", encoder, ["city", "plan"])]
    return compose.ColumnTransformer(groups).fit_transform(frame.astype({"member": float}))
