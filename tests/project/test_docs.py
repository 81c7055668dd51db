"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import inspect
import re

import pytest
from conftest import ROOT
from support import run_python

import eigenpipe as ep

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python("\n".join([*examples(page), "print('ran')"]), MPLBACKEND="Agg").endswith(
        "ran"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_has_a_docstring_and_a_place_in_the_manual():
    # Only code counts, since many of the names are ordinary words too.
    text = "".join(page.read_text("utf-8") for page in PAGES)
    manual = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    public = {
        name: getattr(module, name)
        for module in (ep, ep.diagnostics, ep.plot)
        for name in module.__all__
    }
    for owner in (ep.PCA, ep.Pipeline, ep.Selector, ep.MergeableSummary):
        public |= {
            name: member for name, member in inspect.getmembers(owner) if not name.startswith("_")
        }
    assert [name for name in public if not re.search(rf"\b{name}\b", manual)] == []
    assert [name for name, member in public.items() if not inspect.getdoc(member)] == []
