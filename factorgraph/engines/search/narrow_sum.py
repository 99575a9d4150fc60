"""Bucket elimination on logs (Dechter, 1999), for a model that simplifying has made narrow.

A cell of a table costs a tenth of a branch of the search or less, so where zeros no longer prune
much, this finishes first.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from factorgraph.engines.search.branching_order import Order
from factorgraph.kernels.flat_graph import FlatGraph
from factorgraph.planning.meter import Meter
from factorgraph.util.arrays import Floats, Ints

_CELL_COST, _VARIABLE_COST, _TABLE_COST = 12, 40_000, 15_000  # operations
_FACTOR_BYTES = 1000  # of Python's objects
_BLOCK = 1 << 16  # cells of a product that exist at once
_MOST_CELLS = 2.0**32  # so that no bucket has more axes than NumPy allows
_LOWEST = np.finfo(float).min


class _Factor(NamedTuple):
    turns: list[int]  # at which the variables of its axes are eliminated, rising
    values: Floats


def cost(model: FlatGraph, order: Order, memory: float) -> float:
    """In operations; inf if it would not fit."""
    sizes = model.sizes
    tables = model.scopes.products(sizes).sum()
    messages, blocks = order.cells / 2, 4 * min(order.cells, max(_BLOCK, sizes.max()))
    nbytes = 8 * (2 * tables + messages + blocks) + _FACTOR_BYTES * (len(sizes) + len(model.starts))
    if order.cells > _MOST_CELLS or nbytes > memory:
        return math.inf
    return _CELL_COST * order.cells + _VARIABLE_COST * len(sizes) + _TABLE_COST * len(model.starts)


def log_z(model: FlatGraph, order: Order, meter: Meter) -> float:
    """Each variable has a possible state, and the order has all those that are in a table."""
    unaries = np.split(model.unary, model.offsets[1:-1])
    possible = [np.flatnonzero(unary > -np.inf) for unary in unaries]
    variables = np.append(order.variables, np.setdiff1d(np.arange(len(unaries)), order.variables))
    turns = variables.argsort()
    buckets = {
        turn: [_Factor([turn], unaries[v][possible[v]])]
        for turn, v in enumerate(variables.tolist())
    }
    constants: list[float] = []

    def file(factor: _Factor) -> None:
        if factor.turns:
            buckets[factor.turns[0]].append(factor)
        else:
            constants.append(float(factor.values))

    for t in range(len(model.starts)):
        file(_table(model, t, turns, possible))
        meter.spend(_TABLE_COST)
    for turn in range(len(variables)):
        file(_message(buckets.pop(turn), meter))
        meter.spend(_VARIABLE_COST)
    return sum(constants)


def _table(model: FlatGraph, t: int, turns: Ints, possible: list[Ints]) -> _Factor:
    """At the possible states, and with its axes in the order of elimination."""
    scope = model.items[model.ptr[t] : model.ptr[t + 1]]
    shape = model.offsets[scope + 1] - model.offsets[scope]
    values = model.values[model.starts[t] :][: shape.prod()].reshape(shape)
    for axis, v in enumerate(scope):
        if len(possible[v]) < shape[axis]:
            values = values.take(possible[v], axis)
    return _Factor(sorted(turns[scope].tolist()), values.transpose(turns[scope].argsort()))


def _message(bucket: list[_Factor], meter: Meter) -> _Factor:
    """The product, summed over its first axis. It is made in blocks, along the axes that follow."""
    sizes = {turn: n for f in bucket for turn, n in zip(f.turns, f.values.shape, strict=True)}
    turns = sorted(sizes)
    shape = [sizes[turn] for turn in turns]
    operands = [
        f.values.reshape([sizes[turn] if turn in f.turns else 1 for turn in turns])
        for f in sorted(bucket, key=lambda f: f.values.size)
    ]
    outer = 0
    while outer + 1 < len(shape) and shape[0] * math.prod(shape[outer + 1 :]) > _BLOCK:
        outer += 1
    message = np.empty(shape[1:])
    for place in np.ndindex(*shape[1 : outer + 1]):
        meter.check()
        product = reduce(np.add, (_block(operand, place) for operand in operands))
        message[place] = _log_sum(product)
        meter.spend(_CELL_COST * product.size)
    return _Factor(turns[1:], message)


def _block(operand: Floats, place: tuple[int, ...]) -> Floats:
    """Fix the axes after the first. One of length 1 is the same everywhere."""
    index = [min(i, n - 1) for i, n in zip(place, operand.shape[1:], strict=False)]
    return operand[(slice(None), *index)]


def _log_sum(product: Floats) -> Floats:
    peak = product.max(axis=0, initial=_LOWEST)  # finite, or a column of zeros would give NaN
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        total: Floats = peak + np.log(np.exp(product - peak).sum(axis=0))
    return total
