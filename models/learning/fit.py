"""`fit_tables`: maximum likelihood for the tables of any graph or dynamic model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.errors import warn
from factorgraph.graph.factor_graph import frozen_graph, thawed
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.models.dynamic.template import template_of
from factorgraph.models.learning import em, gradients
from factorgraph.models.learning.counters import Counters
from factorgraph.models.learning.counting import InferredRows
from factorgraph.models.learning.dynamic_data import dynamic_data
from factorgraph.models.learning.graph_data import graph_data
from factorgraph.models.learning.idle_rows import without_echoes
from factorgraph.models.learning.objective import Descent, Objective
from factorgraph.models.learning.parameters import Parameters
from factorgraph.models.learning.result import TableFit, annotated
from factorgraph.models.learning.selection import choose, with_own_tables
from factorgraph.models.learning.starts import best_of
from factorgraph.models.reporting import reporter
from factorgraph.util.arrays import Floats, offsets
from factorgraph.util.checks import (
    COUNT,
    FINITE,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE_COUNT,
    Rule,
    is_between,
)
from factorgraph.util.labels import Name


def fit_tables(
    graph: FactorGraph | Dynamic,
    rows: Any,
    tables: Any = None,
    *,
    conditional: bool | None = None,
    l2: float = 0.0,
    tolerance: float = 1e-6,
    max_iterations: int = 500,
    prior: float = 0.0,
    weights: Any = None,
    columns: Iterable[Name] | None = None,
    starts: int = 1,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> TableFit:
    """The tables under which the rows are most probable, in a copy of the graph.

    A Bayesian network is fitted by counting if the rows are complete, and else by EM. Anything
    else, or any fit with `l2`, follows gradients. The graph's own tables are the start, and their
    zeros stay zero.

    Args:
        rows: evidence dicts or a DataFrame, as for `Plan.infer_batch`. What a row leaves out is
            summed over. An HMM also takes sequences of symbols. A `Dynamic` takes sequences, each
            a list of dicts or a DataFrame with a row for each time.
        tables: a factor, a group, a name, or a list of those; by default all that are dense or
            sparse. Each comes back as a dense table.
        conditional: keep each table a distribution of its child, or else of its last variable.
            By default that holds for all tables of a Bayesian network, and in any other graph for
            those that are marked with a "child".
        l2: the weight of the sum of squared log entries, against the summed log-likelihood.
        tolerance: stop when no entry of the loss's gradient is larger.
        prior: a pseudo-count for each cell that is not a zero.
        weights: how many times each row counts.
        columns: those to read, to skip an id, say.
        starts, seed: the best of so many fits is kept; all but the first are from random tables.
        progress: show a bar always (True), never (False), or on a terminal (None).
        options: for `factorgraph.plan`, but for `observed` and `query`.
    """
    FLAG.check(conditional=conditional, progress=progress)
    FINITE.check(l2=l2, prior=prior)
    NOT_NEGATIVE.check(tolerance=tolerance)
    Rule(lambda x: is_between(x, 1), "1 or more").check(max_iterations=max_iterations)
    POSITIVE_COUNT.check(starts=starts)
    COUNT.check(seed=seed)
    if "restarts" in options:
        options["seed"] = seed
    model = _Model(graph, tables, conditional)
    parameters, start = model.parameters, model.holding(model.parameters.start)
    if isinstance(start, Dynamic):
        counters = Counters(parameters, (frozen_graph(start.unroll(t)) for t in (1, 2, 3)), options)
        data = dynamic_data(template_of(start), rows, columns, weights, counters)
    else:
        counters = Counters(parameters, [frozen_graph(start)], options)
        data = graph_data(frozen_graph(start), rows, columns, weights, counters)
    method = "gradients"
    if counters.is_network and not l2:
        method = "counts" if data.is_complete else "em"
    objective = Objective(parameters, data, float(prior), float(l2))
    with reporter(progress) as report:
        descend = partial(
            (gradients if method == "gradients" else em).descend,
            objective,
            tolerance=np.inf if method == "counts" else tolerance,
            max_iterations=max_iterations,
            report=report,
        )
        best = descend(objective.at_start())
        if not data.is_complete or (starts > 1 and method != "counts"):
            best = best_of(descend, objective, best, int(starts), int(seed), tolerance)
        if counters.is_network and any(isinstance(each, InferredRows) for each in data.counters):
            best = without_echoes(objective, best)
    total = best.end.log_likelihood - counters.log_z_of_rounding(parameters.values(best.end.logs))
    return _result(model, best, total, method)


class _Model:
    """A graph, or the two of a dynamic model, with the tables to fit among their values."""

    def __init__(self, given: FactorGraph | Dynamic, tables: Any, conditional: bool | None) -> None:
        if not isinstance(given, FactorGraph | Dynamic):
            raise ModelError(f"expected a FactorGraph or a Dynamic, not {type(given).__name__}")
        graphs = [given.first, given.step] if isinstance(given, Dynamic) else [given]
        prepared = list(map(with_own_tables, graphs, choose(graphs, tables)))
        self._given, self._graphs = given, [frozen for frozen, _ in prepared]
        if conditional is not None and not conditional:
            self._graphs = [_unmarked(*each) for each in prepared]
        self._ptr = offsets(np.array([len(frozen.values) for frozen in self._graphs]))
        starts = np.concatenate([own + self._ptr[i] for i, (_, own) in enumerate(prepared)])
        whole = self._of(self._graphs)
        frozen = frozen_graph(whole.unroll(2) if isinstance(whole, Dynamic) else whole)
        self.parameters = Parameters(frozen, starts, conditional)

    def holding(self, logs: Floats) -> FactorGraph | Dynamic:
        """The model with these parameters."""
        values = np.split(self.parameters.values(logs, as_given=True), self._ptr[1:-1])
        return self._of(list(map(FrozenGraph.with_values, self._graphs, values)))

    def _of(self, parts: list[FrozenGraph]) -> FactorGraph | Dynamic:
        graphs = [thawed(frozen).copy() for frozen in parts]
        if isinstance(self._given, Dynamic):
            return Dynamic(graphs[0], graphs[1], template_of(self._given).previous)
        return graphs[0]


def _unmarked(frozen: FrozenGraph, starts: Any) -> FrozenGraph:
    """Without the "child" marks of these tables, which are about to become any potentials."""
    graph, fitted = thawed(frozen).copy(), np.isin(frozen.starts, starts)
    for f in filter(fitted.__getitem__, frozen.children):
        del graph.factor(f).attrs["child"]
    return frozen_graph(graph)


def _result(model: _Model, best: Descent, log_likelihood: float, method: str) -> TableFit:
    end = best.end
    if not best.converged:
        warn(
            f"fit_tables stopped after {len(best.history)} iterations with a gradient of "
            f"{np.abs(end.slope).max():.2g}; raise max_iterations, tolerance, prior or l2"
        )
    fit = TableFit(model.holding(end.logs), log_likelihood, best.converged, best.history)
    return annotated(fit, method, model.parameters, end.counts)
