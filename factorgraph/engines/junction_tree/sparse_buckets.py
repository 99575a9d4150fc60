"""What elimination becomes where its buckets are nearly all zeros, as sums and products make them.

Dechter and Pearl (1989), "Tree clustering for constraint networks". A bucket is the join of its
operands, which lists only the cells that have weight. Its separator becomes a helper, with a state
for each joint state that occurs. The buckets are then a forest of lists, which `tree` solves.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from factorgraph.engines.answers import Answer, Beliefs, Best
from factorgraph.engines.base import Engine
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.messages.tree import SparseTree
from factorgraph.errors import attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.variable_store import VariableStore
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.greedy_search import first_trial, rough_cells
from factorgraph.planning.orders.joins import Join, joins_of, work
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Question, Request
from factorgraph.util.arrays import Floats, Ints, Ragged, offsets
from factorgraph.util.progress import Progress
from factorgraph.util.relations import Relation, matches, ranks, states_at

_OUTGROWN = 8.0  # times the estimate
_BYTES_PER_ENTRY = 48.0  # for each operand of a bucket, and for three more columns


class _Outgrown(Exception):
    """The joins have so many more entries than predicted that dense tables would do better."""


_Relation = Relation[dict[int, Ints]]
"""For each operand in it, `at` has each entry's cell in that factor, or state in that helper."""


class _Clustered(NamedTuple):
    """Factor b of the forest is bucket b. `cells[f]` has f's bucket, and its cell by entry."""

    forest: SparseTree
    cells: dict[int, tuple[int, Ints]]


