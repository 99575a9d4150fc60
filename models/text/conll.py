"""Files of tagged sentences: CoNLL columns and CoNLL-U."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from factorgraph import FormatError
from factorgraph.io.files import FilePath, read_text
from factorgraph.models.text.chunks import is_chunk_tag
from factorgraph.models.text.spreadsheets import trimmed, unquoted
from factorgraph.util.likeness import composed

CONLLU_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")

_GAP = re.compile(r"[ \t]+")  # not str.split: a no-break space can be, or be in, a token
_TAB = re.compile(r" *\t[ \t]*")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a multiword range, or an empty node
_RULES = "; a token with a space needs tabs between the columns, and there are no comment lines"
_COMMENT = re.compile(r"# ?\w+( =|:) ")
_TITLE = re.compile(
    r"(?i)(word|token|form|text|lemma|id|sentence|[ux]?pos|chunk|ner?|entity|tag|label|class)s?"
    r"([ _-]?(tag|label|id)s?)?"
)


class Document(NamedTuple):
    """A file's lines, and its sentences: each token's fields, and the index of its line."""

    lines: list[str]
    sentences: list[list[tuple[str, ...]]]
    places: list[list[int]]


def read_conll(path: FilePath, *, encoding: str | None = None) -> list[list[tuple[str, ...]]]:
    """Sentences of tokens, each a tuple of its columns, from a plain or compressed file.

    Spaces or tabs separate the columns, and blank lines the sentences. If that gives the lines
    unequal numbers of columns, a line with tabs is split at those alone, so a token may hold a
    space. There are no comments, since "#" is a token; a "-DOCSTART-" line counts as blank.
    A header or an empty cell is an error.
    """
    return parse_conll(path, encoding).sentences


def read_conllu(path: FilePath, *, encoding: str | None = None) -> list[list[dict[str, str]]]:
    """Sentences of words, each a dict from "id", "form", "lemma", "upos"... to that column's text.

    Comments, multiword ranges and empty nodes are skipped.
    """
    keys = [name.lower() for name in CONLLU_COLUMNS]
    sentences = parse_conllu(path, encoding)[1]
    return [[dict(zip(keys, word, strict=True)) for word in words] for words in sentences]


def parse_conll(path: FilePath, encoding: str | None) -> Document:
    lines = _lines(path, encoding)
    blocks = _blocks(["" if line.startswith("-DOCSTART-") else line for line in lines])
    places = list(map(list, blocks))
    tokens = {i: lines[i] for block in places for i in block}
    rows = _rows(path, tokens)
    _refuse_csv(path, rows)
    if rows and not any(lines[i].strip() for i in range(places[0][0])):
        _refuse_header(path, places[0][0], list(rows.values()))
    return Document(lines, [[rows[i] for i in block] for block in places], places)


def _rows(path: FilePath, lines: dict[int, str]) -> dict[int, tuple[str, ...]]:
    """The cells of each token's line, by the line's index."""
    rows = {i: _cells(line, _GAP) for i, line in lines.items()}
    tabbed = {i: line for i, line in lines.items() if "\t" in line}
    _refuse_empty_cells(path, tabbed)
    by_tabs = {i: _cells(line, _TAB) if " " in line else rows[i] for i, line in tabbed.items()}
    # Spaces may not make up for a cell that a line with tabs lacks.
    if len({*map(len, rows.values())}) > 1 or len({*map(len, by_tabs.values())} - {1}) > 1:
        rows |= by_tabs
        _refuse_uneven(path, rows)
    return rows


def _cells(line: str, gap: re.Pattern[str]) -> tuple[str, ...]:
    """A word keeps its accents as they are written, but tags that look alike are one tag."""
    line = line.strip(" \t")
    cells = gap.split(line) if " " in line or "\t\t" in line else line.split("\t")
    if line.isascii():
        return tuple(cells)
    word, *tags = map(trimmed, cells)
    return (word, *map(composed, tags))


def _refuse_empty_cells(path: FilePath, lines: dict[int, str]) -> None:
    """If all lines have equally many tabs, then several in a row don't merely align the columns."""
    tabs = {line.count("\t") for line in lines.values()}
    if len(tabs) != 1:
        return
    text = "\t".join(["", *lines.values(), ""]).replace(" ", "")
    if "\t\t" not in text:
        return
    cells, width = text.split("\t")[1:-1], tabs.pop() + 1
    for column in range(width):
        own = cells[column::width]
        if any(own) and not all(own):
            cause = f"column {column + 1} is empty; write _ or another mark there"
            raise FormatError(path, list(lines)[own.index("")] + 1, cause)


