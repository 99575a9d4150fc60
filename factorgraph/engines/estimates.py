"""Finding an engine for one graph as it stands, from each engine's estimate of its costs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from factorgraph.engines.base import Engine
from factorgraph.engines.catalogue import engine_named, need_exact
from factorgraph.engines.junction_tree.conditioning import (
    Conditioning,
    CountingConditioning,
    RankingConditioning,
)
from factorgraph.engines.junction_tree.elimination import BucketTree, Elimination, SparseElimination
from factorgraph.engines.junction_tree.hugin import Hugin
from factorgraph.engines.junction_tree.shafer_shenoy import ShaferShenoy
from factorgraph.engines.messages.chain import Chain
from factorgraph.engines.messages.tree import Tree
from factorgraph.engines.node import Node, Refused
from factorgraph.errors import EngineError, TooExpensive, attempt
from factorgraph.planning.problem import Problem
from factorgraph.planning.question import Question

_MANY_STATES = 128
_CHAIN_PADDING = 4  # the factor by which padding may grow a chain's tables


def estimate(method: Callable[..., Node], problem: Problem, *arguments: Any) -> Node:
    """An engine with its costs, or a `Refused` if planning it would take too much memory."""
    found = attempt(method, problem, *arguments)
    if isinstance(found, TooExpensive):
        return Refused(getattr(method, "name", "auto"), found.args[0])
    return found


def named_or_cheapest(name: str, problem: Problem) -> Node:
    """The named engine, or for "auto" the cheapest exact one that fits, or comes nearest."""
    planner = _cheapest if name == "auto" else _named(name)
    engine = estimate(planner, problem)
    if unsliced := problem.with_lists_unsliced():
        with contextlib.suppress(EngineError):
            other = estimate(planner, unsliced)
            return min(engine, other, key=lambda each: each.effort + each.peak_bytes)
    return engine


def _named(name: str) -> Callable[[Problem], Node]:
    method = engine_named(name)

    def planned(problem: Problem) -> Node:
        pruned = problem.arc_consistent() if method.wants_pruning(problem) else problem
        return method.planned(pruned).because("it was named")

    return planned


def _cheapest(problem: Problem) -> Node:
    if Tree.wants_pruning(problem):
        problem = problem.arc_consistent()
    if problem.heuristic is not None and problem.is_forest():
        engine = _on_forest(problem)
        if not engine.excess():
            return engine
        problem = problem.arc_consistent()
    tree = SparseElimination.if_it_pays(problem) or _junction_tree(problem)
    return tree or Conditioning(problem).because("no junction tree fits within memory_limit")


def _on_forest(problem: Problem) -> Engine:
    """The chain engine pads every variable to the largest, so it must not waste too much."""
    pruned = problem.pruned
    sizes = pruned.frozen.sizes
    padded = pruned.couplings.size * float(sizes[pruned.variables].max(initial=1)) ** 2
    if padded <= _CHAIN_PADDING * pruned.couplings.products(sizes).sum() + 1000:
        with contextlib.suppress(EngineError):
            chain = Chain.planned(problem)
            if not chain.excess() and not _tree_reads_less(chain):
                return chain.because(
                    "the variables left form chains, which have the fastest kernel"
                )
    return Tree.planned(problem).because("what is left has no cycle, so it needs no junction tree")


def _tree_reads_less(chain: Engine) -> bool:
    """Whether `tree` would read far less, as it does of Potts tables with many states."""
    if not isinstance(chain, Chain) or chain.size < _MANY_STATES:
        return False
    return bool(_MANY_STATES * chain.problem.message_work[0].sum() < chain.operations)


def _junction_tree(problem: Problem) -> Engine | None:
    """The faster one that fits; None if memory alone stands in the way."""
    settings, first = problem.settings, ShaferShenoy(problem)
    if first.effort < settings.costs.second_plan and not first.excess():
        return first.because(
            "it suits any graph and any batch, and is too cheap here to try others"
        )
    engines: list[Engine] = [first]
    # A single run would lose Hugin's gain in touching twice as much fresh memory.
    is_settled = settings.once and not first.excess()
    if not is_settled and settings.room_beside(2 * first.plan_bytes) > 0:
        hugin = Hugin(problem)
        is_faster = settings.costs.hugin_operation * hugin.effort < first.effort
        engines = [hugin, first] if is_faster else [first, hugin]
    for engine in engines:
        if not engine.excess():
            return engine.because("of the junction trees that fit, it should be the fastest")
    nearest = min(engines, key=lambda engine: engine.effort)
    if nearest.effort > settings.work_limit:
        return nearest.because("of the junction trees, it comes nearest to the limits")
    return None


def able_to(question: Question, node: Node) -> Node:
    """The engine itself, or a stand-in if it has no method or no room for this question.

    An approximate engine gets no stand-in, which could cost what the user chose to avoid.
    """
    if not isinstance(node, Engine) or node.refusal or node.serves(question):
        return node
    need_exact(node.name, question.query)
    lacks = "room" if node.can(question.query) else "method"
    why = f"it stands in for {node.name}, which has no {lacks} for {question.query}"
    return for_any_graph(question, node.problem_beside()).because(why)


def for_any_graph(question: Question, problem: Problem) -> Node:
    """An exact engine for this question that takes any order, on a cutset if it must be."""
    sparse = attempt(SparseElimination.if_it_pays, problem)
    if isinstance(sparse, Engine) and sparse.serves(question):
        return sparse
    method, on_a_cutset = ShaferShenoy, Conditioning
    if question.query in ("top_k", "sample"):
        method, on_a_cutset = BucketTree, RankingConditioning  # type: ignore[assignment]
    elif question.query == "expected_counts":
        on_a_cutset = CountingConditioning
    engine = estimate(method, problem)
    if not engine.refusal and engine.serves(question):
        return engine
    del engine  # This frees its room for the next plan.
    return estimate(on_a_cutset, problem)


def rivals(engine: Engine) -> Iterator[Node]:
    """The other exact engines that suit the same graph, in the same order, for a printed plan."""
    problem = engine.problem_beside()
    for method in (Chain, Tree, Elimination, ShaferShenoy, Hugin):
        if method.name != engine.name:
            with contextlib.suppress(EngineError):
                yield estimate(method.planned, problem)
