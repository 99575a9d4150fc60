"""The model files of the UAI inference competitions. A scope's last variable varies fastest."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.bayes_net import AGRUM_ORDER
from factorgraph.io.parsing.potentials import potentials
from factorgraph.io.parsing.scanner import Numbers, Scanner, without_comments
from factorgraph.io.parsing.source import MAX_ENTRIES, MAX_ITEMS
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import repeated

_KIND = re.compile(r"(?i)(MARKOV|BAYES)\b")
_AGRUM_SCOPE = re.compile(r"\d   # \S")  # it ends each scope's line with the child's name
_AGRUM_FIELD = re.compile(r"\d # nbr Factors")
_AGRUM_FIELD_ORDER = (
    "aGrUM seems to have written this file, and its version 3.3.1 orders the entries of a Markov "
    "field's tables against the format, which gives wrong answers"
)


def parse(text: str, path: FilePath, *, logs: bool = False) -> FactorGraph:
    """A graph on the file's integers. With `logs`, the entries are natural logarithms (.LG)."""
    bare = without_comments(text)
    kind = Scanner(bare, path, re.compile(r"\s*")).expect(_KIND, "MARKOV or BAYES")
    numbers = Numbers(bare, path, kind.end())
    count = numbers.integer("the number of variables", 0, MAX_ITEMS)
    sizes = numbers.integers(count, "the variables' state counts", 1, MAX_ITEMS)
    if sum(sizes) > MAX_ENTRIES:
        raise numbers.error(numbers.last, f"the states pass the limit of {MAX_ENTRIES:,} in all")
    factors = range(numbers.integer("the number of factors", 0, MAX_ITEMS))
    scopes = [_scope(numbers, f, sizes) for f in factors]
    numbers.check_rest(logs=logs)
    tables = [_table(numbers, f, [sizes[v] for v in scopes[f]]) for f in factors]
    numbers.finish("the last table")
    if "#" in text and (doubt := _doubt_about_order(text, scopes)):
        numbers.warn(0, doubt)

    graph = FactorGraph()
    for size, run in itertools.groupby(range(count), sizes.__getitem__):
        graph.add_variables(run, size)
    if kind[0].upper() == "BAYES" and _one_table_each(scopes, count):
        add = graph.add_log_factor if logs else graph.add_factor
        for scope, table in zip(scopes, tables, strict=True):
            add(scope, table, name=str(scope[-1])).attrs["child"] = scope[-1]
    else:
        (graph.add_log_factors if logs else graph.add_factors)(scopes, tables)
    return graph


def _scope(numbers: Numbers, f: int, sizes: list[int]) -> list[int]:
    length = numbers.integer(f"the scope size of factor {f}", 0, MAX_SCOPE)
    scope = numbers.integers(length, f"the scope of factor {f}", 0, len(sizes) - 1)
    if len(set(scope)) < length:
        raise numbers.error(numbers.last, f"factor {f} has the variable {repeated(scope)} twice")
    numbers.reserve([sizes[v] for v in scope], numbers.last)
    return scope


def _table(numbers: Numbers, f: int, shape: list[int]) -> Floats:
    what = f"the table of factor {f}"
    due = math.prod(shape)
    claimed = numbers.take(1, what)[0]
    if claimed != due:
        hint = ", or the table before it has too many or too few" if f else ""
        cause = f"{what} claims {claimed:,.15g} entries where {due:,} are due{hint}"
        raise numbers.error(numbers.last, cause)
    return numbers.take(due, what).reshape(shape)


def _doubt_about_order(text: str, scopes: list[list[int]]) -> str | None:
    """A warning, if the comments are aGrUM's and some table is wide enough for it to matter."""
    widest = max(map(len, scopes), default=0)
    if widest > 1 and _AGRUM_FIELD.search(text):
        return _AGRUM_FIELD_ORDER
    if widest > 2 and sum(1 for _ in _AGRUM_SCOPE.finditer(text)) == len(scopes):
        return AGRUM_ORDER
    return None


def _one_table_each(scopes: list[list[int]], count: int) -> bool:
    """Whether each variable ends exactly one scope, as the child of a conditional table does."""
    return len(scopes) == count == len({scope[-1] for scope in scopes if scope})


def render(graph: FactorGraph, path: FilePath, *, logs: bool = False) -> Iterator[str]:
    """The file's text, with variables and states by position."""
    positions = {name: v for v, name in enumerate(graph.variables)}
    sizes = [len(variable.states) for variable in graph.variables.values()]
    yield f"MARKOV\n{len(sizes)}\n{_line(sizes)}{len(graph.factors)}\n"
    for factor in graph.factors:
        yield _line([len(factor.scope), *(positions[name] for name in factor.scope)])
    for factor in graph.factors:
        table = np.atleast_1d(factor.log_table if logs else potentials(factor, path))
        yield f"\n{table.size}\n" + "".join(map(_line, table.reshape(-1, table.shape[-1]).tolist()))


def _line(numbers: Iterable[float]) -> str:
    # C++ streams, as in toulbar2, can't read "-inf". -1e999 rounds to it as a double.
    return " ".join(map(repr, numbers)).replace("-inf", "-1e999") + "\n"
