"""How a stage shows itself."""

from html import escape
from typing import Any


def text(stage: Any) -> str:
    params = ", ".join(f"{name}={value!r}" for name, value in stage.get_params(deep=False).items())
    return f"{type(stage).__name__}({params})"


def html(stage: Any) -> str:
    return f"<pre>{escape(text(stage))}</pre>"
