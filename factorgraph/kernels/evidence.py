"""Applying evidence to packed tables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import Flags, Floats, Ints


class Binding(NamedTuple):
    """What it takes to apply evidence to the reduced model."""

    position: Ints  # of each model variable among the free ones, or -1
    known: Ints  # the only state left to a variable, or -1
    model_offsets: Ints
    offsets: Ints  # of the free variables, in arrays over their kept states
    first: Ints  # as in Layout
    states: Ints
    shifts: Ints  # (n, 3): a factor, a sliced variable in it, and its stride


@kernel
def bind(
    binding: Binding,
    rows: Ints,
    log_weights: Floats,
    unary: Floats,
    active: Flags,
    starts: Ints,
    constants: Floats,
) -> None:
    """Apply rows of observed states, (lanes, variables), and one set of log-likelihoods.

    Free variables get `unary` log weights, (kept states, lanes), and are marked `active`. The
    others add to each lane's constant. The first row moves the `starts` of sliced tables.
    """
    lanes, weighted = len(rows), len(log_weights) > 0
    for v in range(len(binding.position)):
        p, first = binding.position[v], binding.model_offsets[v]
        for lane in range(lanes):
            seen = rows[lane, v]
            if p < 0:
                state = seen if binding.known[v] < 0 else binding.known[v]
                if seen >= 0 and seen != state:
                    constants[lane] = -np.inf
                if weighted:
                    constants[lane] += log_weights[first + state]
            elif seen >= 0 or weighted:
                for s in range(binding.offsets[p], binding.offsets[p + 1]):
                    cell = first + binding.states[binding.first[v] + s - binding.offsets[p]]
                    weight = log_weights[cell] if weighted else 0.0
                    weight = weight if seen < 0 or cell == first + seen else -np.inf
                    unary[s * lanes + lane] = weight
                    active[p] |= weight != 0.0
    for i in range(len(binding.shifts)):
        starts[binding.shifts[i, 0]] += rows[0, binding.shifts[i, 1]] * binding.shifts[i, 2]
