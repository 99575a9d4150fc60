"""Rules for a branch. Each splits one variable's states into those to try first, and the others.

A rule gets the node's graph, its beliefs, and the gap between its bound and the floor. States are
numbered as in `unary`.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from factorgraph.kernels.branch_and_bound.bounds import Beliefs
from factorgraph.kernels.branch_and_bound.choices import rate_variables
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.util.arrays import Floats, Ints

Rule = Callable[[FlatGraph, Beliefs, float], tuple[Ints, Ints]]

_SOFTNESS = 0.2  # of the gap: see `rate_variables`
_FEW_STATES = 8  # with more, a branch takes the better half and not the best alone
_DEEPEST = 30.0  # gaps below its table's peak, at which any lower entry is taken to lie


def by_doubt(graph: FlatGraph, beliefs: Beliefs, gap: float) -> tuple[Ints, Ints]:
    """A variable whose best states are nearly tied. This suits models whose bounds are good."""
    ratings = np.empty((2, len(graph.offsets) - 1))
    rate_variables(graph, beliefs, _SOFTNESS * gap if gap < np.inf else 1.0, ratings)
    v = int(ratings[0].argmax())
    first, end = graph.offsets[v : v + 2].tolist()
    ranked = first + (-beliefs.shortfalls[first:end]).argsort(kind="stable")
    taken = len(ranked) // 2 if len(ranked) > _FEW_STATES else 1
    return ranked[:taken], ranked[taken:]


def by_likeness(graph: FlatGraph, beliefs: Beliefs, gap: float) -> tuple[Ints, Ints]:
    """The variable whose tables cost most on average, split into states with like entries.

    Where states lie on a scale, as frequencies or times do, a bound says little until only a
    stretch of that scale is left. So the states that are nearer to the best one than to its
    opposite go first.
    """
    starts, cells = graph.starts[:-1], np.diff(graph.starts)
    with np.errstate(invalid="ignore"):
        costs = np.maximum.reduceat(graph.values, starts).repeat(cells) - graph.values
    costs = np.fmin(costs, _DEEPEST * gap if gap < np.inf else 1.0)
    means = np.add.reduceat(costs, starts) / cells
    v = int(np.bincount(graph.items, means[graph.owners]).argmax())
    first, end = graph.offsets[v : v + 2].tolist()
    best = int(beliefs.shortfalls[first:end].argmax())
    rows = _rows_of(graph, costs / (means.max() or 1.0), v)
    from_best = ((rows - rows[best]) ** 2).sum(axis=1)
    is_near = from_best < ((rows - rows[from_best.argmax()]) ** 2).sum(axis=1)
    is_near[best] = True
    return first + is_near.nonzero()[0], first + (~is_near).nonzero()[0]


def _rows_of(graph: FlatGraph, values: Floats, v: int) -> Floats:
    """For each state of v, its entries in all of v's tables."""
    sizes, parts = graph.sizes, []
    for edge in graph.around[graph.around_ptr[v] : graph.around_ptr[v + 1]].tolist():
        t = graph.owners[edge]
        outer = sizes[graph.items[graph.ptr[t] : edge]].prod()
        table = values[graph.starts[t] : graph.starts[t + 1]].reshape(outer, sizes[v], -1)
        parts.append(table.swapaxes(0, 1).reshape(sizes[v], -1))
    return np.hstack(parts)
