"""A CSV table of evidence, with a column per variable and a row per case."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from factorgraph.errors import EvidenceError, FormatError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.spelling import Spellings, Vocabulary, observe
from factorgraph.inference.rows.reading import CellReader
from factorgraph.io.files import FilePath, read_text
from factorgraph.util.checks import repeated, suggestion
from factorgraph.util.labels import Label, Name

MAX_CELLS = 20_000_000

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
# Unless a state is spelt so. The last two are Excel's and pandas'.
_UNOBSERVED = {"", "?", "*", "-", "na", "n/a", "nan", "null", "#n/a", "<na>"}


class Cases(NamedTuple):
    """The variables that have columns, each row's evidence, and the columns kept as text."""

    names: list[Name]
    evidence: list[dict[Name, Label]]
    kept: dict[str, list[str]]


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_cases(
    path: FilePath,
    graph: FactorGraph,
    *,
    common: Mapping[Name, Label],
    keep: Sequence[str] = (),
    encoding: str | None = None,
) -> Cases:
    """Read the cases. Each also gets the `common` evidence; `keep` lists columns that are none."""
    text = read_text(path, encoding)
    vocabulary = Vocabulary(graph)
    if text.count("\n") > MAX_CELLS:
        raise FormatError(path, None, f"the table passes the limit of {MAX_CELLS:,} lines")
    delimiter, header = _Layout(path, graph, keep).of(text)
    try:
        columns = _Columns(header.cells, vocabulary, keep)
    except EvidenceError as error:
        raise FormatError(path, header.line, str(error)) from None
    named = set(columns.names.values())
    names = [name for name in graph.variables if name in named]
    cases = Cases(names, [], {title: [] for title in columns.kept.values()})
    for row in itertools.takewhile(
        lambda row: row.line < header.line, _rows(text, delimiter, path)
    ):
        if columns.is_case(row.cells):
            cause = f"this case stands above the header on line {header.line}; move or delete it"
            raise FormatError(path, row.line, cause)
    for row in _cases(_rows(text, delimiter, path), header, delimiter, path):
        if len(cases.evidence) * columns.width >= MAX_CELLS:
            raise FormatError(path, row.line, f"the table passes the limit of {MAX_CELLS:,} cells")
        try:
            cases.evidence.append(columns.evidence(row.cells, common))
        except EvidenceError as error:
            raise FormatError(path, row.line, str(error)) from None
        for i, title in columns.kept.items():
            cases.kept[title].append(row.cells[i])
    return cases


def _cases(rows: Iterator[_Row], header: _Row, delimiter: str, path: FilePath) -> Iterator[_Row]:
    """The rows below the header. An empty line is no case.

    A row of empty cells is one only if another follows, since spreadsheets leave them at the end.
    In a table of one column, an empty line between cases could be either.
    """
    width = len(header.cells)
    waiting: list[_Row] = []
    doubtful = None
    for row in itertools.dropwhile(lambda row: row.line <= header.line, rows):
        if row.filled or (width == 1 and row.cells == [""]):  # pandas writes a lone gap as ""
            for line, cells in waiting:
                if cells:
                    yield _Row(line, [""] * width)
                elif width == 1:
                    doubtful = doubtful or line
            waiting = []
            # With one column there is no delimiter, so a spreadsheet doesn't quote 0,5.
            yield (
                row if width > 1 else _Row(row.line, [delimiter.join(row.cells).rstrip(delimiter)])
            )
        elif row.cells or width == 1:
            waiting.append(row)
    if doubtful:
        cause = "in one column, an empty line may be a case with no evidence or just a gap"
        raise FormatError(path, doubtful, f'{cause}; write "" there for a case, or delete the line')


def _rows(text: str, delimiter: str, path: FilePath) -> Iterator[_Row]:
    """The rows, with their cells stripped. A line of nothing but spaces has no cells."""
    # The empty line that is added comes out as a row of its own, unless a quote swallows it.
    lines = (line[1] or "\n" for line in re.finditer(" *+\n|(.*\n)", text + "\n\n"))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line, last = 1, text.count("\n") + 2
    try:
        for cells in reader:
            if cells and reader.line_num == last:
                raise FormatError(path, line, "a quote is never closed")
            yield _Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise FormatError(path, line, f"the CSV is damaged: {error}") from None


