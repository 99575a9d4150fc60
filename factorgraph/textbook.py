"""Inference as the textbook states it, in plain Python on Tables: to read, and to test against.

It is for small graphs, and shares no algorithm with the engines. The tables here store their
entries as logs, so that no long product vanishes; their algebra is that of any Table.

See Kschischang, Frey and Loeliger (2001), "Factor graphs and the sum-product algorithm", and
Koller and Friedman (2009), Probabilistic Graphical Models, chapters 9, 11 and 13.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from factorgraph.errors import ImpossibleEvidence, ModelError, warn
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.evidence import as_evidence
from factorgraph.graph.factor_graph import FactorGraph, frozen_graph
from factorgraph.graph.log_table import ONE, LogTable
from factorgraph.graph.table import Table
from factorgraph.graph.table_input import as_floats, as_logs
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.labels import Label, Name
from factorgraph.util.levelling import check_depth, exact_sum, levelled_stack
from factorgraph.util.table_labels import check_chain_labels

__all__ = ["eliminate", "forward_backward", "max_product", "sum_product", "viterbi"]

_MOST_SWEEPS = 200
_TOLERANCE = 1e-12


def sum_product(graph: FactorGraph, evidence: Mapping[Any, Label] | None = None) -> _Result:
    """Belief propagation. The message from a factor f to its variable x is

        m[f, x](x) = sum over f's other variables y of  f(x, y...) prod_y prod_{g != f} m[g, y](y)

    and the belief of x is the product of the messages that reach it. Without cycles, one sweep to
    a root and back is exact. With cycles, sweeps repeat until the messages settle; the result's
    `exact` is then False, and its log Z is Bethe's estimate.
    """
    factors, level = _factors(graph, evidence)
    bipartite = nx.Graph((f, x) for f in factors for x in f.scope)
    exact = not nx.cycle_basis(bipartite)
    outward = [node for node in nx.dfs_preorder_nodes(bipartite) if isinstance(node, LogTable)]
    message = {(f, x): ONE for f in factors for x in f.scope}

    def gathered(f: LogTable, variables: Iterable[Name]) -> LogTable:
        """f times what these variables have heard from their other factors."""
        return f * _product(message[g, y] for y in variables for g in bipartite[y] if g is not f)

    for _ in range(_MOST_SWEEPS):
        before = dict(message)
        for f in outward[::-1] + outward:
            for x in f.scope:
                others = [y for y in f.scope if y != x]
                message[f, x] = gathered(f, others).sum_out(others).normalize()
        if exact or all(np.allclose(message[e], before[e], 0, _TOLERANCE) for e in message):
            break
    else:
        warn("textbook.sum_product did not converge")

    belief = {x: _product(message[f, x] for f in bipartite[x]) for x in graph.variables}
    z_factors = _product(gathered(f, f.scope).total() for f in factors)
    z_variables = _product(belief[x].total() for x in belief)
    z_edges = _product(belief[x].total() for _, x in message)
    z = z_factors * z_variables / z_edges
    return _Result(graph, evidence, z, level, lambda x: belief[x], exact)


def eliminate(graph: FactorGraph, evidence: Mapping[Any, Label] | None = None) -> _Result:
    """Variable elimination: multiply the tables that hold a variable, sum it out, and go on.

    It is exact on any graph. Each marginal takes one more pass, which leaves its variable in.
    """
    factors, level = _factors(graph, evidence)
    order = _min_degree_order(factors)

    def keeping(*kept: Name) -> LogTable:
        tables = factors
        for x in order:
            if x not in kept:
                bucket = _product(t for t in tables if x in t.scope)
                tables = [t for t in tables if x not in t.scope] + [bucket.sum_out([x])]
        return _product(tables)

    return _Result(graph, evidence, keeping(), level, keeping, exact=True)


def max_product(graph: FactorGraph, evidence: Mapping[Any, Label] | None = None) -> Assignment:
    """A most probable assignment: eliminate with max in place of sum, then trace back.

    It is exact on any graph. On a tree, the tables that it makes are max-product's messages.
    """
    tables, _ = _factors(graph, evidence)
    buckets = []
    for x in _min_degree_order(tables):
        buckets.append(_product(t for t in tables if x in t.scope))
        tables = [t for t in tables if x not in t.scope] + [buckets[-1].max_out([x])]
    log_score = _product(tables).log()
    if log_score == -math.inf:
        raise _impossible(graph, evidence)
    _mind_rounding(log_score)

    best: dict[Name, Label] = {}
    for bucket in reversed(buckets):  # all its variables but one are chosen by now
        best |= bucket.reduce(best).argmax()
    frozen = frozen_graph(graph)
    states = frozen.states_of(best, "an assignment")
    score = graph.log_score(best)
    if -score >= frozen.cost_bound:
        from factorgraph.choice.cost_bound import no_solution

        raise no_solution(frozen, as_evidence(frozen, evidence))
    return Assignment(frozen, frozen.variables.index, states, score, upper_bound=score)


def forward_backward(unary: ArrayLike, pairwise: ArrayLike) -> tuple[float, Floats]:
    """Log Z and the marginals, (K, C), of one chain of log scores, as `infer_chain` takes them.

    alpha[k](j) = unary[k](j) + log sum_i exp(alpha[k - 1](i) + pairwise[k - 1](i, j))
    beta[k](i) = log sum_j exp(pairwise[k](i, j) + unary[k + 1](j) + beta[k + 1](j))
    """
    unary, pairwise, level = _chain(unary, pairwise)
    alpha = unary.copy()
    beta = np.zeros_like(unary)
    for k in range(1, len(unary)):
        alpha[k] += np.logaddexp.reduce(alpha[k - 1][:, None] + pairwise[k - 1], axis=0)
    for k in reversed(range(len(unary) - 1)):
        beta[k] = np.logaddexp.reduce(pairwise[k] + unary[k + 1] + beta[k + 1], axis=1)
    log_z = float(np.logaddexp.reduce(alpha[-1]))
    if log_z == -math.inf:
        raise ImpossibleEvidence()
    _mind_rounding(log_z)
    weights = np.exp(alpha + beta - (alpha + beta).max(axis=1, keepdims=True))
    return log_z + level, weights / weights.sum(axis=1, keepdims=True)


def viterbi(unary: ArrayLike, pairwise: ArrayLike) -> tuple[float, Ints]:
    """The best log score of such a chain, and a path, (K,), that has it."""
    unary, pairwise, level = _chain(unary, pairwise)
    best = unary.copy()  # best[k, j]: the best score of a path that ends at k in state j
    for k in range(1, len(unary)):
        best[k] += (best[k - 1][:, None] + pairwise[k - 1]).max(axis=0)
    if best[-1].max() == -math.inf:
        raise ImpossibleEvidence()
    _mind_rounding(best[-1].max())
    path = [best[-1].argmax()]
    for k in reversed(range(len(unary) - 1)):
        path.append((best[k] + pairwise[k][:, path[-1]]).argmax())
    return float(best[-1].max()) + level, np.array(path[::-1])


def _product(tables: Iterable[LogTable]) -> LogTable:
    return math.prod(tables, start=ONE)


def _min_degree_order(tables: list[LogTable]) -> list[Name]:
    """Each time the variable with the fewest neighbours, which then become one another's."""
    neighbours: dict[Name, set[Name]] = defaultdict(set)
    for table in tables:
        for x in table.scope:
            neighbours[x].update(table.scope)
    order = []
    while neighbours:
        order.append(min(neighbours, key=lambda x: len(neighbours[x])))
        clique = neighbours.pop(order[-1]) - {order[-1]}
        for y in clique:
            neighbours[y] = (neighbours[y] | clique) - {order[-1]}
    return order


