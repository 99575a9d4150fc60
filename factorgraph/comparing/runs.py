"""One engine's run in a comparison, ours or a user's: timed, and with its answers as data."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from factorgraph.comparing.report import FAILED, Row
from factorgraph.engines.catalogue import (
    is_exact,
    uses_order,
)
from factorgraph.errors import EngineError, ImpossibleEvidence, ModelError, TooExpensive, warn
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.inference.entry_points import posterior_of
from factorgraph.inference.plans import Plan
from factorgraph.inference.posterior import Posterior
from factorgraph.kernels.jit import compilations
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import listing
from factorgraph.util.labels import Name

T = TypeVar("T")

_SAMPLES = 1000
_BRIEF = 0.02  # seconds: anything quicker is timed three times


@dataclasses.dataclass
class Task:
    """What every engine is asked."""

    graph: FactorGraph
    evidence: Evidence
    query: Question | None
    with_map: bool

    @property
    def kind(self) -> str:
        return "marginals" if self.query is None else self.query.kind

    @property
    def decodes(self) -> bool:
        return bool(self.with_map) or self.kind == "map"

    @cached_property
    def names(self) -> list[Name] | None:
        """The variables whose marginals are compared, if those are not all."""
        frozen = frozen_graph(self.graph)
        if self.query is None or (
            self.query.is_local and len(self.query.subjects) == len(frozen.visible)
        ):
            return None
        return list(frozen.named(self.query.subjects))

    @property
    def wants_log_z(self) -> bool:
        return self.kind in ("log_z", "sample") or self.names is None

    @cached_property
    def weighted_graph(self) -> FactorGraph:
        """With a factor for each variable's likelihoods."""
        frozen, evidence = frozen_graph(self.graph), self.evidence
        weighted = evidence.weighted(frozen).nonzero()[0].tolist()
        result = self.graph.copy() if weighted else self.graph
        for v in weighted:
            result.add_log_factor([frozen.variables.names[v]], evidence.log_weights[frozen.span(v)])
        return result


@dataclasses.dataclass
class Run:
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
    if plan is None or plan._route.method.is_metered:
        return {}
    return {key: getattr(plan, key) for key in ("width", "operations", "peak_bytes")}


def run_ours(engine: str, title: str, order: Any, task: Task, options: Any) -> Run:
    name = engine if title == "auto" else f"{engine}, {title}"
    row = Row(name, engine, title if uses_order(engine) else None, exact=is_exact(engine))
    planning = partial(
        posterior_of,
        frozen_graph(task.graph),
        task.evidence,
        task.query,
        engine,
        None,
        order,
        options,
    )
    try:
        first, plan_seconds = _timed(planning)
    except EngineError as error:
        return _skipped(row, error)
    except TooExpensive as error:
        if error.plan is None:
            return _skipped(row, error)
        plan, plan_seconds = error.plan, None
    else:
        plan = first.plan
    row = dataclasses.replace(row, engine=plan.engine, plan_seconds=plan_seconds, **_costs(plan))
    route = plan._route
    if excess := plan._settings.excess(
        max(plan.operations, route.effort), plan.peak_bytes, route.plan_bytes
    ):
        return Run(dataclasses.replace(row, skipped=f"too expensive: it would need {excess}"))
    try:
        return _answered(row, partial(Posterior, plan, task.evidence.on(plan._frozen)), plan, task)
    except (EngineError, TooExpensive) as error:
        return _skipped(row, error)


def _skipped(row: Row, error: EngineError | TooExpensive) -> Run:
    if isinstance(error, TooExpensive):
        return Run(dataclasses.replace(row, skipped=f"too expensive: {error.args[0]}"))
    return Run(dataclasses.replace(row, skipped=str(error).partition("; ")[0]))


def _answered(row: Row, fresh: Callable[[], Posterior], plan: Plan, task: Task) -> Run:
    """A stand-in's answers would not be this engine's, so none is asked for but samples."""
    own = plan._route.engine

    def answer() -> tuple[Posterior, float | None, Mapping[Name, Any] | None]:
        posterior, marginals = fresh(), None
        if task.kind == "marginals" and own.can("marginals"):
            marginals = _possible(partial(_marginals, posterior, task.names))
        if task.kind == "sample":
            _possible(partial(posterior.sample, _SAMPLES, seed=0))
        impossible = task.kind == "marginals" and marginals is None
        return posterior, posterior.log_z() if task.wants_log_z or impossible else None, marginals

    marginals = None
    sums = task.kind != "map" and (own.can("marginals") or own.can("log_z"))
    decodes = task.decodes and (own.answers("map") or row.name.startswith("auto"))
    if sums:
        (posterior, log_z, marginals), seconds = _timed(answer)
        row = dataclasses.replace(
            row, run_seconds=seconds, log_z=log_z, converged=posterior.converged
        )
    elif not decodes:
        lacks = "MAP" if task.kind == "map" else "log Z or marginals"
        row = dataclasses.replace(row, skipped=f"it has no {lacks} of its own")
    if decodes:
        try:
            row = _with_map(row, lambda: fresh().map(), task.weighted_graph, True)
        except (TooExpensive, EngineError) as error:
            if not sums:
                raise
            warn(f"{row.name} ran no max-product: {error.args[0]}")
    if row.exact and row.map_log_score == -math.inf and task.wants_log_z and not sums:
        row = dataclasses.replace(row, log_z=-math.inf)
    return Run(row, _arrays(marginals, task.graph), ours=True)


def _marginals(posterior: Posterior, names: list[Name] | None) -> Mapping[Name, Any]:
    return posterior.marginals() if names is None else {n: posterior.marginal(n) for n in names}


def run_foreign(engine: Callable[..., Any], task: Task) -> Run:
    name = getattr(engine, "__name__", type(engine).__name__)
    row, graph = Row(name, name, None, exact=True), task.weighted_graph
    own, evidence = graph.copy(), frozen_graph(graph).labels_of(task.evidence.states)  # it may edit

    def answer() -> tuple[Any, float | None, Any]:
        result = engine(own, dict(evidence))
        if not hasattr(result, "marginals") and not hasattr(result, "log_z"):
            raise ModelError("its result has neither log_z() nor marginals()")
        log_z = float(result.log_z()) if hasattr(result, "log_z") and task.wants_log_z else None
        if task.kind != "marginals" or not hasattr(result, "marginals"):
            return result, log_z, None
        try:
            marginals = result.marginals()
        except ImpossibleEvidence:
            return result, -math.inf if log_z is None else log_z, None
        names = task.names or graph.variables
        if missing := [n for n in names if n not in marginals and n not in evidence]:
            raise ModelError(f"it gave no marginal for {listing(missing)}")
        return result, log_z, marginals

    try:
        if task.kind == "map":
            result, marginals = engine(own, dict(evidence)), None
        else:
            (result, log_z, marginals), seconds = _timed(answer, repeat_brief=False)
            row = dataclasses.replace(row, run_seconds=seconds, log_z=log_z)
        row = dataclasses.replace(row, exact=bool(getattr(result, "exact", True)))
        if task.decodes and hasattr(result, "map"):
            row = _with_map(row, lambda: engine(own, dict(evidence)).map(), graph, False)
        elif row.log_z is None and marginals is None:
            row = dataclasses.replace(row, skipped="its result lacks this query")
        return Run(row, _arrays(marginals, graph))
    except Exception as error:  # one engine's failure is a finding, and the others still count
        return Run(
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
