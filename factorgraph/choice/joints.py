"""Engines for joints and marginal MAP, which can use no order that was found for other queries."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.catalogue import is_exact
from factorgraph.engines.estimates import able_to, estimate, named_or_cheapest
from factorgraph.engines.junction_tree.elimination import BucketTree
from factorgraph.engines.node import Node, Refused
from factorgraph.engines.search.engine import Search
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.planning.determined import with_determined
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.part import Part
from factorgraph.planning.plan_sizes import schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.settings import Settings
from factorgraph.reductions.base import Reduced
from factorgraph.reductions.derived import Joint
from factorgraph.reductions.masking import masked


def for_joint(part: Part, settings: Settings, named: str) -> Node:
    """By tables, whichever exact engine was named. Only "search" goes on if those are refused."""
    if not is_exact(named):  # It counts how often it meets each joint state.
        return masked(named_or_cheapest(named, Problem(part.pruned, settings)))
    tree = through_joint(part, settings, "auto")
    return through_joint(part, settings, named) if tree.refusal and named == Search.name else tree


def through_joint(part: Part, settings: Settings, name: str) -> Node:
    """A tree that answers the part's question from the joint table of its subjects."""
    question = part.question.about(part.numbers(part.question.subjects))
    joint = attempt(Joint, part.frozen, question, settings)
    if isinstance(joint, TooExpensive):
        return Refused(name, joint.args[0])
    problem = Problem(PrunedGraph(joint.frozen, part.pruned.alive, part.pruned.sliced), settings)
    return Reduced(joint, masked(able_to(joint.asks, named_or_cheapest(name, problem))))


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
