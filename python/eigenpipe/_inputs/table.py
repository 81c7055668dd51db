"""What reading an input gives, and the matching of columns by label."""

from collections import Counter
from collections.abc import Iterable, Sequence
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


class Spelled(str):
    """A label that is matched by its text, such as a float or a tuple, and remembers its value."""

    value: object


def to_label(name: object) -> Label:
    """Integers stay integers. Any other name, such as a float or a tuple, goes by its text."""
    if isinstance(name, Integral) and abs(int(name)) < 2**63:
        return int(name)
    if isinstance(name, str):
        return name if isinstance(name, Spelled) else str(name)
    label = Spelled(name)
    label.value = name
    return label


def original(label: Label) -> object:
    return label.value if isinstance(label, Spelled) else label


def check_no_extra_position(found: Iterable[object], wanted: Labels) -> None:
    """Labels 0 … p − 1 are as a rule mere positions, which one more column has shifted."""
    if wanted[0] == 0 and wanted == tuple(range(len(wanted))):
        labels = map(to_label, found)
        if extra := [name for name in labels if type(name) is int and not 0 <= name < len(wanted)]:
            raise ValueError(
                f"The fitted columns are numbered 0 to {len(wanted) - 1}, but X also has "
                f"{listed(extra)}, so its columns may have shifted. Pass only the fitted ones."
            )


def listed(labels: Sequence[Label], most: int = 5) -> str:
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + more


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
    if 0 < len(labels) < len(found):
        check_no_extra_position(found, labels)
    chosen = [positions[label] for label in labels]
    return tuple(map(found.__getitem__, chosen)), chosen


def check_width(found: int, expected: int, stage: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {stage} is expecting {expected} features as input."
        )
