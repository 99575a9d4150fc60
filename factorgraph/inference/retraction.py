"""A target's marginal without each finding in turn, from one pass for each of the target's states.

Retracting the finding on v multiplies the weight of every joint state by a ratio: what v's tables
give when summed over v, to what they give as it was found. So

    p(t | the other findings) is proportional to p(t | all findings) E[ratio | t, all findings].

The ratio depends only on v and its unobserved neighbours. Where one factor has all of those, that
factor's belief gives the expectation. This is fast retraction: Cowell and Dawid (1992), "Fast
retraction of evidence in a probabilistic expert system".
"""

from __future__ import annotations

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.inference.inquiry import Inquiry
from factorgraph.kernels.ragged import transposed
from factorgraph.planning.question import Request
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.magnitudes import is_steep
from factorgraph.util.progress import Progress

_MOST_LOG_RATIO = 200.0  # Past this, a belief that underflows to 0 could still count.


def retracted(inquiry: Inquiry, t: int, findings: list[int]) -> dict[int, Floats]:
    """For those findings that suit this method, if they outnumber the passes that it takes."""
    graph, evidence, prior = inquiry.graph, inquiry.evidence, inquiry.marginal(t)
    states = prior.nonzero()[0].tolist()
    if len(findings) <= 3 * len(states):
        return {}
    around = transposed(graph.scopes, len(graph.sizes))
    ratios = {v: found for v in findings if (found := _ratio(graph, evidence, v, around.row(v)))}
    ratios.pop(t, None)
    if len(ratios) <= 3 * len(states):
        return {}
    factors = np.unique([f for f, _ in ratios.values()])
    ptr = offsets(graph.cells[factors])
    starts = ptr[factors.searchsorted([f for f, _ in ratios.values()])].tolist()
    weights = np.zeros((len(ratios), len(prior)))
    with Progress("retracting", len(states)) as progress:
        for s in progress.each(states):
            given = inquiry.given(evidence.among(graph, t, np.arange(len(prior)) == s))
            beliefs = given.counts(Request(factors, ptr[:-1], int(ptr[-1])))
            for i, (_, ratio) in enumerate(ratios.values()):
                weights[i, s] = prior[s] * (beliefs[starts[i] :][: len(ratio)] @ ratio)
    return dict(zip(ratios, weights / weights.sum(axis=1, keepdims=True), strict=True))


def _ratio(
    graph: FrozenGraph, evidence: Evidence, v: int, factors: Ints
) -> tuple[int, Floats] | None:
    """A factor that has all of v's unobserved neighbours, and the ratio at each of its cells.

    None if there is no such factor, if a table is steep, or if the finding rules out what would
    else have weight.
    """
    scopes = {f: graph.scopes.row(f).tolist() for f in factors.tolist()}
    if not scopes or not graph.factors.kinds.keys().isdisjoint(scopes):
        return None
    free = {
        f: [u for u in scope if u == v or evidence.states[u] < 0] for f, scope in scopes.items()
    }
    host = max(free, key=lambda f: len(free[f]))
    if not all({*each} <= {*free[host]} for each in free.values()):
        return None
    axes = scopes[host]
    logs = np.zeros([1] * len(axes))
    for f, scope in scopes.items():
        at = tuple(slice(None) if u in free[f] else evidence.states[u] for u in scope)
        table = graph.factors.table(f, graph.sizes)[at]
        if is_steep(table):
            return None
        table = table.transpose(np.argsort([axes.index(u) for u in free[f]]))
        logs = logs + table.reshape([graph.sizes[u] if u in free[f] else 1 for u in axes])
    finding = np.zeros(graph.sizes[v])
    if evidence.states[v] >= 0:
        finding[np.arange(len(finding)) != evidence.states[v]] = -np.inf
    if len(evidence.log_weights):
        finding += evidence.log_weights[graph.span(v)]
    axis = axes.index(v)
    found = logs + finding.reshape([-1 if u == v else 1 for u in axes])
    without, within = (np.logaddexp.reduce(each, axis, keepdims=True) for each in (logs, found))
    with np.errstate(invalid="ignore"):
        log_ratio = np.where(without == -np.inf, 0.0, without - within)
    if np.abs(log_ratio).max() > _MOST_LOG_RATIO:
        return None
    return host, np.broadcast_to(np.exp(log_ratio), graph.sizes[axes].tolist()).ravel()
