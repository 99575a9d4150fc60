"""A diagnostician's questions: what to test next, which finding matters, which number matters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph.graph.lookup import Selection
from factorgraph.graph.table import Table
from factorgraph.inference.factor_selection import select
from factorgraph.inference.posterior_counts import table_counts
from factorgraph.planning.question import Question
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.labels import Label, Name
from factorgraph.util.progress import Progress

if TYPE_CHECKING:
    from factorgraph.inference.posterior import Posterior


def mutual_information(
    posterior: Posterior, target: Name, names: Iterable[Name] | None
) -> dict[Name, float]:
    frozen = posterior._frozen
    t = frozen.variables.find(target)
    if names is None:
        tests = frozen.visible[
            (posterior._evidence.states[frozen.visible] < 0) & (frozen.visible != t)
        ]
    else:
        tests = posterior._subset("mutual_information", names)
    prior = posterior._marginal(t)
    nats = np.zeros(len(tests))
    if len(tests) and np.count_nonzero(prior) > 1:
        nats = _information(posterior, t, prior, tests)
    ranking = (-nats).argsort(kind="stable")
    return dict(zip(frozen.named(tests[ranking]), nats[ranking].tolist(), strict=True))


def _information(posterior: Posterior, t: int, prior: Floats, tests: Ints) -> Floats:
    """I(T; X) = sum_s p(s) KL(p(X | s) || p(X)). Observing T = s gives p(X | s) for every X."""
    frozen = posterior._frozen
    cells = frozen.spans(tests)
    states: list[int] = prior.nonzero()[0].tolist()

    def given(state: int) -> Posterior:
        return posterior._given(
            posterior._evidence.among(frozen, t, np.arange(len(prior)) == state)
        )

    route = given(states[0])._routes.route(Question("marginals", np.sort(tests)))
    what = f"{len(states):,} passes, one for each state of the target,"
    posterior._settings.check(what, len(states) * route.effort, 32.0 * len(states) * len(cells))
    with Progress("ranking", len(states)) as progress:
        conditional = np.array([given(s)._marginals(tests)[cells] for s in progress.each(states)])
    terms = prior[states] @ _divergence(conditional, prior[states] @ conditional)
    return np.add.reduceat(terms, offsets(frozen.sizes[tests])[:-1])


def _divergence(p: Floats, q: Floats) -> Floats:
    """p log(p / q) - p + q, which sums to the KL divergence and is never negative.

    Where p and q nearly agree, log1p keeps the digits. So independence gives 1e-32, not 1e-16.
    """
    with np.errstate(all="ignore"):
        near = np.abs(p - q) < q / 2
        log_ratio = np.where(near, np.log1p((p - q) / q), np.log(p) - np.log(q))
        terms = np.where((p > 0) & (q > 0), p * log_ratio, 0.0) - (p - q)
    return np.maximum(terms, 0.0)


def evidence_impact(posterior: Posterior, target: Name) -> dict[Name, Table]:
    frozen, evidence = posterior._frozen, posterior._evidence
    t = frozen.variables.find(target)
    posterior._marginal(t)  # impossible evidence is an error here, as in any query
    findings = ((evidence.states >= 0) | evidence.weighted(frozen)).nonzero()[0]
    found = {}
    with Progress("retracting", len(findings)) as progress:
        for v in progress.each(findings.tolist()):
            without = posterior._plan._for_marginal(t, evidence.without(frozen, v))
            found[frozen.variables.names[v]] = without.marginal(target)
    return found


def sensitivity(
    posterior: Posterior, target: Name, label: Label, factors: Selection | Iterable[Selection]
) -> Any:
    """The derivative is the covariance of "target = label" with "this cell is selected".

    That is p (1 - p) (counts given the label - counts given any other), which keeps its digits
    however near p is to 0 or to 1.
    """
    frozen, evidence = posterior._frozen, posterior._evidence
    t = frozen.variables.find(target)
    chosen = np.arange(frozen.sizes[t]) == frozen.variables.states[t].find(label, target)
    selected = select(frozen.source, factors)
    prior = posterior._marginal(t)
    variance = prior[chosen].sum() * prior[~chosen].sum()
    if not variance:
        return selected.shaped(np.zeros(selected.request.size))
    with_it, without_it = (
        table_counts(posterior._given(evidence.among(frozen, t, states)), selected.request)
        for states in (chosen, ~chosen)
    )
    return selected.shaped(variance * (with_it - without_it))
