"""`fit_tables`: maximum likelihood for the tables of any graph or dynamic model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from factorgraph import FactorGraph
from factorgraph.errors import warn
from factorgraph.graph.factor_graph import frozen_graph
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.models.dynamic.template import template_of
from factorgraph.models.learning import em, gradients
from factorgraph.models.learning.chains import ChainRows
from factorgraph.models.learning.counters import Counters
from factorgraph.models.learning.counting import CompleteRows
from factorgraph.models.learning.dynamic_data import dynamic_data
from factorgraph.models.learning.graph_data import graph_data
from factorgraph.models.learning.idle_rows import without_echoes
from factorgraph.models.learning.model import Model
from factorgraph.models.learning.objective import Descent, Objective
from factorgraph.models.learning.priors import read_prior
from factorgraph.models.learning.result import TableFit, annotated
from factorgraph.models.learning.starts import best_of
from factorgraph.models.reporting import reporter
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
    rows: Any = None,
    tables: Any = None,
    *,
    conditional: bool | None = None,
    l2: float = 0.0,
    tolerance: float = 1e-6,
    max_iterations: int = 500,
    prior: float | Mapping[Any, Any] = 0.0,
    weights: Any = None,
    likelihoods: Mapping[Any, Any] | None = None,
    columns: Iterable[Name] | None = None,
    starts: int = 1,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> TableFit:
    """The tables under which the rows are most probable, in a copy of the graph.

    A Bayesian network of plain tables is fitted by counting if the rows are complete. With missing
    values or noisy gates it is fitted by EM. Anything else, or any fit with `l2`, follows
    gradients. The graph's own tables are the start, and their zeros stay zero.

    The loss is this, where a share is of its row if the table is conditional, else of the table:

        (-sum weight * log p(row) - sum prior * log share + l2 * sum (log entry)^2) / sum weight

    A gate's prior may be an array with a column for each state of the child. It has a row for each
    parent of a noisy-OR, or for each state of each parent of a noisy-MAX, and then the leak's. In a
    `Dynamic`, a name that both graphs have means both tables.

    Args:
        rows: evidence dicts or a DataFrame, as for `Plan.infer_batch`. What a row leaves out is
            summed over. An HMM also takes sequences of symbols. A `Dynamic` takes sequences, each
            a list of dicts or a DataFrame with a row for each time.
        tables: a factor, a group, a name, or a list of those; by default all but the constraints
            and derived values. A sparse one comes back dense, and a noisy gate stays a gate.
        conditional: keep each table a distribution of its child, or else of its last variable.
            By default that holds for all tables of a Bayesian network, and in any other graph for
            those that are marked with a "child".
        l2: the weight of the sum of squared log entries, against the summed log-likelihood.
        tolerance: stop when no entry of the loss's gradient is larger.
        prior: a pseudo-count for each cell that is not a zero. Or a dict, with keys as in `tables`,
            of a number or an array in the table's shape. A table that it leaves out gets none.
        weights: how many times each row counts.
        likelihoods: name -> weights of the shape (rows, states), with which `rows` may be None. For
            a `Dynamic`, name -> a list with a (times, states) array for each sequence.
        columns: those to read, to skip an id, say.
        starts, seed: the best of so many fits is kept; all but the first are from random tables.
        progress: show a bar always (True), never (False), or on a terminal (None).
        options: for `factorgraph.plan`, but for `observed` and `query`.
    """
    FLAG.check(conditional=conditional, progress=progress)
    FINITE.check(l2=l2)
    NOT_NEGATIVE.check(tolerance=tolerance)
    Rule(lambda x: is_between(x, 1), "1 or more").check(max_iterations=max_iterations)
    POSITIVE_COUNT.check(starts=starts)
    COUNT.check(seed=seed)
    if "restarts" in options:
        options["seed"] = seed
    model = Model(graph, tables, conditional)
    parameters, start, pseudo_counts = model.parameters, model.at_start(), read_prior(model, prior)
    if isinstance(start, Dynamic):
        counters = Counters(parameters, (frozen_graph(start.unroll(t)) for t in (1, 2, 3)), options)
        data = dynamic_data(template_of(start), rows, columns, weights, likelihoods, counters)
    else:
        counters = Counters(parameters, [frozen_graph(start)], options)
        data = graph_data(frozen_graph(start), rows, columns, weights, likelihoods, counters)
    method = "gradients"
    has_gates = any(table.gate for table in parameters.tables)
    if counters.is_network and not l2:
        method = "counts" if data.is_complete and not has_gates else "em"
    objective = Objective(parameters, data, pseudo_counts, float(l2))
    with reporter(progress) as report:
        descend = partial(
            (gradients if method == "gradients" else em).descend,
            objective,
            tolerance=np.inf if method == "counts" else tolerance,
            max_iterations=max_iterations,
            report=report,
        )
        best = descend(objective.at_start())
        if not data.is_complete or has_gates or (starts > 1 and method != "counts"):
            best = best_of(descend, objective, best, int(starts), int(seed), tolerance)
        may_echo = not all(isinstance(each, CompleteRows | ChainRows) for each in data.counters)
        if counters.is_network and may_echo:
            best = without_echoes(objective, best)
    total = best.end.log_likelihood - counters.log_z_of_rounding(parameters.values(best.end.logs))
    return _result(model, best, total, method)


def _result(model: Model, best: Descent, log_likelihood: float, method: str) -> TableFit:
    end = best.end
    if not best.converged:
        warn(
            f"fit_tables stopped after {len(best.history)} iterations with a gradient of "
            f"{np.abs(end.slope).max():.2g}; raise max_iterations, tolerance, prior or l2"
        )
    fit = TableFit(model.holding(end.logs), log_likelihood, best.converged, best.history)
    return annotated(fit, method, model.parameters, end.counts)