# ---- from a graph to tables, and from tables to a result


def _factors(graph: FactorGraph, evidence: Any) -> tuple[list[LogTable], float]:
    """The factors reduced by the evidence, and for each variable a table of the states left open.

    Tables on the same variables are multiplied into one, so that they form no cycle. Each is first
    divided by its peak, which might round the others away. The log of those peaks comes second.
    """
    frozen = frozen_graph(graph)
    store, observed = frozen.variables, as_evidence(frozen, evidence)

    def table(scope: tuple[Name, ...], logs: Floats) -> LogTable:
        return LogTable(scope, tuple(store.states[store.index[x]] for x in scope), logs)

    given = frozen.labels_of(observed.states)
    log_allowed = np.where(observed.allowed(frozen), 0.0, -np.inf)
    tables = [table(f.scope, f.log_table).reduce(given) for f in graph.factors]
    tables += [table((x,), log_allowed[frozen.span(v)]) for x, v in store.index.items()]
    merged: dict[frozenset[Name], LogTable] = defaultdict(lambda: ONE)
    peaks = [each.max_out(list(each.scope)) for each in tables]
    for each, peak in zip(tables, peaks, strict=True):
        merged[frozenset(each.scope)] *= each / peak if peak.log() > -math.inf else each
    return list(merged.values()), exact_sum(np.array([peak.log() for peak in peaks]))


