"""Prints the licences of the crates that are linked into the extension module."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], encoding="utf-8")


def main() -> None:
    tree = cargo(
        "tree", "-p", "eigenpipe-binding", "-e", "normal,no-proc-macro", "--prefix", "none"
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    users = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if crate["source"] is None or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        folder = Path(crate["manifest_path"]).parent
        files = sorted(
            path
            for path in folder.iterdir()
            if path.name.upper().startswith(("LICEN", "COPYING", "NOTICE")) and path.is_file()
        )
        texts = [path.read_text(encoding="utf-8").strip() for path in files]
        for text in texts or [
            f"{crate['license']}, by {', '.join(crate['authors'])}: {crate['repository']}"
        ]:
            users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
    sections = ["\n".join([*crates, "", text]) for text, crates in users.items()]
    heading = "OpenBLAS and LAPACK: see eigenpipe/libeigenpipe_openblas.LICENSE.txt."
    sys.stdout.buffer.write(f"\n\n{'=' * 80}\n".join([heading, *sections]).encode() + b"\n")


if __name__ == "__main__":
    main()
