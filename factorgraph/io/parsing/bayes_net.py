"""A Bayesian network as a file declares it, checked and turned into a factor graph."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Collection, Sequence

import numpy as np

from factorgraph.errors import FormatError, ModelError
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.parsing.source import MAX_ITEMS, Source
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import repeated, suggestion

_ROW_SUM_SLACK = 1e-3

# No check of the numbers can tell: the rows sum to 1 in either order.
AGRUM_ORDER = (
    "aGrUM seems to have written this file, and its version 3.3.1 orders the rows of a table with "
    "several parents against the format, which gives wrong answers; save the network as BIF"
)


class Network:
    """Declare the variables, then give each its table, then `finish`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._graph = FactorGraph()
        self._states: dict[str, dict[str, int]] = {}
        self._parents: dict[str, Sequence[str]] = {}
        self._places: dict[str, int] = {}
        self._unnormalised: list[tuple[str, float]] = []

    def add_variable(self, name: str, states: Sequence[str], place: int) -> None:
        if not name or not all(states) or not 1 <= len(states) <= MAX_ITEMS:
            cause = f"a name, and from 1 to {MAX_ITEMS:,} states that have labels"
            raise self._source.error(place, f"the variable {name!r} needs {cause}")
        try:
            self._graph.add_variable(name, states)
        except ModelError as error:
            raise self._source.error(place, str(error)) from None
        self._source.declared(len(states))
        self._states[name] = {label: i for i, label in enumerate(states)}
        self._places[name] = place

    def unsupported(self, kind: str, place: int) -> FormatError:
        cause = f"the model has {kind} nodes, and only discrete chance nodes with tables are read"
        return self._source.error(place, cause)

    def state(self, name: str, label: str, place: int) -> int:
        """The position of a declared variable's state."""
        index = self._states[name]
        if label not in index:
            cause = f"{name!r} has no state {label!r}{suggestion(label, index)}"
            raise self._source.error(place, cause)
        return index[label]

    def states(self, name: str, place: int) -> Collection[str]:
        if name not in self._states:
            hint = suggestion(name, self._states)
            raise self._source.error(place, f"the variable {name!r} is not declared{hint}")
        return self._states[name]

    def rows_for(self, parents: Sequence[str]) -> float:
        """How many rows a table with these parents has; inf until they have all been declared."""
        return math.prod(float(len(self._states.get(name, ()))) or math.inf for name in parents)

    def open_table(self, child: str, parents: Sequence[str], place: int) -> tuple[int, ...]:
        """Check a family, and give the shape of its table: the parents, then the child."""
        scope = [*parents, child]
        shape = tuple(len(self.states(name, place)) for name in scope)
        if child in self._parents:
            raise self._source.error(place, f"{child!r} has a second table")
        if len(set(scope)) < len(scope):
            raise self._source.error(place, f"the table of {child!r} has {repeated(scope)!r} twice")
        self._source.reserve(shape, place)
        self._parents[child], self._places[child] = parents, place
        return shape

    def shaped(self, child: str, values: Floats, shape: Sequence[int], place: int) -> Floats:
        """The values in this shape, if there are as many as it takes."""
        try:
            return values.reshape(shape)
        except ValueError:
            cause = f"{len(values):,} values where {np.prod(shape):,} are due"
            raise self._source.error(place, f"the table of {child!r} has {cause}") from None

    def set_table(self, child: str, table: Floats) -> None:
        try:
            factor = self._graph.add_factor([*self._parents[child], child], table, name=child)
        except ModelError as error:
            raise self._source.error(self._places[child], str(error)) from None
        factor.attrs["child"] = child
        with np.errstate(over="ignore"):
            sums = table.sum(axis=-1).ravel()
        worst = float(sums[np.abs(sums - 1).argmax()])
        if abs(worst - 1) > _ROW_SUM_SLACK:
            self._unnormalised.append((child, worst))

    def add_table(self, child: str, parents: Sequence[str], values: Floats, place: int) -> None:
        """Add a flat table in which the child varies fastest and the first parent slowest."""
        shape = self.open_table(child, parents, place)
        self.set_table(child, self.shaped(child, values, shape, place))

    def finish(self) -> FactorGraph:
        """The graph, once every variable has a table and the arrows form no cycle."""
        error = self._source.error
        if not self._states:
            raise error(0, "the file declares no variables")
        for name in self._states:
            if name not in self._parents:
                raise error(self._places[name], f"{name!r} has no table; is the file cut short?")
        try:
            graphlib.TopologicalSorter(self._parents).prepare()
        except graphlib.CycleError as found:
            cycle = found.args[1]
            arrows = " -> ".join(cycle[:12] + ["..."] * (len(cycle) > 12))
            raise error(self._places[cycle[0]], f"the arrows form a cycle: {arrows}") from None
        if self._unnormalised:
            child, total = self._unnormalised[0]
            cause = (
                f"a row of the table of {child!r} sums to {total:.6g}, not 1; tables are used as "
                f"written, and {len(self._unnormalised):,} of them are not normalised"
            )
            self._source.warn(self._places[child], cause)
        return self._graph
