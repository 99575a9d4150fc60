"""Linear messages between variables of two states, of which four fill a vector."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.net import Messages, Net
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import lesser
from factorgraph.kernels.simd import (
    Vector,
    above,
    lane,
    load_halves,
    load_pairs,
    maximum,
    only_first,
    shuffled,
    splat,
    store_halves,
    store_pairs,
)

_NEXT_STATE, _NEXT_PAIR, _OTHER_HALF = 0x10325476, 0x23016745, 0x45670123


@inlined
def is_pair_of_bits(net: Net, f: int) -> bool:
    ptr = net.scopes.ptr
    first, end = np.uint64(ptr[np.uint64(f)]), np.uint64(ptr[np.uint64(f + 1)])
    return bool(net.message_ptr[end] - net.message_ptr[first] == 4)


@inlined
def from_pairs_of_bits(net: Net, state: Messages, f: int, g: int, damping: float) -> Vector:
    """Send and deliver the messages of two 2 x 2 tables, or of one twice. Returns the changes.

    Each half of a vector has a table t00, t01, t10, t11, or the messages a0, a1, b0, b1 to it:

        out = (t00, t10, t00, t01) * (b0, b0, a0, a0) + (t01, t11, t10, t11) * (b1, b1, a1, a1)
    """
    i, j = np.uint64(f), np.uint64(g)  # unsigned indices skip the test for negative ones
    e, d = np.uint64(net.scopes.ptr[i]), np.uint64(net.scopes.ptr[j])
    first, second = net.message_ptr[e], net.message_ptr[d]
    t = load_halves(state.tables, state.starts[i], state.starts[j])
    m = load_halves(state.to_factor, net.inbox[e], net.inbox[d])
    out = shuffled(t, 0x02014645) * shuffled(m, 0x22006644)
    out = out + shuffled(t, 0x13235767) * shuffled(m, 0x33117755)
    peak, zero = maximum(out, shuffled(out, _NEXT_STATE)), splat(0.0)
    state.peaks[i], state.peaks[j] = lane(peak, 0), lane(peak, 4)
    fresh = above(peak, zero, out / peak, zero)
    stale = load_halves(state.to_variable, first, second)
    mixed = fresh * splat(1 - damping) + stale * splat(damping)
    store_halves(state.to_variable, above(fresh, zero, mixed, zero), first, second)
    return maximum(fresh - stale, stale - fresh)


@inlined
def from_bit(net: Net, state: Messages, v: int, first: int, degree: int) -> Vector:
    """`from_variable` for one to four edges from `first` on. The last stands in for any absent."""
    a, b = np.uint64(first), np.uint64(first + lesser(1, degree - 1))
    c, d = np.uint64(first + lesser(2, degree - 1)), np.uint64(first + degree - 1)
    items, boxes, at = net.around.items, net.outbox, net.offsets[np.uint64(v)]
    x = load_pairs(state.to_variable, items[a], items[b], items[c], items[d])
    x = only_first(x, 2 * degree, 1.0)
    own, beside = load_pairs(state.unary, at, at, at, at), shuffled(x, _NEXT_PAIR)
    out = own * beside * shuffled(x * beside, _OTHER_HALF)
    store_pairs(state.to_factor, out, boxes[a], boxes[b], boxes[c], boxes[d])
    x = nonzero(x)
    x = x * shuffled(x, _NEXT_PAIR)
    return x * shuffled(x, _OTHER_HALF) * nonzero(own)


@inlined
def nonzero(x: Vector) -> Vector:
    return above(x, splat(0.0), x, splat(1.0))
