"""Finds the rows and columns of a grid, or of a board such as a Sudoku's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import networkx as nx

from factorgraph import FactorGraph
from factorgraph.util.checks import is_count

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
    """Those of a square in which each row, and each column, is one scope or has all its pairs."""
    names, side = list(pairs), math.isqrt(len(pairs))
    if side < 3 or side**2 != len(names) or nx.density(pairs) > 0.7:
        return None
    scopes = set(map(frozenset, wide))
    rows = [names[i * side : (i + 1) * side] for i in range(side)]
    for line in (*rows, *zip(*rows, strict=True)):
        if frozenset(line) not in scopes and not all(
            pairs.has_edge(*pair) for pair in combinations(line, 2)
        ):
            return None
    return named_cells(names) or {name: divmod(i, side) for i, name in enumerate(names)}


def named_cells(names: Sequence[Any]) -> Cells | None:
    """Those that the names are, if each is a pair of whole numbers."""
    if not all(isinstance(n, tuple) and len(n) == 2 and all(map(is_count, n)) for n in names):
        return None
    rows, columns = ({z: i for i, z in enumerate(sorted({n[k] for n in names}))} for k in (0, 1))
    return {name: (rows[name[0]], columns[name[1]]) for name in names}


def _candidates(pairs: nx.Graph) -> Iterator[Cells]:
    """Row by row in the order added, at every width; then by the distances from two corners."""
    count = len(pairs)
    for columns in range(2, count // 2 + 1):
        if count % columns == 0:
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
