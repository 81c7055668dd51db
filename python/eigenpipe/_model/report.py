"""A table of a fitted model's components."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._checks import check_limit
from .._types import Array
from .description import TABLE_LABEL_LENGTH, Description, largest, number
from .fitted import Fittable, FittedStep, fit_of

STRONGEST = "strongest columns"


def describe(
    model: Fittable,
    *,
    labels: Iterable[object] | None = None,
    max_components: int = 20,
    strongest: int = 3,
) -> str:
    """Describes a model and its kept components, as text to print.

    Each line has an eigenvalue, its explained variance ratio (under "share"), the running sum of
    the ratios, and the columns with the largest loadings. A last line says how many of the training
    values were missing and filled, if any were.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    labels : sequence, optional
        Names for the columns of a model that was fitted on an array.
    max_components : int, default=20
        The most lines to show.
    strongest : int, default=3
        How many columns to name for each component.

    Returns
    -------
    str
        The table. Control characters in labels are spelled out.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> print(ep.describe(ep.PCA(2, standardize=True).fit(X), strongest=1))
    PCA(n_components=2, standardize=True) <fitted on 178 rows: 13 -> 2 columns>
    <BLANKLINE>
    component  eigenvalue  share  cumulative  strongest columns
    PC1             4.706  36.2%       36.2%  flavanoids +0.92
    PC2             2.497  19.2%       55.4%  color_intensity +0.84
    <BLANKLINE>
    2 components kept, with 55.4% of the variance.
    """
    description = Description(fit_of(model), labels)
    check_limit("max_components", max_components)
    check_limit("strongest", strongest, 0)
    lines = [repr(model)]
    if description.names:
        columns: list[list[str]] = []
        for heading, cells in table(description, max_components).items():
            width = max(map(len, [heading, *cells]))
            pad = str.rjust if columns else str.ljust
            columns.append([pad(cell, width) for cell in [heading, *cells]])
        if lists := strongest_columns(description, max_components, strongest):
            joined = [", ".join(f"{label} {value}" for label, value in row) for row in lists]
            columns.append([STRONGEST, *joined])
        rows = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        lines += ["", *rows, "", footer(description, max_components)]
    fractions = np.concatenate([np.empty(0), *_filled(description.fit.steps)])
    if fractions.any():
        lines.append(
            f"Missing values filled: {_percent(fractions.mean())} of the values, and at most "
            f"{_percent(fractions.max())} in any column."
        )
    return "\n".join(lines)


def _filled(steps: Sequence[FittedStep]) -> Iterator[Array]:
    """The fraction of each column that each step filled in training."""
    for own in steps:
        if own.step.fills_missing and "filled" in own.attributes:
            yield own.attributes["filled"].ravel()
        for _, inner in own.groups:
            yield from _filled(inner)


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction >= 5e-4 else "under 0.1%"


def table(description: Description, count: int) -> dict[str, list[str]]:
    """The names and figures of the first `count` components, by heading."""
    columns = {"component": description.names[:count]}
    if description.variance is not None:
        heading = "eigenvalue" if description.is_spectrum else "variance"
        columns[heading] = [
            f"{value:.0f}" if 999.95 <= value < 1e9 else f"{value:#.4g}"
            for value in description.variance[:count]
        ]
    if description.ratios is not None:
        ratios = description.ratios[:count]
        columns["share"] = [f"{ratio:.1%}" for ratio in ratios]
        columns["cumulative"] = [f"{ratio:.1%}" for ratio in ratios.cumsum()]
    return columns


def strongest_columns(
    description: Description, count: int, each: int
) -> list[list[tuple[str, str]]]:
    """For each of the first `count` components, labels and loadings. Empty if there are none."""
    if description.loadings is None or not each:
        return []
    labels = description.variables(TABLE_LABEL_LENGTH)
    return [
        [
            (labels[at], number(loadings[at]))
            for at in largest(loadings, each)
            # What is left of a zero after rounding is not worth a mention.
            if abs(loadings[at]) > 1e-8 * abs(loadings).max()
        ]
        for loadings in description.loadings.T[:count]
    ]


def footer(description: Description, shown: int) -> str:
    count = len(description.names)
    line = f"{count:,} component{'s' * (count != 1)} kept"
    if description.ratios is not None:
        line += f", with {description.ratios.sum():.1%} of the variance"
    return f"{line}." if count <= shown else f"{line}; the first {shown} are shown."
