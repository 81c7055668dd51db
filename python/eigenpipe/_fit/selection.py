"""Asks selection rules which components to keep, solving for no more than they need."""

from collections.abc import Callable, Sequence

import numpy as np

from .._checks import is_count
from .._types import Array
from ..summary import ALL, Summary
from .plan import Rule

#: A guess, for choosing a solver, at how many components a rule that stops by itself will keep.
LIKELY_COUNT = 48


def likely_count(limit: int, rules: Sequence[Rule]) -> int:
    if not rules:
        return min(limit, ALL)
    reaches = [rule.reach() for rule in rules]
    if "all" in reaches:
        return ALL
    guesses = [LIKELY_COUNT if isinstance(reach, str) else reach for reach in reaches if reach]
    return int(min([limit, *guesses]))


def _verdict(rule: Rule, values: Array, summary: Summary, length: int) -> range:
    """The components that one rule accepts: at least one."""
    kept = rule.keep(values.copy(), summary)
    if is_count(kept, 0):
        kept = slice(kept)
    if not isinstance(kept, slice) or (kept.step or 1) < 0:
        raise ValueError(
            f"{type(rule).__name__}.keep must return a count or an ascending slice, not {kept!r}."
        )
    accepted = range(length)[kept]
    if accepted.start >= length and kept.stop is None:
        raise ValueError(
            f"{type(rule).__name__} would drop every component: the data, with "
            f"n_features={summary.n_features}, vary along only {length}."
        )
    first = min(accepted.start, length - 1)
    return accepted or range(first, first + 1)


def cutoffs(summary: Summary, rules: Sequence[Rule], spectrum: Array) -> dict[str, Array]:
    """The attribute that holds what the leading eigenvalues had to beat, if the rules say."""
    found = [own for rule in rules if (own := rule.cutoff(spectrum.copy(), summary)) is not None]
    if not found:
        return {}
    length = min([len(spectrum), *(np.size(own) for own in found if np.ndim(own))])
    highest = np.max([np.resize(own, length) for own in found], axis=0)
    return {"cutoff": highest.astype(float)} if np.isfinite(highest).all() else {}


def select(
    summary: Summary,
    limit: int,
    rules: Sequence[Rule],
    eigenvalues: Callable[[int], Array],
    length: int,
) -> tuple[list[int], Array]:
    """The components, among the first `limit`, that all `rules` accept, and the spectrum so far.

    `eigenvalues(k)` gives at least `k` of the `length` that there are.
    """
    if not rules:
        return list(range(limit)), eigenvalues(limit)
    reaches = [rule.reach() for rule in rules]
    counts = [reach for reach in reaches if not isinstance(reach, str)]
    count = length if "all" in reaches else min(length, max([1, *counts]))
    if "enough" not in reaches:
        count = max(count, min(likely_count(limit, rules), length))
    while True:
        values = eigenvalues(count)
        rank = max(1, int(np.count_nonzero(values))) if len(values) == length else length
        verdicts = [_verdict(rule, values, summary, rank) for rule in rules]
        # A rule that accepts all that it was shown may yet accept more.
        stops = [
            ALL if reach == "enough" and verdict.stop >= len(values) else verdict.stop
            for reach, verdict in zip(reaches, verdicts, strict=True)
        ]
        stop = min(limit, rank, *stops)
        if stop <= len(values):
            break
        # Each round may solve afresh, so past half of them it is cheaper to ask for all.
        more = len(values) * 3 // 2 + 1
        count = min(stop, more) if "enough" in reaches and 2 * more <= length else stop
    kept = list(range(max([verdict.start for verdict in verdicts]), stop))
    for verdict in verdicts:
        if verdict.step > 1 or verdict.stop < stop:
            kept = [index for index in kept if index in verdict]
    if not kept:
        names = ", ".join(type(rule).__name__ for rule in rules)
        raise ValueError(f"No component is accepted by the PCA and all of its selectors ({names}).")
    return kept, values
