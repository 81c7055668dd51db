"""The modules of each Rust crate import one way. import-linter holds Python to the same."""

import graphlib
import re

import pytest
from conftest import ROOT


@pytest.mark.parametrize(
    "source", sorted(ROOT.glob("rust/*/src")), ids=lambda path: path.parent.name
)
def test_no_cycle_between_the_modules_of_a_crate(source):
    root = (source / "lib.rs").read_text("utf-8")
    owners = {name: name for name in re.findall(r"\bmod (\w+);", root)}
    for module, names in re.findall(r"pub(?:\(crate\))? use (\w+)::([^;]+);", root):
        owners |= dict.fromkeys(re.findall(r"\w+", names) if module in owners else (), module)
    imports = {}
    for path in source.rglob("*.rs"):
        module = path.relative_to(source).parts[0].removesuffix(".rs")
        code = path.read_text("utf-8").partition("#[cfg(test)]")[0]
        code = re.sub(r"//.*", "", code) * (path.stem not in ("lib", "tests"))
        used = re.findall(r"\w+", " ".join(re.findall(r"crate::(\{[^;]*\}|\w+)", code)))
        imports.setdefault(module, set()).update(
            {owners.get(name) for name in used} - {module, None}
        )
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(imports)
