"""What `elimination`, `shafer-shenoy` and `hugin` share: all but the two passes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from factorgraph.engines.answers import Beliefs, Best, Event
from factorgraph.engines.base import Engine
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.junction_tree.compiled_schedule import (
    CompiledSchedule,
    Numbers,
    as_numbers,
)
from factorgraph.engines.junction_tree.join_tree_builder import JoinTreeBuilder
from factorgraph.engines.junction_tree.schedule_run import ScheduleRun
from factorgraph.engines.junction_tree.schedules import Passes, Schedules
from factorgraph.engines.packed_tables import AppliedEvidence, PackedTables
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question, Request
from factorgraph.util.arrays import Flags, Ints, Ragged

_NO_INDEX = np.empty(0, np.int64)
_WIDEST = 58  # past this no table could be addressed, so the costs come from no schedule


class JunctionTreeEngine(Engine):
    """Two passes over a join tree, run by the interpreter, for one evidence.

    With a `batch_size`, it is planned for `side_by_side.py`, which runs it on many rows.
    """

    uses_order = True
    takes_rows_together = True
    merges: ClassVar[bool] = True
    """Whether nodes are maximal cliques, and not the buckets of single variables."""

    numbers: Numbers

    @staticmethod
    def passes(builder: JoinTreeBuilder) -> Passes:
        """Write the method's steps."""
        raise NotImplementedError

    def __init__(self, problem: Problem, batch_size: int = 1, varying: Ints = _NO_INDEX) -> None:
        super().__init__(problem)
        buckets = problem.buckets
        self.batch_size = batch_size
        self.schedules = Schedules(problem, self.passes, self.merges, batch_size, varying)
        self.order = buckets.order
        self.width = int(buckets.rows.lengths().max(initial=1)) - 1
        self._hopeless = self.width > _WIDEST or buckets.cells.sum() > 1e18
        if self._hopeless:
            self.operations = self.upward_operations = 3 * float(buckets.cells.sum())
            self.peak_bytes = 8 * float(buckets.cells.max())
        else:
            schedule = self.schedules.for_marginals
            self.operations = float(schedule.work.sum())
            self.upward_operations = float(schedule.work[: schedule.upward].sum())
            self.peak_bytes = self.schedules.peak_bytes(schedule)
            self.plan_bytes = self.schedules.plan_bytes()

    @property
    def effort(self) -> float:
        return self.upward_operations if self.settings.one_pass else self.operations

    @property
    def upward_cells(self) -> float:
        """The size of all tables that the upward pass makes."""
        schedule = self.schedules.for_marginals
        return float(schedule.cells[schedule.given : schedule.total + 1].sum())

    @property
    def fills_threads(self) -> bool:
        return self.batch_size == 1 and super().fills_threads

    def bytes_for_counts(self) -> float:
        if self._hopeless:
            return self.peak_bytes
        return self.schedules.peak_bytes(self.schedules.for_counts)

    def serves(self, question: Question) -> bool:
        if question.query == "expected_counts":
            return self._hopeless or self.schedules.has_room_for_counts
        return super().serves(question)

    def save_memory(self, numbers: bool = False) -> None:
        super().save_memory(numbers)
        self.schedules.save_memory()

    def cliques(self) -> Ragged:
        return self.problem.buckets.cliques()

    def clique_edges(self) -> Ints:
        return self.problem.buckets.clique_edges()

    @cached_property
    def packed(self) -> PackedTables:
        return self.schedules.packed

    @cached_property
    def compiled(self) -> CompiledSchedule:
        return self.schedules.compiled_marginals

    def pack(self) -> Numbers:
        _ = self.compiled  # now, so that it counts as planning, and an executor's tasks share it
        logs, lows, constant = self.packed.log_tables(self.frozen)
        return as_numbers(logs, lows[self.packed.tables.of_merged], constant)

    def apply(self, evidence: Evidence) -> AppliedEvidence:
        return self.packed.apply_evidence(self.numbers.constant, evidence)

    def start(self, applied: AppliedEvidence, maximises: Flags | None = None) -> ScheduleRun:
        return ScheduleRun(self.compiled, self.numbers, applied, self.settings.threads, maximises)

    def log_z(self, evidence: Evidence) -> float:
        with self.start(self.apply(evidence)) as run:
            run.execute(self.compiled.upward)
            return run.log_z()

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        marginals = self.packed.blank_marginals(evidence)
        with self.start(self.apply(evidence)) as run:
            run.execute(self.compiled.everything)
            run.collect(
                self.compiled.schedule.outputs, self.packed.offsets, self.packed.cells, marginals
            )
            log_z = run.log_z()
        return Beliefs(log_z, marginals if log_z > -np.inf else 0 * marginals)

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        compiled, applied = self.schedules.compiled_counts, self.apply(evidence)
        buffer = BeliefBuffer(self.packed, request, applied.starts)
        tables = compiled.schedule.outputs[buffer.merged]
        with ScheduleRun(compiled, self.numbers, applied, self.settings.threads) as run:
            run.execute(compiled.schedule.steps_for(np.append(tables, compiled.schedule.total)))
            run.collect(tables, buffer.targets, _NO_INDEX, buffer.values)
            return Beliefs(run.log_z(), buffer.result())

    def map(self, evidence: Evidence) -> Best:
        states = np.zeros((1, len(self.order) + 1), np.int64)
        with self.start(self.apply(evidence), maximises=self.compiled.all_steps) as run:
            run.execute(self.compiled.upward)
            run.decode(states)
            is_possible = run.log_z() > -np.inf
        return Best(self.packed.all_states(evidence, states[:, :-1])[0] if is_possible else None)

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        compiled = self.schedules.compiled_trace
        schedule, tree, nodes = self.schedules.for_trace
        root = len(tree.parent)
        with ScheduleRun(
            compiled, self.numbers, self.apply(evidence), self.settings.threads
        ) as run:
            run.execute(compiled.everything)
            for i, (node, table) in enumerate(zip(nodes, schedule.outputs.tolist(), strict=True)):
                if node == root or (self.merges and tree.parent[node] == root):
                    continue
                source = tuple(self.order[tree.spaces.row(node)].tolist())
                target = tuple(self.order[tree.spaces.row(tree.parent[node])].tolist())
                kind = "collect" if self.merges else "eliminate"
                if i > root:  # the messages up come first, one for each node
                    kind, source, target = "distribute", target, source
                places = tree.separators.row(node)
                states = [self.packed.kept_states(place) for place in places]
                yield Event(kind, source, target, self.order[places], states, run.log_table(table))
