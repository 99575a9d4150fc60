"""The two ways into inference, and the checks on their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from factorgraph.choice.planner import Planner
from factorgraph.choice.task import Task
from factorgraph.engines.catalogue import (
    as_settings,
    check_name,
    engine_named,
    need_exact,
    unused_options,
    warn_of_unused,
)
from factorgraph.errors import ModelError
from factorgraph.graph.evidence import Evidence, as_evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.plans import Plan, check_evidence, ready
from factorgraph.inference.posterior import Posterior
from factorgraph.planning.orders.elimination_orders import HEURISTICS
from factorgraph.planning.question import LOG_Z, MAP, SAMPLE, Question, all_marginals
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.checks import as_list, repeated, suggestion
from factorgraph.util.labels import Label, Name
from factorgraph.util.sets import unique


def plan(
    graph: FactorGraph,
    *,
    query: str | Iterable[Name] | None = None,
    engine: str = "auto",
    observed: Iterable[Name] | None = None,
    order: str | Iterable[Name] = "auto",
    **options: Any,
) -> Plan:
    """Decide how to infer on the graph as it stands, for any evidence to come.

    Args:
        query: a list of names, for those variables' marginals, or "log_z", "marginals", "map" or
            "sample". Only that is planned and held against the limits, on the part of the graph
            that it needs. Other queries are planned when they are asked.
        engine: "auto", or one of the engines by name.
        observed: variables that every call will observe. They are sliced out, which makes the
            plan cheaper. Evidence on the others is always allowed.
        order: "auto", "min-fill", "weighted-min-fill", "min-degree", "sweep", or a list of names.

    Options:
        restarts, seed: randomised trials of the order. By default "auto" makes and refines as
            many as the predicted work is worth, and a named heuristic makes none.
        memory_limit, work_limit: in bytes (4 GiB) and operations (5e11, a few minutes).
            The plan itself and a query together may take twice `memory_limit`.
        threads: for large tables and batches; all cores by default. It changes no bit of a result.
        executor: a `concurrent.futures.Executor` for the slices of "conditioning" and for batches.
        damping, tolerance, max_sweeps, schedule: for "loopy" (0.5, 1e-8, 1000, "flooding").
        chains, sweeps: for "gibbs" (32, and as many as it needs). `seed` seeds its chains.

    Raises:
        TooExpensive: before anything large is allocated. With the query "map" or "log_z", a model
            that is too wide for tables is searched instead, and it is the query that may raise.
    """
    frozen = frozen_graph(graph)
    task = as_task(frozen, None, as_query(frozen, query), engine, observed, order, options)
    return ready(Plan(Planner(task)), advises=True)


def plan_without_query(
    frozen: FrozenGraph,
    *,
    engine: str = "auto",
    observed: Iterable[Name] | None = None,
    order: str | Iterable[Name] = "auto",
    **options: Any,
) -> Plan:
    """As `plan`, for pictures. They take no `query`, so its refusal names none."""
    return ready(Plan(Planner(as_task(frozen, None, None, engine, observed, order, options))))


def infer(
    graph: FactorGraph,
    evidence: Mapping[Any, Label] | None = None,
    *,
    likelihoods: Mapping[Any, Any] | None = None,
    query: str | Iterable[Name] | None = None,
    engine: str = "auto",
    observed: Iterable[Name] | None = None,
    order: str | Iterable[Name] = "auto",
    **options: Any,
) -> Posterior:
    """The graph's distribution given the evidence. Each query is worked out when it is asked.

    `evidence` maps each name to a label, or to a set of labels of which one holds. `likelihoods`
    maps names to a weight for each state. The other arguments are those of `plan`. Nothing is
    planned until a query is asked, so it is the query that may raise TooExpensive. Planning then
    also prunes by the evidence's values.
    """
    frozen = frozen_graph(graph)
    given = as_evidence(frozen, evidence, likelihoods)
    task = as_task(frozen, given, as_query(frozen, query), engine, observed, order, options)
    if observed is not None:
        check_evidence(task, given)
    planner = Planner(task)
    is_choosy = engine != "auto" and not engine_named(engine).takes_any_graph
    if is_choosy or not isinstance(task.order, str):
        _ = planner.own  # Only planning shows that such an engine or order doesn't fit the graph.
    return Posterior(Plan(planner), given)


def as_task(
    frozen: FrozenGraph,
    assumed: Evidence | None,
    query: Question | None,
    engine: str,
    observed: Any,
    order: Any,
    options: Mapping[str, Any],
) -> Task:
    sliced, order = _as_flags(frozen, observed), as_order(frozen, order)
    settings = as_settings(options)
    check_name(engine)
    if query is not None and query.query == "sample":
        need_exact(engine, query.query)
    if options or engine != "auto":
        warn_of_unused(unused_options(engine, order, options), f"the engine {engine!r} here")
    return Task(frozen, settings, sliced, engine, order, query, assumed)


def _as_flags(frozen: FrozenGraph, observed: Any) -> Flags:
    flags = np.zeros(len(frozen.sizes), bool)
    if observed is not None:
        names = list(observed) if isinstance(observed, Set) else as_list(observed, "observed")
        flags[frozen.variables.find_all(names)] = True
    return flags


def as_query(frozen: FrozenGraph, query: Any) -> Question | None:
    if query is None:
        return None
    if not isinstance(query, str):
        is_set = type(query) is not list and isinstance(query, Set)
        names = list(query) if is_set else as_list(query, "query")
        if not names:
            raise ModelError("query lists no variables; for log Z alone, write query='log_z'")
        return Question("marginals", np.array(sorted({*map(frozen.variables.find, names)})))
    questions = LOG_Z, all_marginals(frozen), MAP, SAMPLE
    by_kind: dict[str, Question] = {question.query: question for question in questions}
    if query in by_kind:
        return by_kind[query]
    if query in frozen.variables.index:
        raise ModelError(f"query takes variables in a list: write query=[{query!r}]")
    hint = suggestion(query, by_kind) or suggestion(query, frozen.variables.index)
    raise ModelError(
        f"there is no query {query!r}{hint}; choose from {', '.join(by_kind)}, or give a list of "
        "names"
    )


def as_order(frozen: FrozenGraph, order: Any) -> str | Ints:
    if isinstance(order, str):
        names = ["auto", *HEURISTICS]
        if order not in names:
            raise ModelError(
                f"there is no order {order!r}{suggestion(order, names)}; choose from "
                f"{', '.join(names)}, or give a list of names"
            )
        return order
    listed = list(order) if isinstance(order, tuple) else as_list(order, "order")
    numbers = frozen.variables.find_all(listed)
    if len(unique(numbers)) < len(numbers):
        raise ModelError(f"the order has {repeated(listed)!r} twice")
    return numbers
