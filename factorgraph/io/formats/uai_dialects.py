"""Signs that a UAI file lists its tables in the order of pgmpy or aGrUM, and not the format's.

Neither tool names itself, so each is known by its layout. aGrUM puts a comment after every scope
of a network, and indents the rows of its tables. pgmpy writes each table on one line, with one
empty line before them all, and with no line end after the last.
"""

from __future__ import annotations

import re

import numpy as np

from factorgraph.errors import FormatError
from factorgraph.io.parsing.source import Source
from factorgraph.io.table_orders import as_table, mark
from factorgraph.util.arrays import Floats

_NAMED_SCOPE = re.compile(r"^[ \t]*+\d++(?:[ \t]++\d++)++[ \t]++# \S", re.MULTILINE)
_AGRUM_TABLE = re.compile(r"\n\n\d++\n  \d")
_AGRUM_FIELD = re.compile(r"\d # nbr Factors")
_AXES = re.compile(r"\d # \{(\d{1,9}(?:, \d{1,9})*+)\}")
_PGMPY = re.compile(r"BAYES\n(?:\d++(?: \d++)*+\n)++(?:\n\d++\n\S++(?: \S++)*+)++")
_ROUNDED = 0.02  # how far from 1 the rows of a table may sum that was written with two decimals


def choose_dialect(source: Source, tables: list[Floats], is_bayes: bool, logs: bool) -> str:
    """The order in which to read tables that are in the standard one. Real doubt is an error."""
    text = source.text
    for dialect in ("agrum", "pgmpy"):
        if mark(dialect) in text[:200]:
            return dialect
    if "#" in text and _AGRUM_FIELD.search(text):
        return "agrum"
    if not is_bayes or logs:
        return "standard"
    if "#" in text and _count(_NAMED_SCOPE, text) >= len(tables):
        if _count(_AGRUM_TABLE, text) == len(tables):
            return "agrum"
        if _matters("agrum", tables):
            raise _doubt(source, "it has a comment after each scope, as aGrUM's files do", "agrum")
    return _pgmpy_or_standard(source, tables)


def agrum_scopes(text: str, scopes: list[list[int]]) -> list[list[int]]:
    """aGrUM lists a Markov field's scopes in any order, and each table's axes in a comment."""
    noted = [list(map(int, axes.split(","))) for axes in _AXES.findall(text)]
    return noted if list(map(sorted, noted)) == list(map(sorted, scopes)) else scopes


def _pgmpy_or_standard(source: Source, tables: list[Floats]) -> str:
    """By the order in which the rows sum to 1, and if they do in both, by the layout."""
    theirs = 0.0
    for table in tables:
        theirs = max(theirs, _row_error(as_table(table, table.shape, "pgmpy")))
        if theirs > _ROUNDED:
            return "standard"
    if max(map(_row_error, tables), default=0.0) > 4 * theirs + 1e-9:
        return "pgmpy"
    if not (layout := _PGMPY.match(source.text)) or not _matters("pgmpy", tables):
        return "standard"
    if not (rest := source.text[layout.end() :]):
        return "pgmpy"
    if rest.isspace():  # An editor may have added the line end.
        sign = "it is laid out much as pgmpy's files are, and its rows sum to 1 in either order"
        raise _doubt(source, sign, "pgmpy")
    return "standard"


def _matters(dialect: str, tables: list[Floats]) -> bool:
    return not all(np.array_equal(each, as_table(each, each.shape, dialect)) for each in tables)


def _doubt(source: Source, sign: str, dialect: str) -> FormatError:
    return source.error(
        0,
        f"the order of the tables' entries is in doubt: {sign}. If that tool wrote it, pass "
        f'dialect="{dialect}" (--dialect {dialect}), and if it follows the format, "standard"',
    )


def _row_error(table: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(np.abs(np.atleast_1d(table).sum(axis=-1) - 1).max())


def _count(pattern: re.Pattern[str], text: str) -> int:
    return sum(1 for _ in pattern.finditer(text))
