"""What reading an input gives, and the matching of columns by label."""

from collections import Counter
from collections.abc import Iterable
from numbers import Integral

from .. import _core
from .._types import Label, Labels


class Table:
    """A source, with its column labels and pandas index if it has them."""

    __slots__ = ("index", "is_row", "labels", "source")

    def __init__(
        self,
        source: _core.Source,
        labels: Labels | None = None,
        *,
        is_row: bool = False,
        index: object = None,
    ) -> None:
        self.source = source
        self.labels = labels
        self.is_row = is_row
        self.index = index

    @property
    def is_record(self) -> bool:
        """Whether it came from a dict of numbers. A Series, though labelled, could be a column."""
        return self.is_row and self.labels is not None and self.index is None


def to_label(name: object) -> Label:
    """Integers stay integers. Any other name, such as a float or a tuple, becomes its text."""
    return int(name) if isinstance(name, Integral) and abs(int(name)) < 2**63 else str(name)


def listed(labels: list[Label]) -> str:
    more = f" and {len(labels) - 5} more" if len(labels) > 5 else ""
    return ", ".join(map(repr, labels[:5])) + more


def match(names: Iterable[object], wanted: Labels | None) -> tuple[Labels, list[int]]:
    """The labels to read, which are `wanted` or else all of `names`, and their positions."""
    found = [name if type(name) is str else to_label(name) for name in names]
    labels = tuple(found) if wanted is None else wanted
    positions = {label: position for position, label in enumerate(found)}
    if len(positions) < len(found):
        counts = Counter(found)
        if duplicated := [label for label in dict.fromkeys(labels) if counts[label] > 1]:
            raise ValueError(
                f"X has duplicated columns: {listed(duplicated)}. Rename or drop them."
            )
    if missing := [label for label in labels if label not in positions]:
        raise ValueError(
            f"X is missing fitted columns: {listed(missing)}. It has {listed(found) or 'none'}."
        )
    return labels, [positions[label] for label in labels]


def check_width(found: int, expected: int, stage: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {stage} is expecting {expected} features as input."
        )
