"""One time slice as circuits: from a belief about the past and some evidence, to a joint table."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from factorgraph.execution.circuit import Circuit, Relation
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.elimination_orders import Strategy, find_order
from factorgraph.planning.forms import lowered
from factorgraph.planning.greedy_search import rough_cells
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, stack
from factorgraph.util.labels import Name

_SMALL = 3000  # cells; up to here, one circuit serves whichever variables are observed
_MOST_KEPT = 64

Run = Callable[[Floats, Evidence], Floats]


class TimeSlice:
    """A belief is a flat log table on the variables `past`. The next one is on `present`."""

    def __init__(
        self, graph: FrozenGraph, past: Sequence[Name], present: Sequence[Name], settings: Settings
    ) -> None:
        self.frozen, self._settings = lowered(graph, settings), settings
        self.past = [graph.variables.index[name] for name in past]
        self.present = tuple(graph.variables.index[name] for name in present)
        cells = math.prod(graph.sizes[list(self.present)].tolist())
        what = f"the joint belief about {len(present):,} variables with a past"
        settings.check(what, 0, 64.0 * min(cells, 10**300) * (len(present) + 1))
        self._may_slice = np.ones(len(self.frozen.sizes), bool)
        self._may_slice[self.frozen.scopes.take(self.frozen.is_listed.nonzero()[0]).items] = False
        if (
            rough_cells(self._structure(self.present, np.zeros_like(self._may_slice)), _SMALL)
            <= _SMALL
        ):
            self._may_slice[:] = False
        self._planned = functools.lru_cache(_MOST_KEPT)(self._plan)

    def joint(self, kept: tuple[int, ...], belief: Floats, evidence: Evidence) -> Floats:
        """The flat log table on these variables, with the evidence and not normalised."""
        sliced = self._may_slice & (evidence.states >= 0)
        return self._planned(kept, sliced.tobytes())(belief, evidence)

    def _structure(self, kept: Sequence[int], sliced: Flags) -> PrunedGraph:
        """Its scopes alone, with one more for the belief and one for the result."""
        frozen, more = self.frozen, np.array([*self.past, *kept], np.int64)
        scopes = stack(frozen.scopes, Ragged(np.array([0, len(self.past), len(more)]), more))
        outline = FactorStore()
        outline.add_all(scopes, np.zeros(scopes.size, np.int64), np.zeros(1))
        return pruned_by(frozen.like(outline), None, sliced)

    def _plan(self, kept: tuple[int, ...], observed: bytes) -> Run:
        """An observed variable moves the address of its tables. Any other has its own weights."""
        frozen, sizes = self.frozen, self.frozen.sizes
        sliced = np.frombuffer(observed, bool).copy()
        sliced[list(kept)] = False
        relations, addresses, shifts = self._tables(sliced)
        index, count = np.concatenate(addresses), sum(map(len, addresses))
        owners = np.arange(len(addresses)).repeat(list(map(len, addresses)))
        past = _all_cells(sizes[self.past].tolist())
        relations.append(Relation(self.past, past, count + np.arange(len(past))))
        count += len(past)
        for v in (~sliced).nonzero()[0].tolist():
            states = np.arange(sizes[v])
            relations.append(Relation([v], states[:, None], count + frozen.offsets[v] + states))
        late = np.isin(np.arange(len(sizes)), kept)
        order = find_order(self._structure(kept, sliced), Strategy(restarts=0), late)
        order = np.append(((sizes == 1) & ~sliced).nonzero()[0], order)
        inputs = count + int(frozen.offsets[-1])
        circuit = Circuit(
            relations, inputs, sizes, order[~late[order]].tolist(), list(kept), self._settings
        )
        tables, variables, strides = np.array(shifts, np.int64).reshape(-1, 3).T
        unmoved, seen = frozen.values[index], sliced.nonzero()[0]
        owner, state = (
            np.arange(len(sizes)).repeat(sizes),
            frozen.spans(None) - frozen.offsets[:-1].repeat(sizes),
        )

        def run(belief: Floats, evidence: Evidence) -> Floats:
            states, logs, _ = evidence
            numbers, wanted = unmoved, states[owner]
            if len(tables):
                moves = np.bincount(tables, states[variables] * strides, len(addresses))
                numbers = frozen.values[index + moves.astype(np.int64)[owners]]
            weights = np.where(
                (wanted < 0) | (wanted == state), logs if len(logs) else 0.0, -np.inf
            )
            table = circuit.run(numbers, belief, weights)
            return table + logs[frozen.offsets[seen] + states[seen]].sum() if len(logs) else table

        return run

    def _tables(
        self, sliced: Flags
    ) -> tuple[list[Relation], list[Ints], list[tuple[int, int, int]]]:
        """Each factor's relation; where its entries lie among the values; and how those move.

        A move is a factor, a sliced variable, and the stride of that variable in its table.
        """
        frozen, count = self.frozen, 0
        relations, addresses, shifts = [], [np.empty(0, np.int64)], []
        for f in range(len(frozen.starts)):
            scope = frozen.scopes.row(f)
            if f in frozen.factors.listed:
                states, cells = frozen.factors.listed[f], np.arange(frozen.cells[f])
            else:
                shape = frozen.sizes[scope]
                strides = frozen.cells[f] // shape.cumprod()
                moving = sliced[scope]
                shifts += [
                    (len(addresses), *each)
                    for each in zip(scope[moving], strides[moving], strict=True)
                ]
                states = _all_cells(shape[~moving].tolist())
                cells = states @ strides[~moving]
            if not sliced[scope].any():
                weighs = frozen.values[frozen.starts[f] + cells] > -np.inf
                states, cells = states[weighs], cells[weighs]
            relations.append(
                Relation(scope[~sliced[scope]].tolist(), states, count + np.arange(len(cells)))
            )
            addresses.append(frozen.starts[f] + cells)
            count += len(cells)
        return relations, addresses, shifts


def _all_cells(shape: list[int]) -> Ints:
    """(cells, axes), the last axis fastest."""
    strides = math.prod(shape) // np.cumprod(shape, dtype=np.int64)
    cells: Ints = np.arange(math.prod(shape))[:, None] // strides % np.array(shape, np.int64)
    return cells
