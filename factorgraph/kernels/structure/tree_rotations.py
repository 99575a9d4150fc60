"""Contraction trees, and the rotations by which annealing improves them.

The rotations are those of Kalachev, Panteleev and Yung; see `planning/orders/annealing.py`.

A leaf is a table. An inner node multiplies the tables of its two children, and may sum out
variables that occur nowhere else. What is left is the node's scope.

A scope is a set of bits, and the variables within one word have the same number of states. If
word 0 has binary variables and word 1 ternary ones, the scope [0b101, 0b1] has 2**2 * 3**1 cells.
"""

from __future__ import annotations

from typing import NamedTuple

from numba import types
from numba.extending import lower_builtin, type_callable

from factorgraph.kernels.jit import inlined, kernel
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints, Ragged

WORD = 64


class Nodes(NamedTuple):
    """One tree for each component. The leaves come first."""

    children: IntMatrix  # (nodes, 2); -1 for a leaf
    scopes: IntMatrix  # (nodes, words)
    cells: Floats  # of the product at an inner node; 0 for a leaf
    powers: FloatMatrix  # (words, WORD + 1): the cells of so many variables of each word


@kernel
def plant(nodes: Nodes, owned: Ragged, parent: Ints, bits: Ints, held: Ints) -> None:
    """Join the leaves as bucket elimination does.

    Bucket v has the leaves `owned.row(v)`, sums out the variable `bits[v]`, and sends the result to
    `parent[v]` unless that is -1. `held` is -1 for each bucket, and becomes the node of its result.
    """
    count = len(owned.items)
    for v in range(len(parent)):
        for i in range(owned.ptr[v], owned.ptr[v + 1]):
            count = _multiply(nodes, held, v, owned.items[i], count)
        if held[v] >= 0:
            nodes.scopes[held[v], bits[v] // WORD] &= ~(1 << bits[v] % WORD)
            if parent[v] >= 0:
                count = _multiply(nodes, held, parent[v], held[v], count)


@kernel
def rotate(nodes: Nodes, visits: Ints, choices: Ints, tolerances: Floats) -> None:
    """At each of the inner nodes in `visits`, try to exchange a child with a grandchild.

        node = (child = (stays, rises), sinks)   becomes   (child = (stays, sinks), rises)

    Only these two products change. The rotation is made unless their cells would grow by more than
    the factor in `tolerances`. The two bits of a choice pick the child and the one that stays.
    """
    children, scopes, cells = nodes.children, nodes.scopes, nodes.cells
    for turn in range(len(visits)):
        node = visits[turn]
        i, j = choices[turn] & 1, choices[turn] >> 1
        if children[children[node, i], 0] < 0:
            i = 1 - i
        child, sinks = children[node, i], children[node, 1 - i]
        stays, rises = children[child, j], children[child, 1 - j]
        if stays < 0:
            continue
        below = _cells_of_union(nodes, stays, sinks)
        above = _cells_of_union(nodes, node, rises)
        if below + above <= tolerances[turn] * (cells[node] + cells[child]):
            for w in range(scopes.shape[1]):
                needed = scopes[node, w] | scopes[rises, w]
                scopes[child, w] = (scopes[stays, w] | scopes[sinks, w]) & needed
            children[node, 1 - i], children[child, 1 - j] = rises, sinks
            cells[node], cells[child] = above, below


@inlined
def _multiply(nodes: Nodes, held: Ints, bucket: int, other: int, count: int) -> int:
    """Bring a node into a bucket's product. Returns how many nodes there then are."""
    if held[bucket] < 0:
        held[bucket] = other
        return count
    nodes.children[count, 0], nodes.children[count, 1] = held[bucket], other
    nodes.cells[count] = _cells_of_union(nodes, held[bucket], other)
    for w in range(nodes.scopes.shape[1]):
        nodes.scopes[count, w] = nodes.scopes[held[bucket], w] | nodes.scopes[other, w]
    held[bucket] = count
    return count + 1


@inlined
def _cells_of_union(nodes: Nodes, a: int, b: int) -> float:
    cells = 1.0
    for w in range(nodes.scopes.shape[1]):
        cells *= nodes.powers[w, _ones(nodes.scopes[a, w] | nodes.scopes[b, w])]
    return cells


def _ones(word: int) -> int:
    """How many bits are set. This body runs with the JIT off, and one instruction in kernels."""
    unsigned: int = int(word) % 2**WORD
    return unsigned.bit_count()


type_callable(_ones)(lambda context: lambda word: types.int64)
lower_builtin(_ones, types.int64)(lambda context, builder, _, given: builder.ctpop(given[0]))
