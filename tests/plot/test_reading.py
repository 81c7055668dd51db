"""What makes a plot readable: the order of groups, thresholds, lines and the influence plot."""

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from support import correlated

import eigenpipe as ep
from eigenpipe import diagnostics, plot

pytestmark = pytest.mark.filterwarnings("error")
matplotlib.use("agg")

FRAME = pd.DataFrame(correlated(120, 5), np.arange(120) + 1000, list("abcde"))
MODEL = ep.PCA(2).fit(FRAME)
LEVELS = ["low", "medium", "high"]
DOSES = ["high", "low", None, "medium"] * 30


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("groups", "order"),
    [
        (pd.Categorical(DOSES, ["unused", *LEVELS]), [*LEVELS, "missing"]),
        (pl.Series(DOSES, dtype=pl.Enum(LEVELS)), [*LEVELS, "missing"]),
        (pl.Series(DOSES, dtype=pl.Categorical), ["high", "low", "medium", "missing"]),
        (pa.array(pd.Categorical(["high", "low"] * 60, LEVELS, True)), ["low", "high"]),
        (pd.Series(pd.Categorical([1, 2, 3] * 40, [3, 1, 2])), ["3", "1", "2"]),
        (["week 10", "Week 2", "week 1"] * 40, ["week 1", "Week 2", "week 10"]),
        (["10", "-1", "2.5", "control"] * 30, ["-1", "2.5", "10", "control"]),
    ],
)
def test_groups_keep_their_declared_or_natural_order(groups, order):
    ax = plot.scores(MODEL, FRAME, groups)
    assert legend_of(ax) == order
    handles = ax.get_legend().legend_handles
    expected = [
        handles[order.index("missing" if pd.isna(own) else str(own))].get_color()[:3]
        for own in np.asarray(groups)
    ]
    np.testing.assert_allclose(ax.collections[0].get_facecolors()[:, :3], expected)


@pytest.mark.parametrize("draw", [plot.scores, plot.biplot, plot.influence])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_column_of_the_rows_can_colour_them(draw, convert):
    rows = convert(FRAME.assign(**{"$dose": ["b", "a"] * 60}))
    ax = draw(MODEL, rows, groups="$dose")
    assert (legend_of(ax), ax.get_legend().get_title().get_text()) == (["a", "b"], "$dose")
    ax.figure.canvas.draw()
    with pytest.raises(ValueError, match="'dose', which is not in X"):
        draw(MODEL, rows, groups="dose")


@pytest.mark.parametrize(
    "rule", [ep.Kaiser(), ep.MinEigenvalue(0.9), ep.GavishDonoho(), ep.ParallelAnalysis()], ids=repr
)
def test_scree_draws_the_threshold_that_the_rule_used(rule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)).repeat(4, axis=1) + rng.normal(size=(300, 12))
    model = ep.from_bytes(ep.Pipeline([ep.Standardize(), ep.PCA(), rule]).fit(X).to_bytes())
    (line,) = [own for own in plot.scree(model).lines if own.get_label().startswith("threshold")]
    spectrum = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]
    assert list(spectrum > np.resize(line.get_ydata(), 12)) == [True] * 3 + [False] * 9
    assert model.n_components_ == 3


@pytest.mark.parametrize(
    ("labels", "x"),
    [(None, range(5)), (["900", "800", "700", "650", "600"], [900, 800, 700, 650, 600])],
)
def test_loadings_as_lines(labels, x):
    ax = plot.loadings(MODEL, kind="lines", labels=labels)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines[1:]], MODEL.loadings_.T)
    assert list(ax.lines[1].get_xdata()) == list(x)
    assert [text[:3] for text in legend_of(ax)] == ["PC1", "PC2"]


def test_influence_draws_each_row_with_the_limits_and_names_the_farthest():
    rows = FRAME.copy()
    rows.loc[1007, "c"] += 15
    rows.loc[1009] = np.nan
    model = ep.Pipeline([ep.Impute(), ep.PCA(2)]).fit(FRAME)
    ax = plot.influence(model, rows, limits := diagnostics.control_limits(model, FRAME))
    both = diagnostics.t2_and_q(model, rows, as_frame=True).dropna()
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), both)
    assert (ax.lines[0].get_xdata()[0], ax.lines[1].get_ydata()[0]) == limits
    assert ax.texts[0].get_text() == "1007"
    assert (
        np.nanmax(plot.control_chart(model, rows, limits)[1].lines[0].get_ydata()) == both.q.max()
    )


def test_influence_screens_the_training_rows_by_default():
    limits = diagnostics.control_limits(MODEL, FRAME, method="screening")
    assert plot.influence(MODEL, FRAME).lines[1].get_ydata()[0] == limits.q
    assert not plot.influence(MODEL, FRAME[:50]).lines
