"""Forward-backward and Viterbi, for graphs whose free variables form chains.

Rabiner (1989), "A tutorial on hidden Markov models and selected applications in speech
recognition". `textbook.forward_backward` and `textbook.viterbi` are the same in plain NumPy.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from factorgraph.chain_arrays.passes import ChainPasses, Transitions, scratch_rows
from factorgraph.engines.answers import Beliefs, Best, Event
from factorgraph.engines.base import Engine
from factorgraph.engines.belief_buffer import BeliefBuffer
from factorgraph.engines.messages.on_factor_graph import FactorGraphEngine, LogTables
from factorgraph.engines.messages.sparse_forest import SparseForest
from factorgraph.engines.packed_tables import AppliedEvidence, PackedTables
from factorgraph.errors import EngineError
from factorgraph.graph.evidence import Evidence
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Ints, Ragged, places
from factorgraph.util.checks import listing


def _check_shape(problem: Problem) -> None:
    problem.forest(Chain.name)
    pruned = problem.pruned
    couplings, degrees, named = pruned.couplings, pruned.degrees(), pruned.frozen.named
    if (couplings.lengths() > 2).any():
        names = named(couplings.row(int(couplings.lengths().argmax())))
        joined = listing(names) + " and more" * (len(names) < 3) if names else "more"
        raise EngineError(
            f"chain needs factors over at most two variables, but one joins {joined}; use tree or "
            "auto"
        )
    if (degrees > 2).any():
        where = listing(named(np.array([degrees.argmax()]))) or "a factor"
        raise EngineError(
            f"chain needs a graph without branches, but {where} has more than two neighbours; use "
            "tree or auto"
        )


class _ChainTables(LogTables):
    def __init__(self, engine: Chain) -> None:
        super().__init__(engine)
        packed, size = engine.packed, engine.size
        self.transitions = Transitions(self.tables[: packed.coupling_cells].reshape(-1, size, size))


class Chain(FactorGraphEngine):
    """Variables with fewer states are padded to the most that any has."""

    name = "chain"
    takes_any_graph = False

    numbers: _ChainTables

    @classmethod
    def planned(cls, problem: Problem) -> Engine:
        _check_shape(problem)
        return SparseChain(problem) if SparseForest.pays(problem, 3) else cls(problem)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        pruned, couplings = problem.pruned, problem.pruned.couplings
        forest = problem.forest(self.name)
        self.order = forest.order
        self.width = min(couplings.size, 1)
        self.size = int(self.frozen.sizes[self.order].max(initial=1))
        self._ptr = np.append(
            (forest.parent[self.order] == self.order).nonzero()[0], len(self.order)
        )
        self._number_steps(couplings)
        self._save_memory()
        self.packed = PackedTables(pruned, self.order, self._coupling_at, self.size)
        self.operations = 2.0 * self.size * (couplings.size * self.size + len(self.order))
        rows = 6 * len(self.order) + scratch_rows(len(self.order))
        cells = rows * self.size + 4 * self.packed.coupling_cells
        self.peak_bytes = 8.0 * cells + self.copied_bytes()

    def _number_steps(self, couplings: Ragged) -> None:
        """The coupling from each position to the next is a step; steps skip the ends of chains.

        Chains at the positions 0-2 and 3-4 have the steps 0 and 1, from 0 and 1, and 2, from 3.
        """
        self._couplings = (self._arity == 2).nonzero()[0]
        left = np.minimum(
            *places(self.order, len(self.frozen.sizes))[couplings.items].reshape(-1, 2).T
        )
        self._step_of = left - (self._ptr.searchsorted(left, "right") - 1)
        self._coupling_at = np.empty_like(self._couplings)
        self._coupling_at[self._step_of] = self._couplings

    def pack(self) -> _ChainTables:
        return _ChainTables(self)

    def _passes(self, applied: AppliedEvidence) -> ChainPasses:
        which = applied.starts[self._coupling_at] // self.size**2
        return ChainPasses(
            applied.unary, self._ptr, self.numbers.transitions, which, self.settings.threads
        )

    def log_z(self, evidence: Evidence) -> float:
        applied = self.apply(evidence)
        return float(applied.constants[0] + self._passes(applied).log_z().sum())

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        applied = self.apply(evidence)
        log_z, free = self._passes(applied).marginals()
        return self.as_marginals(evidence, float(applied.constants[0] + log_z.sum()), free.ravel())

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        applied = self.apply(evidence)
        buffer = BeliefBuffer(self.packed, request, applied.starts)
        asked = self._arity[buffer.merged] == 2
        steps = self._step_of[self._couplings.searchsorted(buffer.merged[asked])]
        targets = np.full(len(self._couplings), -1)
        targets[steps] = buffer.targets[asked]
        log_z, free = self._passes(applied).marginals(buffer.values, targets)
        return self.as_counts(buffer, float(applied.constants[0] + log_z.sum()), free.ravel())

    def map(self, evidence: Evidence) -> Best:
        applied = self.apply(evidence)
        possible, path = self._passes(applied).viterbi()
        if applied.constants[0] == -np.inf or not possible.all():
            return Best(None)
        return Best(self.packed.all_states(evidence, path[None])[0])

    def trace(self, evidence: Evidence) -> Iterator[Event]:
        _, forward, backward, in_logs = self._passes(self.apply(evidence)).messages(arriving=True)
        for kind, way, messages in (("forward", 1, forward), ("backward", -1, backward)):
            for q, logs in enumerate(in_logs):
                for k in range(self._ptr[q], self._ptr[q + 1])[::way][1:]:
                    v = int(self.order[k])
                    size = self.frozen.sizes[self.order[k]]
                    values = messages[k * self.size :][:size]
                    with np.errstate(divide="ignore"):
                        values = values if logs else np.log(values)
                    yield Event(
                        kind,
                        (int(self.order[k - way]),),
                        (v,),
                        self.order[[k]],
                        [np.arange(size)],
                        values,
                    )


class SparseChain(SparseForest):
    name, dense = Chain.name, Chain
