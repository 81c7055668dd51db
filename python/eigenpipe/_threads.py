"""The number of threads, which threadpoolctl can limit too."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _core

NAME = "threadpoolctl"


def set_num_threads(count: int) -> None:
    """Sets the number of threads for later calls. Results do not depend on it.

    Parameters
    ----------
    count : int
        From 1 to 1,024.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> before = ep.get_num_threads()
    >>> ep.set_num_threads(1)
    >>> ep.get_num_threads()
    1
    >>> ep.set_num_threads(before)
    """
    _core.set_num_threads(count)


def get_num_threads() -> int:
    """The number of threads that a long call uses.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from threadpoolctl import threadpool_limits
    >>> with threadpool_limits(1):
    ...     ep.get_num_threads()
    1
    """
    return _core.get_num_threads()


def _register(module: Any) -> None:
    # Versions before 3.2 take no other libraries.
    if not hasattr(module, "register"):
        return

    class Controller(module.LibController):  # type: ignore[misc]
        user_api = internal_api = "eigenpipe"
        filename_prefixes = ("_core",)
        check_symbols = ("eigenpipe_most_threads",)

        def get_num_threads(self) -> int:
            return _core.get_num_threads()

        def set_num_threads(self, count: int) -> None:
            _core.set_num_threads(min(max(count, 1), self.dynlib.eigenpipe_most_threads()))

        def get_version(self) -> str:
            return _core.__version__

    module.register(Controller)


class _Finder:
    """Leaves threadpoolctl to the other finders, and registers with it once it has loaded.

    Importing it ourselves would slow the start of every service.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != NAME:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == NAME:
                _register(module)

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register_with_threadpoolctl() -> None:
    """Whichever of the two packages is imported first."""
    if NAME in sys.modules:
        _register(sys.modules[NAME])
    else:
        sys.meta_path.insert(0, _Finder())
