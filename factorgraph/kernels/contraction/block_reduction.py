"""Summing a block over the axes that the output lacks, on linear numbers or on logs.

A sum of logs is kept in the first four stretches of the scratch, as exp(first) * third. The second
and the fourth are spare.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.kernels.contraction.program import CELLS, WHOLE
from factorgraph.kernels.jit import inlined
from factorgraph.kernels.semirings import Seen, nothing_seen, plus, widened
from factorgraph.kernels.simd import (
    WIDTH,
    Lists,
    above,
    exp,
    gather,
    largest,
    load,
    log,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from factorgraph.util.arrays import Floats


@inlined
def reduce(work: Floats, walk: Any, lists: Lists, out: Floats, maximise: bool, seen: Seen) -> Seen:
    """Sum or maximise the block at the start of `work`, and add the results to those `seen`."""
    zero, cells = -np.inf if maximise else 0.0, walk["cells"]
    terms, starts = _terms_and_starts(walk, lists)
    if walk["layout"] == WHOLE:
        for i in range(0, cells, WIDTH):
            folded = load(work, i, cells - i, zero)
            store(out, i, cells - i, folded)
            seen = widened(seen, folded, zero)
    elif walk["layout"] == CELLS:
        for i in range(0, cells, WIDTH):
            folded = gather(work, 0, starts, i)
            for j in range(1, len(terms)):
                folded = plus(folded, gather(work, terms[j], starts, i), maximise)
            store(out, i, cells - i, folded)
            seen = widened(seen, folded, zero)
    elif walk["run"] > 0:
        length, at, r = walk["run"], 0, 0
        while at < cells:
            for i in range(0, length, WIDTH):
                folded = splat(zero)
                for j in range(len(terms)):
                    x = load(work, starts[r] + i + terms[j], length - i, zero)
                    folded = plus(folded, x, maximise)
                store(out, at + i, length - i, folded)
                seen = widened(seen, folded, zero)
            at, r = at + length, r + 1
    else:
        length = -walk["run"]
        for r in range(cells):
            folded = splat(zero)
            for j in range(len(terms)):
                for i in range(0, length, WIDTH):
                    x = load(work, starts[r] + i + terms[j], length - i, zero)
                    folded = plus(folded, x, maximise)
            out[r] = largest(folded) if maximise else total(folded)
            seen = widened(seen, splat(out[r]), zero)
    return seen


@inlined
def _terms_and_starts(walk: Any, lists: Lists) -> tuple[Lists, Lists]:
    middle = walk["index"] + walk["terms"]
    return lists[walk["index"] : middle], lists[middle:]


@inlined
def add_logs(work: Floats, room: int, product: int, started: bool) -> None:
    """Add the block at `work[product]` to the sum of logs."""
    for i in range(0, room, WIDTH):
        x = load(work, product + i, WIDTH, 0.0)
        weight = splat(1.0)
        if started:
            old, so_far = load(work, i, WIDTH, 0.0), load(work, 2 * room + i, WIDTH, 0.0)
            ratio = exp(minimum(x, old) - maximum(x, old))
            x, weight = maximum(x, old), above(x, old, so_far * ratio + weight, so_far + ratio)
        store(work, i, WIDTH, x)
        store(work, 2 * room + i, WIDTH, weight)


@inlined
def reduce_logs(
    work: Floats, room: int, block: int, walk: Any, lists: Lists, out: Floats, seen: Seen
) -> Seen:
    """As `reduce`, for the sum of logs: each output's greatest term, and the sum relative to it."""
    reduce(work, walk, lists, out, True, seen)
    tops, weights, sums = work[room:], work[2 * room :], work[3 * room :]
    if walk["layout"] == WHOLE:
        sums = weights
    else:
        terms, starts = _terms_and_starts(walk, lists)
        length = 1 if walk["layout"] == CELLS else abs(walk["run"])
        along = walk["run"] > 0
        for r in range(walk["cells"] // length if along else walk["cells"]):
            for j in range(len(terms)):
                for i in range(0, length, WIDTH):
                    top = load(out, r * length + i, length - i, 0.0) if along else splat(out[r])
                    store(tops, starts[r] + i + terms[j], length - i, top)
        for i in range(0, room, WIDTH):
            ratio = exp(load(work, i, block - i, 0.0) - load(tops, i, block - i, 0.0))
            store(weights, i, WIDTH, load(weights, i, WIDTH, 0.0) * ratio)
        reduce(weights, walk, lists, sums, False, nothing_seen(0.0))
    for i in range(0, walk["cells"], WIDTH):
        left = walk["cells"] - i
        logs = load(out, i, left, -np.inf) + log(maximum(load(sums, i, left, 0.0), splat(1.0)))
        store(out, i, left, logs)
        seen = widened(seen, logs, -np.inf)
    return seen
