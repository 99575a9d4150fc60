"""A Bayesian network as a file declares it, checked and turned into a factor graph."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from factorgraph.errors import FormatError, ModelError, TooExpensive, attempt
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.kinds.base import farthest_from_one
from factorgraph.graph.network import QUIET_SLACK, ROW_SUM_SLACK, directed_cycle
from factorgraph.graph.views import Variable
from factorgraph.io.options import Options
from factorgraph.io.parsing.source import MAX_ITEMS, Source
from factorgraph.io.spelling import restored
from factorgraph.util.arrays import Flags, Floats
from factorgraph.util.checks import repeated, suggestion
from factorgraph.util.magnitudes import PRINTED

_MOST_WORK = 1e9  # operations

IMPOSSIBLE, UNDEFINED = -1, -2
"""In place of a state: the parents' states can't occur, or nothing is known of the child."""


class Network:
    """Declare the variables, then give each its table, then `finish`.

    Every method takes names and labels as the file spells them. If the format `has_weights`, its
    rows need not sum to 1. If it `has_impossible_rows`, a row of zeros rules out its parents'
    states.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        *,
        has_weights: bool = False,
        has_impossible_rows: bool = False,
    ) -> None:
        self.source, self.options = source, options
        self._has_weights, self._has_impossible_rows = has_weights, has_impossible_rows
        self._graph = FactorGraph()
        self._meant: dict[str, str] = {}
        self._states: dict[str, dict[str, int]] = {}
        self._parents: dict[str, Sequence[str]] = {}
        self._places: dict[str, int] = {}
        self._empty_rows: dict[str, Flags] = {}

    def add_variable(self, name: str, states: Sequence[str], place: int, note: str = "") -> None:
        """`note` is what our own writers leave of names that they had to change."""
        if not name or not all(states) or not 1 <= len(states) <= MAX_ITEMS:
            cause = f"a name, and from 1 to {MAX_ITEMS:,} states that have labels"
            raise self.source.error(place, f"the variable {name!r} needs {cause}")
        if name in self._states:
            raise self.source.error(place, f"there is already a variable {name!r}")
        meant = restored(note, name, states) if note else (name, states)
        try:
            self._graph.add_variable(*meant)
        except ModelError as error:
            raise self.source.error(place, str(error)) from None
        self.source.declared(len(states))
        self._meant[name] = meant[0]
        self._states[name] = {label: i for i, label in enumerate(states)}
        self._places[name] = place

    def set_position(self, name: str, words: Sequence[str]) -> None:
        """From a point's two numbers, or a box's left, top, right and bottom. Else it is none."""
        try:
            numbers = list(map(float, words))
        except ValueError:
            return
        if len(numbers) in (2, 4) and all(abs(x) < 1e15 for x in numbers):
            (left, top), (right, bottom) = numbers[:2], numbers[-2:]
            attrs = self._variable(name).attrs
            attrs["position"] = [(left + right) / 2, (top + bottom) / 2]
            if len(numbers) == 4:
                attrs["size"] = [right - left, bottom - top]

    def observe(self, name: str, label: str) -> None:
        """Keep a saved finding. One that fits no state is refused only when it is applied."""
        index = self._states[name].get(label)
        self._keep("evidence", name, label if index is None else self._variable(name).states[index])

    def weigh(self, name: str, likelihoods: Floats, place: int) -> None:
        """Keep a finding that gives each state a weight."""
        if len(likelihoods) != len(self._states[name]):
            raise self.source.error(place, f"the likelihood of {name!r} needs one for each state")
        self._keep("likelihoods", name, likelihoods.tolist())

    def _variable(self, name: str) -> Variable:
        return self._graph.variables[self._meant[name]]

    def _keep(self, key: str, name: str, value: Any) -> None:
        self._graph.attrs.setdefault(key, {})[self._meant[name]] = value

    def unsupported(self, kind: str, place: int) -> FormatError:
        cause = f"the model has {kind} nodes, and only discrete chance nodes with tables are read"
        return self.source.error(place, cause)

    @property
    def names(self) -> Collection[str]:
        return self._states

    def state(self, name: str, label: str, place: int) -> int:
        """The position of a declared variable's state."""
        index = self._states[name]
        if label not in index:
            cause = f"{name!r} has no state {label!r}{suggestion(label, index)}"
            raise self.source.error(place, cause)
        return index[label]

    def states(self, name: str, place: int) -> Collection[str]:
        if name not in self._states:
            longer = next((each for each in self._states if name in each.split()), None)
            hint = f", and the space in {longer!r} hides where that name ends"
            hint = hint if longer else suggestion(name, self._states)
            raise self.source.error(place, f"the variable {name!r} is not declared{hint}")
        return self._states[name]

    def rows_for(self, parents: Sequence[str]) -> float:
        """How many rows a table with these parents has; inf until they have all been declared."""
        return math.prod(float(len(self._states.get(name, ()))) or math.inf for name in parents)

    def open_family(self, child: str, parents: Sequence[str], place: int) -> tuple[int, ...]:
        """Check a family, and give the shape of its table: the parents, then the child."""
        scope = [*parents, child]
        shape = tuple(len(self.states(name, place)) for name in scope)
        if child in self._parents:
            raise self.source.error(place, f"{child!r} has a second table")
        if len(set(scope)) < len(scope):
            raise self.source.error(place, f"the table of {child!r} has {repeated(scope)!r} twice")
        self._parents[child], self._places[child] = parents, place
        return shape

    def open_table(self, child: str, parents: Sequence[str], place: int) -> tuple[int, ...]:
        """As `open_family`, for a table that will be dense."""
        shape = self.open_family(child, parents, place)
        self.source.reserve(shape, place)
        return shape

    def shaped(self, child: str, values: Floats, shape: Sequence[int], place: int) -> Floats:
        """The values in this shape, if there are as many as it takes."""
        try:
            return values.reshape(shape)
        except ValueError:
            cause = f"{len(values):,} values where {np.prod(shape):,} are due"
            raise self.source.error(place, f"the table of {child!r} has {cause}") from None

    def set_table(self, child: str, table: Any) -> None:
        """An array, or what stands for one."""
        scope = [self._meant[name] for name in (*self._parents[child], child)]
        if isinstance(table, np.ndarray) and self.options.normalize is None:
            table = self._with_rows_of_one(child, table)
        try:
            factor = self._graph.add_factor(scope, table, name=scope[-1])
        except ModelError as error:
            raise self.source.error(self._places[child], str(error)) from None
        factor.attrs["child"] = scope[-1]

    def _with_rows_of_one(self, child: str, table: Floats) -> Floats:
        """Rows of weights, or of a few decimals, are scaled. A row of zeros stays one."""
        with np.errstate(over="ignore"):
            sums = table.sum(axis=-1, keepdims=True)
        if not sums.all() and not self._has_impossible_rows:
            self._empty_rows[child] = sums == 0
        sums[sums == 0] = 1.0
        worst = farthest_from_one(sums.ravel())
        if abs(worst - 1) <= (PRINTED if self._has_weights else QUIET_SLACK):
            return table
        if worst == np.inf or (abs(worst - 1) > ROW_SUM_SLACK and not self._has_weights):
            cause = (
                f"a row of the table of {child!r} sums to {worst:.6g}, not 1. Correct it, or pass "
                "normalize=True (--normalize) to divide each row by its sum, or normalize=False "
                "(--no-normalize) to take the tables as written"
            )
            raise self.source.error(self._places[child], cause)
        return np.asarray(table / sums)

    def add_table(self, child: str, parents: Sequence[str], values: Floats, place: int) -> None:
        """Add a flat table in which the child varies fastest and the first parent slowest."""
        shape = self.open_table(child, parents, place)
        self.set_table(child, self.shaped(child, values, shape, place))

    def add_uniform(self, child: str, parents: Sequence[str], place: int) -> None:
        """For a node whose table was never filled in."""
        shape = self.open_table(child, parents, place)
        self.set_table(child, np.full(shape, 1 / shape[-1]))

    def add_function(
        self, child: str, parents: Sequence[str], outputs: Sequence[int], place: int
    ) -> None:
        """Add the child's one state for each row of its table, or IMPOSSIBLE or UNDEFINED."""
        shape = self.open_table(child, parents, place)
        rows = self.shaped(child, np.array(outputs, np.float64), shape[:-1], place)[..., None]
        table = np.where(rows == UNDEFINED, 1 / shape[-1], rows == np.arange(shape[-1]))
        self.set_table(child, table)

    def finish(self) -> FactorGraph:
        """The graph, once every variable has a table and the arrows form no cycle."""
        error = self.source.error
        if not self._states:
            raise error(0, "the file declares no variables")
        for name in self._states:
            if name not in self._parents:
                raise error(self._places[name], f"{name!r} has no table; is the file cut short?")
        if cycle := directed_cycle(self._parents):
            arrows = " -> ".join(cycle[:12] + ["..."] * (len(cycle) > 12))
            raise error(self._places[cycle[0]], f"the arrows form a cycle: {arrows}")
        self._check_empty_rows()
        return self._graph

    def _check_empty_rows(self) -> None:
        """A row of zeros may be unfilled, which is harmless if its parents' states never occur."""
        if not self._empty_rows:
            return
        from factorgraph.inference.entry_points import infer  # Other files are read without Numba.

        filled = self._graph.copy()
        factors = [filled.factor(self._meant[child]) for child in self._empty_rows]
        for factor, is_empty in zip(factors, self._empty_rows.values(), strict=True):
            filled.replace_log_factor(factor, np.where(is_empty, 0.0, factor.log_table))
        counts = attempt(infer(filled, work_limit=_MOST_WORK).expected_counts, factors)
        for i, (child, is_empty) in enumerate(self._empty_rows.items()):
            if isinstance(counts, TooExpensive) or (counts[i] * is_empty).any():
                cause = (
                    f"the table of {child!r} has a row of zeros, for parents' states that may "
                    "occur. Fill it in, or to rule those out, pass normalize=False (--no-normalize)"
                )
                if self._has_weights:
                    cause += ", once all other rows sum to 1"
                raise self.source.error(self._places[child], cause)
