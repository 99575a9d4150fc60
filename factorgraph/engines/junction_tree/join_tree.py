"""The join tree of an elimination order. Variables are numbered as in `buckets`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.ragged import grouped
from factorgraph.kernels.structure.symbolic_elimination import Products, combine
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.util.arrays import Flags, Ints, Ragged, offsets, places, ranges, stack

_NO_VARIABLES = Ragged(np.zeros(2, np.int64), np.empty(0, np.int64))  # one empty row


class JoinTree(NamedTuple):
    """Nodes that multiply their operands over a space and sum down to a separator.

    Children come before parents. The last node, over no variables, joins the components.
    """

    spaces: Ragged
    separators: Ragged
    parent: Ints  # of all nodes but the last
    factor_node: Ints
    variable_node: Ints  # where a variable is eliminated, and where its evidence enters
    live: Flags  # false for a partial product of factors alone, which needs no downward message


def join_tree(buckets: Buckets, merge: bool, smallest: float) -> JoinTree:
    """A node for each clique if `merge`, else for each bucket.

    Nodes for partial products are added in cliques from the `smallest` cells up; with 0, in none.
    """
    count = len(buckets.order)
    rows = buckets.rows
    # A node is a run of buckets. Its space is its first bucket, and its separator is its last
    # bucket without the variable that goes. Merging the cycle of `buckets` gives the runs (0) and
    # (1, 2, 3): spaces [0, 1, 3] and [1, 2, 3], separators [1, 3] and [], node_of 0, 1, 1, 1.
    first = buckets.first if merge else np.arange(count)
    last_of = np.zeros(count, np.int64)
    np.maximum.at(last_of, first, np.arange(count))
    is_last = last_of[first] == np.arange(count)
    lasts = is_last.nonzero()[0]
    node_of = np.append((is_last.cumsum() - 1)[last_of[first]], len(lasts))  # and then the root
    spaces = stack(rows.take(first[lasts]), _NO_VARIABLES)
    lengths = rows.lengths()[lasts] - 1
    separators = Ragged(offsets(lengths), rows.items[ranges(rows.ptr[lasts] + 1, lengths)])

    # The operands are the factors, and then each node's message. Each has one node that reads it.
    factors = buckets.scopes.size
    readers = node_of[np.append(buckets.home, buckets.parent[lasts])]
    operands = stack(buckets.scopes, separators)
    products = _partial_products(spaces, operands, readers, factors, buckets.sizes, smallest)
    made = products.scopes.size
    given = len(readers)
    if not made:
        separators = stack(separators, _NO_VARIABLES)
        live = np.ones(spaces.size, bool)
        return JoinTree(
            spaces, separators, readers[factors:], readers[:factors], node_of[:-1], live
        )

    # List the partial products and then the nodes, and move each product to just before its
    # owner. With nodes A and B, and a product p in B, the list p, A, B gets the `sequence`
    # 1, 0, 2 (A, p, B), and `number` says where each of the list went.
    sequence = np.append(products.owner, np.arange(spaces.size)).argsort(kind="stable")
    number = places(sequence, len(sequence))
    reader = number[np.where(products.reader < 0, -1 - products.reader, made + products.reader)]
    return JoinTree(
        spaces=stack(products.scopes, spaces).take(sequence),
        separators=stack(products.scopes, separators, _NO_VARIABLES).take(sequence),
        parent=np.append(reader[given:], reader[factors:given])[sequence[:-1]],
        factor_node=reader[:factors],
        variable_node=number[made + node_of[:-1]],
        live=np.append(products.live[given:], np.ones(spaces.size, bool))[sequence],
    )


def _partial_products(
    spaces: Ragged, scopes: Ragged, readers: Ints, factors: int, sizes: Ints, smallest: float
) -> Products:
    given = scopes.size
    cells = scopes.products(sizes)
    by_size = cells.argsort(kind="stable")
    operands = grouped(readers[by_size], by_size, spaces.size)
    room = int(operands.lengths() @ spaces.lengths()) + 1
    out = Products(
        reader=np.append(readers, readers),
        mask=np.zeros(2 * given, np.int64),
        cells=np.append(cells, cells),
        live=np.arange(2 * given) >= factors,
        owner=np.empty(given, np.int64),
        scopes=Ragged(np.zeros(given + 1, np.int64), np.empty(room, np.int64)),
    )
    made = combine(spaces, operands, scopes, sizes.astype(np.float64), smallest, out)
    ptr, items = out.scopes
    return out._replace(
        reader=out.reader[: given + made],
        live=out.live[: given + made],
        owner=out.owner[:made],
        scopes=Ragged(ptr[: made + 1], items[: ptr[made]]),
    )