def _refuse_csv(path: FilePath, rows: dict[int, tuple[str, ...]]) -> None:
    """Such a file would pass for one with a single column, or with quotes in its labels."""
    if len(rows) < 2:
        return
    for mark in ",;":
        if all(len(row) == 1 and mark in row[0] for row in rows.values()):
            cause = f"every line has a {mark!r}, which separates no columns; save it with tabs"
            raise FormatError(path, min(rows) + 1, cause)
    if all(len(row) > 1 and row[-1][0] == row[-1][-1] == '"' for row in rows.values()):
        cause = "every label is in quotes; save the file with tabs, and with no quotes added"
        raise FormatError(path, min(rows) + 1, cause)


def _refuse_uneven(path: FilePath, rows: dict[int, tuple[str, ...]]) -> None:
    first = min(rows, default=0)
    for i, row in rows.items():
        if len(row) != (due := len(rows[first])):
            cause = f"the number of columns is {len(row)} here, but {due} on line {first + 1}"
            conllu = len(CONLLU_COLUMNS) in (due, len(row))
            hint = "; if this is CoNLL-U, read it as such" if conllu else _RULES
            raise FormatError(path, i + 1, cause + hint)


def _refuse_header(path: FilePath, index: int, rows: list[tuple[str, ...]]) -> None:
    """The first line is no token if it has titles, or if its label alone is no chunk tag."""
    first = rows[0]
    labels = {row[-1] for row in rows if row != first}
    has_titles = sum(bool(_TITLE.fullmatch(cell)) for cell in first) > 1
    are_chunks = all(map(is_chunk_tag, labels)) and any("-" in label for label in labels)
    is_odd = are_chunks and not is_chunk_tag(first[-1]) and any(map(str.isalpha, first[-1]))
    if _COMMENT.match(" ".join(first)) or (first[-1] not in labels and (has_titles or is_odd)):
        raise FormatError(
            path,
            index + 1,
            f"{' '.join(first)!r:.60} looks like a header or a comment, and CoNLL columns have "
            "neither; delete the line, or if it is a token, put a -DOCSTART- line above it",
        )


def parse_conllu(path: FilePath, encoding: str | None) -> Document:
    document = Document(_lines(path, encoding), [], [])
    for block in _blocks(document.lines):
        words, places = [], []
        for i in block:
            row = tuple(map(trimmed, document.lines[i].strip(" \t").split("\t")))
            if row[0].startswith("#") or _NOT_A_WORD.fullmatch(row[0]):
                continue
            if len(row) != len(CONLLU_COLUMNS) or not all(row):
                cause = f"CoNLL-U has 10 tab-separated fields, not {sum(map(bool, row))}"
                raise FormatError(path, i + 1, cause)
            words.append(row)
            places.append(i)
            if row[0] != str(len(words)):
                cause = f"the ID is {row[0]!r:.20} where {len(words)} is due"
                raise FormatError(path, i + 1, cause + "; a blank line must end each sentence")
        if words:
            document.sentences.append(words)
            document.places.append(places)
    return document


def _lines(path: FilePath, encoding: str | None) -> list[str]:
    text = read_text(path, encoding)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FormatError(path, line, "there is a NUL byte; if this is UTF-16, name that encoding")
    # Files that were joined end to end may each have begun with a byte-order mark.
    return unquoted(text.replace("\n\ufeff", "\n").removesuffix("\n").split("\n"))


def _blocks(lines: list[str]) -> Iterator[range]:
    """The runs of lines that are not blank."""
    start = 0
    for i, line in enumerate([*lines, ""]):
        if not line.strip():
            if start < i:
                yield range(start, i)
            start = i + 1
