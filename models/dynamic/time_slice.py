"""One time slice as circuits: from a belief about the past and some evidence, to a joint table."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.dynamic.circuit import Circuit, Relation
from factorgraph.planning.forms import lowered
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.orders.greedy_search import rough_cells
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, stack, strides_of
from factorgraph.util.labels import Name

_SMALL = 3000  # cells; up to here, one circuit serves whichever variables are observed
_MOST_KEPT = 64


class TimeSlice:
    """A belief is a flat log table on the variables `past`. The next one is on `present`."""

    def __init__(
        self, graph: FrozenGraph, past: Sequence[Name], present: Sequence[Name], settings: Settings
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
        self._steps: dict[tuple[tuple[int, ...], bytes], _Step] = {}

    def joint(self, kept: tuple[int, ...], belief: Floats, evidence: Evidence) -> Floats:
        """The flat log table on these variables, with the evidence and not normalised."""
        sliced = self._may_slice & (evidence.states >= 0)
        step = self._steps.get(key := (kept, sliced.tobytes()))
        if step is None:
            held = sum(each.circuit.bytes for each in self._steps.values())
            is_full = len(self._steps) >= _MOST_KEPT or held > self.settings.memory_limit / 2
            self._steps = {} if is_full else self._steps
            step = _Step(self, kept, sliced)
            self._steps = self._steps | {key: step}  # never changed, so that threads may share it
        return step.run(belief, evidence)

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

    def __init__(self, time_slice: TimeSlice, kept: tuple[int, ...], sliced: Flags) -> None:
        self._frozen = frozen = time_slice.frozen
        sizes, sliced = frozen.sizes, sliced.copy()
        sliced[list(kept)] = False
        self._sliced = sliced.nonzero()[0]
        self._variable_at = np.arange(len(sizes)).repeat(sizes)
        self._state_at = frozen.spans(None) - frozen.offsets[self._variable_at]

        relations = self._read_tables(sliced)
        past, count = _all_cells(sizes[time_slice.past].tolist()), len(self._addresses)
        relations.append(Relation(time_slice.past, past, count + np.arange(len(past))))
        count += len(past)
        for v in (~sliced).nonzero()[0].tolist():
            states = np.arange(sizes[v])
            relations.append(Relation([v], states[:, None], count + frozen.offsets[v] + states))

        late = np.isin(np.arange(len(sizes)), kept)
        order = find_order(time_slice.structure(kept, sliced), Strategy(restarts=0), late)
        order = np.append(((sizes == 1) & ~sliced).nonzero()[0], order)
        summed, inputs = order[~late[order]].tolist(), count + int(frozen.offsets[-1])
        check = functools.partial(time_slice.settings.check, "one step of this filter")
        self.circuit = Circuit(relations, inputs, sizes, summed, list(kept), check)

    def _read_tables(self, sliced: Flags) -> list[Relation]:
        """Each factor's relation. It notes where the entries lie, and how observing moves them."""
        frozen, count = self._frozen, 0
        relations, addresses, moves = [], [], []
        for f, start in enumerate(frozen.starts):
            scope = frozen.scopes.row(f)
            moving = sliced[scope]
            if f in frozen.factors.listed:
                states, cells = frozen.factors.listed[f], np.arange(frozen.cells[f])
            else:
                strides = strides_of(frozen.sizes[scope].tolist())
                moves += [(f, v, stride) for v, stride in np.column_stack([scope, strides])[moving]]
                states = _all_cells(frozen.sizes[scope[~moving]].tolist())
                cells = states @ strides[~moving]
            if not moving.any():
                weighs = frozen.values[start + cells] > -np.inf
                states, cells = states[weighs], cells[weighs]
            at = count + np.arange(len(cells))
            relations.append(Relation(scope[~moving].tolist(), states, at))
            addresses.append(start + cells)
            count += len(cells)
        self._addresses = np.concatenate([np.empty(0, np.int64), *addresses])
        self._factor_at = np.arange(len(addresses)).repeat(np.fromiter(map(len, addresses), int))
        self._moves = np.array(moves, np.int64).reshape(-1, 3).T
        return relations

    def run(self, belief: Floats, evidence: Evidence) -> Floats:
        frozen, addresses, (states, logs, _) = self._frozen, self._addresses, evidence
        if len(self._sliced):
            factors, variables, strides = self._moves
            shifts = np.bincount(factors, states[variables] * strides, len(frozen.starts))
            addresses = addresses + shifts.astype(np.int64)[self._factor_at]
        seen = states[self._variable_at]
        is_allowed = (seen < 0) | (seen == self._state_at)
        weights = np.where(is_allowed, logs if len(logs) else 0.0, -np.inf)
        table = self.circuit.run(frozen.values[addresses], belief, weights)
        if len(logs):
            table += logs[frozen.offsets[self._sliced] + states[self._sliced]].sum()
        return table


def _all_cells(shape: list[int]) -> Ints:
    """(cells, axes), the last axis fastest."""
    cells = np.empty((len(shape), math.prod(shape)), np.min_scalar_type(-max(shape, default=1)))
    for row, size, stride in zip(cells, shape, strides_of(shape), strict=True):
        row.reshape(-1, size, stride)[:] = np.arange(size)[:, None]
    return cells.T
