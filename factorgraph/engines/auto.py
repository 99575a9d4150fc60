"""Choosing engines from costs alone: for a plan, for a query that its engine lacks, for a batch."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from factorgraph.engines.base import Engine, Query
from factorgraph.engines.catalogue import engine_named
from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.conditioning import (
    Conditioning,
    CountingConditioning,
    RankingConditioning,
)
from factorgraph.engines.junction_tree.elimination import BucketTree
from factorgraph.engines.junction_tree.hugin import Hugin
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.messages.chain import Chain
from factorgraph.engines.messages.tree import Tree
from factorgraph.engines.search.engine import Search
from factorgraph.errors import EngineError, TooExpensive
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.plan_sizes import COUNTS, schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.settings import Settings
from factorgraph.util import clock

# Methods for any graph, each with its form for when its tables don't fit in memory.
_STAND_INS: dict[type[JunctionTreeEngine], type[Conditioning]] = {
    ShaferShenoy: Conditioning,
    BucketTree: RankingConditioning,
}

BRIEF = 1.5e9
"""The operations that a search gets before a refusal: a second or two."""

_WITHOUT_ZEROS = 0.1  # the share of that for sums, which then seldom gain from a search
_PER_SECOND = 5e8  # operations, on a slow day
_INSTANT = 1e7  # operations
_A_SECOND_PLAN = 5e6  # operations; below this, Hugin could not save what planning it takes
_MANY_STATES = 128
_BATCH_SIZES = (128, 32, 8)
_MOST_BATCH_BYTES = 32 * 2**20
_ROW_OVERHEAD = 1e5  # what taking a row by itself costs, in operations


def choose(name: str, problem: Problem) -> Engine:
    """The named engine, or for "auto" the cheapest exact one that fits, or comes nearest."""
    engine = _named_or_cheapest(name, problem)
    if other := problem.with_lists_unsliced():
        with contextlib.suppress(EngineError, TooExpensive):
            return min(engine, _named_or_cheapest(name, other), key=_cost)
    return engine


def _cost(engine: Engine) -> float:
    return engine.effort + engine.peak_bytes


def _named_or_cheapest(name: str, problem: Problem) -> Engine:
    if name == "auto":
        return _cheapest(problem)
    engine = engine_named(name)
    return engine.planned(problem.arc_consistent() if engine.wants_pruning(problem) else problem)


def _cheapest(problem: Problem) -> Engine:
    if Tree.wants_pruning(problem):
        problem = problem.arc_consistent()
    if problem.heuristic is not None and problem.is_forest():
        engine = _on_forest(problem)
        if not engine.excess():
            return engine
        problem = problem.arc_consistent()
    return _junction_tree(problem) or Conditioning(problem)


def _junction_tree(problem: Problem) -> Engine | None:
    """The one with fewer operations that fits; None if memory alone stands in the way."""
    engines: list[Engine] = [ShaferShenoy(problem)]
    is_settled = engines[0].effort < _A_SECOND_PLAN and not engines[0].excess()
    if not is_settled and problem.settings.room_beside(2 * engines[0].plan_bytes) > 0:
        engines.append(Hugin(problem))
    engines.sort(key=lambda engine: engine.effort)
    for engine in engines:
        if not engine.excess():
            return engine
    return engines[0] if engines[0].effort > problem.settings.work_limit else None


def _on_forest(problem: Problem) -> Engine:
    """The chain engine pads every variable to the largest, so it must not waste too much."""
    pruned = problem.pruned
    sizes = pruned.frozen.sizes
    padded = pruned.couplings.size * float(sizes[pruned.variables].max(initial=1)) ** 2
    if padded <= 4 * pruned.couplings.products(sizes).sum() + 1000:
        with contextlib.suppress(EngineError):
            chain = Chain.planned(problem)
            if not chain.excess() and not _has_better_messages(chain):
                return chain
    return Tree.planned(problem)


def _has_better_messages(chain: Engine) -> bool:
    """Whether `tree` would read far less, as it does of Potts tables with many states."""
    if not isinstance(chain, Chain) or chain.size < _MANY_STATES:
        return False
    return bool(_MANY_STATES * chain.problem.message_work[0].sum() < chain.operations)


def refusal(engine: Engine) -> str | None:
    """Why the engine may not run, and what to try; None if it keeps to the limits."""
    excess = engine.excess()
    if not excess:
        return None
    advice = (
        "observe more variables, search longer for an order (restarts=), raise the limit, "
        "or approximate with engine='loopy'"
    )
    if engine.is_metered:
        return f"{engine.name} would need {excess} to begin; raise the limit"
    if engine.effort <= engine.settings.work_limit and not isinstance(engine, Conditioning):
        advice = "use engine='auto' or 'conditioning', or raise the limit"
    width = f"{engine.width} or more" if engine.operations == np.inf else engine.width
    return f"{engine.name} at width {width} would need {excess}; {advice}"


def brief_limit(frozen: FrozenGraph, sums: bool) -> float:
    return BRIEF * (_WITHOUT_ZEROS if sums and not frozen.with_zeros.any() else 1)


def brief_search(pruned: PrunedGraph, settings: Settings, sums: bool) -> Search:
    return Search(Problem(pruned, settings), lambda _: [brief_limit(pruned.frozen, sums)])


def after_search(cause: str, stop: TooExpensive, was_brief: bool = True) -> str:
    """The refusal of tables, with what became of a search."""
    if stop.__cause__ is None:
        return cause
    tried = f"{cause}. Search was tried too, and stopped at {stop.__cause__}"
    longer = "; it goes on up to work_limit with query='map', query='log_z' or engine='search'"
    return tried + longer if was_brief else tried


def operations_until(deadline: float) -> float:
    if deadline == math.inf:
        return deadline
    return max(deadline - clock.now(), 0.0) * _PER_SECOND


def in_time(engine: Engine, deadline: float) -> Engine:
    """For the MAP: a search in place of tables that would not be done by then."""
    if engine.is_metered or engine.effort <= _INSTANT + operations_until(deadline):
        return engine
    return Search(_problem_of(engine))


def general(query: Query) -> type[JunctionTreeEngine]:
    """An exact engine that has the query, and takes any graph in any order."""
    return next(engine for engine in _STAND_INS if engine.can(query))


def stand_in(engine: Engine, query: Query) -> Engine:
    """An exact engine for a query that this one lacks, on a cutset if it must be."""
    problem = _problem_of(engine)
    method = general(query)
    whole = method(problem)
    if not whole.excess():
        return whole
    del whole  # before the next plan takes its room
    return _STAND_INS[method](problem)


def for_counts(engine: Engine) -> Engine:
    """Factor beliefs take more room than marginals, so they may need a longer cutset."""
    problem = _problem_of(engine)
    problem.check_room((1 + COUNTS) * schedule_bytes(problem.pruned))
    return CountingConditioning(problem)


def _problem_of(engine: Engine) -> Problem:
    """The engine's problem on its present numbers, in its order if it has one to offer."""
    pruned = engine.problem.pruned.with_graph(engine.frozen)
    order, settings = engine.elimination_order(), engine.settings_beside()
    if order is None:
        return Problem(pruned, settings, engine.problem.heuristic, engine.problem.order)
    return Problem(pruned, settings, None, order)


def side_by_side(engine: Engine) -> JunctionTreeEngine | None:
    """A junction tree that takes many rows at once in the engine's place, if that is worthwhile."""
    if not engine.side_by_side or engine.peak_bytes > _MOST_BATCH_BYTES:
        return None
    pruned, settings = engine.problem.pruned, engine.settings_beside()
    unsliced = PrunedGraph(engine.frozen, pruned.alive, np.zeros_like(pruned.sliced))
    order = None if pruned.sliced.any() else engine.elimination_order()
    problem = Problem(unsliced, settings, "auto", order)
    method = type(engine) if isinstance(engine, JunctionTreeEngine) else ShaferShenoy
    for batch_size in _BATCH_SIZES:
        try:
            batched = method(problem, batch_size)
        except TooExpensive:
            return None
        fits = batched.peak_bytes <= min(_MOST_BATCH_BYTES, settings.memory_limit / 4)
        if fits and batched.operations / batch_size <= 2 * engine.operations + _ROW_OVERHEAD:
            return batched
    return None
