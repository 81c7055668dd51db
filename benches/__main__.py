"""Runs every suite in `benches/suites`, or those named on the command line."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from itertools import tee

from . import results, suites
from .harness import describe_machine, print_table
from .limits import describe_limits


def main(names: list[str]) -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(names) - set(known):
        sys.exit(f"No suite is called {', '.join(unknown)}. There are: {', '.join(known)}.")
    results.FOLDER.mkdir(parents=True, exist_ok=True)
    if len(names) == 1:
        suite = import_module(f"{suites.__name__}.{names[0]}")
        title = (suite.__doc__ or "").splitlines()[0].rstrip(".")
        print(f"\n### {title}\n")
        shown, kept = tee(suite.run())
        print_table(shown)
        results.save(names[0], title, kept)
        return
    machine = f"{describe_machine()} {describe_limits()}"
    print(machine, flush=True)
    results.MACHINE.write_text(machine, "utf-8")
    # A process for each suite keeps one's memory and threads out of the next one's figures.
    for name in names or known:
        subprocess.run([sys.executable, "-m", "benches", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
