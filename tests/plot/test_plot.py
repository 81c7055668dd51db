"""What the plots draw, and that it stays readable."""

import io
import itertools
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from support import correlated, run_python, with_spectrum

import eigenpipe as ep
from eigenpipe import diagnostics, plot

pytestmark = pytest.mark.filterwarnings("error")
matplotlib.use("agg")

X = correlated(columns=4)
GROUPS = np.arange(len(X)) % 3
PLOTS = {
    "scree": plot.scree,
    "scores": lambda model, **options: plot.scores(model, X, GROUPS, **options),
    "biplot": lambda model, **options: plot.biplot(model, X, GROUPS, **options),
    "correlation_circle": plot.correlation_circle,
    "loadings": plot.loadings,
    "component_images": plot.component_images,
    "influence": lambda model, **options: plot.influence(model, X, None, GROUPS, **options),
    "lines": lambda model, **options: plot.loadings(model, kind="lines", **options),
    "control_chart": lambda model, **options: plot.control_chart(model, X, (5, 1), **options),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def rendered_texts(ax):
    """Each piece of text in the saved picture."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return {node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")}


def points_of(ax):
    dots = [each.get_offsets() for each in ax.collections if type(each) is not Quiver]
    return np.asarray(np.vstack(dots))


def arrows_of(ax):
    return np.array([text.xy for text in sorted(ax.texts, key=Text.get_text)])


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_apart_and_in_view(texts, figure):
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in texts]
    assert all(text.get_visible() for text in texts)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_a_loaded_model_on_the_axes_given(name):
    model = ep.from_bytes(ep.Pipeline([ep.PCA(2), ep.Varimax()]).fit(X).to_bytes())
    figure, (ax, other) = pyplot.subplots(2)
    assert PLOTS[name](model, ax=ax) is ax
    figure.draw_without_rendering()
    assert ax.has_data()
    assert not other.has_data()
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_refuses_what_is_not_fitted_and_leaves_no_figure(name):
    with pytest.raises(ep.NotFittedError):
        PLOTS[name](ep.PCA())
    with pytest.raises(TypeError, match="fitted eigenpipe stage"):
        PLOTS[name](X)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("name", PLOTS)
def test_data_without_variance_are_drawn_without_a_warning(name):
    ax = np.ravel(PLOTS[name](ep.PCA(2).fit(np.ones((5, 4)))))[0]
    ax.figure.draw_without_rendering()
    assert np.isfinite(ax.axis()).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: plot.scores(model, X, GROUPS[1:]), "each of the 200 rows"),
        (lambda model: plot.scores(model, X, components=(1, 2)), "from 0 to 1"),
        (lambda model: plot.scores(model, X[:0]), "no rows|0 sample"),
        (lambda model: plot.scores(model, X * np.nan), "NaN"),
        (lambda model: plot.scores(ep.PCA(1).fit(X), X), "needs 2 components"),
        (lambda model: plot.scree(ep.Center().fit(X)), "holds a PCA"),
        (lambda model: plot.loadings(model, labels=["a"]), "1 labels"),
        (lambda model: plot.loadings(model, max_variables=0), "max_variables"),
        (lambda model: plot.component_images(model, (3, 2)), "4 values"),
        (lambda model: plot.control_chart(model, X, X), "control_limits"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(ep.PCA(2).fit(X))
    assert not pyplot.get_fignums()


def test_without_matplotlib_the_error_names_the_extra():
    message = run_python("""
        import sys
        sys.modules["matplotlib"] = None
        try:
            import eigenpipe.plot
        except ImportError as error:
            print(error)
    """)
    assert "eigenpipe[plot]" in message


def test_scree_marks_both_ends_of_what_is_kept():
    model = ep.Pipeline([ep.PCA(), ep.DropLeading(1), ep.MinEigenvalue(1)])
    ax = plot.scree(model.fit(with_spectrum(30, [5, 3, 1.5, 0.5])))
    _, kept, dropped, _threshold, *cuts = ax.lines
    np.testing.assert_allclose(kept.get_xydata(), [[2, 3], [3, 1.5]])
    np.testing.assert_allclose(dropped.get_xydata(), [[1, 5], [4, 0.5]])
    assert [cut.get_xdata()[0] for cut in cuts] == [1.5, 3.5]
    assert legend_of(ax) == ["2 kept: 45.0% of the variance", "2 dropped: 55.0%", "threshold: 1"]


def test_scores_are_the_outputs_in_the_colours_of_the_legend():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = ep.PCA(3, whiten=True).fit(frame)
    ax = plot.scores(model, frame[list("dcba")], GROUPS, components=(2, 0))
    np.testing.assert_allclose(points_of(ax), model.transform(X)[:, [2, 0]], atol=1e-12)
    assert ax.get_xlabel() == f"PC3 ({model.explained_variance_ratio_[2]:.1%})"
    colors = np.array([handle.get_color() for handle in ax.get_legend().legend_handles])
    np.testing.assert_array_equal(ax.collections[0].get_facecolors()[:, :3], colors[GROUPS, :3])


def test_outputs_that_are_not_the_components_do_not_take_their_titles():
    model = ep.PCA(2).fit(X[:100]).align_to(ep.PCA(2).fit(X[100:]), rotate=True)
    assert plot.scores(model, X).get_xlabel().startswith("RC1 (")


@pytest.mark.parametrize("after", [[], [ep.Whiten()], [ep.Varimax()]])
def test_points_times_arrows_of_a_biplot_give_the_data_back(after):
    flat = with_spectrum(40, [9, 1], columns=5)
    ax = plot.biplot(ep.Pipeline([ep.PCA(2), *after]).fit(flat + 7), flat + 7)
    product = points_of(ax) @ arrows_of(ax).T
    np.testing.assert_allclose(product / abs(product).max(), flat / abs(flat).max(), atol=1e-9)
    np.testing.assert_allclose(np.cov(points_of(ax).T), np.eye(2), atol=1e-9)


def test_the_circle_shows_correlations_on_unscaled_data():
    model = ep.PCA(2).fit(X)
    expected = np.corrcoef(X.T, model.transform(X).T)[:4, 4:]
    np.testing.assert_allclose(arrows_of(plot.correlation_circle(model)), expected, atol=1e-10)


def test_the_heat_map_keeps_the_strongest_variable_of_every_component():
    model = ep.PCA(4).fit(correlated(300, 200))
    ax = plot.loadings(model, max_variables=8)
    rows = [int(label.get_text()[1:]) for label in ax.get_yticklabels()]
    assert set(rows) >= set(abs(model.loadings_).argmax(axis=0))
    np.testing.assert_allclose(ax.images[0].get_array(), model.loadings_[rows])
    assert ax.get_ylabel() == "the 8 strongest of 200 variables"


@pytest.mark.parametrize("shape", [(3, 4), (2, 2, 3)])
def test_images_are_the_components(shape):
    model = ep.PCA(3).fit(correlated(columns=12))
    images = plot.component_images(model, shape).images
    for image, axis in zip(images, model.components_, strict=True):
        expected = (axis / abs(axis).max()).reshape(shape)
        np.testing.assert_allclose(2 * image.get_array() - 1, expected, atol=1e-12)


def test_a_control_chart_shows_both_statistics_and_marks_the_alarms():
    model = ep.PCA(2).fit(X)
    statistics = diagnostics.hotelling_t2(model, X), diagnostics.reconstruction_error(model, X)
    limits = [np.sort(values)[-8] for values in statistics]
    for ax, values, limit in zip(
        plot.control_chart(model, X, limits), statistics, limits, strict=True
    ):
        series, alarms, line = ax.lines
        np.testing.assert_array_equal(series.get_ydata(), values)
        np.testing.assert_array_equal(alarms.get_xdata(), np.flatnonzero(values > limit))
        assert line.get_ydata()[0] == limit
        assert legend_of(ax)[1].endswith("7 of 200 over")
    assert legend_of(plot.control_chart(model, X, statistic="q")) == ["Q"]


def test_labels_are_drawn_as_they_are_written():
    labels = ["$\\frac{$", "from $5 to $6", "_private", "a\\$b"]
    frame = pd.DataFrame(X, columns=labels)
    model = ep.PCA(2, standardize=True).fit(frame)
    for ax in (
        plot.scores(model, frame, labels * 50),
        plot.biplot(model, frame),
        plot.correlation_circle(model),
        plot.loadings(model),
    ):
        assert rendered_texts(ax) >= set(labels)


def test_two_hundred_long_labels_stay_apart_and_distinct():
    labels = [f"{'very ' * 20}long {index} {'label ' * 20}" for index in range(200)]
    wide = correlated(300, 200)
    model = ep.PCA(5, standardize=True).fit(wide)
    for ax in (
        plot.biplot(model, wide, labels=labels),
        plot.correlation_circle(model, labels=labels),
    ):
        assert len({text.get_text() for text in ax.texts}) == 16
        assert_apart_and_in_view(ax.texts, ax.figure)
    ax = plot.loadings(model, labels=labels)
    assert_apart_and_in_view(ax.get_yticklabels(), ax.figure)


def test_many_groups_fit_the_figure():
    model = ep.PCA(2).fit(X)
    ax = plot.scores(model, X, [f"{'long ' * 20}{index % 40}" for index in range(200)])
    handles = ax.get_legend().legend_handles
    assert len({(tuple(each.get_color()), each.get_marker()) for each in handles}) == 40
    assert_apart_and_in_view(ax.get_legend().get_texts(), ax.figure)

    ax = plot.scores(model, X, ["common"] * 100 + [f"id {index}" for index in range(100)])
    assert legend_of(ax)[::9] == ["common", "92 other groups"]
    assert len(points_of(ax)) == 200

    ax = plot.scores(model, X, X[:, 0])
    np.testing.assert_array_equal(ax.collections[0].get_array(), X[:, 0])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_rows_without_a_group_are_drawn_as_missing(dtype):
    ax = plot.scores(ep.PCA(2).fit(X), X, pd.Series(["b", None, "a", np.nan] * 50, dtype=dtype))
    assert legend_of(ax) == ["a", "b", "missing"]
    assert len(points_of(ax)) == 200


def test_a_million_rows_are_thinned_but_keep_outliers_and_small_groups():
    rows = np.random.default_rng(0).standard_normal((1_000_000, 3), np.float32)
    rows *= [3, 2, 1]
    rows[123_457] = [0, 40, 9]
    model = ep.PCA(2).fit(rows)
    ax = plot.scores(model, rows, np.arange(len(rows)) < 5)
    assert 20_000 <= len(points_of(ax)) < 30_000
    assert abs(points_of(ax)[:, 1]).max() > 39
    assert (
        sorted(np.unique(ax.collections[0].get_facecolors()[:, 0], return_counts=True)[1])[0] == 5
    )
    for ax in plot.control_chart(model, rows, (60, 60)):
        assert len(ax.lines[0].get_xdata()) <= 4000
        assert list(ax.lines[1].get_xdata()) == [123_457]


def test_a_basis_from_a_plugin_is_drawn_under_its_own_name():
    basis = np.eye(4)[:2]

    class Pick(ep.Stage):
        def learn(self, summary):
            return ep.Affine(matrix=basis.T, attributes={"components": basis})

    model = Pick().fit(X)
    assert plot.scores(model, X).get_xlabel() == "pick0"
    np.testing.assert_array_equal(plot.loadings(model).images[0].get_array(), basis.T)
    assert plot.biplot(model, X).get_xlabel() == "pick0"
