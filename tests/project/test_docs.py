"""The examples of the manual and of the docstrings run, and all that is public is documented."""

import doctest
import inspect
import re

import pytest
from conftest import ROOT
from matplotlib import pyplot
from support import code_blocks, run_python

import eigenpipe as ep

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (ep, ep.diagnostics, ep.plot)
    for name in module.__all__
}
MEMBERS = {
    f"{owner.__name__}.{name}": member
    for owner in (ep.PCA, ep.Selector, ep.MergeableSummary)
    for name, member in inspect.getmembers(owner)
    if not name.startswith("_")
}
DOCSTRINGS = {name: inspect.getdoc(own) or "" for name, own in (PUBLIC | MEMBERS).items()}
#: Each example, by the first name that has it.
EXAMPLES = {text: name for name, text in reversed(DOCSTRINGS.items()) if ">>>" in text}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_examples_run_and_print_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(["print('start')", *code_blocks(page, "python"), "print('end')"])
    printed = run_python(code, MPLBACKEND="Agg", MLFLOW_DISABLE_TELEMETRY="true")
    assert printed.split() == " ".join(["start", *code_blocks(page, "text"), "end"]).split()


@pytest.mark.parametrize("text", EXAMPLES, ids=EXAMPLES.values())
def test_a_docstrings_example(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "example"}, "example", None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    paths = re.findall(r"`((?:examples|rust|tests|tools)/[\w./]*)`", prose)
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_in_the_reference_with_its_parameters_and_an_example(name):
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    assert f"::: {name}\n" in reference
    assert ">>> " in DOCSTRINGS[name]
    public = PUBLIC[name]
    if inspect.isfunction(public) or getattr(public, "__base__", None) not in (None, object):
        is_made_by_users = not name.endswith(("Error", "Warning", "MergeableSummary"))
        described = re.findall(r"^([\w, ]+)(?: :.*)?\n    ", DOCSTRINGS[name], re.MULTILINE)
        parameters = inspect.signature(public).parameters if is_made_by_users else {}
        assert parameters.keys() <= set(", ".join(described).split(", "))


def test_every_public_method_and_attribute_has_a_docstring():
    assert [name for name in MEMBERS if not DOCSTRINGS[name]] == []
