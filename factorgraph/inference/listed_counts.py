"""Expected counts in the shape of dense tables, for factors that are lists of entries."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from factorgraph.engines.answers import Request
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.arrays import Floats, offsets


def dense_counts(frozen: FrozenGraph, request: Request, run: Callable[[Request], Floats]) -> Floats:
    """`run` gives a listed factor's counts by entry. Factors with one target share a room."""
    factors, targets, size = request
    if not frozen.is_listed[factors].any():
        return run(request)
    places, firsts, room = np.unique(targets, return_index=True, return_inverse=True)
    ptr = offsets(frozen.cells[factors[firsts]])
    found, counts = run(Request(factors, ptr[room], int(ptr[-1]))), np.zeros(size)
    for f, place, start, end in zip(factors[firsts].tolist(), places, ptr, ptr[1:], strict=False):
        cells = np.arange(end - start)
        if f in frozen.factors.listed:
            shape = frozen.sizes[frozen.scopes.row(f)].tolist()
            cells = np.ravel_multi_index(tuple(frozen.factors.listed[f].T), shape)
        counts[place + cells] = found[start:end]
    return counts
