"""The model files of the UAI inference competitions. A scope's last variable varies fastest.

In the sparse form, a table is a default, a count, and that many cells with their entries.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.kind_input import Made
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.io.files import MAX_BYTES, FilePath
from factorgraph.io.formats.uai_dialects import agrum_scopes, choose_dialect
from factorgraph.io.options import Options
from factorgraph.io.parsing.listed import listed_table
from factorgraph.io.parsing.numbered import numbered_graph, take_scope, take_sizes
from factorgraph.io.parsing.scanner import Numbers, Scanner, without_uai_comments
from factorgraph.io.parsing.source import MAX_ENTRIES, MAX_ITEMS, Source
from factorgraph.io.table_orders import as_listed, as_table, mark
from factorgraph.io.writing.network import families
from factorgraph.io.writing.potentials import Potentials
from factorgraph.util.arrays import Floats

_KIND = re.compile(r"(?i)(SPARSE)?(MARKOV|BAYES)\b")
_RUN = re.compile(r"\(([^\s():]++):(\d{1,18})\)")


def parse(text: str, path: FilePath, options: Options, *, logs: bool = False) -> FactorGraph:
    """A graph on the file's integers. With `logs`, the entries are natural logarithms (.LG)."""
    bare = _with_runs_written_out(Source(without_uai_comments(text), path))
    kind = Scanner(bare, path, re.compile(r"\s*")).expect(_KIND, "MARKOV or BAYES")
    is_sparse, is_bayes = bool(kind[1]), kind[2].upper() == "BAYES"
    numbers = Numbers(bare, path, kind.end())
    sizes = take_sizes(numbers, numbers.integer("the number of variables", 0, MAX_ITEMS))
    factors = range(numbers.integer("the number of factors", 0, MAX_ITEMS))
    first_scope = numbers.at
    scopes = [_scope(numbers, f"factor {f}", sizes, is_sparse) for f in factors]
    if is_bayes:
        _check_children(numbers, first_scope, scopes)
    numbers.check_rest(logs=logs)
    take: Any = partial(_sparse_table, logs=logs) if is_sparse else _table
    tables = [take(numbers, f, [sizes[v] for v in scopes[f]]) for f in factors]
    numbers.finish("the last table")
    if not is_sparse:
        dialect = options.dialect or choose_dialect(Source(text, path), tables, is_bayes, logs)
        if dialect == "agrum" and not is_bayes:
            scopes = agrum_scopes(text, scopes)
        if dialect != "standard":
            tables = [
                as_table(table, [sizes[v] for v in scope], dialect, conditional=is_bayes)
                for scope, table in zip(scopes, tables, strict=True)
            ]

    graph, logs = numbered_graph(sizes), logs or is_sparse
    if is_bayes and _one_table_each(scopes, len(sizes)):
        add = graph.add_log_factor if logs else graph.add_factor
        for scope, table in zip(scopes, tables, strict=True):
            add(scope, table, name=str(scope[-1])).attrs["child"] = scope[-1]
    else:
        (graph.add_log_factors if logs else graph.add_factors)(scopes, tables)
    return graph


def _with_runs_written_out(source: Source) -> str:
    """(0.5:3) stands for 0.5 0.5 0.5."""
    if "(" not in source.text:
        return source.text
    room = MAX_BYTES - len(source.text)
    for run in _RUN.finditer(source.text):
        room -= (len(run[1]) + 1) * int(run[2])
        if room < 0:
            raise source.error(
                run.start(), f"the content passes the limit of {MAX_BYTES >> 20} MiB"
            )
    return _RUN.sub(lambda run: " " + f"{run[1]} " * int(run[2]), source.text)


def _scope(numbers: Numbers, what: str, sizes: list[int], is_sparse: bool) -> list[int]:
    length = numbers.integer(f"the scope size of {what}", 0, MAX_ITEMS if is_sparse else MAX_SCOPE)
    scope = take_scope(numbers, length, len(sizes), what)
    if not is_sparse:
        numbers.reserve([sizes[v] for v in scope], numbers.last)
    return scope


