"""Engines for joints and marginal MAP, which can use no order that was found for other queries."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from factorgraph.engines.answers import Answer
from factorgraph.engines.catalogue import is_exact
from factorgraph.engines.combinators import Wrapper
from factorgraph.engines.estimates import able_to, estimate, named_or_cheapest
from factorgraph.engines.junction_tree.elimination import BucketTree
from factorgraph.engines.node import Node, Refused
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.planning.determined import with_determined
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.part import Part
from factorgraph.planning.plan_sizes import schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.question import Question
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduced
from factorgraph.reductions.derived import Joint
from factorgraph.reductions.masking import masked
from factorgraph.util.arrays import Ints


def for_joint(part: Part, settings: Settings, named: str) -> Node:
    """By tables, whichever exact engine was named. Only "search" goes on if those are refused."""
    if not is_exact(named):  # It counts how often it meets each joint state.
        return masked(named_or_cheapest(named, Problem(part.pruned, settings)))
    tree = through_joint(part, settings, "auto")
    return through_joint(part, settings, named) if tree.refusal and named == Search.name else tree


def through_joint(part: Part, settings: Settings, name: str) -> Node:
    """A tree that answers the part's question from the joint table of its subjects."""
    plan = partial(_on_joint, part, settings, name)
    return plan(None) if part.question.query == "joint" else RankedInRounds(plan)


def _on_joint(part: Part, settings: Settings, name: str, ranked: Ints | None) -> Node:
    question = part.question.about(part.numbers(part.question.subjects))
    joint = attempt(Joint, part.frozen, question, settings, ranked)
    if isinstance(joint, TooExpensive):
        return Refused(name, joint.args[0])
    problem = Problem(PrunedGraph(joint.frozen, part.pruned.alive, part.pruned.sliced), settings)
    return Reduced(joint, masked(able_to(joint.asks, named_or_cheapest(name, problem))))


class RankedInRounds(Wrapper):
    """A joint can't tell a tiny probability from 0, so each round leaves out the best so far."""

    def __init__(self, plan: Callable[[Ints | None], Node]) -> None:
        super().__init__(plan(None))
        self._plan = plan

    def answer(self, question: Question, evidence: Evidence) -> Answer:
        answer = self.inner.answer(question, evidence)
        while answer.log_z > -np.inf and (missing := question.number - len(answer.values)) > 0:
            rest = self._plan(answer.values).checked()
            more = rest.answer(question._replace(number=missing), evidence)
            if more.log_z == -np.inf:
                break
            regrets = np.append(answer.regrets, more.regrets + (answer.total - more.total))
            rows = np.vstack([answer.values, more.values])
            answer = answer._replace(values=rows, regrets=regrets)
        return answer


def for_marginal_map(part: Part, settings: Settings) -> Node:
    """Sum the others out first, and then maximise. If that doesn't fit, the joint still may."""
    engine = estimate(_with_subjects_last, with_late_subjects(part, settings))
    if engine.refusal and len(part.question.subjects) <= MAX_SCOPE:
        tree = through_joint(part, settings, "auto")
        return engine if tree.refusal else tree
    return masked(engine)


def with_late_subjects(part: Part, settings: Settings) -> Problem:
    """The part's problem, in which its subjects and all that they determine are maximised over."""
    pruned = part.pruned.arc_consistent()
    chosen = np.isin(np.arange(len(pruned.free)), part.numbers(part.question.subjects))
    return Problem(pruned, settings, late=with_determined(pruned, chosen))


def _with_subjects_last(problem: Problem) -> Node:
    problem.check_room(schedule_bytes(problem.pruned))
    order = find_order(problem.pruned, Strategy(), problem.late)
    engine = BucketTree(Problem(problem.pruned, problem.settings, None, order, problem.late))
    return engine.because("only elimination can sum some variables and maximise the others")
