"""toulbar2's weighted constraint problems. A cost is minus a log-potential.

After a name come the counts of variables, states and functions, the upper bound, and each
variable's states. A function is its arity, its scope, a default cost and the cells that differ.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.kind_input import Made
from factorgraph.graph.table_input import MAX_LOG
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.listed import listed_table
from factorgraph.io.parsing.numbered import numbered_graph, take_scope, take_sizes
from factorgraph.io.parsing.scanner import Numbers, Scanner
from factorgraph.io.parsing.source import MAX_ENTRIES, MAX_ITEMS, quoted
from factorgraph.util.arrays import Floats

_COMMENTS = re.compile(r"(?:\s++|#[^\n]*+)*+")
_NAME = re.compile(r"\S++")


def parse(text: str, path: FilePath) -> FactorGraph:
    """A graph on the file's integers. Functions that share their costs become a tied group."""
    name = Scanner(text, path, _COMMENTS).expect(_NAME, "the problem's name")
    return _Problem(Numbers(text, path, name.end(), until_word=True)).read()


class _Shared(NamedTuple):
    """Costs that later functions may use again. Their cells start at the number `first`."""

    first: int
    cells: int
    shape: tuple[int, ...]
    default: float


class _Problem:
    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        count = numbers.integer("the number of variables", 0, MAX_ITEMS)
        numbers.integer("the most states of a variable", 0, MAX_ITEMS)
        self._functions = numbers.integer("the number of cost functions", 0, MAX_ITEMS)
        self._bound = self._cost("the upper bound")
        # A negative count is of an interval, which has that many values too.
        self._sizes = take_sizes(numbers, count, signed=True)
        self._graph = numbered_graph(self._sizes)
        self._dearest = 0.0
        self._offered: list[_Shared] = []
        self._groups: dict[_Shared, tuple[Floats | Made, list[list[int]]]] = {}

    def read(self) -> FactorGraph:
        for f in range(self._functions):
            self._function(f"cost function {f}")
        self._numbers.finish(f"its {self._functions:,} cost functions")
        for table, scopes in self._groups.values():
            self._graph.add_log_factors(scopes, table)
        if self._dearest >= self._bound:
            self._graph.attrs["cost_bound"] = self._bound
        return self._graph

    def _function(self, what: str) -> None:
        """A negative arity offers its costs for sharing. A negative count takes such costs."""
        numbers, count = self._numbers, len(self._sizes)
        arity = numbers.integer(f"the arity of {what}", -count, count)
        scope = take_scope(numbers, abs(arity), count, what)
        shape = tuple(self._sizes[v] for v in scope)
        default = self._cost(f"the default cost of {what}", may_be_named=True)
        listed = numbers.integer(f"the number of cells of {what}", -len(self._offered), MAX_ENTRIES)
        if listed < 0:
            costs = self._taken(self._offered[-listed - 1], shape, default, what)
            self._groups[costs][1].append(scope)
        else:
            costs = _Shared(numbers.at, listed, shape, default)
            table = listed_table(numbers, shape, default, listed, self._as_logs, what)
            if arity >= 0:
                self._graph.add_log_factor(scope, table)
            else:
                self._offered.append(costs)
                self._groups[costs] = table, [scope]
        self._count(costs)

    def _taken(
        self, offered: _Shared, shape: tuple[int, ...], default: float, what: str
    ) -> _Shared:
        """toulbar2 shares a whole table of up to three variables, so the new default is unused.

        Of a wider one it shares only the listed cells, which then stand beside the new default.
        """
        numbers, is_whole = self._numbers, len(shape) <= 3
        if len(shape) != len(offered.shape) or (is_whole and shape != offered.shape):
            raise numbers.error(
                numbers.last, f"{what} has other states than the costs that it shares"
            )
        shared = offered if is_whole else offered._replace(shape=shape, default=default)
        if shared not in self._groups:
            resume, numbers.at = numbers.at, shared.first
            table = listed_table(numbers, shape, default, shared.cells, self._as_logs, what)
            self._groups[shared], numbers.at = (table, []), resume
        return shared

    def _count(self, function: _Shared) -> None:
        """Add its highest cost that is not forbidden, until the total can reach the bound."""
        if self._dearest < self._bound:
            width = len(function.shape) + 1
            costs = self._numbers.values[function.first :][
                width - 1 : width * function.cells : width
            ]
            least = function.default if function.default < self._bound else 0.0
            self._dearest += float(costs[costs < self._bound].max(initial=least))

    def _cost(self, what: str, *, may_be_named: bool = False) -> float:
        numbers = self._numbers
        cost = numbers.one(what)
        if may_be_named and cost == -1 and (keyword := numbers.next_word):
            cause = f"the model has a {quoted(keyword)} cost function, and only tables are read"
            raise numbers.error(numbers.last, cause)
        self._check(np.array([cost]))
        return cost

    def _as_logs(self, costs: Floats) -> Floats:
        self._check(costs)
        return np.where(costs < self._bound, 0.0 - costs, -np.inf)

    def _check(self, costs: Floats) -> None:
        if (wrong := (costs < 0) | (costs >= MAX_LOG)).any():
            cause = f"a cost must be from 0 to {MAX_LOG:g}, not {costs[wrong][0]:.15g}"
            raise self._numbers.error(self._numbers.last, cause)
