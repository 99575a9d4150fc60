"""A step as a product of matrices whose entries are blocks.

    out[row, column] = the sum over terms of left[row, term] * right[term, column]

Rows, columns and terms each stand for some of the outer axes. `left` is the product of the inputs
that have no axis of the columns, and `right` that of the others, which have none of the rows. Any
other outer axes number separate products.

As in BLAS (Goto and van de Geijn, 2008, "Anatomy of high-performance matrix multiplication"), a
tile of 4 x 4 sums stays in registers, so that eight reads serve sixteen products. Unlike BLAS, it
reads the tables where they lie, takes maxima too, and adds in one order on any number of threads.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from factorgraph.kernels.contraction.block_reduction import reduce
from factorgraph.kernels.contraction.program import GROUP, WHOLE, Program, Scratch, line_of
from factorgraph.kernels.contraction.reading import Inputs, fetch_ahead, read
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import (
    Seen,
    as_int,
    lesser,
    nothing_seen,
    plus_product,
    times,
    widened,
)
from factorgraph.kernels.simd import WIDTH, Four, Vector, largest, prefetch, smallest, splat, store
from factorgraph.util.arrays import Floats, Ints, Records


class _Tile(NamedTuple):
    """The block in row i and column j goes to `out[targets[4 * i + j]]`."""

    block: int
    terms: int
    height: int
    width: int
    out: Floats
    targets: Ints
    new_rows: bool  # whether no earlier tile has read its part of the left matrix
    new_columns: bool


@inlined
def contract_tiles(
    program: Program,
    inputs: Inputs,
    scratch: Scratch,
    s: int,
    maximise: bool,
    start: int,
    end: int,
    out: Floats,
) -> tuple[float, float]:
    """Write step s's tiles from `start` to `end` into its output; return their range."""
    step, work, readers, offsets = program.steps[s], scratch.blocks, inputs.readers, scratch.offsets
    block, output = as_int(step["block"]), program.operands[step["first"]]
    room, is_direct = (block + WIDTH - 1) // WIDTH * WIDTH, output["layout"] == WHOLE
    rows = _list_offsets(program, step, step["rows"], 0, offsets, 0)
    columns = _list_offsets(program, step, step["columns"], 0, offsets, rows)
    left = _list_inputs(program, step, readers, offsets, rows + columns)
    across, down = (columns + GROUP - 1) // GROUP, (rows + GROUP - 1) // GROUP
    product, row, column = start // across // down, start // across % down, start % across
    origin = _aim(program, step, readers, product)
    targets, seen = scratch.targets, nothing_seen(-np.inf if maximise else 0.0)
    for _ in range(start, end):
        height, width = lesser(rows - row * GROUP, GROUP), lesser(columns - column * GROUP, GROUP)
        for r in range(len(readers)):
            reader = readers[r]
            first, count = (row * GROUP, height) if r < left else (column * GROUP, width)
            own = offsets[reader["offsets"] + step["summed"] + first :]
            for g in range(GROUP):  # a tile at the edge repeats its last row or column
                reader["group"][g] = reader["address"] + reader["shift"] + own[lesser(g, count - 1)]
        own_rows, own_columns = offsets[row * GROUP :], offsets[rows + column * GROUP :]
        for i in range(height):
            for j in range(width):
                cell = i * GROUP + j
                targets[cell] = origin + own_rows[i] + own_columns[j] if is_direct else cell * room
        target = out if is_direct else work
        tile = _Tile(block, step["summed"], height, width, target, targets, column == 0, row == 0)
        # Constant arguments give each case a loop of its own.
        count, is_pair = len(readers), left == 1 and len(readers) == 2
        if maximise:
            written = _multiply(inputs, left, count, offsets, tile, True, inputs.fetches, seen)
        elif is_pair and inputs.fetches:
            written = _multiply(inputs, 1, 2, offsets, tile, False, True, seen)
        elif is_pair:
            written = _multiply(inputs, 1, 2, offsets, tile, False, False, seen)
        elif inputs.fetches:
            written = _multiply(inputs, left, count, offsets, tile, False, True, seen)
        else:
            written = _multiply(inputs, left, count, offsets, tile, False, False, seen)
        if is_direct:
            seen = written
        else:
            for i in range(height):
                for j in range(width):
                    source = work[targets[i * GROUP + j] :]
                    result = out[origin + own_rows[i] + own_columns[j] :]
                    seen = reduce(source, output, inputs.lists, result, maximise, seen)
        column += 1
        if column == across:
            column, row = 0, row + 1
        if row == down:
            row, product = 0, product + 1
            origin = _aim(program, step, readers, product)
    return smallest(seen[0]), largest(seen[1])


@inlined
def _list_offsets(program: Program, step: Any, lines: int, k: int, offsets: Ints, at: int) -> int:
    """Operand k's offset at each joint state of some outer axes. Returns how many there are."""
    offsets[at], count = 0, 1
    for a in range(step["outer"]):
        if lines >> a & 1:
            axis, earlier, later = line_of(program, step, a), offsets[at:], offsets[at + count :]
            for i in range(count * (axis[0] - 1)):
                later[i] = earlier[i] + axis[1 + k]
            count *= axis[0]
    return count


