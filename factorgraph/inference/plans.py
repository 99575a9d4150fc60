"""Plans: the work of choosing how to infer, done once for many queries."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.display.html import plan_html
from factorgraph.display.plans import plan_lines
from factorgraph.engines.catalogue import engine_named
from factorgraph.errors import EvidenceError, TooExpensive
from factorgraph.graph.evidence import Evidence, as_evidence
from factorgraph.graph.factor_graph import FactorGraph, thawed
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.lookup import Selection
from factorgraph.inference.batch import Batch
from factorgraph.inference.factor_selection import with_log_tables
from factorgraph.inference.first_route import by_parts, first_route, in_a_form
from factorgraph.inference.posterior import Posterior
from factorgraph.inference.reach import Reach
from factorgraph.inference.route_planner import Asked, RoutePlanner
from factorgraph.inference.router import Router
from factorgraph.inference.routes import PartsRoute, WholeRoute
from factorgraph.inference.rows.reading import read_rows
from factorgraph.inference.solver import Solver
from factorgraph.planning.forms import NO_NEEDS, Needs, cheapest
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import MAP, Known, Question
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.arrays import Flags, offsets
from factorgraph.util.checks import check_options, listing
from factorgraph.util.formatting import columns, show_bytes, show_count
from factorgraph.util.labels import Label, Name


def planned(
    source: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings, needs: Needs = NO_NEEDS
) -> Plan:
    """A plan that is ready to run, for a graph as the user built it."""
    settings.check("this graph", 0, 0, graph_bytes(source))
    given = in_a_form(source, asked, sliced, settings, needs)
    try:
        plan = Plan(Router(*given, first_route(*given, _refused)))._checked()
        if isinstance(plan._route, PartsRoute):
            plan._route.plan_stand_in()
    except TooExpensive as error:
        error._advise = Reach(*given).advice
        raise
    return plan


def _refused(solver: Solver) -> Plan:
    """For the TooExpensive of a stand-in."""
    asked, sliced = Asked(solver.engine.name, "auto", None), solver.engine.problem.pruned.sliced
    return Plan(Router(solver.frozen, asked, sliced, solver.settings, WholeRoute(solver)))


class Plan(Picklable):
    """How inference will run, and what it will cost. Make one with `factorgraph.plan`.

    With a `query`, it describes only the part of the graph that the query needs. A search counts
    its cost as it runs: its cliques are the factors, and its operations those needed to begin.
    """

    def __init__(self, router: Router) -> None:
        self._router, self._route = router, router.first
        self._frozen, self._asked, self._settings = router.frozen, router.asked, router.settings
        self._sliced = router.sliced.nonzero()[0]

    @property
    def engine(self) -> str:
        """The name of the engine that was chosen."""
        return self._route.method.name

    @property
    def exact(self) -> bool:
        """False only for "loopy"."""
        return self._route.method.exact

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when planned. Editing it changes no plan."""
        return thawed(self._frozen)

    @property
    def observed(self) -> list[Name]:
        """The variables that every call must observe."""
        return list(self._frozen.named(self._sliced))

    @property
    def order(self) -> list[Name]:
        """The variables in the order of elimination. Those that have one state left come first."""
        names: dict[Name, None] = {}
        for engine in self._route.engines:
            pruned = engine.problem.pruned
            fixed = (~pruned.free & ~pruned.sliced).nonzero()[0]
            names |= dict.fromkeys(engine.frozen.named(np.append(fixed, engine.order)))
        return list(names)

    @property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The sets of variables that the engine works on at once."""
        found: list[tuple[Name, ...]] = []
        for engine in self._route.engines:
            rows = engine.cliques()
            found += [engine.frozen.named(rows.row(r)) for r in range(rows.size)]
        return found

    @property
    def clique_cells(self) -> list[int]:
        """The size of each clique's table, without the states that were pruned."""
        cells = [each.cliques().products(each.problem.pruned.sizes) for each in self._route.engines]
        return [int(count) for count in np.minimum(np.concatenate(cells), 1e300)]

    @property
    def clique_edges(self) -> list[tuple[int, int]]:
        """The junction tree: (child, parent) pairs of indices into `cliques`."""
        engines = self._route.engines
        firsts = offsets(np.array([engine.cliques().size for engine in engines]))
        edges = [engine.clique_edges() + firsts[i] for i, engine in enumerate(engines)]
        return [(child, parent) for child, parent in np.concatenate(edges).tolist()]

    @property
    def cutset(self) -> list[Name]:
        """The variables that "conditioning" fixes in turn."""
        names = (name for each in self._route.engines for name in each.frozen.named(each.cutset()))
        return list(dict.fromkeys(names))

    @property
    def width(self) -> int:
        """The number of variables in the largest clique, less one."""
        return max(engine.width for engine in self._route.engines)

    @property
    def operations(self) -> int:
        """The table cells read and written for the query, or else for log Z and all marginals."""
        return int(min(self._route.operations, 1e300))

    @property
    def peak_bytes(self) -> int:
        """A bound on the working memory of the query, or else of `log_z`, `marginals` and `map`."""
        return int(min(self._route.peak_bytes, 1e300))

    def infer(
        self,
        evidence: Mapping[Any, Label] | None = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
    ) -> Posterior:
        """The distribution given this evidence, with no planning repeated.

        Only evidence on a variable that a query left out needs more planning, which is kept.
        """
        given = as_evidence(self._frozen, evidence, likelihoods)
        self._check(given)
        if self._asked.query:
            self._router.route(self._asked.query, given)
        return Posterior(self, given)

    def infer_batch(
        self,
        rows: Any = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
        columns: Iterable[Name] | None = None,
        executor: Executor | None = None,
    ) -> Batch:
        """Many cases at once: a list of evidence dicts, or a DataFrame with a column per variable.

        None or NaN means unobserved. `columns` picks the columns to read, to skip an id, say.
        `likelihoods` maps names to weights of the shape (rows, states); `rows` may then be None.
        """
        check_options({"executor": executor}, RULES)
        self._checked()
        observed, index = read_rows(self._frozen, rows, columns, likelihoods)
        if self._asked.assumed is not None or len(self._sliced):
            for first, block in observed.blocks():
                self._check(block, first_row=first)
        return Batch(self, observed, index, executor or self._settings.executor)

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Plan:
        """The same plan with new log tables for some factors or groups, in the same shapes."""
        return self._with_graph(with_log_tables(self._frozen.source, tables))

    def _with_graph(self, frozen: FrozenGraph) -> Plan:
        """For the same graph with other numbers."""
        route, given = self._route, (frozen, self._asked, self._router.sliced, self._settings)
        if isinstance(route, WholeRoute) and self._holds_for(frozen):
            return Plan(Router(*given, WholeRoute(route.solver.with_graph(frozen))))
        return planned(*given)

    def _queried_names(self) -> list[Name] | None:
        """The variables of its query, if that asks for some marginals and not all."""
        query = self._asked.query
        if query is None or len(query.subjects) in (0, len(self._frozen.visible)):
            return None
        return list(self._frozen.named(query.subjects))

    def _holds_for(self, new: FrozenGraph) -> bool:
        """Whether a graph with other numbers keeps the ties, and any zeros that pruning used."""
        old, alive = self._frozen, self._route.engine.problem.pruned.alive
        if old.lowered_from is not None or new.factors.kinds:
            return False
        if self._route.refusal or not np.array_equal(new.starts, old.starts):
            return False
        return bool(alive.all() or (new.values[old.values == -np.inf] == -np.inf).all())

    def _checked(self) -> Plan:
        """Itself, if it keeps to the limits."""
        if self._route.refusal:
            raise TooExpensive(self._route.refusal, self)
        return self

    def _check(self, evidence: Evidence, first_row: int = 0) -> None:
        """Refuse evidence, or rows of it, that this plan can't run."""
        self._checked()
        assumed, states = self._asked.assumed, evidence.states
        if assumed is not None and not evidence.implies(assumed, self._frozen):
            raise EvidenceError(
                "this plan came from infer, which pruned it for its own evidence; give that "
                "evidence too, or make a reusable plan with factorgraph.plan"
            )
        if len(self._sliced) and states.take(self._sliced, axis=-1).min(initial=0) < 0:
            unobserved = np.atleast_2d(states)[:, self._sliced] < 0
            row = int(unobserved.any(axis=1).argmax())
            missing = self._frozen.named(self._sliced[unobserved[row]])
            where = f"row {first_row + row}" if states.ndim > 1 else "the evidence"
            raise EvidenceError(
                f"this plan was made with {listing(missing)} observed, but {where} has no state "
                "for that"
            )

    def _for_marginal(self, v: int, evidence: Evidence) -> Posterior:
        """A posterior on evidence that this plan may not take, to be asked for one marginal."""
        question = Question("marginals", np.array([v]))
        settings = dataclasses.replace(self._settings, held=self._route.plan_bytes)
        frozen = cheapest(self._frozen.source, settings, NO_NEEDS, evidence)
        evidence = evidence.on(frozen)
        asked = Asked("auto", "auto", evidence, self._asked.query and question)
        known = Known.just(evidence)
        route = RoutePlanner(frozen, asked, settings, known).route(question)
        plan = Plan(Router(frozen, asked, known.sliced, settings, route))
        return Posterior(plan._checked(), evidence)

    def _in_another_form(
        self, needs: Needs, assumed: Evidence, source: FrozenGraph | None = None
    ) -> Plan:
        """For a question that the forms of this plan's factors can't answer.

        `source` may be another graph on the same variables.
        """
        asked = self._asked._replace(
            assumed=assumed, query=MAP if needs.maxima else self._asked.query
        )
        settings = dataclasses.replace(self._settings, held=self._route.plan_bytes)
        return planned(source or self._frozen.source, asked, self._router.sliced, settings, needs)

    def _pickled_fields(self) -> tuple[Any, ...]:
        """What was asked, and on a whole graph what planning chose, so that no search repeats."""
        engine, order, assumed, query = self._asked
        source = self._frozen.source
        asked = engine, order, assumed and tuple(assumed.on(source))
        chosen: tuple[Any, ...] = None, None, self._router.sliced[: len(source.sizes)], None, None
        if isinstance(self._route, WholeRoute) and source is self._frozen:
            problem = self._route.engine.problem
            pruning = problem.pruned.alive, self._router.sliced
            chosen = self.engine, *pruning, problem.heuristic, problem.order
        return source, self._settings.options(), *asked, *chosen, query and tuple(query)

    def _set_pickled_fields(self, *fields: Any) -> None:
        frozen, options, asked_engine, asked_order, assumed, *chosen, query = fields
        name, alive, sliced, heuristic, order = chosen
        asked = Asked(
            asked_engine, asked_order, assumed and Evidence(*assumed), query and Question(*query)
        )

        def router(settings: Settings) -> Router:
            given = frozen, asked, sliced, settings
            if name is None:
                given = in_a_form(*given, NO_NEEDS)
                route = by_parts(*given) if given[0] is frozen else first_route(*given, _refused)
                return Router(*given, route)
            problem = Problem(PrunedGraph(frozen, alive, sliced), settings, heuristic, order)
            return Router(
                *given, WholeRoute(Solver(engine_named(name).planned(problem), frozen, _refused))
            )

        settings = Settings.of(options)
        try:
            Plan.__init__(self, router(settings))
            self._checked()
        except TooExpensive:  # it may come from a release that didn't count the plan's own memory
            Plan.__init__(self, router(dataclasses.replace(settings, held=-np.inf)))

    def __copy__(self) -> Plan:
        """Without planning again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _repr_html_(self) -> str:
        return plan_html(self)

    def __str__(self) -> str:
        return columns(plan_lines(self))

    def __repr__(self) -> str:
        return (
            f"Plan(engine={self.engine!r}, width={self.width}, "
            f"operations={show_count(self.operations)}, peak={show_bytes(self.peak_bytes)})"
        )