class SparseBuckets(Engine):
    """`dense` is the engine of the same name for other tables."""

    dense: ClassVar[type[Engine]]
    uses_order = True
    why = "its tables are nearly all zeros, which it need not list"

    numbers: _Clustered | None
    """None if the joins outgrew their estimate, so that dense tables take over."""

    @classmethod
    def if_it_pays(cls, problem: Problem) -> Self | None:
        """None also for steep tables, whose entries would round each other in a join."""
        pruned, costs = problem.pruned, problem.settings.costs
        if not pruned.frozen.factors.listed or pruned.frozen.is_steep or not pruned.free.any():
            return None
        cells = rough_cells(pruned) if problem.heuristic == "auto" else problem.buckets.cells.sum()
        dense = min(
            costs.per_rough_cell * cells + problem.copied_bytes, problem.settings.work_limit
        )
        bound = (dense - costs.per_join * len(pruned.variables)) / costs.joined_entry
        if bound <= pruned.frozen.cells[pruned.frozen.is_listed].sum():
            return None
        if pruned.sliced.any():  # The forest takes that evidence like any other.
            if problem.heuristic is None:
                return None
            pruned = PrunedGraph(pruned.frozen, pruned.alive, np.zeros_like(pruned.sliced))
            problem = Problem(pruned, problem.settings, problem.heuristic)
        best = None
        for order in _orders_to_try(problem):
            if joins := joins_of(pruned, order, bound):
                best, bound = cls(problem, joins), work(joins)
                if costs.joined_entry * bound < costs.per_join * len(joins):
                    break  # Another order could save little.
        return None if best is None or best.excess() else best

    def __init__(self, problem: Problem, joins: list[Join]) -> None:
        super().__init__(problem)
        self._joins, costs = joins, self.settings.costs
        self.order = np.array([join.variable for join in joins])
        self.operations = costs.per_join * len(joins) + costs.joined_entry * work(joins)
        self.peak_bytes = sum(_bytes_of(join, join.entries) for join in joins)
        self._buckets = Buckets(problem.pruned, self.order)
        self.width = self._buckets.width

    def cliques(self) -> Ragged:
        return self._buckets.cliques()

    def clique_edges(self) -> Ints:
        return self._buckets.clique_edges()

    def details(self) -> dict[str, str]:
        entries = sum(join.entries for join in self._joins)
        return {"tables": f"only the cells with weight are listed, about {entries:,.0f}"}

    # ---- from buckets to a forest

    def pack(self) -> _Clustered | None:
        with contextlib.suppress(_Outgrown):
            return self._clustered()
        return None

    def _clustered(self) -> _Clustered:
        """The helper of bucket b is the b-th after the graph's own variables."""
        frozen, count = self.frozen, len(self.frozen.sizes)
        store, helpers, cells, listed = FactorStore(), [], {}, {}
        messages: dict[int, _Relation] = {}
        held = 0.0
        with Progress("joining", len(self._joins)) as progress:
            for b, join in enumerate(progress.each(self._joins)):
                v, bucket = join.variable, self._bucket(join, messages, held)
                held += _bytes_of(join, len(bucket.states))
                messages[-1 - b], helper = self._message(bucket, v, -1 - b)
                helpers.append(max(len(messages[-1 - b].states), 1))
                axes = {v: bucket.columns([v])[:, 0], count + b: helper}
                logs = np.zeros(len(helper))
                for operand, source in bucket.at.items():
                    if operand < 0:
                        axes[count - 1 - operand] = source
                    else:
                        cells[operand] = b, source
                        logs += frozen.values[frozen.starts[operand] + source]
                listed[b] = np.column_stack(list(axes.values()))
                if not len(logs):  # Nothing has weight, but a list needs an entry.
                    listed[b], logs = np.zeros((1, len(axes)), np.int64), np.array([-np.inf])
                store.add(list(axes), logs)
        store.listed = listed
        return _Clustered(self._forest(store, helpers), cells)

    def _forest(self, factors: FactorStore, helpers: list[int]) -> SparseTree:
        sizes = np.append(self.frozen.sizes, helpers)
        graph = FrozenGraph(VariableStore.of_sizes(sizes), factors, {})
        graph.lowered_from = self.frozen.like(self.frozen.factors)
        alive = np.append(self.problem.pruned.alive, np.ones(sum(helpers), bool))
        pruned = PrunedGraph(graph, alive, np.zeros(len(sizes), bool))
        forest = SparseTree(Problem(pruned, self.settings))
        forest.prepare()
        return forest

    def _bucket(self, join: Join, messages: dict[int, _Relation], held: float) -> _Relation:
        """Its size was only estimated, so it is checked, beside the bytes `held` so far."""

        def check(entries: int) -> None:
            needed = held + _bytes_of(join, entries)
            if needed > _OUTGROWN * self.peak_bytes or self.settings.excess(0, needed):
                self._check_growth(needed)

        v = join.variable
        operands = [messages.pop(i) if i < 0 else self._factor(i) for i in join.operands]
        if not any(v in each.variables for each in operands):
            states = self.problem.pruned.alive[self.frozen.span(v)].nonzero()[0]
            operands.append(Relation([v], states[:, None], {}))
        bucket, *others = operands
        for other in others:
            shared = [u for u in other.variables if u in bucket.variables]
            new = [u for u in other.variables if u not in shared]
            sizes = self.frozen.sizes[shared]
            i, j = matches(bucket.columns(shared), other.columns(shared), sizes, check)
            sources = {operand: source[i] for operand, source in bucket.at.items()}
            sources |= {operand: source[j] for operand, source in other.at.items()}
            states = np.hstack([bucket.states[i], other.columns(new)[j]])
            bucket = Relation(bucket.variables + new, states, sources)
        return bucket

    def _check_growth(self, needed: float) -> None:
        """Tables whose entries crowd into a few states have far more matches than expected."""
        operations = self.settings.costs.joined_entry * needed / _BYTES_PER_ENTRY
        dense = attempt(self._dense_for, "log_z")
        worth = np.inf if self.settings.excess(0, needed) else _OUTGROWN * operations
        if isinstance(dense, Engine) and not dense.refusal and dense.effort < worth:
            raise _Outgrown
        self.settings.check("listing the cells with weight", 0, needed)

    def _dense_for(self, query: str) -> Engine:
        method = ShaferShenoy if query != "trace" and ShaferShenoy.can(query) else self.dense
        if method.name not in self.shared:
            self.shared[method.name] = method(self.problem)
        engine: Engine = self.shared[method.name]
        return engine if engine.frozen is self.frozen else engine.with_graph(self.frozen)

    def _factor(self, f: int) -> _Relation:
        """Its cells that have weight, and whose states are all alive."""
        frozen, pruned, scope = self.frozen, self.problem.pruned, self.frozen.scopes.row(f)
        cells = (frozen.values[frozen.starts[f] :][: frozen.cells[f]] > -np.inf).nonzero()[0]
        if f in frozen.factors.listed:
            states = frozen.factors.listed[f][cells]
        else:
            states = states_at(cells, frozen.sizes[scope].tolist())
        if (pruned.sizes[scope] < frozen.sizes[scope]).any():
            is_alive = pruned.alive[frozen.offsets[scope] + states].all(axis=1)
            cells, states = cells[is_alive], states[is_alive]
        is_free = pruned.free[scope]
        return Relation(scope[is_free].tolist(), states[:, is_free], {f: cells})

    def _message(self, bucket: _Relation, v: int, operand: int) -> tuple[_Relation, Ints]:
        """The distinct states of the separator, and which of them each entry of the bucket has."""
        separator = [u for u in bucket.variables if u != v]
        states = bucket.columns(separator)
        helper = ranks(states, self.frozen.sizes[separator])
        distinct = np.empty((helper.max(initial=-1) + 1, len(separator)), np.int64)
        distinct[helper] = states
        return Relation(separator, distinct, {operand: np.arange(len(distinct))}), helper

    # ---- queries

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        """It keeps no messages, so a trace comes from dense tables too."""
        if question.query == "trace" or self.numbers is None:
            return self._dense_for(question.query).checked().answer(question, evidence)
        return super().answer(question, evidence)

    def serves(self, question: Question) -> bool:
        return question.query == "trace" or super().serves(question)

    def _on_forest(self, evidence: Evidence) -> tuple[SparseTree, Evidence]:
        assert self.numbers is not None
        return self.numbers.forest, evidence.on(self.numbers.forest.frozen)

    def log_z(self, evidence: Evidence) -> float:
        forest, given = self._on_forest(evidence)
        return forest.log_z(given)

    def marginals(self, evidence: Evidence, variables: Ints | None = None) -> Beliefs:
        forest, given = self._on_forest(evidence)
        log_z, values, _ = forest.marginals(given)
        return Beliefs(log_z, values[: self.frozen.offsets[-1]].copy())

    def expected_counts(self, evidence: Evidence, request: Request) -> Beliefs:
        forest, given = self._on_forest(evidence)
        assert self.numbers is not None
        homes = [self.numbers.cells[f] for f in request.factors.tolist()]
        buckets = np.unique(np.array([b for b, _ in homes], np.int64))
        ptr = offsets(forest.frozen.cells[buckets])
        log_z, beliefs, _ = forest.expected_counts(given, Request(buckets, ptr[:-1], int(ptr[-1])))
        counts: Floats = np.zeros(request.size)
        for (b, cells), target in zip(homes, request.targets.tolist(), strict=True):
            np.add.at(counts, target + cells, beliefs[ptr[buckets.searchsorted(b)] :][: len(cells)])
        return Beliefs(log_z, counts)

    def map(self, evidence: Evidence) -> Best:
        forest, given = self._on_forest(evidence)
        states = forest.map(given).states
        return Best(None if states is None else states[: len(self.frozen.sizes)])

    def top_k(self, evidence: Evidence, k: int) -> list[Ints]:
        forest, given = self._on_forest(evidence)
        return [states[: len(self.frozen.sizes)] for states in forest.top_k(given, k)]

    def sample(self, evidence: Evidence, count: int, rng: np.random.Generator) -> Ints:
        forest, given = self._on_forest(evidence)
        samples = forest.sample(given, count, rng)
        return samples[:, : len(self.frozen.sizes)].astype(self.frozen.state_type)


def _orders_to_try(problem: Problem) -> Iterator[Ints | None]:
    """None stands for the greedy order by entries. The long search is for dense tables alone."""
    if problem.heuristic != "auto":
        yield problem.buckets.order
        return
    if rough_cells(problem.pruned) < np.inf:
        yield first_trial(problem.pruned).order
    yield None


def _bytes_of(join: Join, entries: float) -> float:
    return _BYTES_PER_ENTRY * entries * (len(join.operands) + 3)
