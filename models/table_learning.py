"""Maximum likelihood for the tables of any graph."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph import (
    EvidenceError,
    Factor,
    FactorGraph,
    FactorGraphWarning,
    FactorGroup,
    ModelError,
    Plan,
    plan,
)
from factorgraph._pickling import reduced
from factorgraph.errors import warn
from factorgraph.graph.lookup import is_several
from factorgraph.util.checks import FINITE, FLAG, POSITIVE, Rule, is_between


class TableFit(NamedTuple):
    """The fitted `graph`, the rows' total `log_likelihood` in it, and each iteration's loss."""

    graph: FactorGraph
    log_likelihood: float
    converged: bool
    history: list[float]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


def fit_tables(
    graph: FactorGraph,
    rows: Any,
    tables: Any = None,
    *,
    conditional: bool = False,
    l2: float = 0.0,
    tolerance: float = 1e-6,
    max_iterations: int = 500,
    **options: Any,
) -> TableFit:
    """Minimise (-sum_rows log p(row) + l2 * sum of squared log entries) / rows, by L-BFGS.

    It starts from the graph's own tables, whose zeros stay zero, and leaves the graph unchanged.
    A step costs one inference per row and one without evidence, all on one plan.

    Args:
        rows: as for `Plan.infer_batch`. What a row leaves out is summed over.
        tables: a factor, a group, a name, or a list of those; by default all that are dense or
            sparse. Each comes back as a dense table.
        conditional: keep each table summing to 1 along its last axis, as in a Bayesian network.
        tolerance: stop when no entry of the gradient is larger.
        options: for `factorgraph.plan`, but for `observed` and `query`.
    """
    from scipy.optimize import minimize

    FLAG.check(conditional=conditional)
    FINITE.check(l2=l2)
    POSITIVE.check(tolerance=tolerance)
    Rule(lambda x: is_between(x, 1), "1 or more").check(max_iterations=max_iterations)
    if "query" in options:
        raise ModelError(
            "fit_tables takes no query=: it needs the counts of the tables that it fits"
        )
    if "observed" in options:
        raise ModelError("fit_tables takes no observed=: each row says what it observes")
    planned = plan(graph, **options)
    loss = _Loss(planned, rows, _chosen(graph, tables), conditional, l2)
    history: list[float] = []
    result = minimize(
        loss,
        loss.start,
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: history.append(float(intermediate_result.fun)),
        options={"gtol": tolerance, "ftol": 0.0, "maxiter": max_iterations, "maxcor": 30},
    )
    gradient = np.abs(result.jac).max()
    if gradient > tolerance:
        warn(
            f"fit_tables stopped after {result.nit} iterations with a gradient of {gradient:.2g}; "
            "raise max_iterations, tolerance or l2"
        )
    fitted = graph.copy()
    for what, table in loss.tables(result.x).items():
        fitted.replace_log_factor(what, table)
    log_likelihood = l2 * result.x @ result.x - result.fun * loss.count
    return TableFit(fitted, float(log_likelihood), bool(gradient <= tolerance), history)


def _chosen(graph: FactorGraph, tables: Any) -> list[Factor | FactorGroup]:
    groups = graph.groups
    if tables is None:
        tables = [group for group in groups if all(map(_is_free, group))]
        grouped = {factor.id for group in tables for factor in group}
        tables += [f for f in graph.factors if f.id not in grouped and _is_free(f)]
    elif not is_several(tables):
        tables = [tables]
    names = {group.name for group in groups}
    chosen = [
        graph.group(each)
        if isinstance(each, FactorGroup) or (isinstance(each, str) and each in names)
        else graph.factor(each)
        for each in tables
    ]
    return [each for each in chosen if isinstance(each, Factor) or len(each)]


def _is_free(factor: Factor) -> bool:
    """Whether any numbers on the same zeros would still be a factor of its sort."""
    return factor.kind in ("dense", "sparse")


class _Loss:
    """The loss and its gradient, as a function of the chosen tables' finite log entries."""

    def __init__(
        self,
        planned: Plan,
        rows: Any,
        chosen: list[Factor | FactorGroup],
        conditional: bool,
        l2: float,
    ) -> None:
        self._chosen: Any = chosen
        self._conditional, self._l2 = conditional, l2
        given = [each.log_table if isinstance(each, Factor) else each.log_tables for each in chosen]
        self._counts = [len(each) if isinstance(each, list) else None for each in given]
        arrays = _arrays(given)
        if not any(np.isfinite(array).any() for array in arrays):
            raise ModelError("there are no tables to fit")
        if conditional and not all(a.ndim and np.isfinite(a).any(axis=-1).all() for a in arrays):
            raise ModelError("conditional tables need some weight in every row")
        self._free = [np.isfinite(array) for array in arrays]
        self._ends = np.cumsum([free.sum() for free in self._free])[:-1]
        self.start = self._packed(arrays)
        self._plan = planned.with_log_tables(self.tables(self.start))
        self._batch = self._plan.infer_batch(rows)
        self.count = len(self._batch)
        self._check_rows()

    def _check_rows(self) -> None:
        if not self.count:
            raise EvidenceError("there are no rows to fit the tables to")
        with warnings.catch_warnings(action="ignore", category=FactorGraphWarning):
            impossible = self._batch.impossible
        if impossible.any():
            raise EvidenceError(
                f"the graph's zeros rule out {impossible.sum():,} of the rows, "
                f"first the one at index {impossible.argmax()}"
            )

    def __call__(self, x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        tables = self.tables(x)
        prior = self._plan.with_log_tables(tables).infer()
        batch = self._batch.with_log_tables(tables)
        expected, seen = (_arrays(each.expected_counts(self._chosen)) for each in (prior, batch))
        slopes = [e - s / self.count for e, s in zip(expected, seen, strict=True)]
        if self._conditional:  # through the softmax
            pairs = zip(slopes, _arrays(list(tables.values())), strict=True)
            slopes = [g - np.exp(table) * g.sum(axis=-1, keepdims=True) for g, table in pairs]
        penalty = self._l2 / self.count
        loss = prior.log_z() - batch.log_z().mean() + penalty * x @ x
        return float(loss), self._packed(slopes) + 2 * penalty * x

    def tables(self, x: NDArray[np.float64]) -> dict[Any, Any]:
        """The log tables of each chosen factor or group, shaped as they were given."""
        arrays = map(self._table, self._free, np.split(x, self._ends))
        return {
            each: next(arrays) if count is None else [next(arrays) for _ in range(count)]
            for each, count in zip(self._chosen, self._counts, strict=True)
        }

    def _table(self, free: NDArray[np.bool_], entries: NDArray[np.float64]) -> Any:
        table = np.full(np.shape(free), -np.inf)
        table[free] = entries
        if self._conditional:
            table -= np.logaddexp.reduce(table, axis=-1, keepdims=True)
        return table

    def _packed(self, arrays: list[Any]) -> NDArray[np.float64]:
        return np.concatenate([a[free] for a, free in zip(arrays, self._free, strict=True)])


def _arrays(tables: list[Any]) -> list[Any]:
    """The arrays in a list where a group of unequal tables has a list of its own."""
    return [array for each in tables for array in (each if isinstance(each, list) else [each])]
