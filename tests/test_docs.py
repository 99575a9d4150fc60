"""The README and the manual: their code prints what they show, and their links lead somewhere."""

import re
import runpy
from unittest import mock
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import pytest

from factorgraph.engines import ENGINES
from support import ROOT
from support.shown_values import FENCE, examples, matches, run

REFERENCE, APPENDIX = ROOT / "docs" / "reference.md", ROOT / "docs" / "appendix.md"
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    ROOT / "tutorials" / "README.md",
]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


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
@each([page for page in PAGES if page != REFERENCE and examples(read(page))])
def test_the_code_of_a_page_prints_what_the_page_shows(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: plt.close("all"))
    namespace, faults = {"__name__": "__main__"}, []
    for example in examples(read(page)):
        if re.search(r"^(import|from) .*\btorch\b", example.code, re.MULTILINE):
            pytest.importorskip("torch")
        faults += run(example, str(page), namespace)
        plt.close("all")  # as a notebook does after each cell
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("right", "wrong", "printed"),
    [
        ("0.67", "0.66", "0.6666666"),
        ("1", "1.1", "1.0"),
        ("0.3", "0", "0.3"),
        ("-2.5", "2.5", "-2.5"),
        ("1.2e-05", "1.3e-05", "0.0000123"),
        ("[0.5 0.5]", "[0.5]", "[0.5\n 0.5 ]"),
        ("{'z1': 'sun'}", "{'z2': 'sun'}", "{'z1': 'sun'}"),
        ("a ... d", "a ... c", "a b c d"),
        ("... d", "x ... d", "a b c d"),
    ],
)
def test_a_value_is_compared_to_the_digits_shown(right, wrong, printed):
    assert matches(right, printed)
    assert not matches(wrong, printed)


@pytest.mark.parametrize(
    ("code", "after"),
    [
        ("print(2 / 3)  # 0.75", ""),
        ("print(2 / 3)  # about three quarters", ""),
        ("print(2 / 3)\n# 0.75", ""),
        ("x = 2 / 3  # 0.75", ""),
        ("if True:\n    print(2 / 3)  # 0.75\n    pass", ""),
        ("print(2 / 3)", "\n```text\n0.75\n```"),
    ],
)
def test_a_wrong_value_is_a_fault_wherever_it_stands(code, after):
    (example,) = examples(f"```python\n{code}\n```\n{after}")
    assert len(run(example, "page.md", {})) == 1


def test_the_manual_stays_under_25000_words():
    pages = {ROOT / "README.md", *ROOT.glob("docs/**/*.md")} - {REFERENCE, APPENDIX}
    assert sum(len(read(page).split()) for page in pages) < 25_000


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [path for path in paths if f"({path})" not in read(ROOT / "README.md")] == []


@each([*PAGES, *sorted(ROOT.glob("tutorials/*.py"))])
def test_relative_links_resolve(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_reference_is_made_from_the_present_docstrings():
    pytest.importorskip("torch")
    built = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert built["page"]() == read(built["PAGE"]), "run docs/reference.py"
