"""A refusal as the user gets it: with the refused plan, and the calls that do work on the model.

Each call gets a brief look, with no search for a better order, and if that is promising it is
planned as it would be. One that takes a time limit gets a brief run. So a call that is named is in
reach, and one that is not may still be.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from factorgraph.choice.form import Form
from factorgraph.choice.planner import Planner
from factorgraph.choice.race import Race
from factorgraph.choice.table_planner import TablePlanner
from factorgraph.choice.task import Asker, Task
from factorgraph.engines import ENGINES
from factorgraph.engines.answers import Answer
from factorgraph.engines.catalogue import is_exact, need_exact
from factorgraph.engines.gibbs.engine import Gibbs
from factorgraph.engines.node import Node, Refused
from factorgraph.errors import ModelError, TooExpensive, advise, attempt
from factorgraph.inference.inquiry import Inquiry
from factorgraph.planning.question import LOG_Z, MAP, SAMPLE, Known, Question, all_marginals
from factorgraph.planning.simplification import Simplifier

# The calls that put just one question to the plan, so that any engine which takes it will do.
_OF_ONE_QUESTION = {
    "log_z",
    "marginal",
    "marginals",
    "marginal_array",
    "expected_counts",
    "map",
    "joint",
    "sample",
}
_MOST_SAMPLED_CELLS = 1000


class Planned:
    """The base of `Plan`, through which the classes that a plan makes find its planner."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner


def planner_of(plan: Planned) -> Planner:
    return plan._planner


def with_plan(error: TooExpensive, plan: Planned, question: Question | None) -> TooExpensive:
    """Turn the refused node that the error may carry into a plan for the refused question."""
    if question is None:
        error.plan = None
    elif isinstance(tree := error.plan, Node):
        planner = planner_of(plan).showing(tree, question)
        shown = plan if planner is planner_of(plan) else type(plan)(planner)
        error.plan = None if isinstance(tree.lead, Refused) else shown
    return error


def advise_plan(error: TooExpensive, task: Task) -> None:
    """Name the options with which `plan` would have worked."""

    def works(task: Task) -> bool:
        return _looks_cheap(task, task.question, task.known) and _is_sure(Planner(task).own)

    def calls() -> Iterator[str]:
        for question in _narrower(task, task.known, lambda q: works(replace(task, query=q))):
            names = list(task.graph.named(question.subjects))
            yield f"query={names if question.is_narrow(task.graph) else question.query!r}"
        yield from _other_engines(task, task.question.query, works)

    advise(error, partial(_sentence, calls))


def advise_query(error: TooExpensive, asker: Asker, asked: Question | None, call: str) -> None:
    """Name the queries that the same posterior can answer, and engines that can answer `call`."""
    task, graph = asker.task, asker.task.graph

    def works(task: Task, question: Question) -> bool:
        fresh = Asker(task, asker.evidence)
        if not _looks_cheap(task, question, fresh.known):
            return False
        tree = Planner(task).choose(question, fresh)
        return _is_sure(tree) and tree.work(question) <= task.settings.work_limit

    @cache
    def first_bounds() -> Answer | None:
        return _brief_answer(asker, LOG_Z)

    def meets_an_assignment() -> bool:
        if not graph.has_zeros and not graph.factors.kinds:
            return True
        return (found := first_bounds()) is not None and found.log_z - found.gap_below > -np.inf

    def works_instead(question: Question, other: Task) -> bool:
        return works(other, question) and (other.engine != Gibbs.name or meets_an_assignment())

    def past_exact(asked: Question) -> Iterator[str]:
        if not asked.sums:
            if not graph.factors.kinds and _brief_answer(asker, MAP):
                yield "map(time_limit=10)"
        elif asked.query != "marginal_map":
            if (found := first_bounds()) and found.gap:
                yield "log_z_bounds(time_limit=10)"
        elif _brief_answer(asker, asked._replace(number=1)):
            yield "marginal_map(names, time_limit=10)"
        elif graph.sizes[asked.subjects].prod(dtype=float) <= _MOST_SAMPLED_CELLS and works_instead(
            asked._replace(query="joint"), replace(task, engine=Gibbs.name, order="auto")
        ):
            yield "joint(names) with engine='gibbs', which is approximate"

    def calls() -> Iterator[str]:
        for question in _narrower(task, asker.known, partial(works, task)):
            if question.is_narrow(graph):
                yield f"marginal({graph.named(question.subjects)[0]!r})"
            else:
                yield "sample(1)" if question.query == "sample" else f"{question.query}()"
        if task.is_automatic and asked is not None and call:
            yield from past_exact(asked)
        if asked is not None and call in _OF_ONE_QUESTION:
            yield from _other_engines(task, asked.query, partial(works_instead, asked))

    advise(error, partial(_sentence, calls))


def _sentence(calls: Callable[[], Iterator[str]]) -> str:
    found = "; ".join(calls())
    return found and f". In reach on this model: {found}"


def _narrower(task: Task, known: Known, works: Callable[[Question], bool]) -> Iterator[Question]:
    """The marginal of at most one variable, and the other common queries, if they work."""
    singles = (Question("marginals", np.array([v])) for v in _likely_variables(task, known))
    yield from itertools.islice(filter(works, singles), 1)
    yield from filter(works, (LOG_Z, SAMPLE, all_marginals(task.graph)))
    if not task.graph.factors.kinds and works(MAP):  # Gates would need a form with larger tables.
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


def _other_engines(task: Task, query: str, works: Callable[[Task], bool]) -> Iterator[str]:
    """The engine "auto" if another was named, and any approximate one that has this query."""
    if task.engine != "auto" and works(replace(task, engine="auto")):
        yield "engine='auto'"
    if task.graph.factors.kinds and query == "map":
        return
    for name, engine in ENGINES.items():
        is_able = engine.can("marginals" if query == "log_z" else query)
        is_other = is_able and not engine.exact and name != task.engine
        if is_other and works(replace(task, engine=name, order="auto")):
            yield f"engine={name!r}, which is approximate"


def _brief_answer(asker: Asker, question: Question) -> Answer | None:
    """What "auto" has to show after a little work, if anything."""
    inquiry = Inquiry(Planner(replace(asker.task, engine="auto", order="auto")), asker.evidence)
    question = question._replace(budget=asker.task.settings.costs.brief_bounding)
    with contextlib.suppress(TooExpensive, ModelError):
        return inquiry.run(inquiry.tree_for(question), question)
    return None


def _is_sure(tree: Node) -> bool:
    """Whether a tree will answer, however a search in it fares."""
    races = [node for node in tree.walk() if isinstance(node, Race)]
    if races:
        return not tree.refusal and all(_is_sure(race.fallback) for race in races)
    return not tree.refusal and not tree.is_metered


def _looks_cheap(task: Task, question: Question, known: Known) -> bool:
    settings = task.settings.but(restarts=0)
    task = replace(task, settings=settings)

    def look() -> Node | None:
        for query in {question.query, task.question.query} - {"log_z"}:
            need_exact(task.engine, query)
        form = Form(task)
        if not form.suits(question, known):
            return None
        if not is_exact(task.engine):  # Its cost doesn't grow with the width.
            return form.planned_whole()
        tables = TablePlanner(form, known, reused=task.assumed is None and known is task.known)
        return tables.cheaper_than(settings.work_limit, question, settings.costs.brief_planning)

    with contextlib.suppress(ModelError):
        return isinstance(attempt(look), Node)
    return False
