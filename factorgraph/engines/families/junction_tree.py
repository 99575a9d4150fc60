"""What `elimination`, `shafer-shenoy` and `hugin` share: all but the schedule."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from factorgraph.engines.base import Engine
from factorgraph.execution.compiled_schedule import Machine, as_numbers
from factorgraph.execution.packed_tables import Bound, Reduction, Slots
from factorgraph.execution.requests import Beliefs, Event, Request
from factorgraph.execution.schedule_run import NEVER, Run
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.planning.problem import Outline
from factorgraph.planning.schedule import Schedule
from factorgraph.planning.schedule_builder import Draft
from factorgraph.util.arrays import Flags, Floats, Ints, Rows

_NO_INDEX = np.empty(0, np.int64)
_WIDEST = 58  # past this no table could be addressed, so no schedule is drafted


class Passes(NamedTuple):
    """A method's tables at each node, and how it gets beliefs.

    `beliefs(nodes, scopes, on_separator)` defines the belief of each node's space, or of its
    separator, summed down to a scope.
    """

    up: Ints
    down: Ints
    beliefs: Callable[[Ints, Ints, Flags], Ints]


class Junction(Engine):
    """Two passes over a join tree, run by the table interpreter."""

    merges: ClassVar[bool] = True
    """Whether nodes are maximal cliques, and not the buckets of single variables."""

    @staticmethod
    @abstractmethod
    def passes(draft: Draft) -> Passes:
        """Write the method into a draft."""

    def __init__(self, outline: Outline, lanes: int = 1) -> None:
        super().__init__(outline)
        buckets, self.lanes = outline.buckets, lanes
        self.order, self.width = buckets.order, int(buckets.rows.lengths().max(initial=1)) - 1
        if self.width > _WIDEST or buckets.cells.sum() > 1e18:
            self.operations = 3 * float(buckets.cells.sum())
            self.peak_bytes = 8 * float(buckets.cells.max())
            return
        self.schedule = self._plan(lambda draft: (*draft.smallest_separators(), draft.variables))
        self.operations = float(self.schedule.work.sum())
        self.peak_bytes = self._bytes(self.schedule)

    def _plan(self, wanted: Callable[[Draft], tuple[Ints, Flags, Ints]]) -> Schedule:
        draft = Draft(self.outline.buckets, self.outline.tree(self.merges, self.lanes), self.lanes)
        passes, (nodes, on_separator, scopes) = self.passes(draft), wanted(draft)
        return draft.finish(passes.up[-1], passes.beliefs(nodes, scopes, on_separator))

    def _bytes(self, schedule: Schedule) -> float:
        results = 48.0 * self.model.offsets[-1] * self.lanes
        long_rows = 128.0 * max(0, self.outline.buckets.sizes.max(initial=0) - 2048)
        return schedule.peak_bytes(results + long_rows + self.outline.copied_bytes)

    @cached_property
    def _factor_schedule(self) -> Schedule:
        return self._plan(lambda d: (d.tree.factor_node, np.zeros(len(d.factors), bool), d.factors))

    def bytes_for_counts(self) -> float:
        return self._bytes(self._factor_schedule) if hasattr(self, "schedule") else self.peak_bytes

    def cliques(self) -> Rows:
        return self.outline.buckets.cliques()

    def clique_edges(self) -> Ints:
        return self.outline.buckets.clique_edges()

    def load(self, model: Model) -> None:
        if not hasattr(self, "machine"):
            self.reduction = Reduction(self.outline.structure, self.order)
            self.machine = Machine(self.schedule)
            self._for_factors: list[Machine] = []  # made when needed, and shared by `with_model`
        super().load(model)
        logs, lows, self.constant = self.reduction.log_tables(model)
        self.numbers = as_numbers(logs, lows[self.reduction.tables.of_merged])

    def bind(self, case: Case) -> Bound:
        return self.reduction.bind(self.constant, case.states[None], case.log_weights)

    def start(self, bound: Bound, first_max: int = NEVER) -> Run:
        return Run(self.machine, self.numbers, bound, self.settings.threads, first_max)

    def log_z(self, case: Case) -> float:
        return float(self.log_z_by_lane(self.bind(case))[0])

    def log_z_by_lane(self, bound: Bound) -> Floats:
        with self.start(bound) as run:
            run.execute(self.machine.upward)
            return run.log_z()

    def marginals(self, case: Case, variables: Ints | None = None) -> Beliefs:
        marginals = self.reduction.blank_marginals(case)
        log_z = float(self.add_marginals(self.bind(case), marginals[:, None])[0])
        return Beliefs(log_z, marginals if log_z > -np.inf else 0 * marginals)

    def add_marginals(self, bound: Bound, out: Floats) -> Floats:
        """Add the free variables' marginals to `out`, (all states, lanes); return each log Z."""
        with self.start(bound) as run:
            run.execute(self.machine.everything)
            run.collect(self.schedule.outputs, self.reduction.offsets, self.reduction.cells, out)
            return run.log_z()

    def counts(self, case: Case, request: Request) -> Beliefs:
        log_z, counts = self.summed_counts(self.bind(case), request)
        return Beliefs(float(log_z[0]), counts)

    def summed_counts(self, bound: Bound, request: Request) -> tuple[Floats, Floats]:
        """Each lane's log Z, and the factor beliefs summed over the lanes."""
        if not self._for_factors:
            self.settings.check("factor marginals", 0, self.bytes_for_counts())
            self._for_factors.append(Machine(self._factor_schedule))
        machine, slots = self._for_factors[0], Slots(self.reduction, request, bound)
        tables = machine.schedule.outputs[slots.merged]
        with Run(machine, self.numbers, bound, self.settings.threads) as run:
            run.execute(machine.schedule.steps_for(np.append(tables, machine.schedule.total)))
            run.collect(tables, slots.targets, _NO_INDEX, slots.values[:, None])
            return run.log_z(), slots.result()

    def best(self, case: Case) -> Ints | None:
        scores, free = self.best_free(self.bind(case))
        return self.reduction.all_states(case, free)[0] if scores[0] > -np.inf else None

    def best_free(self, bound: Bound) -> tuple[Floats, Ints]:
        """Each lane's best score, and the kept states of the free variables that reach it."""
        states = np.zeros((self.lanes, len(self.order) + 1), np.int64)
        states[:, -1] = np.arange(self.lanes)
        with self.start(bound, first_max=0) as run:
            run.execute(self.machine.upward)
            run.decode(states)
            return run.log_z(), states[:, :-1]

    @cached_property
    def _traced(self) -> tuple[Machine, Ints, Ints]:
        """A schedule on the plain tree of cliques that keeps every message, and those messages."""
        draft = Draft(self.outline.buckets, self.outline.tree(self.merges, lanes=0))
        passes = self.passes(draft)
        messages = np.append(passes.up, passes.down[-2::-1] if self.merges else _NO_INDEX)
        nodes = np.append(draft.nodes, draft.nodes[-2::-1] if self.merges else _NO_INDEX)
        schedule = draft.finish(passes.up[-1], messages)
        self.settings.check("a trace", 0, 2 * self._bytes(schedule))
        return Machine(schedule), nodes, schedule.outputs

    def trace(self, case: Case) -> Iterator[Event]:
        (machine, nodes, tables), tree = self._traced, self.outline.tree(self.merges, lanes=0)
        root = len(tree.parent)
        with Run(machine, self.numbers, self.bind(case), self.settings.threads) as run:
            run.execute(machine.everything)
            for i, (node, table) in enumerate(zip(nodes.tolist(), tables.tolist(), strict=True)):
                if node == root or (self.merges and tree.parent[node] == root):
                    continue
                here, there = (
                    tuple(self.order[tree.spaces.row(n)].tolist())
                    for n in (node, tree.parent[node])
                )
                places = tree.separators.row(node)
                kind = "eliminate" if not self.merges else "collect" if i < root else "distribute"
                source, target = (there, here) if i > root else (here, there)
                states = [self.reduction.kept_states(place) for place in places]
                yield Event(kind, source, target, self.order[places], states, run.log_table(table))
