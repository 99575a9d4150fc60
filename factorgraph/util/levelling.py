"""Taking huge numbers out of log tables, so that they can't round away the small ones.

A float has 16 digits, so -1e18 + 0.3 is -1e18. But subtracting a table's largest entry, its
*level*, changes only log Z. So the cells that can't count are dropped, each table is brought to a
peak of 0, and the levels are added to log Z at the end, exactly.

That fails only if the likeliest joint states differ hugely in some table, as when one pays 1e30 in
the first table and another pays it in the second. No float can weigh those against each other.

Tables lie end to end in `logs`, and table t is `logs[ptr[t] : ptr[t + 1]]`.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.magnitudes import HUGE, STEEP

DEEPEST = 1e10
"""Beside a log weight this large, probabilities are rounded at 1e-6. Past it they are refused."""

_NOISE = 1e-12  # of a log weight: more than rounding, or a search's tolerance, can hide
_NEAR = 1e-6  # of the depth: cells this close to the chosen one stay for the next round
_UNDERFLOW = 800.0  # exp(-800) is 0


def exact_sum(terms: Floats) -> float:
    """The sum, rounded only once if some terms are steep. Below -1e308 it is -inf."""
    if np.abs(terms).max(initial=0) < STEEP:
        return float(terms.sum())
    try:
        return math.fsum(terms.tolist())
    except OverflowError:
        return -math.inf


def levelled(logs: Floats, ptr: Ints) -> tuple[Floats, Floats]:
    """The tables with peaks of 0, and their levels. A table of zeros has the level 0."""
    levels = np.maximum.reduceat(logs, ptr[:-1]) if len(logs) else np.zeros(len(ptr) - 1)
    levels[levels == -np.inf] = 0.0
    with np.errstate(over="ignore"):
        return logs - levels.repeat(np.diff(ptr)), levels


def stack_ptr(stack: Floats) -> Ints:
    """Where each table along the first axis starts, if they are laid end to end."""
    return np.arange(len(stack) + 1) * math.prod(stack.shape[1:])


def levelled_stack(stack: Floats) -> tuple[Floats, Floats]:
    """As `levelled`, for tables along the first axis."""
    flat, levels = levelled(stack.ravel(), stack_ptr(stack))
    return flat.reshape(stack.shape), levels


def without_negligible(
    logs: Floats, ptr: Ints, best: Callable[[Floats], Ints], log_states: float
) -> tuple[Floats, float]:
    """The tables less the high cells that no likely joint state selects, and the depth left.

    `best(tables)` gives the cell of each table at a most probable joint state, or -1 if none is
    possible. The *depth* is how far the lowest of those lies below its table's peak. A cell far
    above the chosen one is *high*. If the best state avoids all high cells even when each earns a
    bonus, then the states that use one weigh nothing, though there are exp(log_states) at most.
    """
    while True:
        flat = levelled(logs, ptr)[0]
        chosen = best(flat)
        paid = -flat[chosen[chosen >= 0]]
        if (depth := float(paid.max(initial=0))) <= HUGE:
            return logs, depth
        marks = np.where(chosen >= 0, logs[chosen], np.inf).repeat(np.diff(ptr))
        with np.errstate(over="ignore"):
            high = logs - marks > max(_NEAR * depth, HUGE)
        if not high.any():
            return logs, depth
        rival = best(flat + high * (log_states + _UNDERFLOW + (10 * _NOISE * paid).sum()))
        if high[rival[rival >= 0]].any():
            return logs, depth
        logs = np.where(high, -np.inf, logs)


def swamps_differences(size: float, *logs: Floats) -> bool:
    """Whether rounding at this size could confuse two of these entries, and so change a maximum.

    Whole costs below 1e12 are safe, for example.
    """
    if size <= HUGE:
        return False
    entries = np.unique(np.concatenate([[0.0], *(each.ravel() for each in logs)]))
    return bool(np.diff(entries[entries > -np.inf]).min(initial=np.inf) < _NOISE * size)


def check_depth(depth: float) -> None:
    """Refuse a sum at this depth, if rounding would show in it."""
    if depth > DEEPEST:
        raise too_deep(depth)


def check_depth_of_maximum(depth: float, *logs: Floats) -> None:
    """A maximum needs only that these tables' entries stay apart."""
    if depth > DEEPEST and swamps_differences(depth, *logs):
        raise too_deep(depth)


def too_deep(depth: float) -> ModelError:
    return ModelError(
        f"the likeliest states each pay log weights of up to {depth:.3g}, but in different tables, "
        "so rounding would swamp the differences between them; use -inf to forbid a state, or "
        f"keep penalties below {DEEPEST:.0e}"
    )
