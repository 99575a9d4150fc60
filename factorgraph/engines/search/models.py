"""A frozen graph and its evidence as a `LogModel`.

Factor f is the model's table f, if it is dense. A list of entries becomes a further variable, its
*selector*, with a state for each entry, and tables that tie each variable of the list to that.
"""

from __future__ import annotations

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.log_model import LogModel
from factorgraph.util.arrays import Flags, Floats, Ragged, offsets, stack, uniform


def without_evidence(frozen: FrozenGraph) -> LogModel:
    """The selectors come in the order of their factors."""
    unary, scopes = np.zeros(frozen.offsets[-1]), frozen.scopes
    if not frozen.factors.listed:
        return LogModel(frozen.offsets, unary, *scopes, frozen.starts, frozen.values)
    lists = frozen.is_listed.nonzero()[0]
    values, first_ties, end = [frozen.values, np.zeros(1)], {}, len(frozen.values) + 1
    starts = [np.where(frozen.is_listed, len(frozen.values), frozen.starts)]
    pairs, unaries = [], [unary]
    for selector, f in enumerate(lists.tolist(), len(frozen.sizes)):
        entries, scope = frozen.factors.listed[f], scopes.row(f)
        ptr = offsets(len(entries) * frozen.sizes[scope])
        if (start := int(frozen.starts[f])) not in first_ties:
            first_ties[start], end = end, end + int(ptr[-1])
            for column, size in zip(entries.T, frozen.sizes[scope], strict=True):
                values.append(np.where(np.arange(size)[:, None] == column, 0.0, -np.inf).ravel())
        starts.append(first_ties[start] + ptr[:-1])
        pairs.append(np.column_stack([scope, np.full_like(scope, selector)]))
        unaries.append(frozen.values[start : start + len(entries)])
    dense = scopes.where(~frozen.is_listed[scopes.owners()])  # a list leaves a table of one 0
    scopes = stack(dense, uniform(np.concatenate(pairs)))
    sizes = np.append(frozen.sizes, frozen.cells[lists])
    return LogModel(
        offsets(sizes),
        np.concatenate(unaries),
        *scopes,
        np.concatenate(starts),
        np.concatenate(values),
    )


def selector_cells(frozen: FrozenGraph) -> float:
    """The size of the tables that `without_evidence` adds, if no two lists are tied."""
    lists = frozen.is_listed.nonzero()[0]
    scopes = frozen.scopes.take(lists)
    return float(frozen.sizes[scopes.items] @ frozen.cells[lists][scopes.owners()].astype(float))


def given(model: LogModel, frozen: FrozenGraph, alive: Flags, evidence: Evidence) -> LogModel:
    """With the evidence, and with only these of the graph's states."""
    unary = model.unary.copy()
    own = unary[: len(alive)]
    if len(evidence.log_weights):
        own += evidence.log_weights
    own[~(alive & evidence.allowed(frozen))] = -np.inf
    return model._replace(unary=unary)


def cells_left(model: LogModel) -> Floats:
    """The size of each table without the states that are ruled out."""
    sizes = np.add.reduceat(model.unary > -np.inf, model.offsets[:-1], dtype=np.int64)
    return Ragged(model.ptr, model.items).products(np.maximum(sizes, 1))