def _chain(unary: ArrayLike, pairwise: ArrayLike) -> tuple[Floats, Floats, float]:
    """The checked scores less their peaks, with a table for each step, and the peaks' sum."""
    scores, tables = (as_floats(each) for each in (unary, pairwise))
    length, size = scores.shape if scores.ndim == 2 else (0, 0)
    if not length * size or tables.shape not in ((size, size), (length - 1, size, size)):
        raise ModelError(
            "unary must have the shape (K, C), and pairwise (C, C) or (K - 1, C, C), "
            f"not {scores.shape} and {tables.shape}"
        )
    check_chain_labels(unary, pairwise)
    as_logs(scores, logs=True)
    as_logs(tables, logs=True)
    scores, unary_peaks = levelled_stack(scores)
    steps, step_peaks = levelled_stack(np.broadcast_to(tables, (length - 1, size, size)))
    return scores, steps, exact_sum(np.append(unary_peaks, step_peaks))


class _Result:
    """What `factorgraph.compare` asks of an engine."""

    def __init__(
        self,
        graph: FactorGraph,
        evidence: Any,
        z: LogTable,
        level: float,
        belief: Callable[[Name], LogTable],
        exact: bool,
    ) -> None:
        self.exact = exact
        self._names = list(graph.variables)
        _mind_rounding(z.log())
        self._log_z = z.log() + level
        self._belief = belief
        self._error = _impossible(graph, evidence)

    def log_z(self) -> float:
        """The log of the total weight that agrees with the evidence."""
        return self._log_z

    def marginals(self) -> dict[Name, Table]:
        """Name -> Table for every variable."""
        if self._log_z == -math.inf:
            raise self._error
        return {x: self._belief(x).normalize().plain() for x in self._names}

    def __repr__(self) -> str:
        return f"Result(log Z = {self._log_z:.6g}, {'exact' if self.exact else 'approximate'})"


def _mind_rounding(log_weight: float) -> None:
    """For a weight that is made of tables with peaks of 1."""
    if log_weight > -math.inf:
        check_depth(-log_weight)


def _impossible(graph: FactorGraph, evidence: Any) -> ImpossibleEvidence:
    """The engines find which observations conflict, if the error is ever read."""
    frozen = frozen_graph(graph)
    given = as_evidence(frozen, evidence)

    def explain(brief: bool) -> tuple[dict[Name, Any], bool]:
        from factorgraph.inference import conflicts
        from factorgraph.planning.settings import Settings

        return conflicts.explain(frozen, given, Settings(), brief)

    return ImpossibleEvidence(explain)
