"""libDAI's .fg files. A scope's first variable varies fastest, and entries left out are zero."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.numbered import take_scope
from factorgraph.io.parsing.scanner import Numbers, without_comments
from factorgraph.io.parsing.source import MAX_ITEMS
from factorgraph.io.writing.potentials import Potentials
from factorgraph.util.arrays import Floats
from factorgraph.util.labels import Name
from factorgraph.util.sets import difference

_MAX_LABEL = 2**53 - 1  # whole numbers up to this are exact as floats


def parse(text: str, path: FilePath) -> FactorGraph:
    """A graph whose variables are the file's integers, in increasing order."""
    numbers = Numbers(without_comments(text), path)
    count = numbers.integer("the number of factors", 0, MAX_ITEMS)
    numbers.check_rest()
    sizes: dict[int, int] = {}
    scopes, tables = [], []
    for f in range(count):
        scopes.append(_scope(numbers, f, sizes))
        tables.append(_table(numbers, f, [sizes[v] for v in scopes[f]]))
    numbers.finish(f"its {count:,} factors")
    graph = FactorGraph()
    for size, run in itertools.groupby(sorted(sizes), sizes.__getitem__):
        graph.add_variables(run, size)
    graph.add_factors(scopes, tables)
    return graph


def _scope(numbers: Numbers, f: int, sizes: dict[int, int]) -> list[int]:
    length = numbers.integer(f"the scope size of factor {f}", 0, MAX_SCOPE)
    scope = take_scope(numbers, length, _MAX_LABEL + 1, f"factor {f}")
    shape = numbers.integers(length, f"the state counts of factor {f}", 1, MAX_ITEMS)
    for v, size in zip(scope, shape, strict=True):
        if sizes.setdefault(v, size) != size:
            cause = f"variable {v} has {size} states in factor {f}, but {sizes[v]} before"
            raise numbers.error(numbers.last, cause)
    return scope


def _table(numbers: Numbers, f: int, shape: list[int]) -> Floats:
    size = numbers.reserve(shape, numbers.last)
    count = numbers.integer(f"the number of entries of factor {f}", 0, size)
    first = numbers.at
    entries = numbers.take(2 * count, f"the entries of factor {f}")
    cells, values = entries[::2], entries[1::2]
    seen: set[float] = set()
    for i, cell in enumerate(cells.tolist()):
        if cell in seen or cell >= size or not cell.is_integer():
            fault = "twice" if cell in seen else f"in a table indexed from 0 to {size - 1:,}"
            raise numbers.error(~(first + 2 * i), f"factor {f} lists the entry {cell:.15g} {fault}")
        seen.add(cell)
    table = np.zeros(size)
    table[cells.astype(np.int64)] = values
    return table.reshape(shape, order="F")


def render(graph: FactorGraph) -> Iterator[str]:
    """For a graph of plain tables. A variable in no factor gets a flat one, which declares it."""
    frozen = frozen_graph(graph)
    labels, tables = _labels(list(graph.variables)), Potentials(frozen)
    lone = difference(frozen.visible, frozen.scopes.items).tolist()
    yield f"{frozen.scopes.size + len(lone)}\n"
    for f, scope in enumerate(frozen.scopes.rows()):
        yield _block([labels[v] for v in scope], tables.of(f))
    for v in lone:
        yield _block([labels[v]], np.ones(frozen.sizes[v]))


def _labels(names: list[Name]) -> Sequence[int]:
    """The names themselves if reading gives them back in this order, and otherwise positions."""
    whole = [name for name in names if isinstance(name, int) and 0 <= name <= _MAX_LABEL]
    return whole if names == sorted(whole) else range(len(names))


def _block(scope: list[int], table: Floats) -> str:
    entries = [f"{i} {x!r}" for i, x in enumerate(table.ravel(order="F").tolist()) if x]
    variables, shape = " ".join(map(str, scope)), " ".join(map(str, table.shape))
    return "\n".join([f"\n{len(scope)}\n{variables}\n{shape}\n{len(entries)}", *entries, ""])