class _Layout:
    """Finds the delimiter and the header by where the variables' names show."""

    def __init__(self, path: FilePath, graph: FactorGraph, keep: Sequence[str]) -> None:
        self._path = path
        self._titles = [*graph.variables, *keep]
        self._names = Spellings(self._titles)
        self._labels = Spellings({s for each in graph.variables.values() for s in each.states})

    def of(self, text: str) -> tuple[str, _Row]:
        headers = []
        for delimiter in _DELIMITERS:
            if top := self._top(text, delimiter):
                headers.append((delimiter, self._header(top)))
        if not headers:
            next(self._filled(text, ","), None)
            raise FormatError(self._path, 1, "there is no header that names the variables")
        return max(headers, key=lambda pair: self._fitness(pair[1]))

    def _top(self, text: str, delimiter: str) -> list[_Row]:
        top: list[_Row] = []
        with contextlib.suppress(FormatError):  # another delimiter may make sense of it
            top.extend(itertools.islice(self._filled(text, delimiter), _MOST_TITLE_ROWS))
        return top

    def _filled(self, text: str, delimiter: str) -> Iterator[_Row]:
        return (row for row in _rows(text, delimiter, self._path) if any(row.cells))

    def _known(self, row: _Row) -> int:
        return sum(bool(self._names.matches(cell)) for cell in row.filled)

    def _fitness(self, row: _Row) -> tuple[int, int]:
        return self._known(row), len(row.filled)

    def _could_be_a_case(self, row: _Row) -> bool:
        return any(self._labels.matches(cell) for cell in row.filled)

    def _header(self, top: list[_Row]) -> _Row:
        """The row that names the most columns, or else the one whose errors will help most."""
        first = next((i for i, row in enumerate(top) if self._known(row)), None)
        if first is None:
            near = (r for r in top[:5] if any(suggestion(c, self._titles) for c in r.filled[:5]))
            return next(near, max(top, key=self._fitness))
        # A title may name a variable too, as "Asia, 2024" does, but no case stands above a header.
        rivals = itertools.takewhile(lambda row: not self._could_be_a_case(row), top[first + 1 :])
        header = max([top[first], *rivals], key=self._fitness)
        if self._could_be_a_case(header):
            # Where states are spelt like names, as in UAI, the row above may be a misspelt header.
            return next(row for row in top if len(row.filled) >= len(header.filled))
        return header


class _Columns:
    """What each column of the header holds."""

    def __init__(self, header: list[str], vocabulary: Vocabulary, keep: Sequence[str]) -> None:
        self._vocabulary = vocabulary
        self.kept = {_position(header, title): title for title in keep}
        self.names = {
            i: _name(cell, vocabulary)
            for i, cell in enumerate(header)
            if cell and i not in self.kept
        }
        if len(set(self.names.values())) < len(self.names):
            raise EvidenceError(f"two columns name {repeated(self.names.values())!r}")
        self.width = max([*self.names, *self.kept]) + 1
        self._readers = {
            i: CellReader(name, vocabulary.states(name), _UNOBSERVED)
            for i, name in self.names.items()
        }
        self._known: dict[tuple[int, str], list[Label]] = {}

    def evidence(self, cells: list[str], common: Mapping[Name, Label]) -> dict[Name, Label]:
        if len(cells) < self.width:
            raise EvidenceError(f"the row ends after {len(cells)} of {self.width} columns")
        evidence = dict(common)
        for i, cell in enumerate(cells):
            if cell and i not in self.kept:
                if (i, cell) not in self._known:
                    self._known[i, cell] = self._labels(i, cell)
                for label in self._known[i, cell]:
                    observe(evidence, self.names[i], label)
        return evidence

    def is_case(self, cells: list[str]) -> bool:
        """Whether they observe some variable, and hold nothing that a case could not."""
        with contextlib.suppress(EvidenceError):
            return bool(self.evidence(cells, {}))
        return False

    def _labels(self, i: int, cell: str) -> list[Label]:
        """A list of the cell's label, or an empty one if it says "not observed"."""
        if i not in self.names:
            hint = "; if it numbers the rows, pass --keep ''" if i == 0 else ""
            raise EvidenceError(f"column {i + 1} holds {cell!r}, but has no name{hint}")
        state = self._readers[i].spelt_by(cell)
        return [] if state < 0 else [self._vocabulary.states(self.names[i]).labels[state]]


def _position(header: list[str], title: str) -> int:
    found = Spellings(dict.fromkeys(header)).resolve(title)
    if found not in header:
        raise EvidenceError(f"there is no column {title!r} to keep{suggestion(title, header)}")
    return header.index(found)


def _name(cell: str, vocabulary: Vocabulary) -> Name:
    try:
        return vocabulary.name(cell)
    except EvidenceError as error:
        raise EvidenceError(f"{error}; --keep passes on a column that is not evidence") from None
