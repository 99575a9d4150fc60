"""Runs several engines on one model, and reports what each costs and whether they agree."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from factorgraph.comparing.budget import run_all
from factorgraph.comparing.report import Comparison, Row
from factorgraph.comparing.runs import Entrant, FlatMarginals, Job, Run, enter_ours, run_foreign
from factorgraph.engines import ENGINES
from factorgraph.engines.catalogue import (
    as_settings,
    check_name,
    unused_options,
    uses_order,
    warn_of_unused,
)
from factorgraph.errors import ModelError
from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.inference.entry_points import as_order, as_query
from factorgraph.util.checks import FLAG, NOT_NEGATIVE, Rule
from factorgraph.util.labels import Label, Name

_WORK_LIMIT = 1e11  # lower than a plan's, since several engines run

EVERY_ENGINE = tuple(ENGINES)
"""As `engines`, this adds the approximate ones to the default, and keeps the default budget."""


def compare(
    graph: FactorGraph,
    evidence: Mapping[Any, Label] | None = None,
    *,
    likelihoods: Mapping[Any, Any] | None = None,
    query: str | Iterable[Name] | None = None,
    engines: Iterable[str | Callable[..., Any]] | None = None,
    orders: Mapping[str, Any] | Iterable[str] | None = None,
    map: bool = False,
    tolerance: float = 1e-6,
    **options: Any,
) -> Comparison:
    """Run log Z and all marginals on each engine: by default, on every exact one.

    Args:
        likelihoods, query: as for `infer`. With a query, each engine runs only that, on the part of
            the graph that it needs; for "sample", log Z and a thousand samples.
        engines: names, and your own `engine(graph, evidence)`, whose result has `log_z()`,
            `marginals()` or both. It gets likelihoods and sets of states as factors of the graph.
        orders: heuristics' names, or a dict from a title to a name or a list of variables. Each
            adds a row for every engine that takes an order.
        map: also run max-product, and compare the best scores.
        tolerance: how far exact engines may differ and still `agree`.
        options: as for `plan`, but `work_limit` is 1e11. An engine past a limit is listed, not run.
            With neither `engines` nor `work_limit`, an engine gets a second or two, or four times
            the work of the cheapest if that is more. A search gets only the second or two.
    """
    frozen = frozen_graph(graph)
    FLAG.check(map=map)
    NOT_NEGATIVE.check(tolerance=tolerance)
    job = Job(graph, as_evidence(frozen, evidence, likelihoods), as_query(frozen, query), map)
    default = options.pop("order", "auto")
    settings = as_settings(options)
    chosen = _as_engines(engines)
    titled = {default if isinstance(default, str) else "given": default} | _as_orders(orders)
    for title, order in titled.items():
        checked = as_order(frozen, order)
        if not isinstance(checked, str):  # it may be an iterator, and is needed more than once
            titled[title] = list(frozen.named(checked))

    entries: list[Callable[[], Entrant | Run]] = []
    is_unasked = engines is None or engines is EVERY_ENGINE
    has_budget, brief = is_unasked and "work_limit" not in options, settings.costs.brief_search
    unused = {*options, *(["order"] if list(titled) != ["auto"] else [])}
    for engine in chosen:
        if callable(engine):
            entries.append(partial(run_foreign, engine, job))
            continue
        for title, order in (titled if uses_order(engine) else {"auto": "auto"}).items():
            idle = unused_options(engine, order, options)
            own = {name: value for name, value in options.items() if name not in idle}
            unused -= {*own, *(["order"] if uses_order(engine) else [])}
            own.setdefault(
                "work_limit", brief if has_budget and ENGINES[engine].is_metered else _WORK_LIMIT
            )
            entries.append(partial(enter_ours, engine, title, order, job, own))
    warn_of_unused(sorted(unused), "any of these engines")
    results = run_all(entries, job, brief if has_budget else math.inf)
    estimates = {name: each.estimate_name for name, each in ENGINES.items() if not each.exact}
    return Comparison(_with_errors(results), tolerance, estimates)


def _as_engines(engines: Any) -> list[Any]:
    if engines is None:
        return [name for name, engine in ENGINES.items() if engine.exact]
    if isinstance(engines, str) or callable(engines):
        engines = [engines]
    Rule(np.iterable, "a list of engines' names, or of functions").check(engines=engines)
    chosen = list(engines)
    for engine in chosen:
        if not callable(engine):
            check_name(engine)
    return chosen


def _as_orders(orders: Any) -> dict[Any, Any]:
    """Title -> order."""
    if isinstance(orders, Mapping):
        return dict(orders)
    Rule(np.iterable, "a list of heuristics' names, or a dict").or_none().check(orders=orders)
    names = [orders] if isinstance(orders, str) else [] if orders is None else list(orders)
    if not all(isinstance(name, str) for name in names):
        raise ModelError("give your own order a title: orders={'mine': [...]}")
    return {name: name for name in names}


def _largest_gap(a: FlatMarginals, b: FlatMarginals) -> float:
    """On the states that both have."""
    _, in_a, in_b = np.intersect1d(a.cells, b.cells, assume_unique=True, return_indices=True)
    return float(np.abs(a.values[in_a] - b.values[in_b]).max(initial=0.0))


def _with_errors(runs: list[Run]) -> list[Row]:
    """Measure marginals against the first exact engine that ran: one of ours, if possible."""
    exact = sorted(
        (run for run in runs if run.row.exact and run.marginals), key=lambda run: not run.ours
    )
    reference = exact[0].marginals if exact else None
    impossible = any(run.ours and run.row.log_z == -math.inf for run in runs)
    rows = []
    for run in runs:
        error = None
        if impossible and run.marginals:
            error = math.inf
        elif reference is not None and run.marginals:
            error = _largest_gap(run.marginals, reference)
        rows.append(dataclasses.replace(run.row, max_error=error))
    return rows
