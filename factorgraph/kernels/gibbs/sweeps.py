"""Sweeps of eight chains, one in each lane of a vector. States are held as floats for that.

Each chain first adds up its rows, with the block's states along the vector. The sums are then read
across, so that the exponentials and the draw are done for all chains at once.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from factorgraph.kernels.gibbs.blocks import Blocks
from factorgraph.kernels.jit import inlined, kernel
from factorgraph.kernels.simd import (
    WIDTH,
    Four,
    Lists,
    Vector,
    above,
    exp,
    fused,
    gather,
    lane,
    load,
    maximum,
    splat,
    store,
)
from factorgraph.util.arrays import Floats, Ints


class Room(NamedTuple):
    """The scores have a vector for each state of the largest block, rounded up to whole vectors."""

    held: Floats  # for each chain, a variable that keeps its state, or -1
    by_chain: Floats
    chain_starts: Lists  # where each chain's scores start in `by_chain`
    scores: Floats
    weights: Floats


@kernel
def sweep(
    blocks: Blocks,
    offsets: Ints,
    states: Floats,
    coldness: Floats,
    chance: Floats,
    tallies: Floats,
    changes: Floats,
    room: Room,
) -> None:
    """Draw every block in turn, once at each inverse temperature in `coldness`.

    `states` has a vector for each variable, and `chance` a uniform one for each draw. If there are
    `tallies`, a vector for each state, every draw of a single variable adds its probabilities to
    them. `changes` gets a vector for each sweep: how much such draws raised the score.
    """
    count, zero = len(blocks.sizes), splat(0.0)
    for turn in range(len(coldness)):
        change = zero
        for b in range(count):
            size, first = blocks.sizes[b], blocks.members.ptr[b]
            v, is_single = blocks.members.items[first], blocks.members.ptr[b + 1] == first + 1
            _add_terms(blocks, b, states, room)
            mass = _weigh(size, coldness[turn], room)
            left = mass * load(chance, (turn * count + b) * WIDTH, WIDTH, 0.0)
            old = load(states, v * WIDTH, WIDTH, 0.0)
            new = before = after = zero
            for s in range(size):  # As in `drawing`, it is the last state with weight that is met.
                weight = load(room.weights, s * WIDTH, WIDTH, 0.0)
                score = load(room.scores, s * WIDTH, WIDTH, 0.0)
                met = above(zero, left, zero, weight)
                new, after = above(met, zero, splat(s), new), above(met, zero, score, after)
                before = above(splat(s), old, before, score)
                left = left - weight
            if not is_single:
                _set_members(blocks, b, new, states, room.held)
                continue
            apart = load(room.held, 0, WIDTH, 0.0) - splat(v)
            store(states, v * WIDTH, WIDTH, above(apart * apart, zero, new, old))
            change = change + (after - before)
            if len(tallies):
                _tally(size, splat(1.0) / mass, room, tallies[offsets[v] * WIDTH :])
        store(changes, turn * WIDTH, WIDTH, change)


@inlined
def _add_terms(blocks: Blocks, b: int, states: Floats, room: Room) -> None:
    size, zero = blocks.sizes[b], splat(0.0)
    for first in range(0, size, WIDTH):
        low = high = zero, zero, zero, zero
        for term in range(np.uint64(blocks.terms[b]), np.uint64(blocks.terms[b + 1])):
            at = splat(blocks.starts[term] + first)
            end = blocks.others.ptr[term + np.uint64(1)]
            for i in range(np.uint64(blocks.others.ptr[term]), np.uint64(end)):
                chosen = load(states, blocks.others.items[i] * WIDTH, WIDTH, 0.0)
                at = fused(chosen, splat(blocks.strides[i]), at)
            store(room.weights, 0, WIDTH, at)
            low = _with_rows(low, blocks.rows, room.weights, 0)
            high = _with_rows(high, blocks.rows, room.weights, 4)
        for chain in range(4):
            store(room.by_chain, room.chain_starts[chain] + first, WIDTH, low[chain])
            store(room.by_chain, room.chain_starts[chain + 4] + first, WIDTH, high[chain])


@inlined
def _with_rows(sums: Four, rows: Floats, starts: Floats, chain: int) -> Four:
    """Lanes past the end of a row are never used, so `rows` only needs some slack at its end."""
    return (
        sums[0] + load(rows, int(starts[chain]), WIDTH, 0.0),
        sums[1] + load(rows, int(starts[chain + 1]), WIDTH, 0.0),
        sums[2] + load(rows, int(starts[chain + 2]), WIDTH, 0.0),
        sums[3] + load(rows, int(starts[chain + 3]), WIDTH, 0.0),
    )


@inlined
def _weigh(size: int, coldness: float, room: Room) -> Vector:
    """Fill in each state's `scores` and `weights`. Returns the sum of the latter."""
    peak, mass = splat(-np.inf), splat(0.0)
    for s in range(size):
        score = gather(room.by_chain, s, room.chain_starts, 0)
        store(room.scores, s * WIDTH, WIDTH, score)
        peak = maximum(peak, score)
    for s in range(size):
        weight = exp((load(room.scores, s * WIDTH, WIDTH, 0.0) - peak) * splat(coldness))
        store(room.weights, s * WIDTH, WIDTH, weight)
        mass = mass + weight
    return mass


@inlined
def _tally(size: int, scale: Vector, room: Room, tallies: Floats) -> None:
    for at in range(0, size * WIDTH, WIDTH):
        weight = load(room.weights, at, WIDTH, 0.0)
        store(tallies, at, WIDTH, fused(weight, scale, load(tallies, at, WIDTH, 0.0)))


@inlined
def _set_members(blocks: Blocks, b: int, drawn: Vector, states: Floats, held: Floats) -> None:
    """A chain that holds a variable draws only single ones."""
    members = blocks.members.items[blocks.members.ptr[b] : blocks.members.ptr[b + 1]]
    for chain in range(WIDTH):
        if held[chain] >= 0:
            continue
        at = blocks.listed.ptr[b] + int(lane(drawn, chain))
        for m in range(len(members)):
            states[members[m] * WIDTH + chain] = blocks.listed.items[at + m * blocks.sizes[b]]
