"""Finds the rows and columns of a grid, or of a board such as a Sudoku's."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.util.checks import is_whole

Cells = dict[Any, tuple[int, int]]  # name -> (row, column)


def cells_of(graph: FactorGraph, pairs: nx.Graph) -> Cells | None:
    """Those of a grid, as its builder recorded them or as the pairwise scopes in `pairs` show."""
    match graph.attrs.get("grid"):
        case [int(rows), int(columns)] if 0 < rows * columns <= len(graph.variables):
            cells: Cells = {cell: cell for cell in product(range(rows), range(columns))}
            if all(name in graph.variables for name in cells):
                return cells
    # A few more edges may wrap a grid around or cut across it, but a dense graph is no grid.
    if pairs.number_of_edges() > 2 * len(pairs) or nx.density(pairs) > 0.7:
        return None
    return next((cells for cells in _candidates(pairs) if _is_lattice(cells, pairs)), None)


def board_of(pairs: nx.Graph, wide: Sequence[Sequence[Any]]) -> Cells | None:
    """Those of a square in which each row, and each column, is one scope or has all its pairs.

    They are what the names say, or else row by row in the order added.
    """
    names, side = list(pairs), math.isqrt(len(pairs))
    if side < 3 or side**2 != len(names) or nx.density(pairs) > 0.7:
        return None
    scopes = set(map(frozenset, wide))

    def is_bound(line: Sequence[Any]) -> bool:
        return frozenset(line) in scopes or all(pairs.has_edge(*p) for p in combinations(line, 2))

    square = [divmod(i, side) for i in range(side**2)]
    for cells in (named_cells(names) or {}, dict(zip(names, square, strict=True))):
        if sorted(cells.values()) == square:
            ordered = sorted(cells, key=cells.__getitem__)
            rows = [ordered[i * side : (i + 1) * side] for i in range(side)]
            if all(map(is_bound, (*rows, *zip(*rows, strict=True)))):
                return cells
    return None


def named_cells(names: Sequence[Any]) -> Cells | None:
    """Those that the names give, if each has two numbers of its own, as in (2, 5) or "r2c5"."""
    pairs = [tuple(field for field in fields_of(name) if is_whole(field)) for name in names]
    if {*map(len, pairs)} != {2} or len({*pairs}) < len(pairs):
        return None
    rows, columns = ({z: i for i, z in enumerate(sorted({p[k] for p in pairs}))} for k in (0, 1))
    return {name: (rows[r], columns[c]) for name, (r, c) in zip(names, pairs, strict=True)}


def fields_of(name: Any) -> list[Any]:
    """A tuple's items, or a string's numbers and the text around them: "z", 2, "_", 7, ""."""
    if isinstance(name, str):
        words = re.split(r"([0-9]{1,9})", name)
        return [int(word) if i % 2 else word for i, word in enumerate(words)]
    return list(name) if isinstance(name, tuple) else []


def _candidates(pairs: nx.Graph) -> Iterator[Cells]:
    """Row by row in the order added, at every width; then by the distances from two corners."""
    count, edges = len(pairs), pairs.number_of_edges()
    for columns in range(2, count // 2 + 1):
        if count % columns == 0 and edges >= 2 * count - columns - count // columns:
            yield {name: divmod(i, columns) for i, name in enumerate(pairs)}
    corners = [name for name, degree in pairs.degree if degree == 2]
    if len(corners) == 4 and nx.is_connected(pairs):
        first = nx.single_source_shortest_path_length(pairs, corners[0])
        corner = sorted(corners, key=first.__getitem__)[2]
        second = nx.single_source_shortest_path_length(pairs, corner)
        column = {name: (first[name] - second[name] + first[corner]) // 2 for name in pairs}
        yield {name: (first[name] - column[name], column[name]) for name in pairs}


def _is_lattice(cells: Cells, pairs: nx.Graph) -> bool:
    """Whether the cells fill a rectangle, with an edge between all neighbours."""
    at = {cell: name for name, cell in cells.items()}
    rows, columns = (max(cell[i] for cell in at) + 1 for i in (0, 1))
    return len(at) == len(cells) == rows * columns and all(
        pairs.has_edge(name, at.get(cell))
        for (row, column), name in at.items()
        for cell in ((row + 1, column), (row, column + 1))
        if cell[0] < rows and cell[1] < columns
    )
