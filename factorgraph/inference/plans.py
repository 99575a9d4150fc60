"""Plans: the work of choosing how to infer, done once for many queries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.choice.planner import Planner
from factorgraph.choice.task import Task
from factorgraph.display.html import plan_html
from factorgraph.engines.base import Engine
from factorgraph.engines.catalogue import engine_named, is_exact
from factorgraph.engines.estimates import estimate
from factorgraph.errors import EvidenceError, TooExpensive
from factorgraph.graph.evidence import Evidence, as_evidence
from factorgraph.graph.factor_graph import FactorGraph, thawed
from factorgraph.graph.lookup import Selection, locate
from factorgraph.inference.batch import Batch
from factorgraph.inference.factor_selection import with_log_tables
from factorgraph.inference.plan_text import engines_of, plan_lines
from factorgraph.inference.posterior import Posterior
from factorgraph.inference.refusals import Planned, advise_plan, planner_of, with_plan
from factorgraph.inference.rows.reading import read_rows
from factorgraph.inference.rows.tables import read_tables
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import NO_TABLES, Question
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.arrays import offsets
from factorgraph.util.checks import check_options, listing
from factorgraph.util.formatting import columns, show_bytes, show_count
from factorgraph.util.labels import Label, Name


class Plan(Planned, Picklable):
    """How inference will run, and what it will cost. Make one with `factorgraph.plan`.

    With a `query`, it describes only the part of the graph that the query needs. A search counts
    its cost as it runs: its cliques are the factors, and its operations those needed to begin.
    Printing it shows why its engine was chosen, and what the others would cost.
    """

    _is_ready = False
    _blanked: tuple[list[Any], Plan] | None = None

    @property
    def _task(self) -> Task:
        return self._planner.task

    @property
    def _engines(self) -> list[Engine]:
        return engines_of(self._planner.own)

    @property
    def engine(self) -> str:
        """The name of the engine that was chosen."""
        return self._planner.own.name

    @property
    def exact(self) -> bool:
        """False for "loopy" and "gibbs"."""
        return is_exact(self._task.engine)

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when planned. Editing it changes no plan."""
        return thawed(self._task.graph)

    @property
    def observed(self) -> list[Name]:
        """The variables that every call must observe."""
        return list(self._task.graph.named(self._task.sliced_variables))

    @property
    def order(self) -> list[Name]:
        """The variables in the order of elimination. Those that have one state left come first."""
        names: dict[Name, None] = {}
        for engine in self._engines:
            pruned = engine.problem.pruned
            fixed = (~pruned.free & ~pruned.sliced).nonzero()[0]
            names |= dict.fromkeys(engine.frozen.named(np.append(fixed, engine.order)))
        return list(names)

    @property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The sets of variables that the engine works on at once."""
        found: list[tuple[Name, ...]] = []
        for engine in self._engines:
            rows = engine.cliques()
            found += [engine.frozen.named(rows.row(r)) for r in range(rows.size)]
        return found

    @property
    def clique_cells(self) -> list[int]:
        """The size of each clique's table, without the states that were pruned."""
        cells = [each.cliques().products(each.problem.pruned.sizes) for each in self._engines]
        return [int(count) for count in np.minimum(np.concatenate(cells), 1e300)]

    @property
    def clique_edges(self) -> list[tuple[int, int]]:
        """The junction tree: (child, parent) pairs of indices into `cliques`."""
        engines = self._engines
        firsts = offsets(np.array([engine.cliques().size for engine in engines]))
        edges = [engine.clique_edges() + firsts[i] for i, engine in enumerate(engines)]
        return [(child, parent) for child, parent in np.concatenate(edges).tolist()]

    @property
    def cutset(self) -> list[Name]:
        """The variables that "conditioning" fixes in turn."""
        names = (name for each in self._engines for name in each.frozen.named(each.cutset()))
        return list(dict.fromkeys(names))

    @property
    def width(self) -> int:
        """The number of variables in the largest clique, less one."""
        return max(engine.width for engine in self._engines)

    @property
    def operations(self) -> int:
        """The table cells read and written for the query, or else for log Z and all marginals.

        "elimination" counts a pass for each marginal, but only the passes that are asked for are
        held against `work_limit`.
        """
        return int(min(self._planner.own.operations, 1e300))

    @property
    def peak_bytes(self) -> int:
        """A bound on the working memory of the query, or else of `log_z`, `marginals` and `map`."""
        return int(min(self._planner.own.peak_bytes, 1e300))

    def infer(
        self,
        evidence: Mapping[Any, Label] | None = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
    ) -> Posterior:
        """The distribution given this evidence, with no planning repeated.

        Only evidence on a variable that a query left out needs more planning, which is kept.
        """
        task = ready(self)._task
        given = as_evidence(task.graph, evidence, likelihoods)
        check_evidence(task, given)
        return Posterior(self, given)

    def infer_batch(
        self,
        rows: Any = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
        log_tables: Mapping[Selection, Any] | None = None,
        columns: Iterable[Name] | None = None,
        executor: Executor | None = None,
    ) -> Batch:
        """Many cases at once: a list of evidence dicts, or a DataFrame with a column per variable.

        None or NaN means unobserved. `columns` picks the columns to read, to skip an id, say.
        `likelihoods` maps names to weights of the shape (rows, states). `log_tables` gives each row
        its own tables for some factors or groups, along one more axis in front. With either of
        those, `rows` may be None.

        A cell may be a set of labels, and an empty one is unobserved. It matches its label even if
        letter case or spaces differ, or if pandas has made it a boolean or a float. "0,5" and
        "1,200" match 0.5 and 1200. A level of a DataFrame's index counts as a column if it names a
        variable.
        """
        check_options({"executor": executor}, RULES)
        plan, task, tables = ready(self), self._task, NO_TABLES
        observed, index = read_rows(task.graph, rows, columns, likelihoods)
        if log_tables is not None:
            count = None if observed is None else len(observed)
            tables, blanks = read_tables(task.graph, log_tables, count, index)
        if tables.layout.size:
            plan = self._with_blanks(blanks)
            if observed is None:
                observed = ObservedRows(task.graph, len(tables.values), [], {})
        if observed is None:
            raise EvidenceError("a batch needs rows, or some likelihoods or log_tables by row")
        if task.assumed is not None or len(task.sliced_variables):
            for first, block in observed.blocks():
                check_evidence(task, block, first_row=first)
        return Batch(plan, observed, index, executor or task.settings.executor, tables)

    def _with_blanks(self, blanks: Mapping[Selection, Any]) -> Plan:
        """With zeros for the tables that differ by row. It keeps the latest, for a loop."""
        graph = self._task.graph
        key = [locate(graph.variables, graph.factors, what) for what in blanks]
        latest = self._blanked
        if latest is None or latest[0] != key:
            planner = self._planner.with_graph(with_log_tables(graph, blanks))
            latest = self._blanked = key, Plan(planner)
        return latest[1]

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Plan:
        """The same plan with new log tables for some factors or groups, in the same shapes.

        It plans again only if a zero that it relied on is gone, or a factor leaves its tied group.
        """
        graph = with_log_tables(self._task.graph, tables)
        return ready(Plan(self._planner.with_graph(graph)))

    def _pickled_fields(self) -> tuple[Any, ...]:
        """What was asked, and any engine for the whole graph, so that no search repeats."""
        task, engine = self._task, self._planner.whole_engine
        asked = task.engine, task.order, task.assumed and tuple(task.assumed)
        chosen: tuple[Any, ...] = None, None, task.sliced, None, None
        if engine is not None:
            problem = engine.problem
            chosen = (
                engine.name,
                problem.pruned.alive,
                task.sliced,
                problem.heuristic,
                problem.order,
            )
        query = task.query and task.query[:2]
        return task.graph, task.settings.options(), *asked, *chosen, query, engine and engine.why

    def _set_pickled_fields(self, *fields: Any) -> None:
        graph, options, engine, asked_order, assumed, *chosen, query, why = fields
        name, alive, sliced, heuristic, order = chosen
        settings, query = Settings.of(options), query and Question(*query)
        assumed = assumed and Evidence(*assumed)
        Planned.__init__(
            self, Planner(Task(graph, settings, sliced, engine, asked_order, query, assumed))
        )
        if name is None:
            return
        # The plan may come from a release that didn't count its own memory against the limit.
        uncounted = settings.but(held=-np.inf)
        for limits in (settings, uncounted):
            problem = Problem(PrunedGraph(graph, alive, sliced), limits, heuristic, order)
            if not (stored := estimate(engine_named(name).planned, problem)).refusal:
                break
        self._planner.adopt(stored.because(why or "it was stored with the plan"))

    def __copy__(self) -> Plan:
        """Without planning again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _repr_html_(self) -> str:
        return plan_html(list(plan_lines(self._task, self._planner.own)))

    def __str__(self) -> str:
        return columns(list(plan_lines(self._task, self._planner.own)))

    def __repr__(self) -> str:
        return (
            f"Plan(engine={self.engine!r}, width={self.width}, "
            f"operations={show_count(self.operations)}, peak={show_bytes(self.peak_bytes)})"
        )


def ready(plan: Plan, advises: bool = False) -> Plan:
    """The plan with its numbers packed. Raises TooExpensive if it would pass a limit.

    If it `advises`, the error names the options of `factorgraph.plan` that would work.
    """
    if plan._is_ready:
        return plan
    planner = planner_of(plan)
    if cause := planner.own.refusal:
        error = with_plan(TooExpensive(cause, planner.own), plan, planner.task.question)
        if advises:
            advise_plan(error, planner.task)
        raise error
    planner.own.prepare()
    plan._is_ready = True
    return plan


def check_evidence(task: Task, evidence: Evidence, first_row: int = 0) -> None:
    """Refuse evidence, or rows of it, that a plan for this task can't run."""
    assumed, states = task.assumed, evidence.states
    if (
        assumed is not None
        and assumed is not evidence
        and not evidence.implies(assumed, task.graph)
    ):
        raise EvidenceError(
            "this plan came from infer, which pruned it for its own evidence; give that "
            "evidence too, or make a reusable plan with factorgraph.plan"
        )
    if len(sliced := task.sliced_variables) and np.count_nonzero(states.take(sliced, -1) < 0):
        unobserved = np.atleast_2d(states)[:, sliced] < 0
        row = int(unobserved.any(axis=1).argmax())
        missing = task.graph.named(sliced[unobserved[row]])
        where = f"row {first_row + row}" if states.ndim > 1 else "the evidence"
        raise EvidenceError(
            f"this plan was made with {listing(missing)} observed, but {where} has no state "
            "for that"
        )
