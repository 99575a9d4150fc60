"""Runs several engines on one model, and reports what each costs and whether they agree."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from factorgraph.engines import ENGINES
from factorgraph.engines.catalogue import (
    as_settings,
    check_name,
    is_exact,
    unused_options,
    uses_order,
    warn_of_unused,
)
from factorgraph.errors import EngineError, ImpossibleEvidence, ModelError, TooExpensive
from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.inference.comparison import FAILED, Comparison, Row
from factorgraph.inference.entry_points import as_order, infer
from factorgraph.inference.plans import Plan
from factorgraph.kernels.jit import compilations
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import FLAG, NOT_NEGATIVE, Rule, listing
from factorgraph.util.labels import Label, Name
from factorgraph.util.progress import Progress

T = TypeVar("T")

_WORK_LIMIT = 1e11  # lower than a plan's, since several engines run
_BRIEF = 0.02  # seconds: anything quicker is timed three times


def compare(
    graph: FactorGraph,
    evidence: Mapping[Any, Label] | None = None,
    *,
    engines: Iterable[str | Callable[..., Any]] | None = None,
    orders: Mapping[str, Any] | Iterable[str] | None = None,
    map: bool = False,
    tolerance: float = 1e-6,
    **options: Any,
) -> Comparison:
    """Run log Z and all marginals on each engine: by default, on every exact one.

    Args:
        engines: names, and your own `engine(graph, evidence)`, whose result has `log_z()`,
            `marginals()` or both.
        orders: heuristics' names, or a dict from a title to a name or a list of variables. Each
            adds a row for every engine that takes an order.
        map: also run max-product, and compare the best scores.
        tolerance: how far exact engines may differ and still `agree`.
        options: as for `plan`, but `work_limit` is 1e11. An engine past a limit is listed, not run.
    """
    frozen = frozen_graph(graph)
    FLAG.check(map=map)
    NOT_NEGATIVE.check(tolerance=tolerance)
    observed = frozen.labels_of(as_evidence(frozen, evidence).states)
    default = options.pop("order", "auto")
    as_settings(options)
    chosen = _as_engines(engines)
    titled = {default if isinstance(default, str) else "given": default} | _as_orders(orders)
    for title, order in titled.items():
        checked = as_order(frozen, order)
        if not isinstance(checked, str):  # it may be an iterator, and is needed more than once
            titled[title] = list(frozen.named(checked))

    runs: list[Callable[[], _Run]] = []
    unused = {*options, *(["order"] if list(titled) != ["auto"] else [])}
    for engine in chosen:
        if callable(engine):
            runs.append(partial(_run_foreign, engine, graph, observed, map))
            continue
        for title, order in (titled if uses_order(engine) else {"auto": "auto"}).items():
            idle = unused_options(engine, order, options)
            own = {name: value for name, value in options.items() if name not in idle}
            unused -= {*own, *(["order"] if uses_order(engine) else [])}
            own = {"work_limit": _WORK_LIMIT, **own, "order": order}
            runs.append(partial(_run_ours, engine, title, graph, observed, map, own))
    warn_of_unused(sorted(unused), "any of these engines")
    results = []
    with Progress("comparing", len(runs)) as progress:
        for run in runs:
            results.append(run())
            progress.advance()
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


@dataclasses.dataclass
class _Run:
    row: Row
    marginals: dict[Name, Floats] | None = None
    ours: bool = False


def _timed(function: Callable[[], T], repeat_brief: bool = True) -> tuple[T, float]:
    """The result and its time. A run that had to compile or load a kernel doesn't count."""
    times: list[float] = []
    for _ in range(4):
        with compilations() as seen:
            start = time.perf_counter()
            result = function()
            seconds = time.perf_counter() - start
        if not seen:
            times.append(seconds)
            if seconds > _BRIEF or not repeat_brief or len(times) == 3:
                break
    return result, min(times, default=seconds)


def _costs(plan: Plan | None) -> dict[str, Any]:
    return {key: getattr(plan, key) for key in ("width", "operations", "peak_bytes") if plan}


