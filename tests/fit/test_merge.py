"""Stages that were fed apart."""

import pickle
import re
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import correlated
from workflow_support import assert_is_pca_of, assert_same_fit, some_weights, with_gaps

import eigenpipe as ep

X = correlated()
NAMES = list("abcdef")


@pytest.mark.parametrize(
    "stages",
    [
        [ep.Standardize(), ep.PCA(3), ep.Whiten()],
        [ep.Impute(), ep.PCA(3)],
        [ep.Log1p(), ep.Impute(), ep.MinMaxScale()],
        [ep.Impute()],
    ],
)
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 0, 3, 2]])
def test_merged_parts_equal_one_fit(stages, order):
    rows, weights = X.copy(), some_weights(200) + 0.1
    if any(isinstance(stage, ep.Impute) for stage in stages):
        rows[50:] = with_gaps(X)[50:]
        rows[50:53, 1] = np.nan
    frame, parts = pd.DataFrame(rows, columns=NAMES), []
    for index, cut in enumerate([slice(0, 50), slice(50, 53), slice(53, 54), slice(54, 200)]):
        batch = frame[cut][list(np.roll(NAMES, index))]
        part = ep.Pipeline(stages).partial_fit(batch, sample_weight=weights[cut])
        parts.append(pickle.loads(pickle.dumps(part)))
    merged = reduce(lambda a, b: a.merge(b), [parts[index] for index in order])
    frame = frame[list(merged.feature_names_in_)]
    assert_same_fit(merged, ep.Pipeline(stages).fit(frame, sample_weight=weights), frame)


def test_merge_changes_neither_and_the_result_goes_on():
    first, second = ep.PCA(3).partial_fit(X[:50]), ep.PCA(3).partial_fit(X[50:120])
    assert_is_pca_of(ep.PCA(3).merge(first).merge(second).merge(ep.PCA(3)).partial_fit(X[120:]), X)
    assert_is_pca_of(first, X[:50])
    assert_is_pca_of(second, X[50:120])
    assert not hasattr(ep.PCA(3).merge(ep.PCA(3)), "components_")


def test_what_cannot_merge():
    pca, frame = ep.PCA(3).partial_fit(X), pd.DataFrame(X, columns=NAMES)
    for other, message in [
        (ep.PCA(2).partial_fit(X), "n_components=3.*n_components=2"),
        (ep.Standardize().partial_fit(X), "PCA.*Standardize"),
        (ep.PCA(3).partial_fit(X[:, :4]), "4 features"),
        (pickle.loads(pickle.dumps(ep.PCA(3).fit(X))), "pickled after fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            pca.merge(other)
    with pytest.raises(ValueError, match="missing"):
        ep.PCA(3).partial_fit(frame).merge(ep.PCA(3).partial_fit(frame.rename(columns={"a": "z"})))
    with pytest.raises(TypeError, match="another stage"):
        pca.merge(X)


def test_the_manuals_recipe_for_spark():
    sql = pytest.importorskip("pyspark.sql")
    page = (Path(__file__).parents[2] / "docs" / "streaming.md").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {"ep": ep}
    exec(next(block for block in blocks if "mapInArrow" in block), names)
    builder = sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    for option in ("spark.driver.host", "spark.driver.bindAddress"):
        builder = builder.config(option, "127.0.0.1")
    with builder.getOrCreate() as spark:
        frame = spark.createDataFrame(X.tolist(), NAMES).repartition(3)
        assert_is_pca_of(names["fit_on_spark"](ep.PCA(3), frame), X)
