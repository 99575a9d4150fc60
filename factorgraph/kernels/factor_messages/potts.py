"""The messages of a Potts table, in time that follows its states and not its cells.

    out[s] = same * in[s] + different * (the sum of in[t] over all other t)

Felzenszwalb and Huttenlocher (2006), "Efficient belief propagation for early vision".
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.factor_messages.delivery import Update
from factorgraph.kernels.factor_messages.net import Messages, Net, add
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import MAX, SUM
from factorgraph.kernels.simd import (
    WIDTH,
    above,
    fused,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats


@inlined
def attracts(state: Messages, f: int) -> bool:
    """For linear numbers. Then no message has a zero, unless it has nothing else."""
    return bool(state.weights[2 * f] >= state.weights[2 * f + 1] > 0)


@inlined
def deliver_attractive_potts(
    net: Net, state: Messages, f: int, work: Floats, rule: Update, moved: bool
) -> bool:
    """`from_potts` and `deliver` at once: out[s] = (same - different) in[s] + different sum(in)."""
    e = net.scopes.ptr[f]
    at, size = net.message_ptr[e], net.message_ptr[e + 1] - net.message_ptr[e]
    measured = 0 if moved else 2 * size  # once some message has moved, no other needs measuring
    for j in range(0, measured, WIDTH):
        store(work, j, measured - j, load(state.to_variable, at + j, measured - j, 0.0))
    if size % WIDTH:
        _deliver_both(net, state, f, size, rule.damping, False)
    else:
        _deliver_both(net, state, f, size, rule.damping, True)
    for j in range(0, measured, WIDTH):
        old, new = (
            load(work, j, measured - j, 0.0),
            load(state.to_variable, at + j, measured - j, 0.0),
        )
        moved |= largest(maximum(new - old, old - new)) >= rule.tolerance * (1 - rule.damping)
    return moved


@inlined
def _deliver_both(
    net: Net, state: Messages, f: int, size: int, damping: float, whole: bool
) -> None:
    """Where the states are known to fill `whole` vectors, no load or store needs a mask."""
    arriving, messages, e = state.to_factor, state.to_variable, net.scopes.ptr[f]
    left, right, at = net.inbox[e], net.inbox[e] + size, net.message_ptr[e]
    left_sum = right_sum = left_top = right_top = splat(0.0)
    for j in range(0, size, WIDTH):
        count = WIDTH if whole else size - j
        x, y = load(arriving, left + j, count, 0.0), load(arriving, right + j, count, 0.0)
        left_sum, left_top = left_sum + x, maximum(left_top, x)
        right_sum, right_top = right_sum + y, maximum(right_top, y)
    x_gain, x_base, x_stays = _mixture(state, f, total(left_sum), largest(left_top), damping)
    y_gain, y_base, y_stays = _mixture(state, f, total(right_sum), largest(right_top), damping)
    for j in range(0, size, WIDTH):
        count = WIDTH if whole else size - j
        x = fused(load(arriving, left + j, count, 0.0), splat(x_gain), splat(x_base))
        y = fused(load(arriving, right + j, count, 0.0), splat(y_gain), splat(y_base))
        x = fused(load(messages, at + size + j, count, 0.0), splat(x_stays), x)
        y = fused(load(messages, at + j, count, 0.0), splat(y_stays), y)
        store(messages, at + j, count, y)
        store(messages, at + size + j, count, x)


@inlined
def _mixture(
    state: Messages, f: int, mass: float, top: float, damping: float
) -> tuple[float, float, float]:
    """The shares of what arrives, of 1, and of the old message. It notes the peak."""
    different = state.weights[2 * f + 1]
    gain = state.weights[2 * f] - different
    peak = state.peaks[f] = gain * top + different * mass
    scale = (1 - damping) / peak if peak > 0 else 0.0
    return gain * scale, different * mass * scale, damping if peak > 0 else 0.0


@inlined
def from_potts(net: Net, state: Messages, f: int, mode: int, work: Floats) -> None:
    """Write both messages to `work`, end to end and not yet scaled."""
    e = net.scopes.ptr[f]
    size = net.message_ptr[e + 1] - net.message_ptr[e]
    same, different = state.weights[2 * f], state.weights[2 * f + 1]
    for side in range(2):
        arriving, out = state.to_factor[net.inbox[e + 1 - side] :], work[side * size :]
        if mode == SUM:
            _potts_in_sums(arriving, size, same, different, out)
        elif mode == MAX and same >= different:
            _attractive_potts_in_maxima(arriving, size, same, different, out)
        else:
            _potts_in_logs(arriving, size, same, different, mode, out)


@inlined
def _potts_in_sums(arriving: Floats, size: int, same: float, different: float, out: Floats) -> None:
    """Taking one state from the total loses digits only if it has most of it, as just one can."""
    sums = rest = splat(0.0)
    for j in range(0, size, WIDTH):
        sums = sums + load(arriving, j, size - j, 0.0)
    whole, most = splat(total(sums)), splat(0.75 * total(sums))
    for j in range(0, size, WIDTH):
        x = load(arriving, j, size - j, 0.0)
        rest = rest + above(x, most, splat(0.0), x)
    rest = splat(total(rest))
    for j in range(0, size, WIDTH):
        x = load(arriving, j, size - j, 0.0)
        others = above(x, most, rest, whole - x)
        store(out, j, size - j, x * splat(same) + others * splat(different))


@inlined
def _attractive_potts_in_maxima(
    arriving: Floats, size: int, same: float, different: float, out: Floats
) -> None:
    top = splat(-np.inf)
    for j in range(0, size, WIDTH):
        top = maximum(top, load(arriving, j, size - j, -np.inf))
    switch = splat(largest(top) + different)
    for j in range(0, size, WIDTH):
        store(out, j, size - j, maximum(load(arriving, j, size - j, 0.0) + splat(same), switch))


@inlined
def _potts_in_logs(
    arriving: Floats, size: int, same: float, different: float, mode: int, out: Floats
) -> None:
    """The other states are those before s, and those after it."""
    before = after = -np.inf
    for s in range(size):
        out[s], before = before, add(before, arriving[s], mode)
    for s in range(size - 1, -1, -1):
        out[s] = add(arriving[s] + same, add(out[s], after, mode) + different, mode)
        after = add(after, arriving[s], mode)
