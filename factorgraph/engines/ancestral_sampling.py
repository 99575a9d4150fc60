"""Exact samples from conditional tables, which elimination and simplifying both leave behind."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.kernels.conditionals import Conditionals, Rows, draw
from factorgraph.util.parallel import SLICE
from factorgraph.util.progress import Progress

_DRAWS_PER_CALL = 2**16  # Their uniform numbers stay in the processor's cache.
_CACHE_CELLS = 2**17
_AT_ONCE = 1024  # samples whose rows are numbered together
_PER_CELL = 4  # operations for each entry that a new row reads


def draw_into(states: NDArray[Any], given: Conditionals, rng: np.random.Generator) -> None:
    """Draw these variables in each column of `states`, which is (variables, samples)."""
    turns, count = len(given.variables), states.shape[1]
    if not turns or not count:
        return
    sizes = given.graph.sizes[given.variables]
    new_row = _PER_CELL * int((sizes * (given.tables.lengths() + 1)).max())
    draws = min(max(SLICE // new_row, 1), _DRAWS_PER_CALL, turns * count)
    width = min(count, draws)
    height, room, largest = draws // width, np.empty(draws), int(sizes.max())
    cells = max(min(4 * width * largest, _CACHE_CELLS), largest)
    rows = Rows(np.empty(cells), np.empty(4 * width, np.int64), np.empty(_AT_ONCE, np.int64))
    with Progress("sampling", turns * count) as progress:
        for sample in range(0, count, width):
            for turn in range(0, turns, height):
                shape = min(height, turns - turn), min(width, count - sample)
                chance = rng.random(out=room[: shape[0] * shape[1]]).reshape(shape)
                draw(given, turn, sample, chance, rows, states)
                progress.advance(chance.size)
