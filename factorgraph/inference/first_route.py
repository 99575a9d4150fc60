"""The steps from a graph and what is asked of it to a plan's own route."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.catalogue import engine_named, is_exact
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.reach import Reach
from factorgraph.inference.route_planner import Asked, RoutePlanner, problem_for
from factorgraph.inference.router import first_known
from factorgraph.inference.routes import Route, WholeRoute
from factorgraph.inference.search_routes import SearchRoute, searched
from factorgraph.inference.solver import Solver
from factorgraph.planning.forms import Needs, cheapest, lowered, wide_gates
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.question import Question
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags


def in_a_form(
    source: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings, needs: Needs
) -> tuple[FrozenGraph, Asked, Flags, Settings]:
    """The same arguments, for the graph of tables that suits the engine and the query."""
    engine = None if asked.engine == "auto" else engine_named(asked.engine)
    needs = needs._replace(no_helpers=engine is not None and not engine.takes_helpers)
    if asked.query and not asked.query.sums and not needs.maxima:
        observed = np.full(len(source.sizes), -1) if asked.assumed is None else asked.assumed.states
        needs = needs._replace(maxima=not wide_gates(source, observed))  # those wait for the query
    has_choice = not needs.no_helpers and is_exact(asked.engine) and isinstance(asked.order, str)
    frozen = (cheapest if has_choice else lowered)(source, settings, needs, asked.assumed)
    if len(sliced) != len(frozen.sizes):
        sliced = np.pad(sliced[: len(source.sizes)], (0, len(frozen.sizes) - len(source.sizes)))
    return (
        frozen,
        asked._replace(assumed=asked.assumed and asked.assumed.on(frozen)),
        sliced,
        settings,
    )


def first_route(
    frozen: FrozenGraph,
    asked: Asked,
    sliced: Flags,
    settings: Settings,
    as_plan: Callable[[Solver], Any],
) -> Route:
    """`as_plan` is for the `Solver`."""
    settings = dataclasses.replace(settings, once=asked.assumed is not None)
    given = frozen, asked, sliced, settings
    if asked.query:
        return by_parts(*given)
    problem = problem_for(frozen, pruned_by(frozen, asked.assumed, sliced), asked.order, settings)
    route = WholeRoute(Solver(auto.choose(asked.engine, problem), frozen, as_plan))
    if not route.refusal or asked.engine != "auto":
        return route
    if Reach(*given).has_every_query():
        return by_parts(*given)
    if asked.leaves_a_free_hand and not (search := Search(problem)).excess():
        evidence = asked.assumed or _nothing(frozen)
        try:
            auto.brief_search(problem.pruned, settings, sums=True).marginals(evidence)
            auto.brief_search(problem.pruned, settings, sums=False).map(evidence)
        except TooExpensive as stop:
            route.refusal = auto.after_search(route.refusal, stop)
        else:
            return WholeRoute(Solver(search, frozen, as_plan))
    return route


def by_parts(frozen: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings) -> Route:
    """A search that may not take long is tried now, so that its refusal comes with the plan."""
    known = first_known(asked, sliced)
    planner = RoutePlanner(frozen, asked, settings, known, reused=asked.assumed is None)
    route = searched(planner, asked.query or Question.about_all("marginals", frozen))
    if isinstance(route, SearchRoute) and not route.is_patient:
        (part,), tables = route.parts, route.tables
        try:
            route.engine.marginals(part.evidence(asked.assumed or _nothing(frozen)))
        except TooExpensive as stop:
            tables.refusal = tables.refusal and auto.after_search(tables.refusal, stop)
            return tables
    return route


def _nothing(frozen: FrozenGraph) -> Evidence:
    return Evidence(np.full(len(frozen.sizes), -1))
