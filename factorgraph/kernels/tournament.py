"""A tournament tree: the least of some keys that keep changing.

It has a power of two of nodes, all inf at first. The second half holds the keys, and node n of the
first half the lesser of the nodes 2n and 2n + 1. So node 1 holds the least of all.
"""

from __future__ import annotations

from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Floats


def nodes_for(count: int) -> int:
    return 2 << count.bit_length()


@inlined
def set_key(keys: Floats, i: int, key: float) -> None:
    node = len(keys) // 2 + i
    while node and keys[node] != key:
        keys[node] = key
        key = key if key < keys[node ^ 1] else keys[node ^ 1]
        node >>= 1


@inlined
def winner(keys: Floats) -> int:
    """Which has the least key; the first such, if several tie."""
    node = 1
    while node < len(keys) // 2:
        node = 2 * node + (keys[2 * node + 1] < keys[2 * node])
    return node - len(keys) // 2
