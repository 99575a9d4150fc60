"""Buckets, cliques and the join tree of an elimination order.

Here the free variables are numbered by their place in the order, and every scope is sorted, so
what a node eliminates is the front of its scope.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.kernels.ragged import each_sorted, grouped
from factorgraph.kernels.structure.symbolic_elimination import Products, combine, eliminate
from factorgraph.planning.pruning import Structure
from factorgraph.util.arrays import Flags, Floats, Ints, Rows, offsets, places, ranges, stack

_MOST_ITEMS = 20_000_000  # beyond the input's own size: past this, an order is hopeless


def in_order(structure: Structure, order: Ints) -> Rows:
    """The scopes of the merged factors, renumbered by `order` and sorted."""
    place = places(order, len(structure.free))
    return each_sorted(Rows(structure.scopes.ptr, place[structure.scopes.items]))


class Buckets:
    """Row v of `rows` is v and its neighbours at the time that it is eliminated."""

    def __init__(self, structure: Structure, order: Ints) -> None:
        self.order, self.sizes = order, structure.sizes[order]
        self.scopes, count = in_order(structure, order), len(order)
        filled = self.scopes.ptr[1:] > self.scopes.ptr[:-1]
        self.home = np.where(filled, np.append(self.scopes.items, 0)[self.scopes.ptr[:-1]], count)
        owned = grouped(self.home, np.arange(self.scopes.size), count + 1)
        room = 4 * (count + len(self.scopes.items)) + 64
        most = room + _MOST_ITEMS
        while True:
            ptr, items = np.zeros(count + 1, np.int64), np.empty(room, np.int64)
            work = np.full((5, count), -1, np.int64)
            done = eliminate(self.scopes, owned, self.sizes, Rows(ptr, items), work)
            if done == count or room == most:
                break
            room = min(8 * room, most)
        self.rows = Rows(ptr[: done + 1], items[: ptr[done]])
        self.first: Ints = work[0].copy()
        self.cells: Floats = self.rows.products(self.sizes) if done == count else np.array([np.inf])

    @cached_property
    def parent(self) -> Ints:
        """The bucket that each one's message goes to; one past the last for a root."""
        ptr, items = self.rows
        return np.where(self.rows.lengths() > 1, np.append(items, 0)[ptr[:-1] + 1], len(self.order))

    @cached_property
    def _holder(self) -> Ints:
        """For each bucket, a maximal one that holds it."""
        holder, lengths = np.arange(len(self.order) + 1), np.append(self.rows.lengths(), -1)
        inside = (lengths[:-1] == lengths[np.minimum(self.parent, self.rows.size)] + 1).nonzero()[0]
        holder[self.parent[inside]] = inside
        while not np.array_equal(further := holder[holder], holder):
            holder = further
        return holder[: self.rows.size]

    def cliques(self) -> Rows:
        """The maximal buckets, over the model's variables."""
        rows = self.rows.take(np.unique(self._holder))
        return Rows(rows.ptr, self.order[rows.items])

    def clique_edges(self) -> Ints:
        """(child, parent) pairs of `cliques` that make a junction tree of each component."""
        number = np.unique(self._holder, return_inverse=True)[1]
        sends = (self.parent < self.rows.size).nonzero()[0]
        edges = np.column_stack([number[sends], number[self.parent[sends]]])
        return edges.compress(edges[:, 0] != edges[:, 1], axis=0)


class JoinTree(NamedTuple):
    """Nodes that multiply their operands over a space and sum down to a separator.

    Children come before parents. The last node, over no variables, joins the components.
    """

    spaces: Rows
    separators: Rows
    parent: Ints  # of all nodes but the last
    factor_node: Ints
    variable_node: Ints  # where a variable is eliminated, and where its evidence enters
    live: Flags  # false for a partial product of factors alone, which needs no downward message


def join_tree(buckets: Buckets, merge: bool, lanes: int = 1) -> JoinTree:
    """A node for each clique if `merge`, else for each bucket, and nodes for partial products."""
    count, rows = len(buckets.order), buckets.rows
    first = buckets.first if merge else np.arange(count)
    top_of = np.zeros(count, np.int64)
    np.maximum.at(top_of, first, np.arange(count))
    is_top = top_of[first] == np.arange(count)
    tops = is_top.nonzero()[0]
    node_of = np.append((is_top.cumsum() - 1)[top_of[first]], len(tops))
    root = Rows(np.zeros(2, np.int64), np.empty(0, np.int64))
    spaces = stack(rows.take(first[tops]), root)
    lengths = rows.lengths()[tops] - 1
    separators = Rows(offsets(lengths), rows.items[ranges(rows.ptr[tops] + 1, lengths)])

    factors, readers = buckets.scopes.size, node_of[np.append(buckets.home, buckets.parent[tops])]
    extra = _partial_products(
        spaces, stack(buckets.scopes, separators), readers, factors, buckets.sizes, lanes
    )
    made, given = extra.scopes.size, len(readers)
    # Partial products come first in the lists below; each then goes just before its clique.
    sequence = np.append(extra.owner, np.arange(spaces.size)).argsort(kind="stable")
    number = np.empty_like(sequence)
    number[sequence] = np.arange(len(sequence))
    reader = number[np.where(extra.reader < 0, -1 - extra.reader, made + extra.reader)]
    return JoinTree(
        spaces=stack(extra.scopes, spaces).take(sequence),
        separators=stack(extra.scopes, separators, root).take(sequence),
        parent=np.append(reader[given:], reader[factors:given])[sequence[:-1]],
        factor_node=reader[:factors],
        variable_node=number[made + node_of[:-1]],
        live=np.append(extra.live[given:], np.ones(spaces.size, bool))[sequence],
    )


def _partial_products(
    spaces: Rows, scopes: Rows, readers: Ints, factors: int, sizes: Ints, lanes: int
) -> Products:
    given, cells = scopes.size, scopes.products(sizes)
    by_size = cells.argsort(kind="stable")
    operands = grouped(readers[by_size], by_size, spaces.size)
    room = int(operands.lengths() @ spaces.lengths()) + 1
    out = Products(
        reader=np.append(readers, readers),
        mask=np.zeros(2 * given, np.int64),
        cells=np.append(cells, cells),
        live=np.arange(2 * given) >= factors,
        owner=np.empty(given, np.int64),
        scopes=Rows(np.zeros(given + 1, np.int64), np.empty(room, np.int64)),
    )
    made = combine(spaces, operands, scopes, sizes.astype(np.float64), lanes, out)
    ptr, items = out.scopes
    return out._replace(
        reader=out.reader[: given + made],
        live=out.live[: given + made],
        owner=out.owner[:made],
        scopes=Rows(ptr[: made + 1], items[: ptr[made]]),
    )