@inlined
def _list_inputs(program: Program, step: Any, readers: Records, offsets: Ints, at: int) -> int:
    """List each input's offsets by term, and then by row or column.

    Those of the left matrix go to the front of the `readers`. Returns their number.
    """
    terms = left = 0
    for a in range(step["outer"]):
        if line_of(program, step, a)[1] == 0:
            terms |= 1 << a
    for r in range(len(readers)):
        k, side = readers[r]["operand"], step["rows"]
        for a in range(step["outer"]):
            if step["columns"] >> a & 1 and line_of(program, step, a)[1 + k]:
                side = step["columns"]
        readers[r]["offsets"] = at
        at += _list_offsets(program, step, terms, k, offsets, at)
        at += _list_offsets(program, step, side, k, offsets, at)
        if side == step["rows"]:
            _swap(readers[left], readers[r])
            left += 1
    return left


@inlined
def _swap(a: Any, b: Any) -> None:
    """Two readers, whose `group` and `shift` are not set yet."""
    a["operand"], b["operand"] = b["operand"], a["operand"]
    a["in_arena"], b["in_arena"] = b["in_arena"], a["in_arena"]
    a["layout"], b["layout"] = b["layout"], a["layout"]
    a["index"], b["index"] = b["index"], a["index"]
    a["address"], b["address"] = b["address"], a["address"]
    a["ahead"], b["ahead"] = b["ahead"], a["ahead"]
    a["offsets"], b["offsets"] = b["offsets"], a["offsets"]


@inlined
def _aim(program: Program, step: Any, readers: Records, product: int) -> int:
    """Shift the readers to one of the separate products. Returns where its output starts."""
    origin = 0
    for r in range(len(readers)):
        readers[r]["shift"] = 0
    for a in range(step["outer"]):
        axis = line_of(program, step, a)
        if product and axis[1] and not (step["rows"] | step["columns"]) >> a & 1:
            digit, product = product % axis[0], product // axis[0]
            origin += digit * axis[1]
            for r in range(len(readers)):
                readers[r]["shift"] += digit * axis[1 + readers[r]["operand"]]
    return origin


@inlined
def _multiply(
    inputs: Inputs,
    left: int,
    count: int,
    offsets: Ints,
    tile: _Tile,
    maximise: bool,
    fetches: bool,
    seen: Seen,
) -> Seen:
    """Of the `count` readers, the first `left` make the left matrix."""
    zero = -np.inf if maximise else 0.0
    for i in range(0, tile.block, WIDTH):
        if fetches:
            _fetch_ahead(inputs, left, offsets, tile, i)
        s0 = s1 = s2 = s3 = splat(zero), splat(zero), splat(zero), splat(zero)
        for term in range(tile.terms):
            a = _side(inputs, 0, left, offsets, term, i, tile.block - i, maximise)
            b = _side(inputs, left, count, offsets, term, i, tile.block - i, maximise)
            s0, s1 = _add(s0, a[0], b, maximise), _add(s1, a[1], b, maximise)
            s2, s3 = _add(s2, a[2], b, maximise), _add(s3, a[3], b, maximise)
        seen = _store(s0, tile, 0, i, zero, seen)
        if tile.height > 1:
            seen = _store(s1, tile, 1, i, zero, seen)
        if tile.height > 2:
            seen = _store(s2, tile, 2, i, zero, seen)
        if tile.height > 3:
            seen = _store(s3, tile, 3, i, zero, seen)
    return seen


@inlined
def _fetch_ahead(inputs: Inputs, left: int, offsets: Ints, tile: _Tile, i: int) -> None:
    for r in range(len(inputs.readers)):
        reader = inputs.readers[r]
        if reader["ahead"] and (tile.new_rows if r < left else tile.new_columns):
            for term in range(tile.terms):
                shift = offsets[np.uint64(reader["offsets"] + term)]
                fetch_ahead(inputs, reader, shift + reader["ahead"], i, GROUP)
    if inputs.out_ahead:
        for row in range(tile.height):
            for column in range(tile.width):
                prefetch(tile.out, tile.targets[row * GROUP + column] + i + inputs.out_ahead)


@inlined
def _side(
    inputs: Inputs, first: int, end: int, offsets: Ints, term: int, i: int, rest: int, logs: bool
) -> Four:
    """One term's entries in four rows of the left matrix, or four columns of the right."""
    p0 = p1 = p2 = p3 = splat(0.0 if logs else 1.0)
    for r in range(first, end):
        reader = inputs.readers[np.uint64(r)]
        shift = offsets[np.uint64(reader["offsets"] + term)]
        x0, x1, x2, x3 = read(inputs, reader, shift, i, rest, GROUP, logs)
        p0, p1 = times(p0, x0, logs), times(p1, x1, logs)
        p2, p3 = times(p2, x2, logs), times(p3, x3, logs)
    return p0, p1, p2, p3


@inlined
def _add(sums: Four, a: Vector, b: Four, maximise: bool) -> Four:
    return (
        plus_product(sums[0], a, b[0], maximise),
        plus_product(sums[1], a, b[1], maximise),
        plus_product(sums[2], a, b[2], maximise),
        plus_product(sums[3], a, b[3], maximise),
    )


@inlined
def _store(sums: Four, tile: _Tile, row: int, i: int, zero: float, seen: Seen) -> Seen:
    targets, rest = tile.targets[row * GROUP :], tile.block - i
    store(tile.out, targets[0] + i, rest, sums[0])
    if tile.width > 1:
        store(tile.out, targets[1] + i, rest, sums[1])
    if tile.width > 2:
        store(tile.out, targets[2] + i, rest, sums[2])
    if tile.width > 3:
        store(tile.out, targets[3] + i, rest, sums[3])
    seen = widened(widened(seen, sums[0], zero), sums[1], zero)
    return widened(widened(seen, sums[2], zero), sums[3], zero)
