"""Reports how much of a fit is done."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from .. import _core
from .._types import Progress

#: The number of passes is not known beforehand, so each covers this fraction of what is left.
PASS_FRACTION = 0.9


def _bar(stack: ExitStack) -> Callable[[float], object]:
    from tqdm.auto import tqdm

    bar = stack.enter_context(tqdm(total=1.0, desc="fit", bar_format="{l_bar}{bar}| {elapsed}"))
    return lambda done: bar.update(done - bar.n)


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Sends `progress` fractions that rise from 0 to 1, always from the calling thread."""
    with ExitStack() as stack:
        send = progress if callable(progress) else _bar(stack)
        before = latest = 0.0

        def report(of_pass: float) -> None:
            nonlocal before, latest
            if of_pass < latest:
                before += (1 - before) * PASS_FRACTION * latest
            latest = of_pass
            send(before + (1 - before) * PASS_FRACTION * of_pass)

        send(0.0)
        stack.callback(_core.progress.reset, _core.progress.set(report))
        yield
        send(1.0)
