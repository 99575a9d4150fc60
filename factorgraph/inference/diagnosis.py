"""A diagnostician's questions: what to test next, which finding matters, which number matters."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph.choice.planner import Planner
from factorgraph.errors import ModelError, TooExpensive, attempt
from factorgraph.graph.lookup import Selection
from factorgraph.inference.factor_selection import select
from factorgraph.inference.inquiry import Inquiry
from factorgraph.inference.retraction import retracted
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.labels import Label, Name
from factorgraph.util.progress import Progress


def mutual_information(inquiry: Inquiry, targets: Ints, tests: Ints | None) -> dict[Name, float]:
    graph = inquiry.graph
    if not len(targets):
        raise ModelError("mutual_information needs at least one target")
    if tests is None:
        is_open = (inquiry.evidence.states[graph.visible] < 0) & ~np.isin(graph.visible, targets)
        tests = graph.visible[is_open]
    prior = inquiry.marginal(int(targets[0])) if len(targets) == 1 else inquiry.joint(targets)
    nats = np.zeros(len(tests))
    if len(tests) and np.count_nonzero(prior) > 1:
        nats = _information(inquiry, targets, prior, tests)
    ranking = (-nats).argsort(kind="stable")
    return dict(zip(graph.named(tests[ranking]), nats[ranking].tolist(), strict=True))


def _information(inquiry: Inquiry, targets: Ints, prior: Floats, tests: Ints) -> Floats:
    """I(T; X) = sum_s p(s) KL(p(X | s) || p(X)). Observing T = s gives p(X | s) for every X."""
    graph = inquiry.graph
    cells, shape = graph.spans(tests), graph.sizes[targets].tolist()
    states: list[int] = prior.nonzero()[0].tolist()

    def given(cell: int) -> Inquiry:
        evidence = inquiry.evidence
        for t, size, state in zip(
            targets.tolist(), shape, np.unravel_index(cell, shape), strict=True
        ):
            evidence = evidence.among(graph, t, np.arange(size) == state)
        return inquiry.given(evidence)

    work = len(states) * given(states[0]).tree_for(Question("marginals", np.sort(tests))).effort
    what = f"{len(states):,} passes, one for each state of the target,"
    inquiry.task.settings.check(what, work, 32.0 * len(states) * len(cells))
    with Progress("ranking", len(states)) as progress:
        conditional = np.array([given(s).marginals(tests)[cells] for s in progress.each(states)])
    terms = prior[states] @ _divergence(conditional, prior[states] @ conditional)
    return np.add.reduceat(terms, offsets(graph.sizes[tests])[:-1])


def _divergence(p: Floats, q: Floats) -> Floats:
    """p log(p / q) - p + q, which sums to the KL divergence and is never negative.

    Where p and q nearly agree, log1p keeps the digits. So independence gives 1e-32, not 1e-16.
    """
    with np.errstate(all="ignore"):
        near = np.abs(p - q) < q / 2
        log_ratio = np.where(near, np.log1p((p - q) / q), np.log(p) - np.log(q))
        terms = np.where((p > 0) & (q > 0), p * log_ratio, 0.0) - (p - q)
    return np.maximum(terms, 0.0)


def evidence_impact(inquiry: Inquiry, t: int) -> dict[int, Floats]:
    """Variable -> the marginal of t without the evidence on that variable.

    Most findings can be retracted all at once. Each of the others takes a plan of its own.
    """
    graph, evidence = inquiry.graph, inquiry.evidence
    inquiry.marginal(t)  # Impossible evidence is an error here, as in any query.
    findings = ((evidence.states >= 0) | evidence.weighted(graph)).nonzero()[0].tolist()
    together = attempt(retracted, inquiry, t, findings)
    found = {} if isinstance(together, TooExpensive) else together
    with Progress("retracting", len(findings)) as progress:
        return {
            v: found[v] if v in found else _without(inquiry, t, v) for v in progress.each(findings)
        }


def _without(inquiry: Inquiry, t: int, v: int) -> Floats:
    task, evidence = inquiry.task, inquiry.evidence.without(inquiry.graph, v)
    query = task.query and Question("marginals", np.array([t]))
    inquiry.question = None  # A refusal from here on is not about its own plan.
    unsliced = np.zeros_like(task.sliced)
    task = dataclasses.replace(
        task, engine="auto", order="auto", sliced=unsliced, query=query, assumed=evidence
    )
    return Inquiry(Planner(task), evidence).marginal(t).copy()


def sensitivity(
    inquiry: Inquiry, target: Name, label: Label, factors: Selection | Iterable[Selection]
) -> Any:
    """The derivative is the covariance of "target = label" with "this cell is selected".

    That is p (1 - p) (counts given the label - counts given any other), which keeps its digits
    however near p is to 0 or to 1.
    """
    frozen, evidence = inquiry.graph, inquiry.evidence
    t = frozen.variables.find(target)
    chosen = np.arange(frozen.sizes[t]) == frozen.variables.states[t].find(label, target)
    selected = select(frozen, factors)
    prior = inquiry.marginal(t)
    variance = prior[chosen].sum() * prior[~chosen].sum()
    if not variance:
        return selected.shaped(np.zeros(selected.request.size))
    with_it, without_it = (
        inquiry.given(evidence.among(frozen, t, states)).counts(selected.request)
        for states in (chosen, ~chosen)
    )
    return selected.shaped(variance * (with_it - without_it))