def _run_ours(
    engine: str, order: str, graph: FactorGraph, evidence: Any, decode: bool, options: Any
) -> _Run:
    name = engine if order == "auto" else f"{engine}, {order}"
    row = Row(name, engine, order if uses_order(engine) else None, exact=is_exact(engine))
    try:
        first, plan_seconds = _timed(lambda: infer(graph, evidence, engine=engine, **options))
    except EngineError as error:
        return _Run(dataclasses.replace(row, skipped=str(error).partition("; ")[0]))
    except TooExpensive as error:
        if error.plan is None:
            return _Run(dataclasses.replace(row, skipped=f"too expensive: {error}"))
        plan, plan_seconds = error.plan, None
    else:
        plan = first.plan
    row = dataclasses.replace(row, engine=plan.engine, plan_seconds=plan_seconds, **_costs(plan))
    own = plan._engine  # a stand-in's answers would not be this engine's, so none is asked for
    if excess := own.settings.excess(
        max(plan.operations, own.effort), plan.peak_bytes, own.plan_bytes
    ):
        return _Run(dataclasses.replace(row, skipped=f"too expensive: it would need {excess}"))

    def answer() -> tuple[Any, float, Mapping[Name, Any] | None]:
        posterior = plan.infer(evidence)
        marginals = _possible(posterior.marginals) if own.can("marginals") else None
        return posterior, posterior.log_z(), marginals

    marginals = None
    if own.can("marginals") or own.can("log_z"):
        try:
            (posterior, log_z, marginals), seconds = _timed(answer)
        except TooExpensive as error:
            return _Run(dataclasses.replace(row, skipped=f"too expensive: {error}"))
        row = dataclasses.replace(
            row, run_seconds=seconds, log_z=log_z, converged=posterior.converged
        )
    elif not (decode and own.can("map")):
        row = dataclasses.replace(row, skipped="it has no log Z or marginals of its own")
    if decode and own.answers("map"):
        row = _with_map(row, lambda: plan.infer(evidence).map(), graph, True)
    return _Run(row, _arrays(marginals, graph), ours=True)


def _run_foreign(
    engine: Callable[..., Any], graph: FactorGraph, evidence: Any, decode: bool
) -> _Run:
    name = getattr(engine, "__name__", type(engine).__name__)
    row, own = Row(name, name, None, exact=True), graph.copy()  # it may edit what it is given

    def answer() -> tuple[Any, float | None, Any]:
        result = engine(own, dict(evidence))
        if not hasattr(result, "marginals") and not hasattr(result, "log_z"):
            raise ModelError("its result has neither log_z() nor marginals()")
        log_z = float(result.log_z()) if hasattr(result, "log_z") else None
        try:
            marginals: Any = result.marginals() if hasattr(result, "marginals") else None
        except ImpossibleEvidence:
            return result, -math.inf if log_z is None else log_z, None
        if hasattr(result, "marginals"):
            missing = [n for n in graph.variables if n not in marginals and n not in evidence]
            if missing:
                raise ModelError(f"it gave no marginal for {listing(missing)}")
        return result, log_z, marginals

    try:
        (result, log_z, marginals), seconds = _timed(answer, repeat_brief=False)
        row = dataclasses.replace(
            row, run_seconds=seconds, log_z=log_z, exact=bool(getattr(result, "exact", True))
        )
        if decode and hasattr(result, "map"):
            row = _with_map(row, lambda: engine(own, dict(evidence)).map(), graph, False)
        return _Run(row, _arrays(marginals, graph))
    except Exception as error:  # one engine's failure is a finding, and the others still count
        return _Run(
            Row(name, name, None, exact=True, skipped=f"{FAILED}{type(error).__name__}: {error}")
        )


def _possible(query: Callable[[], T]) -> T | None:
    try:
        return query()
    except ImpossibleEvidence:
        return None


def _with_map(row: Row, decode: Callable[[], Any], graph: FactorGraph, repeat_brief: bool) -> Row:
    best, seconds = _timed(lambda: _possible(decode), repeat_brief)
    score = -math.inf if best is None else graph.log_score(best)
    return dataclasses.replace(row, map_seconds=seconds, map_log_score=score)


def _arrays(marginals: Any, graph: FactorGraph) -> dict[Name, Floats] | None:
    """Marginals as arrays in the order of the states, whether given so or by label."""
    if marginals is None:
        return None
    result = {}
    for name, table in marginals.items():
        states = graph.variables[name].states
        labelled = hasattr(table, "keys") and set(table.keys()) == set(states)
        by_label = labelled or isinstance(table, Mapping)
        result[name] = np.asarray([table[s] for s in states] if by_label else table, float)
        if result[name].shape != (len(states),):
            raise ModelError(f"the marginal of {name!r} has the shape {result[name].shape}")
    return result


def _with_errors(runs: list[_Run]) -> list[Row]:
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
            gaps = [
                np.abs(p - reference[name]).max()
                for name, p in run.marginals.items()
                if name in reference
            ]
            error = float(np.max(gaps, initial=0.0))
        rows.append(dataclasses.replace(run.row, max_error=error))
    return rows
