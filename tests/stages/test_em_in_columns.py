"""EM, the diagnostics and the plots, on a table whose columns go through groups."""

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import eigenpipe as ep
from eigenpipe import diagnostics, plot

matplotlib.use("agg")

RNG = np.random.default_rng(0)
ITEMS = [f"q{at}" for at in range(8)]
WHOLE = pd.DataFrame(
    RNG.normal(size=(3000, 2)) @ RNG.normal(size=(2, 8)) + 0.7 * RNG.normal(size=(3000, 8)),
    columns=ITEMS,
).assign(city=RNG.choice(["Oslo", "Rome"], 3000))
FRAME = WHOLE.assign(**WHOLE[ITEMS].mask(RNG.random((3000, 8)) < 0.2))


def pipeline(fill):
    groups = [("numeric", [fill, ep.Standardize()]), ("categorical", ep.OneHot())]
    return ep.Pipeline([ep.Columns(groups), ep.PCA(2)])


def test_a_pca_after_the_group_gets_the_covariance_of_em():
    model = pipeline(ep.Impute("em")).fit(FRAME)
    expected = pipeline(ep.Impute()).fit(WHOLE).explained_variance_
    assert_allclose(model.explained_variance_, expected, rtol=0.03)
    alone = ep.Pipeline([ep.Impute("em"), ep.Standardize(), ep.PCA(2)]).fit(FRAME[ITEMS])
    groups = ep.Columns([(ITEMS, [ep.Impute("em"), ep.Standardize()])], "drop")
    grouped = ep.Pipeline([groups, ep.PCA(2)]).fit(FRAME)
    assert_allclose(grouped.transform(FRAME), alone.transform(FRAME[ITEMS]), atol=1e-8)
    remote = pipeline(ep.Impute("em")).fit(dd.from_pandas(FRAME, 2))
    assert_allclose(remote.explained_variance_, model.explained_variance_, rtol=1e-6)
    assert_array_equal(ep.from_bytes(model.to_bytes()).transform(FRAME), model.transform(FRAME))
    assert f"{FRAME[ITEMS].isna().to_numpy().mean():.1%} of the values" in ep.describe(model)


def test_rows_are_judged_by_their_observed_values():
    models = [pipeline(fill).fit(WHOLE) for fill in (ep.Impute("em"), ep.Impute("constant", 99))]
    assert_allclose(*(diagnostics.t2_and_q(model, FRAME) for model in models), rtol=1e-6)
    model = pipeline(ep.Impute("em")).fit(FRAME[:1500])
    limits = diagnostics.control_limits(model, FRAME[:1500])
    rates = (diagnostics.t2_and_q(model, FRAME[1500:], as_frame=True) > list(limits)).mean()
    assert rates.between(0.003, 0.025).all()
    with pytest.raises(ValueError, match="held_out"):
        diagnostics.control_limits(model, FRAME[:100])


def test_results_and_plots_name_the_columns_that_the_pca_sees():
    model, names = pipeline(ep.Impute("em")).fit(FRAME), [*ITEMS, "city_Oslo", "city_Rome"]
    assert list(diagnostics.loadings(model, as_frame=True).index) == names
    squares = diagnostics.error_contributions(model, FRAME[:50], as_frame=True)
    assert list(squares) == names
    assert (squares[ITEMS] == 0).equals(FRAME[ITEMS][:50].isna())
    for draw in (plot.scores, plot.biplot, plot.influence):
        legend = draw(model, FRAME, groups="city").get_legend()
        assert [text.get_text() for text in legend.get_texts()] == ["Oslo", "Rome"]
    assert [own.get_text() for own in plot.loadings(model, kind="lines").get_xticklabels()] == names
    pyplot.close("all")


@pytest.mark.parametrize("missing_text", [0, 0.1])
def test_the_covariance_of_em_reaches_later_groups_past_text(missing_text):
    frame = FRAME.assign(city=FRAME["city"].mask(np.arange(3000) < 3000 * missing_text))
    fill = ep.Columns([("numeric", ep.Impute("em"))])
    later = ep.Columns([("numeric", ep.Standardize()), ("categorical", ep.OneHot())])
    apart = ep.Pipeline([fill, later, ep.PCA(2)]).fit(frame)
    together = pipeline(ep.Impute("em")).fit(frame)
    assert_allclose(apart.explained_variance_, together.explained_variance_)
    assert_allclose(apart.transform(frame), together.transform(frame), atol=1e-9)

    famd = ep.Pipeline([fill, ep.FAMD(2)]).fit(frame)
    whole = ep.FAMD(2).fit(WHOLE.assign(city=frame["city"]))
    assert_allclose(famd.explained_variance_, whole.explained_variance_, rtol=0.02)


def test_columns_outside_the_group_may_be_filled_later():
    fill = ep.Columns([(ITEMS[:5], ep.Impute("em"))])
    filled = ep.Pipeline([fill, ep.Impute()]).fit_transform(FRAME[ITEMS])
    assert_allclose(filled[:, 5:], FRAME[ITEMS[5:]].fillna(FRAME[ITEMS].mean()))
    with pytest.raises(ValueError, match=r"NaN.*column 'q[567]'"):
        ep.Pipeline([fill, ep.PCA(2)]).fit(FRAME[ITEMS])
