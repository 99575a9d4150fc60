"""Which variables follow from others. A marginal MAP may maximise over those too.

Only one term of a sum over such a variable is not zero. Summing it out first would join all that
it follows from in one table, as it would the leaves of a fault tree.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.ragged import transposed
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Flags
from factorgraph.util.relations import ranks


def with_determined(pruned: PrunedGraph, chosen: Flags) -> Flags:
    """`chosen`, and each variable to which some factor then leaves at most one state."""
    frozen, known = pruned.frozen, chosen | ~pruned.free
    factors = frozen.with_zeros.nonzero()[0]
    scopes = frozen.scopes.take(factors)
    touching = transposed(scopes, len(known))
    unknown = np.bincount(scopes.owners(), ~known[scopes.items], len(factors))
    waiting = (unknown == 1).nonzero()[0].tolist()
    while waiting:
        scope = scopes.row(i := waiting.pop())
        axis = int(known[scope].argmin())
        if unknown[i] == 1 and _is_function(pruned, int(factors[i]), axis):
            known[scope[axis]] = True
            near = touching.row(scope[axis])
            unknown[near] -= 1
            waiting += near[unknown[near] == 1].tolist()
    return chosen | (known & pruned.free)


def _is_function(pruned: PrunedGraph, f: int, axis: int) -> bool:
    """Whether no two cells with weight differ only along this axis."""
    frozen, scope = pruned.frozen, pruned.frozen.scopes.row(f)
    has_weight = frozen.values[frozen.starts[f] :][: frozen.cells[f]] > -np.inf
    if f in frozen.factors.listed:
        entries = frozen.factors.listed[f][has_weight]
        entries = entries[pruned.alive[frozen.offsets[scope] + entries].all(axis=1)]
        rows = ranks(np.delete(entries, axis, 1), np.delete(frozen.sizes[scope], axis))
        return bool(rows.max(initial=-1) + 1 == len(rows))
    alive = np.ix_(*(pruned.alive[frozen.span(v)] for v in scope))
    return bool(has_weight.reshape(frozen.sizes[scope])[alive].sum(axis).max() <= 1)
