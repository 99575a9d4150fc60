"""Applying evidence to packed tables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints


class EvidenceMap(NamedTuple):
    """What it takes to apply evidence to the packed tables."""

    position: Ints  # of each of the graph's variables among the free ones, or -1
    known: Ints  # the only state left to a variable, or -1
    graph_offsets: Ints
    offsets: Ints  # of the free variables, in arrays over their kept states
    first: Ints  # as in Layout
    states: Ints
    shifts: IntMatrix  # (n, 3): a factor, a sliced variable in it, and its stride


@kernel
def apply_evidence(
    where: EvidenceMap,
    rows: IntMatrix,
    log_weights: Floats,
    unary: Floats,
    active: Flags,
    starts: Ints,
    constants: Floats,
) -> None:
    """Apply rows of observed states, (batch size, variables), and their log-likelihoods end to end.

    Free variables get `unary` log weights, (kept states, batch size), and are marked `active`.
    The others add to each row's constant. The first row moves the `starts` of sliced tables.
    """
    batch_size = len(rows)
    weighted = len(log_weights) > 0
    for v in range(len(where.position)):
        p = where.position[v]
        for row in range(batch_size):
            seen = rows[row, v]
            first = row * where.graph_offsets[-1] + where.graph_offsets[v]
            if p < 0:
                state = seen if where.known[v] < 0 else where.known[v]
                if seen >= 0 and seen != state:
                    constants[row] = -np.inf
                if weighted:
                    constants[row] += log_weights[first + state]
            elif seen >= 0 or weighted:
                for s in range(where.offsets[p], where.offsets[p + 1]):
                    state = where.states[where.first[v] + s - where.offsets[p]]
                    weight = log_weights[first + state] if weighted else 0.0
                    weight = weight if seen < 0 or state == seen else -np.inf
                    unary[s * batch_size + row] = weight
                    active[p] |= weight != 0.0
    for i in range(len(where.shifts)):
        starts[where.shifts[i, 0]] += rows[0, where.shifts[i, 1]] * where.shifts[i, 2]
