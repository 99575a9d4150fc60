"""The README and the manual: their code runs, and their links lead somewhere."""

import re
import runpy
from unittest import mock
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import pytest

from factorgraph.engines import ENGINES
from support import ROOT

PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    ROOT / "tutorials" / "README.md",
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


def blocks(page):
    """The Python blocks, each padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, fence.start(2)) + fence[2]
        for fence in FENCE.finditer(text)
        if fence[1] == "python"
    ]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """GitHub's names for the headings: lower case, no punctuation, and hyphens for spaces."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or url.fragment in anchors(target))


@pytest.mark.heavy
@mock.patch.dict(ENGINES)  # a page may add one
@each([page for page in PAGES if blocks(page)])
def test_the_code_of_a_page_runs_top_to_bottom(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if re.search(r"^(import|from) .*\btorch\b", block, re.MULTILINE):
            pytest.importorskip("torch")
        exec(compile(block, str(page), "exec"), namespace)
        plt.close("all")  # as a notebook does after each cell


@each([*PAGES, *sorted(ROOT.glob("tutorials/*.py"))])
def test_relative_links_resolve(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_reference_is_made_from_the_present_docstrings():
    pytest.importorskip("torch")
    built = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert built["page"]() == built["PAGE"].read_text(encoding="utf-8"), "run docs/reference.py"
