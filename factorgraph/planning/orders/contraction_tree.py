"""From an elimination order to a binary tree of products, and back.

Markov and Shi (2008), Simulating Quantum Computation by Contracting Tensor Networks, show that the
two are equally wide. A tree is easier to improve, since a local change has only a local cost.

Tails and paths of the graph, whose buckets have at most three variables, stay out of the tree. They
keep their order and go first, and their messages are leaves. So do the early buckets of a very
large graph, since each node has a bit for every variable of the tree.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.ragged import grouped
from factorgraph.kernels.structure.tree_rotations import WORD, Nodes, plant
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, offsets, places, stack
from factorgraph.util.sets import unique

_LONGEST_LEFT_OUT = 3  # variables in a bucket
_MOST_BUCKETS = 3000


class ContractionTree:
    """The tree of some buckets, whose variables after the first `early` are never summed out."""

    def __init__(self, buckets: Buckets, early: int) -> None:
        count = len(buckets.order)
        is_inside = _worth_a_node(buckets, early)
        self._order = buckets.order
        self._inside = is_inside.nonzero()[0]
        self._before = (~is_inside[:early]).nonzero()[0]
        place = places(self._inside, count + 1)  # -1 for a bucket outside the tree

        tables, homes = _tables_after(buckets, self._before)
        is_leaf = (place[homes] >= 0) & (tables.lengths() > 1)
        leaves = tables.take(is_leaf.nonzero()[0])
        owned = grouped(place[homes[is_leaf]], np.arange(leaves.size), len(self._inside))

        used = unique(np.append(leaves.items, self._inside))
        bits = np.zeros(count, np.int64)
        bits[used], powers = _bits(buckets.sizes[used])
        self._bits = bits[self._inside]

        self.nodes = _unjoined(Ragged(leaves.ptr, bits[leaves.items]), powers)
        held = np.full(len(self._inside), -1)
        plant(self.nodes, owned, place[buckets.parent[self._inside]], self._bits, held)

    def order(self) -> Ints:
        """Each variable goes before those that are summed out higher in the tree.

        Then every bucket lies within the product at some node.
        """
        lowest_first = (-_highest_scopes(self.nodes)[self._bits]).argsort(kind="stable")
        early = np.append(self._before, self._inside[lowest_first])
        return np.append(self._order[early], self._order[len(early) :])


def _worth_a_node(buckets: Buckets, early: int) -> Flags:
    """The buckets of the tree: the last few thousand early ones that are long or follow one."""
    inside = _with_ancestors(buckets.rows.lengths() > _LONGEST_LEFT_OUT, buckets.parent)
    inside[early:] = False
    inside[inside.nonzero()[0][:-_MOST_BUCKETS]] = False
    return inside


def _tables_after(buckets: Buckets, eliminated: Ints) -> tuple[Ragged, Ints]:
    """The scopes of the factors and of these buckets' messages, and the bucket that gets each."""
    rows = buckets.rows
    messages = rows.where(rows.items != rows.owners()).take(eliminated)
    return stack(buckets.scopes, messages), np.append(buckets.home, buckets.parent[eliminated])


def _highest_scopes(nodes: Nodes) -> Ints:
    """For each bit, the first node that has it, counted from the top; past the last if none has."""
    top_down = _depths(nodes.children).argsort(kind="stable")
    seen = np.bitwise_or.accumulate(nodes.scopes[top_down])
    seen[1:] ^= seen[:-1]  # now each bit is only in the highest scope that has it
    rows, words = seen.nonzero()
    found, shifts = (seen[rows, words, None] >> np.arange(WORD) & 1).nonzero()
    highest = np.full(WORD * seen.shape[1], len(seen))
    highest[WORD * words[found] + shifts] = rows[found]
    return highest


def _bits(sizes: Ints) -> tuple[Ints, Floats]:
    """A bit for each variable, with new words for each size, and the `powers` of those words.

    The sizes [3, 2, 3, 2] get the bits [64, 0, 65, 1]: word 0 is binary, and word 1 ternary.
    """
    distinct, which, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    words = -(-counts // WORD)
    rank = places(which.argsort(kind="stable"), len(sizes)) - offsets(counts)[which]
    with np.errstate(over="ignore"):
        powers = distinct.repeat(words).astype(np.float64)[:, None] ** np.arange(WORD + 1)
    return WORD * offsets(words)[which] + rank, powers


def _unjoined(leaves: Ragged, powers: Floats) -> Nodes:
    """Leaves with these bits, and room for the inner nodes."""
    room = 2 * leaves.size
    scopes = np.zeros((room, len(powers)), np.int64)
    words, shifts = np.divmod(leaves.items, WORD)
    np.bitwise_or.at(scopes, (leaves.owners(), words), 1 << shifts)
    return Nodes(np.full((room, 2), -1), scopes, np.zeros(room), powers)


def _with_ancestors(marked: Flags, parent: Ints) -> Flags:
    above = np.append(parent, len(parent))
    marked = np.append(marked, False)
    for _ in range(len(parent).bit_length()):  # each round doubles the distance to `above`
        marked[above[marked]] = True
        above = above[above]
    return marked[:-1]


def _depths(children: Ints) -> Ints:
    """Each node's distance from its root, by pointer jumping."""
    above = np.arange(len(children))
    inner = (children[:, 0] >= 0).nonzero()[0]
    above[children[inner]] = inner[:, None]
    depths: Ints = (above != np.arange(len(children))).astype(np.int64)
    for _ in range(len(children).bit_length()):
        depths += depths[above]
        above = above[above]
    return depths
