"""Joins the streams of two stages that `partial_fit` fed apart."""

import copy

from .. import _core
from .._inputs.table import check_width, match
from .stream import Stream
from .table_stream import TableStream


def _in_order_of(stream: Stream, model: Stream) -> Stream:
    """`stream`, with its columns in the order that they have in `model`."""
    if stream.labels is None or model.labels is None or stream.labels == model.labels:
        return stream
    match(model.labels, stream.labels)
    order, twin = match(stream.labels, model.labels)[1], copy.copy(stream)
    twin.labels = model.labels
    twin.means = {
        at: _core.Observed(seen.mean[order], seen.weight[order])
        for at, seen in stream.means.items()
    }
    if stream.observed is not None:
        twin.observed = _core.ObservedMoments(
            stream.observed.values.reshape(stream.width, -1)[order].ravel()
        )
    if stream.fill is not None:
        twin.fill, order = stream.fill[order], order + [stream.width + at for at in order]
    twin.moments = stream.moments and stream.moments.select(order)
    return twin


def _observed(stream: Stream) -> _core.ObservedMoments:
    assert stream.moments is not None
    return stream.observed or _core.ObservedMoments.of_complete(stream.moments)


def merge_streams(ours: Stream, theirs: Stream, stage: str) -> Stream:
    """The stream of the rows of both."""
    if not (ours.width and theirs.width):
        return ours if ours.width else theirs
    if isinstance(ours, TableStream) and isinstance(theirs, TableStream):
        return ours.merged(theirs)
    theirs = _in_order_of(theirs, ours)
    check_width(theirs.width, ours.width, stage)
    both = copy.copy(ours)
    both.labels, both.count = ours.labels or theirs.labels, ours.count + theirs.count
    both.means = theirs.means | {
        at: seen.merged(theirs.means[at]) if at in theirs.means else seen
        for at, seen in ours.means.items()
    }
    first, second = (theirs, ours) if ours.fill is None else (ours, theirs)
    if ours.moments is None or theirs.moments is None:
        both.moments, both.fill = None, None
    elif first.fill is None:
        both.moments = ours.moments.merged(theirs.moments)
    else:
        assert first.moments is not None
        assert second.moments is not None
        both.moments, both.fill = _core.merge_masked(
            first.moments, first.fill, second.moments, second.fill
        )
        if first.observed is not None:
            both.observed = _observed(ours).merged(_observed(theirs))
    return both
