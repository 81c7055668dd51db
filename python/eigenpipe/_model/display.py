"""How a stage shows itself. Looking at one never raises, and never solves a stream."""

import contextlib
from collections.abc import Iterable
from html import escape
from itertools import islice
from typing import Any

import numpy as np

from .._params import Parameters, defaults
from . import report as report
from .config import Foreign
from .description import Description, printable, shortened

LINE_LENGTH = 100
MAX_VALUE_LENGTH = 120
MAX_DEPTH = 8
MAX_STAGES = 30
MAX_ITEMS = 6
HTML_COMPONENTS = 10


def _is_default(value: Any, default: Any) -> bool:
    # `n_components=1` and `1.0` differ, so equal values must also be of one type.
    plain = isinstance(default, int | float | str | tuple) and type(value) is type(default)
    return value is default or (plain and repr(value) == repr(default))


def _joined(parts: Iterable[str], count: int, limit: int) -> str:
    return ", ".join([*islice(parts, limit), *["..."] * (count > limit)])


def _members(stage: Any) -> list[Any] | None:
    is_plain = type(stage).__module__ == "eigenpipe"
    members = stage._members() if is_plain else None
    return None if members is None else list(members)


def _call(stage: Any, outer: tuple[int, ...]) -> str:
    """The stage as a call of its constructor. `outer` holds the ids of what it is inside."""
    name, inside = type(stage).__name__, (*outer, id(stage))
    try:
        if (members := _members(stage)) is not None:
            parts = (_value(member, inside) for member in members)
            return f"{name}([{_joined(parts, len(members), MAX_STAGES)}])"
        if isinstance(stage, Foreign):
            return f"{name}({_value(stage.config['stage'], inside)})"
        usual = defaults(stage.__class__)
        changed = [
            f"{key}={_value(value, inside)}"
            for key, value in stage._own_params().items()
            if not _is_default(value, usual[key])
        ]
    except Exception:
        # A plugin may hide its parameters. That is for `fit` to report.
        changed = ["..."]
    return f"{name}({', '.join(changed)})"


def _value(value: Any, outer: tuple[int, ...]) -> str:
    if id(value) in outer or len(outer) > MAX_DEPTH:
        return "..."
    inside = (*outer, id(value))
    try:
        if isinstance(value, Parameters) and type(value).__repr__.__module__.startswith(
            "eigenpipe"
        ):
            return _call(value, outer)
        if type(value) is dict:
            pairs = (f"{_value(k, inside)}: {_value(v, inside)}" for k, v in value.items())
            return f"{{{_joined(pairs, len(value), MAX_ITEMS)}}}"
        if type(value) in (list, tuple):
            items = _joined((_value(item, inside) for item in value), len(value), MAX_ITEMS)
            return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
        with np.printoptions(threshold=MAX_ITEMS, precision=4):
            shown = repr(value.item() if isinstance(value, np.number | np.bool_) else value)
    except Exception:
        return f"<{type(value).__name__}>"
    one_line = " ".join(line.strip() for line in shown.splitlines())
    return shortened(printable(one_line), MAX_VALUE_LENGTH)


def _status(stage: Any, arrow: str) -> str | None:
    """What the stage has seen, or None if nothing."""
    fit, stream = stage._state.solved, stage._state.stream
    if fit is not None:
        model = fit.model
        return (
            f"fitted on {fit.training.n_samples:,} rows: "
            f"{model.n_inputs} {arrow} {model.n_outputs} columns"
        )
    if stream is not None:
        rows = f"{stream.count:,} row{'s' * (stream.count != 1)}"
        return f"streaming: {rows} of {stream.width} columns, not solved yet"
    return None


def _parts(stage: Any) -> list[str]:
    """A line for each stage of a pipeline, or the one line of any other stage."""
    members = _members(stage)
    if not members:
        return [_value(stage, ())]
    lines = [_value(member, (id(stage),)) for member in members[:MAX_STAGES]]
    return lines + ["..."] * (len(members) > MAX_STAGES)


def text(stage: Any) -> str:
    """The stages with the parameters that are not at their defaults, then the fitted widths."""
    call = _call(stage, ())
    if len(call) > LINE_LENGTH and _members(stage):
        call = "\n".join(["Pipeline([", *(f"    {part}," for part in _parts(stage)), "])"])
    status = _status(stage, "->")
    return call if status is None else f"{call} <{status}>"


# Notebooks drop style sheets from untrusted output, so styles are inline. Text inherits its
# colour and the rest is translucent, which suits light and dark themes alike.
_RULE = "1px solid rgba(128,128,128,.4)"
_BOX = (
    f"display:inline-block;box-sizing:border-box;max-width:100%;padding:10px 12px;border:{_RULE};"
    "border-radius:6px;font:13px/1.5 system-ui,sans-serif;overflow-x:auto"
)
_CHIP = (
    "display:inline-block;margin:2px 0;padding:1px 7px;border-radius:4px;color:inherit;"
    "background:rgba(128,128,128,.18);overflow-wrap:anywhere"
)
_CELL = f"padding:2px 14px 2px 0;border-bottom:{_RULE};vertical-align:top"
_ENTRY = "display:inline-block;margin-right:8px"
_BAR = "display:inline-block;height:9px;background:#3987d9"


def _faint(markup: str) -> str:
    return f'<span style="opacity:.75">{markup}</span>'


def _html_loading(label: str, value: str) -> str:
    return f'<span style="{_ENTRY}"><bdi>{escape(label)}</bdi> {_faint(value)}</span>'


def _html_table(description: Description) -> str:
    # A column is its alignment, its heading and the markup of its cells.
    columns = [
        ("right" if at else "left", heading, [escape(cell) for cell in cells])
        for at, (heading, cells) in enumerate(report.table(description, HTML_COMPONENTS).items())
    ]
    if description.ratios is not None:
        widths = 60 * description.ratios[:HTML_COMPONENTS] / (description.ratios.max() or 1)
        bars = [f'<span style="{_BAR};width:{width:.0f}px"></span>' for width in widths]
        columns.insert(3, ("left", "", bars))
    if lists := report.strongest_columns(description, HTML_COMPONENTS, 3):
        cells = [" ".join(_html_loading(*entry) for entry in row) for row in lists]
        columns.append(("left", report.STRONGEST, cells))
    tagged = [
        [
            f'<{tag} style="{_CELL};text-align:{side}">{cell}</{tag}>'
            for tag, cell in [("th", heading), *(("td", cell) for cell in cells)]
        ]
        for side, heading, cells in columns
    ]
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*tagged, strict=True))
    return (
        '<table style="margin:6px 0;border-collapse:collapse;color:inherit;font:inherit;'
        f'font-variant-numeric:tabular-nums">{rows}</table>'
        f"{_faint(escape(report.footer(description, HTML_COMPONENTS)))}"
    )


def html(stage: Any) -> str:
    """The stages, the widths and the leading components. It holds no script."""
    chips = " → ".join(f'<code style="{_CHIP}">{escape(part)}</code>' for part in _parts(stage))
    status = _faint(escape(_status(stage, "→") or "not fitted"))
    body = f"<div><b>{escape(type(stage).__name__)}</b> · {status}</div><div>{chips}</div>"
    # A plugin's attributes may bear the usual names with other shapes.
    with contextlib.suppress(LookupError, TypeError, ValueError):
        fit = stage._state.solved
        if fit is not None and (description := Description(fit)).names:
            body += _html_table(description)
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="eigenpipe tex2jax_ignore mathjax_ignore" style="{_BOX}">{body}</div>'