def _table(numbers: Numbers, f: int, shape: list[int]) -> Floats:
    what = f"the table of factor {f}"
    due = math.prod(shape)
    claimed = numbers.one(what)
    if claimed != due:
        hint = ", or the table before it has too many or too few" if f else ""
        cause = f"{what} claims {claimed:,.15g} entries where {due:,} are due{hint}"
        raise numbers.error(numbers.last, cause)
    return numbers.take(due, what).reshape(shape)


def _sparse_table(numbers: Numbers, f: int, shape: list[int], logs: bool) -> Floats | Made:
    default = numbers.one(f"the default of factor {f}")
    count = numbers.integer(f"the number of cells of factor {f}", 0, MAX_ENTRIES)
    with np.errstate(divide="ignore"):
        return listed_table(
            numbers, shape, default, count, np.array if logs else np.log, f"factor {f}"
        )


def _check_children(numbers: Numbers, first: int, scopes: list[list[int]]) -> None:
    """Further tables, as for evidence, are fine. A child that doesn't end its scope is not."""
    children = Counter(scope[-1] for scope in scopes if scope)
    for f, scope in enumerate(scopes):
        if scope and children[scope[-1]] > 1 and (lost := [v for v in scope if v not in children]):
            cause = (
                f"in a BAYES file a scope ends in its child, but the scope {scope} of factor {f} "
                f"ends in a variable that has another table, while {min(lost)} has none. Put the "
                "child last, or write MARKOV for a plain product of the tables"
            )
            raise numbers.error(~first, cause)
        first += 1 + len(scope)


def _one_table_each(scopes: list[list[int]], count: int) -> bool:
    """Whether each variable ends exactly one scope, as the child of a conditional table does."""
    return len(scopes) == count == len({scope[-1] for scope in scopes if scope})


def render(graph: FactorGraph, options: Options, *, logs: bool = False) -> Iterator[str]:
    """As MARKOV, with variables and states by position. The graph has only plain tables."""
    frozen = frozen_graph(graph)
    scopes = frozen.scopes.rows()
    table_of = partial(frozen.factors.table, sizes=frozen.sizes) if logs else Potentials(frozen).of
    tables: Iterable[Floats] = map(table_of, range(len(scopes)))
    if options.dialect == "agrum":  # It takes a table's axes to be in the order of the variables.
        orders = [np.argsort(scope) for scope in scopes]
        tables = (table.transpose(axes) for table, axes in zip(tables, orders, strict=True))
        scopes = list(map(sorted, scopes))
    dialect = None if logs and options.dialect == "pgmpy" else options.dialect  # it has no .LG
    return _lines("MARKOV", graph, scopes, tables, dialect)


def render_bayes(graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    """As BAYES. Table v is that of variable v, which ends its scope."""
    found = families(graph)
    scopes = [[*family.parents, v] for v, family in enumerate(found)]
    return _lines("BAYES", graph, scopes, (family.table() for family in found), options.dialect)


def _lines(
    kind: str,
    graph: FactorGraph,
    scopes: list[list[int]],
    tables: Iterable[Floats],
    dialect: str | None,
) -> Iterator[str]:
    sizes = [len(variable.states) for variable in graph.variables.values()]
    comment = f" # {mark(dialect)}" if dialect in ("agrum", "pgmpy") else ""
    yield f"{kind}{comment}\n{len(sizes)}\n{_line(sizes)}{len(scopes)}\n"
    yield "".join([_line([len(scope), *scope]) for scope in scopes])
    line = _line_without_exponents if dialect == "pgmpy" else _line
    for table in tables:
        rows = as_listed(table, dialect, conditional=kind == "BAYES")
        yield f"\n{table.size}\n" + "".join(map(line, rows.tolist()))


def _line(numbers: Iterable[float]) -> str:
    # C++ streams, as in toulbar2, can't read "-inf". -1e999 rounds to it as a double.
    return " ".join(map(repr, numbers)).replace("-inf", "-1e999") + "\n"


def _line_without_exponents(numbers: Iterable[float]) -> str:
    return " ".join(np.format_float_positional(x, trim="0") for x in numbers) + "\n"
