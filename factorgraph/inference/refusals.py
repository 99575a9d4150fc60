"""A refusal as the user gets it: with the refused plan, and the calls that do work on the model.

Each call is tried by a brief look, with no search for a better order. So a call that is named is in
reach, and one that is not may still be.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from factorgraph.choice.form import Form
from factorgraph.choice.kept import fits
from factorgraph.choice.planner import Planner
from factorgraph.choice.tables import Tables
from factorgraph.choice.task import Task
from factorgraph.engines import ENGINES
from factorgraph.engines.node import Node, Refused
from factorgraph.errors import ModelError, TooExpensive, advise, attempt
from factorgraph.planning.question import LOG_Z, MAP, SAMPLE, Known, Question, all_marginals
from factorgraph.planning.simplification import Simplifier


class Planned:
    """The base of `Plan`, through which the classes that a plan makes find its planner."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner


def planner_of(plan: Planned) -> Planner:
    return plan._planner


def with_plan(error: TooExpensive, plan: Planned, question: Question) -> TooExpensive:
    """Turn the refused node that the error may carry into a plan that describes it."""
    if isinstance(tree := error.plan, Node):
        planner = planner_of(plan).showing(tree, question)
        shown = plan if planner is planner_of(plan) else type(plan)(planner)
        error.plan = None if isinstance(tree.lead, Refused) else shown
    return error


def advise_plan(error: TooExpensive, task: Task) -> None:
    """Name the options with which `plan` would have worked."""

    def calls() -> Iterator[str]:
        for question in _narrower(task, task.known):
            other = dataclasses.replace(task, query=question)
            if _is_in_reach(other, question, other.known):
                names = list(task.graph.named(question.subjects))
                yield f"query={names if len(names) == 1 else question.query!r}"
        yield from _other_engines(task, task.question, task.known, task.question.query)

    advise(error, partial(_sentence, calls))


def advise_query(error: TooExpensive, task: Task, known: Known, asked: Question, call: str) -> None:
    """Name the queries that the same posterior can answer, and engines that can answer `call`."""

    def calls() -> Iterator[str]:
        for question in _narrower(task, known):
            if question.query != "sample" and _is_in_reach(task, question, known):
                names = task.graph.named(question.subjects)
                yield f"marginal({names[0]!r})" if len(names) == 1 else f"{question.query}()"
        if task.is_automatic and not task.graph.with_zeros.any() and not task.graph.factors.kinds:
            yield from ["map(time_limit=10)"] * (call == "map" and _can_search(task))
        yield from _other_engines(task, asked, known, call)

    advise(error, partial(_sentence, calls))


def _sentence(calls: Callable[[], Iterator[str]]) -> str:
    found, marginals = [], 0
    for call in calls():
        is_one = call.startswith(("marginal(", "query=["))
        marginals += is_one
        if not is_one or marginals == 1:
            found.append(call)
    return f". In reach on this model: {'; '.join(found)}" if found else ""


def _narrower(task: Task, known: Known) -> Iterator[Question]:
    yield from (Question("marginals", np.array([v])) for v in _likely_variables(task, known))
    yield from (LOG_Z, SAMPLE, all_marginals(task.graph))
    if not task.graph.factors.kinds:  # Gates would need another form, with larger tables.
        yield MAP


def _likely_variables(task: Task, known: Known) -> list[int]:
    """One with no ancestors, one away from the busiest, and the first that is not observed."""
    form = attempt(Form, task)
    unobserved = task.graph.visible[(~known.sliced & (known.states < 0))[task.graph.visible]]
    if isinstance(form, TooExpensive) or not len(unobserved):
        return []
    frozen, known = form.frozen, known._replace(open=np.zeros_like(known.open))
    simplifier = Simplifier(frozen, known.on(frozen), lenient=True)
    summed = simplifier.part(LOG_Z).summed[::-1]
    degrees = np.bincount(frozen.scopes.items, minlength=len(frozen.sizes))
    busiest = simplifier.part(Question("marginals", unobserved[[degrees[unobserved].argmax()]]))
    choices = summed[np.isin(summed, unobserved)], unobserved[~busiest.has(unobserved)], unobserved
    return list(dict.fromkeys(int(each[0]) for each in choices if len(each)))


def _other_engines(task: Task, question: Question, known: Known, call: str) -> Iterator[str]:
    """ "auto" if another engine was named, and an approximate one if it has the call."""
    query = {"marginal": "marginals", "marginal_array": "marginals"}.get(call, call)
    query = {"factor_marginal": "expected_counts", "log_z": "marginals"}.get(query, query)
    automatic = dataclasses.replace(task, engine="auto")
    if task.engine != "auto" and _is_in_reach(automatic, question, known):
        yield "engine='auto'"
    for name, engine in ENGINES.items():
        if not engine.exact and name != task.engine and engine.can(query):
            other = dataclasses.replace(task, engine=name, order="auto")
            if not Planner(other).own.refusal and not (task.graph.factors.kinds and query == "map"):
                yield f"engine={name!r}, which is approximate"


def _can_search(task: Task) -> bool:
    return not Planner(dataclasses.replace(task, engine="search")).own.refusal


def _is_in_reach(task: Task, question: Question, known: Known) -> bool:
    if question.query in ("expected_log_weight", "trace"):
        return False
    settings = task.settings.but(restarts=0)
    task = dataclasses.replace(task, settings=settings)

    def look() -> Any:
        form = Form(task)
        if form.lowered is not None and not fits(form.lowered, question, known):
            return None
        tables = Tables(form, known, reused=task.assumed is None and known is task.known)
        return tables.cheaper_than(settings.work_limit, question, settings.costs.brief_planning)

    with contextlib.suppress(ModelError):
        return isinstance(attempt(look), Node)
    return False
