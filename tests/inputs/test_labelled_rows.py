"""Rows that carry their own labels, in lists and in rarer containers."""

from collections import deque, namedtuple

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import eigenpipe as ep

FRAME = pd.DataFrame({"a": [1, 2, 4, 7.0], "b": [3, 1, 5, 2.0]})
SWAPPED = FRAME[["b", "a"]]
MODEL = ep.PCA(2).fit(FRAME)
FORMS = {
    "Series": [row[:: (-1) ** at] for at, row in FRAME.iterrows()],
    "named tuples": list(SWAPPED.itertuples(index=False)),
    "deque": deque(SWAPPED.itertuples(index=False)),
    "struct": pl.from_pandas(SWAPPED).to_struct(),
}


@pytest.mark.parametrize("rows", FORMS.values(), ids=FORMS)
def test_labels_count_in_fit_and_in_transform(rows):
    scores = MODEL.transform(FRAME)
    assert_allclose(MODEL.transform(rows), scores)
    assert_allclose(ep.PCA(2).fit(rows).transform(FRAME), scores)
    assert_allclose(ep.Columns([(["a", "b"], ep.PCA(2))]).fit(rows).transform(FRAME), scores)


def test_rows_that_could_be_read_in_two_ways_are_refused():
    with pytest.raises(ValueError, match="missing fitted columns: 'a'"):
        MODEL.transform(namedtuple("Row", "b A")(3, 1))
    with pytest.raises(ValueError, match="mixes records"):
        MODEL.transform([[1, 3], pd.Series({"b": 3, "a": 1})])


@pytest.mark.parametrize("wrap", [lambda record: record, lambda record: [record]])
def test_an_integer_past_float64_is_named(wrap):
    with pytest.raises(ValueError, match="column 'a'"):
        MODEL.transform(wrap({"a": 10**400, "b": 1}))
