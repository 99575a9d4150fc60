"""One time slice as circuits: from a belief about the past and some evidence, to a joint table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.dynamic.circuit import (
    BYTES_PER_INPUT,
    Circuit,
    Join,
    joins_of,
    least_cost,
)
from factorgraph.planning.forms import lowered
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, stack, strides_of
from factorgraph.util.labels import Name
from factorgraph.util.levelling import exact_sum, levelled
from factorgraph.util.relations import Relation, flat_cells, states_at

_SMALL = 3000  # cells; up to here, one circuit serves whichever variables are observed
_MOST_KEPT = 64
_ONE_STEP = "one step of this filter"


class KeptSteps:
    """The circuits that a filter's two time slices have built, which share its memory limit."""

    def __init__(self) -> None:
        self.steps: dict[Any, _Step] = {}  # It is never changed, so that threads may share it.
        self.bytes = 0.0

    def make_room(self, room: float) -> None:
        """Forget them all, unless they fit in so many bytes."""
        if self.bytes > room or len(self.steps) >= _MOST_KEPT:
            self.steps, self.bytes = {}, 0.0

    def add(self, key: Any, step: _Step) -> None:
        self.steps = self.steps | {key: step}
        self.bytes = sum(each.circuit.bytes for each in self.steps.values())


class _Outline(NamedTuple):
    """A step as far as the scopes and the sizes tell it."""

    kept: tuple[int, ...]
    sliced: Flags
    joins: list[Join]
    least_cost: tuple[float, float]  # in operations and bytes


class TimeSlice:
    """A belief is a flat log table on the variables `past`. The next one is on `present`."""

    def __init__(
        self,
        graph: FrozenGraph,
        past: Sequence[Name],
        present: Sequence[Name],
        settings: Settings,
        built: KeptSteps,
    ) -> None:
        self.frozen, self.settings = lowered(graph, settings), settings
        self.past = [graph.variables.index[name] for name in past]
        self.present = tuple(graph.variables.index[name] for name in present)
        cells = math.prod(graph.sizes[list(self.present)].tolist())
        what = f"the joint belief about {len(present):,} variables with a past"
        settings.check(what, 0, min(cells, 10**300) * (64.0 + len(present)))
        self._may_slice = np.ones(len(self.frozen.sizes), bool)
        self._may_slice[self.frozen.variables_of_lists] = False
        unsliced = self.structure(self.present, np.zeros_like(self._may_slice))
        if rough_cells(unsliced, _SMALL) <= _SMALL:
            self._may_slice[:] = False
        self._built = built

    def joint(
        self, kept: tuple[int, ...], belief: Floats, evidence: Evidence
    ) -> tuple[Floats, float]:
        """The flat log table on these variables, with the evidence and not normalised.

        Second comes the sum of the levels that were taken out of steep tables; see `levelling`.
        """
        sliced = self._may_slice & (evidence.states >= 0)
        step = self._built.steps.get(key := (id(self), kept, sliced.tobytes()))
        if step is None:
            outline = self._outline(kept, sliced)
            self.check(*outline.least_cost)
            step = _Step(self, outline)
            self._built.add(key, step)
        return step.run(belief, evidence)

    def check(self, operations: float, peak_bytes: float) -> None:
        """Refuse a circuit with these costs, or else make room for it."""
        self.settings.check(_ONE_STEP, operations, peak_bytes)
        self._built.make_room(self.settings.memory_limit - peak_bytes)

    def check_some_update_fits(self) -> None:
        """Refuse if an update would pass a limit even with every variable observed."""
        self.settings.check(_ONE_STEP, *self._cheapest_update)

    @cached_property
    def _cheapest_update(self) -> tuple[float, float]:
        sliced = np.zeros_like(self._may_slice)
        sliced[self.frozen.visible] = True
        sliced[self.past] = False
        return self._outline(self.present, sliced & self._may_slice).least_cost

    def _outline(self, kept: tuple[int, ...], sliced: Flags) -> _Outline:
        """Zeros may leave a variable with one state, so in the least cost it counts as that."""
        frozen, sizes = self.frozen, self.frozen.sizes
        late = np.isin(np.arange(len(sizes)), kept)
        sliced = sliced & ~late
        order = find_order(self.structure(kept, sliced), Strategy(restarts=0), late)
        order = np.append(((sizes == 1) & ~sliced).nonzero()[0], order)
        ptr, items = (part.tolist() for part in frozen.scopes.where(~sliced[frozen.scopes.items]))
        scopes = [items[first:end] for first, end in pairwise(ptr)]
        scopes += [self.past, *([v] for v in (~sliced).nonzero()[0].tolist())]
        joins = list(joins_of(scopes, order[~late[order]].tolist()))
        least = sizes.copy()
        least[frozen.scopes.take(frozen.with_zeros.nonzero()[0]).items] = 1
        inputs = math.prod(sizes[self.past].tolist()) + int(frozen.offsets[-1])
        return _Outline(kept, sliced, joins, least_cost(joins, least.tolist(), inputs))

    def structure(self, kept: Sequence[int], sliced: Flags) -> PrunedGraph:
        """Its scopes alone, with one more for the belief and one for the result."""
        frozen, more = self.frozen, np.array([*self.past, *kept], np.int64)
        scopes = stack(frozen.scopes, Ragged(np.array([0, len(self.past), len(more)]), more))
        outline = FactorStore()
        outline.add_all(scopes, np.zeros(scopes.size, np.int64), np.zeros(1))
        return pruned_by(frozen.like(outline), None, sliced)


