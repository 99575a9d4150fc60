"""Likelihoods for each row of a batch, from arrays or DataFrames to checked logs."""

from __future__ import annotations

from typing import Any

from factorgraph.errors import EvidenceError, ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import BadEntry, as_floats, as_logs
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import as_mapping
from factorgraph.util.labels import States
from factorgraph.util.table_labels import check_labels, labels_along


def read_likelihoods(
    frozen: FrozenGraph, likelihoods: Any, count: int | None, index: Any
) -> tuple[dict[int, Floats], int | None, Any]:
    """Variable -> (rows, states) logs. Also the rows' count and index, if those were not known."""
    found, first = {}, index
    for name, weights in as_mapping(likelihoods, "likelihoods", EvidenceError).items():
        v = frozen.variables.find(name, EvidenceError)
        try:
            found[v] = _log_rows(weights, frozen.variables.states[v], count)
            if hasattr(weights, "columns") and hasattr(weights, "index"):
                first = weights.index if first is None else first
                if not first.equals(weights.index):
                    check_labels(weights.index.tolist(), first.tolist(), "the rows' labels")
                index = weights.index if count is None else index
        except ModelError as error:
            raise EvidenceError(f"the likelihoods of {name!r}: {error}") from None
        count = len(found[v])
    return found, count, index


def _log_rows(weights: Any, states: States, count: int | None) -> Floats:
    array = as_floats(weights)
    if array.shape == (0,):
        array = array.reshape(0, states.size)
    if array.ndim != 2 or array.shape != (len(array) if count is None else count, states.size):
        rows = "rows" if count is None else count
        raise ModelError(
            f"the shape must be (rows, states), ({rows}, {states.size}), not {array.shape}"
        )
    for what, labels in labels_along(weights, -1, "the columns"):
        if hasattr(weights, "columns") and set(labels) == states.index.keys():
            array = array[:, [labels.index(label) for label in states.labels]]
        else:
            check_labels(labels, states.labels, what)
    try:
        return as_logs(array, logs=False).reshape(array.shape)
    except BadEntry as error:
        raise ModelError(f"in row {error.cell // states.size}, {error}") from None
