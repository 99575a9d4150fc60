"""From an order to a tree of cliques. Variables are numbered by their place in the order."""

from __future__ import annotations

from typing import NamedTuple

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.semirings import lesser
from factorgraph.util.arrays import Flags, Floats, IntMatrix, Ints, Ragged

MOST_FRONTAL_CELLS = 4096  # decoding goes through a clique's frontal cells one by one
# Shafer-Shenoy's work at a node grows with the square of its operands, so we pair them up even
# where that saves nothing. But a large partial product costs memory, and must earn more.
_MOST_OPERANDS = 8
_MOST_LARGE_OPERANDS = 40
_LARGE = 2**15
_WINDOW, _FURTHEST_MOVE = 100, 2000  # so that a huge number of operands takes linear time
_MOST_TOO_WIDE = 2**20  # items


@kernel
def eliminate(scopes: Ragged, owned: Ragged, sizes: Ints, buckets: Ragged, work: IntMatrix) -> int:
    """Fill row v of `buckets` with v and its neighbours at the time of its elimination.

    `owned` lists the sorted scopes that start with v. `work` is (5, variables) of -1; `work[0, v]`
    becomes the first bucket of the clique that holds v's. Returns how many rows it made: it
    stops where there may be no room for the next, or once many are far too wide for any table.
    """
    ptr, items = buckets
    first, child, sibling, frontal, row_of = work[0], work[1], work[2], work[3], work[4]
    too_wide = 0
    for v in range(len(sizes)):
        at, size = ptr[v], 1
        if at + len(sizes) - v > len(items) or too_wide > _MOST_TOO_WIDE:
            return v
        items[at] = v
        i, c = owned.ptr[v], child[v]
        while i < owned.ptr[v + 1] or c >= 0:
            if c >= 0:
                other, c = items[ptr[c] + 1 : ptr[c + 1]], sibling[c]
            else:
                other = scopes.items[scopes.ptr[owned.items[i]] : scopes.ptr[owned.items[i] + 1]]
                i += 1
            for j in range(1, len(other)):  # the first is v itself
                if row_of[other[j]] != v:
                    row_of[other[j]] = v
                    items[at + size] = other[j]
                    size += 1
        _sort(items[at : at + size])
        ptr[v + 1] = at + size
        too_wide += size if size > 64 else 0
        first[v], frontal[v], c = v, sizes[v], child[v]
        while c >= 0:
            if ptr[c + 1] - ptr[c] == size + 1 and frontal[c] * sizes[v] <= MOST_FRONTAL_CELLS:
                first[v], frontal[v] = first[c], frontal[c] * sizes[v]
            c = sibling[c]
        if size > 1:
            sibling[v] = child[items[at + 1]]
            child[items[at + 1]] = v
    return len(sizes)


@inlined
def _sort(row: Ints) -> None:
    """Shell's sort, which needs no room and is quick on a row that is nearly in order."""
    gap = 1
    while gap < len(row) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(row)):
            item = row[i]
            while i >= gap and row[i - gap] > item:
                row[i] = row[i - gap]
                i -= gap
            row[i] = item
        gap //= 3


class Products(NamedTuple):
    """Operands, and after them the partial products that `combine` adds."""

    reader: Ints  # the clique that reads it, or -1 - the partial product that does
    mask: Ints  # which of its clique's axes it has
    cells: Floats
    live: Flags  # whether a message is among its terms
    owner: Ints  # the clique of each partial product
    scopes: Ragged  # the scope of each partial product


@kernel
def combine(
    cliques: Ragged, operands: Ragged, scopes: Ragged, sizes: Floats, smallest: float, out: Products
) -> int:
    """Multiply a clique's small operands in pairs first, so that fewer meet its full table.

    `operands` lists each clique's rows of `scopes`, smallest first, and is used up. Returns the
    number of partial products. A clique with fewer than the `smallest` cells gets none, unless it
    has many operands; and with 0, no clique does.
    """
    made = 0
    given = len(scopes.ptr) - 1
    waiting = operands.items
    for c in range(len(cliques.ptr) - 1):
        axes = cliques.items[cliques.ptr[c] : cliques.ptr[c + 1]]
        end = operands.ptr[c + 1]
        left = operands.ptr[c + 1] - operands.ptr[c]
        full = _cells((1 << len(axes)) - 1, axes, sizes)
        if not smallest or (left <= _MOST_OPERANDS and full < smallest):
            continue
        for i in range(operands.ptr[c], end):
            axis = 0
            for j in range(scopes.ptr[waiting[i]], scopes.ptr[waiting[i] + 1]):
                while axes[axis] != scopes.items[j]:
                    axis += 1
                out.mask[waiting[i]] |= 1 << axis
        for i in range(operands.ptr[c], end - 1):
            a = waiting[i]
            partner = 0
            least = 2 * full
            for j in range(i + 1, lesser(end, i + _WINDOW)):
                cells = _cells(out.mask[a] | out.mask[waiting[j]], axes, sizes)
                if cells < least:
                    partner, least = j, cells
                    if cells == out.cells[a]:
                        break
            crowded = left > (_MOST_OPERANDS if least <= _LARGE else _MOST_LARGE_OPERANDS)
            if crowded or (3 if least <= _LARGE else 8) * least <= full:
                b = waiting[partner]
                both = given + made
                out.reader[a] = out.reader[b] = -1 - made
                out.reader[both] = out.owner[made] = c
                out.mask[both], out.live[both] = (
                    out.mask[a] | out.mask[b],
                    out.live[a] | out.live[b],
                )
                at = out.scopes.ptr[made]
                for axis in range(len(axes)):
                    out.scopes.items[at] = axes[axis]
                    at += out.mask[both] >> axis & 1
                made += 1
                out.scopes.ptr[made] = at
                out.cells[both] = least
                left = left - 1
                limit = end if end < partner + _FURTHEST_MOVE else partner + _FURTHEST_MOVE
                while partner + 1 < limit and out.cells[waiting[partner + 1]] < least:
                    waiting[partner] = waiting[partner + 1]  # smaller operands pair up first
                    partner += 1
                waiting[partner] = both
    return made


@inlined
def _cells(mask: int, axes: Ints, sizes: Floats) -> float:
    cells = 1.0
    for axis in range(len(axes)):
        cells *= sizes[axes[axis]] if mask >> axis & 1 else 1.0
    return cells
