"""Lists of entries by row, where a row is one joint state of all variables but the last."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.flat_graph import FlatGraph, size_of
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Ints


class EntryRows(NamedTuple):
    """From `items[first[f]]` on: where each row of factor f starts and the last ends, and then the
    last variable's state in each entry.

    The entries (0, 2), (1, 0), (1, 1) give 0, 1, 3 and then 2, 0, 1. `first` is -1 for a dense
    table, and for a list with an empty row, which can be no conditional table.
    """

    first: Ints
    items: Ints


@inlined
def rows_of(graph: FlatGraph, rows: EntryRows, f: int) -> tuple[Ints, Ints]:
    """Those two parts, of which the second runs on past its end."""
    count = 1
    for e in range(graph.ptr[f], graph.ptr[f + 1] - 1):
        count *= size_of(graph, graph.items[e])
    own = rows.items[rows.first[f] :]
    return own[: count + 1], own[count + 1 :]


@inlined
def log_sum_of_row(graph: FlatGraph, f: int, first: int, end: int) -> float:
    logs = graph.values[graph.starts[f] + first : graph.starts[f] + end]
    peak, total = -np.inf, 0.0
    for i in range(len(logs)):
        peak = logs[i] if logs[i] > peak else peak
    if len(logs) == 1 or peak == -np.inf:
        return peak
    for i in range(len(logs)):
        total += np.exp(logs[i] - peak)
    return float(peak + np.log(total))