class _Step:
    """The circuit for some kept variables, and some sliced ones.

    Its inputs are the tables' entries, the belief, and a weight for each state. Observing a sliced
    variable moves the address of its tables. Observing any other sets its weights.
    """

    def __init__(self, time_slice: TimeSlice, outline: _Outline) -> None:
        self._frozen = frozen = time_slice.frozen
        sizes, (kept, sliced, joins, _) = frozen.sizes, outline
        self._sliced = sliced.nonzero()[0]
        self._variable_at = np.arange(len(sizes)).repeat(sizes)
        self._state_at = frozen.spans(None) - frozen.offsets[self._variable_at]

        relations = self._read_tables(sliced, time_slice.check)
        self._past, self._tables = time_slice.past, relations[:] if frozen.is_steep else []
        shape, count = sizes[time_slice.past].tolist(), len(self._addresses)
        cells = np.arange(math.prod(shape))
        relations.append(Relation(time_slice.past, states_at(cells, shape), count + cells))
        count += len(cells)
        for v in (~sliced).nonzero()[0].tolist():
            states = np.arange(sizes[v])
            relations.append(Relation([v], states[:, None], count + frozen.offsets[v] + states))

        inputs = count + int(frozen.offsets[-1])
        self.circuit = Circuit(relations, inputs, sizes, joins, list(kept), time_slice.check)

    def _read_tables(
        self, sliced: Flags, check: Callable[[float, float], None]
    ) -> list[Relation[Ints]]:
        """Each factor's relation. It notes where the entries lie, and how observing moves them."""
        frozen, count = self._frozen, 0
        relations, addresses, moves = [], [], []
        for f, start in enumerate(frozen.starts):
            scope = frozen.scopes.row(f)
            moving = sliced[scope]
            shape = frozen.sizes[scope[~moving]].tolist()
            if moving.any():
                check(0, BYTES_PER_INPUT * (count + math.prod(shape)))
                strides = strides_of(frozen.sizes[scope].tolist())
                moves += [(f, v, stride) for v, stride in np.column_stack([scope, strides])[moving]]
                states = states_at(np.arange(math.prod(shape)), shape)
                cells = flat_cells(states, strides[~moving])
            else:
                weighs = frozen.values[start : start + frozen.cells[f]] > -np.inf
                check(0, BYTES_PER_INPUT * (count + np.count_nonzero(weighs)))
                cells, listed = weighs.nonzero()[0], frozen.factors.listed.get(f)
                states = states_at(cells, shape) if listed is None else listed[cells]
            at = count + np.arange(len(cells))
            relations.append(Relation(scope[~moving].tolist(), states, at))
            addresses.append(start + cells)
            count += len(cells)
        self._addresses = np.concatenate([np.empty(0, np.int64), *addresses])
        self._factor_at = np.arange(len(addresses)).repeat(np.fromiter(map(len, addresses), int))
        self._moves = np.array(moves, np.int64).reshape(-1, 3).T
        return relations

    def run(self, belief: Floats, evidence: Evidence) -> tuple[Floats, float]:
        frozen, addresses, (states, logs, _) = self._frozen, self._addresses, evidence
        if len(self._sliced):
            factors, variables, strides = self._moves
            shifts = np.bincount(factors, states[variables] * strides, len(frozen.starts))
            addresses = addresses + shifts.astype(np.int64)[self._factor_at]
        seen = states[self._variable_at]
        is_allowed = (seen < 0) | (seen == self._state_at)
        weights = np.where(is_allowed, logs if len(logs) else 0.0, -np.inf)
        entries, level = frozen.values[addresses], 0.0
        if self._tables:
            entries, level = self._levelled(entries, belief, weights > -np.inf)
        table = self.circuit.run(entries, belief, weights)
        if len(logs):
            table += logs[frozen.offsets[self._sliced] + states[self._sliced]].sum()
        return table, level

    def _levelled(self, entries: Floats, belief: Floats, is_open: Flags) -> tuple[Floats, float]:
        """Each table with a peak of 0 among the cells that the evidence and the past leave."""
        frozen, levels = self._frozen, []
        is_possible = (belief > -np.inf).reshape(frozen.sizes[self._past])
        for axis, v in enumerate(self._past):
            others = tuple(each for each in range(is_possible.ndim) if each != axis)
            is_open[frozen.span(v)] &= is_possible.any(axis=others)
        for variables, states, at in self._tables:
            counts = is_open[frozen.offsets[variables] + states].all(axis=1)
            logs = np.where(counts, entries[at], -np.inf)
            entries[at], (level,) = levelled(logs, np.array([0, len(at)]))
            levels.append(level)
        return entries, exact_sum(np.array(levels))
