"""Choosing how a step runs: the axes of its block, and whether it is a product of matrices.

Each choice gets a rough cost, from shapes alone. `holders[a]` has a bit for each operand
that has axis a, the lowest for the output. A set of axes is a number with a bit for each.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.kernels.contraction.program import GROUP, MOST_OFFSETS
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.simd import WIDTH
from factorgraph.util.arrays import Ints

_MOST_BLOCK = 1024
_MOST_IN_A_LINE = 128  # rows or columns; so that both matrices stay in the cache
_WORTH_TILES = 1500  # cells

# Nanoseconds, fitted to the times of every choice for each step of eleven real models.
_PER_BLOCK, _PER_VECTOR, _ALONE = 10.0, 3.0, 8.0  # a vector in a group of blocks, and without one
_FOR_TILES, _PER_TILE, _PER_TERM, _PER_PICKED = 200.0, 30.0, 5.5, 2.5
_STORED, _SUMMED = 3.5, 0.1  # a vector of output; a cell that is summed within its block
_LISTED = 0.5  # making a cell's lists, and bringing them into the cache


@inlined
def split(step: Any, space: Ints, sizes: Ints, holders: Ints) -> None:
    """Set the step's `outer`, `block`, `tiles`, and the axes of its `rows` and `columns`."""
    blocks = kept = 1.0  # the cells of the outer axes, and of those that the output has
    for a in range(len(space)):
        blocks *= sizes[space[a]]
        kept *= sizes[space[a]] if holders[a] & 1 else 1
    may_tile = blocks >= _WORTH_TILES and not step["divides"]
    step["outer"], step["block"] = len(space), 1
    block, least = 1, np.inf
    some, every = 0, -1  # the operands that have some of the block's axes, and all of them
    for outer in range(len(space) - 1, -1, -1):
        size = sizes[space[outer]]
        if block > 1 and block * size > _MOST_BLOCK:
            break
        some, every = some | holders[outer], every & holders[outer]
        block, blocks = block * size, blocks / size
        kept /= size if holders[outer] & 1 else 1
        vectors = (block + WIDTH - 1) // WIDTH
        cost = _LISTED * block + kept * vectors * _STORED
        if not every & 1:
            cost += kept * (_PER_BLOCK + block * _SUMMED)
        alone = blocks % GROUP
        plain = blocks * _PER_BLOCK + vectors * ((blocks - alone) * _PER_VECTOR + alone * _ALONE)
        if cost + plain < least:
            step["outer"], step["block"], least = outer, block, cost + plain
            step["tiles"] = step["rows"] = step["columns"] = 0
        terms = blocks / kept
        if may_tile and step["count"] * (terms + 2 * _MOST_IN_A_LINE) <= MOST_OFFSETS:
            tiles, rows, columns = _fewest_tiles(space[:outer], sizes, holders, kept)
            term = _PER_TERM + _PER_PICKED * _bit_count((some & ~every) >> 1)
            cost += _FOR_TILES + tiles * (_PER_TILE + vectors * (terms * term + _STORED))
            if cost < least:
                step["outer"], step["block"], least = outer, block, cost
                step["tiles"], step["rows"], step["columns"] = int(tiles), rows, columns


@inlined
def _bit_count(bits: int) -> int:
    count = 0
    while bits:
        count, bits = count + 1, bits & (bits - 1)
    return count


@inlined
def _fewest_tiles(outer: Ints, sizes: Ints, holders: Ints, kept: float) -> tuple[float, int, int]:
    """With the rows and columns that give so few. No input may have an axis of both."""
    best = np.inf, 0, 0
    for seed in range(len(outer)):
        if holders[seed] & 1:
            columns, width, right = _free_of(holders[seed], 1 << seed, outer, sizes, holders)
            rows, height, _ = _free_of(right, columns, outer, sizes, holders)
            across, down = (width + GROUP - 1) // GROUP, (height + GROUP - 1) // GROUP
            tiles = kept // (width * height) * across * down
            if rows and tiles < best[0]:
                best = tiles, rows, columns
    return best


@inlined
def _free_of(
    inputs: int, taken: int, outer: Ints, sizes: Ints, holders: Ints
) -> tuple[int, int, int]:
    """The output's axes, not `taken`, that these inputs lack; their cells; and who has any."""
    axes, cells, others = 0, 1, 0
    for a in range(len(outer) - 1, -1, -1):
        is_free = holders[a] & 1 and not (holders[a] & inputs) >> 1 and not taken >> a & 1
        if is_free and cells * sizes[outer[a]] <= _MOST_IN_A_LINE:
            axes, cells, others = axes | 1 << a, cells * sizes[outer[a]], others | holders[a]
    return axes, cells, others
