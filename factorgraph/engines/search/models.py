"""A frozen graph and its evidence as a `FlatGraph`.

Factor f is the model's table f, if it is dense. A list of entries becomes a further variable, its
*selector*, with a state for each entry, and tables that tie each variable of the list to that.
"""

from __future__ import annotations

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.graph_tables import flat_graph
from factorgraph.util import levelling
from factorgraph.util.arrays import Flags, Floats, offsets, ranges, stack, uniform


def without_evidence(frozen: FrozenGraph) -> FlatGraph:
    """The graph with a selector for each list. Selectors come in the order of their factors."""
    graph, scopes = flat_graph(frozen), frozen.scopes
    if not frozen.factors.listed:
        return graph
    lists = frozen.is_listed.nonzero()[0]
    values, first_ties, end = [frozen.values, np.zeros(1)], {}, len(frozen.values) + 1
    starts = [np.where(frozen.is_listed, len(frozen.values), frozen.starts)]
    pairs, unaries = [], [graph.unary]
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
    return FlatGraph(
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


def given(model: FlatGraph, frozen: FrozenGraph, alive: Flags, evidence: Evidence) -> FlatGraph:
    """The model with the evidence in `unary`, and with only the states that are `alive`."""
    unary = model.unary.copy()
    own = unary[: len(alive)]
    if len(evidence.log_weights):
        own += evidence.log_weights
    own[~(alive & evidence.allowed(frozen))] = -np.inf
    return model._replace(unary=unary)


def cells_left(model: FlatGraph) -> Floats:
    """The size of each table without the states that are ruled out."""
    sizes = np.add.reduceat(model.unary > -np.inf, model.offsets[:-1], dtype=np.int64)
    return model.scopes.products(np.maximum(sizes, 1))


def levelled(graph: FlatGraph) -> tuple[FlatGraph, float]:
    """With each table shifted to a peak of 0, and the sum of the shifts. Tied tables stay tied."""
    starts, firsts, inverse = np.unique(graph.starts, return_index=True, return_inverse=True)
    cells = graph.scopes.take(firsts).products(graph.sizes).astype(np.int64)
    ptr = offsets(cells)
    values, peaks = levelling.levelled(graph.values[ranges(starts, cells)], ptr)
    shifted = graph._replace(starts=ptr[inverse], values=values)
    return shifted, levelling.exact_sum(peaks[inverse])
