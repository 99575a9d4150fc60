"""Variable elimination: one bucket per variable, and one pass for each marginal asked.

Dechter (1999), "Bucket elimination: a unifying framework for reasoning". `textbook.eliminate` is
the same method in plain Python.
"""

from __future__ import annotations

import numpy as np

from factorgraph.engines.ancestral_sampling import draw_into
from factorgraph.engines.answers import Beliefs
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.schedule_run import ScheduleRun
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.junction_tree.sparse_buckets import SparseBuckets
from factorgraph.engines.packed_tables import AppliedEvidence
from factorgraph.engines.ranking import ranked
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Flags, Floats, Ints, put_rows
from factorgraph.util.progress import Progress
from factorgraph.util.sets import unique

_SMALL_ARENA = 2**17  # cells; placing tables afresh for each pass would not pay


class BucketTree(JunctionTreeEngine):
    """A join tree with one variable to a bucket, whose upward messages are all kept.

    They give each variable's exact conditional, which ranking and sampling read.
    """

    name = "elimination"
    merges = False
    takes_rows_together = False
    passes = staticmethod(ShaferShenoy.passes)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.operations = self.upward_operations * (len(self.order) + 1)

    @property
    def effort(self) -> float:
        return self.upward_operations

    def marginal_map(self, evidence: Evidence, k: int) -> tuple[Floats, Ints]:
        late = self.problem.late
        summed = len(self.order) - (0 if late is None else int(late[self.order].sum()))
        back = self.compiled.traceback
        summing = back.steps[back.frontal.items < summed]
        return self._best(evidence, k, summed, self.compiled.everything > summing.max(initial=-1))

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        packed = self.packed
        states = np.empty((len(evidence.states), count), self.frozen.state_type)
        settled = (packed.evidence_map.position < 0).nonzero()[0]
        put_rows(states, settled, packed.settled_states(evidence)[settled, None])
        with self.start(self.apply(evidence)) as run:
            run.execute(self.compiled.upward)
            draw_into(states, run.conditionals(self.order, packed.layout.counts), rng)
        packed.restore_states(states)
        return states.T

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        return list(self._best(evidence, k, 0, self.compiled.all_steps)[1])

    def _best(
        self, evidence: Evidence, k: int, first: int, maximises: Flags
    ) -> tuple[Floats, Ints]:
        """The k best states of the variables from the place `first` on, with their log scores."""
        count, offsets = len(self.order), self.packed.offsets
        with self.start(self.apply(evidence), maximises) as run:
            run.execute(self.compiled.upward)
            best = run.log_z()
            if best == -np.inf:
                return np.empty(0), np.empty((0, len(evidence.states)), np.int64)

            def complete(choices: Ints, place: int, scores: Floats) -> Ints:
                states, all_scores = np.append(np.zeros(first, int), choices), np.empty(offsets[-1])
                run.decode(states[None], start=count - first - place, regrets=all_scores)
                end = offsets[first + place]
                choices[:], scores[: end - offsets[first]] = (
                    states[first:],
                    all_scores[offsets[first] : end],
                )
                return states[:-1]

            regrets, found = ranked(k, offsets[first:] - offsets[first], complete)
        return best - regrets, self.packed.all_states(evidence, np.array(found))


class Elimination(BucketTree):
    """Eliminating towards a variable's bucket sends one message along each edge of the tree.

    Those are the Shafer-Shenoy messages that point at it, so each pass is the part of that
    schedule which one marginal needs, run afresh. It drops each message once that has been read.
    """

    one_at_a_time = True

    @classmethod
    def planned(cls, problem: Problem) -> Engine:
        return SparseElimination.if_it_pays(problem) or cls(problem)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._keeps_all = self._hopeless or not self.settings.excess(
            0, self.peak_bytes, self.plan_bytes
        )
        if not self._keeps_all:
            schedule = self.schedules.for_marginals
            upward = schedule.upward_placement
            self.peak_bytes = min(self.peak_bytes, self.schedules.peak_bytes(schedule, upward))

    def allow_for(self, variables: Ints) -> None:
        """Count the passes towards these variables in its peak. They may outgrow log Z's pass."""
        if self._keeps_all:
            return
        schedule = self.schedules.for_marginals
        for table in schedule.outputs[np.isin(self.order, variables).nonzero()[0], None]:
            placement = schedule.placement_for(schedule.steps_for(table))
            self.peak_bytes = max(self.peak_bytes, self.schedules.peak_bytes(schedule, placement))

    def serves(self, question: Question) -> bool:
        has_room = self._keeps_all or question.query in ("log_z", "marginals", "trace")
        return has_room and super().serves(question)

    def _pass(self, applied: AppliedEvidence, steps: Ints) -> ScheduleRun:
        """A run of these steps, with only the last one's table sure to be left."""
        schedule = self.compiled.schedule
        placement = None
        if schedule.placement.size > _SMALL_ARENA:
            is_upward = steps is self.compiled.upward
            placement = schedule.upward_placement if is_upward else schedule.placement_for(steps)
            if not self._keeps_all:
                needed = self.schedules.peak_bytes(schedule, placement)
                self.settings.check("this pass of elimination", 0, needed, self.plan_bytes)
        run = ScheduleRun(
            self.compiled, self.numbers, applied, self.settings.threads, placement=placement
        )
        run.execute(steps)
        return run

    def log_z(self, evidence: Evidence) -> float:
        with self._pass(self.apply(evidence), self.compiled.upward) as run:
            return run.log_z()

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        packed, schedule = self.packed, self.compiled.schedule
        applied = self.apply(evidence)
        places = (
            np.arange(len(self.order))
            if variables is None
            else packed.evidence_map.position[variables]
        )
        places = unique(places[places >= 0])
        self.settings.check(
            f"{len(places):,} passes of elimination", self.upward_operations * len(places), 0
        )
        marginals = packed.blank_marginals(evidence)
        log_z = np.nan if len(places) else self.log_z(evidence)
        with Progress("elimination", len(places)) as progress:
            for place in progress.each(places[:, None]):
                table = schedule.outputs[place]
                with self._pass(applied, schedule.steps_for(table)) as run:
                    log_z = float(
                        np.logaddexp.reduce(run.log_table(table[0])) + applied.constants[0]
                    )
                    run.collect(table, packed.offsets[place], packed.cells, marginals)
                del run  # before the next pass takes its room
        return Beliefs(log_z, marginals if log_z > -np.inf else 0 * marginals)


class SparseElimination(SparseBuckets):
    name, dense = Elimination.name, Elimination
