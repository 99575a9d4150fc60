"""Vectors of eight floats for kernels.

Tables have short rows of any length, which LLVM's loop vectoriser handles poorly. These
functions give kernels explicit vectors, with a count that masks the last, partial one. Each
Python body states the meaning; `vector_code` and `vector_access` emit the same in LLVM.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from factorgraph.kernels import vector_access as access
from factorgraph.kernels import vector_code as code
from factorgraph.kernels.vector_code import ARRAY, FLOAT, INT, LISTS, VECTOR, native
from factorgraph.util.arrays import Floats

WIDTH = code.WIDTH
Vector = Floats
Four = tuple[Vector, Vector, Vector, Vector]
Lists = NDArray[np.uint32]

_PAIR = (VECTOR, VECTOR)
native(VECTOR, _PAIR, code.arithmetic("fadd"))(operator.add)
native(VECTOR, _PAIR, code.arithmetic("fsub"))(operator.sub)
native(VECTOR, _PAIR, code.arithmetic("fmul"))(operator.mul)
native(VECTOR, _PAIR, code.arithmetic("fdiv"))(operator.truediv)


@native(VECTOR, (ARRAY, INT, INT, FLOAT), access.load)
def load(array: Floats, at: int, count: int, fill: float) -> Vector:
    """Up to `count` entries from `array[at]` on; the other lanes hold `fill`."""
    vector = np.full(WIDTH, fill, np.float64)
    used = max(0, min(count, WIDTH))
    vector[:used] = array[at : at + used]
    return vector


@native(types.none, (ARRAY, INT, INT, VECTOR), access.store)
def store(array: Floats, at: int, count: int, vector: Vector) -> None:
    """Write up to `count` lanes from `array[at]` on."""
    used = max(0, min(count, WIDTH))
    array[at : at + used] = vector[:used]


def prefetch(array: NDArray[Any], at: int) -> None:
    """Start to bring `array[at]` into the cache. It may lie past the end, and be of any type."""


type_callable(prefetch)(lambda context: lambda array, at: types.none(array, INT))
lower_builtin(prefetch, types.Array, INT)(access.prefetch)


@native(VECTOR, (ARRAY, INT, LISTS, INT), access.gather)
def gather(array: Floats, at: int, lists: Lists, row: int) -> Vector:
    """The entries at `at` plus each of the eight offsets from `lists[row]` on."""
    return array[lists[row : row + WIDTH].astype(np.int64) + at]


@native(VECTOR, (ARRAY, INT, LISTS, INT), access.pick)
def pick(array: Floats, at: int, lists: Lists, row: int) -> Vector:
    """Any eight entries out of two windows of eight past `at`; `array` must come from `aligned`.

    `lists[row]` and the next number say where the windows start. The third has four bits for each
    lane: 0 to 7 choose from the first window, and 8 to 15 from the second. Two more such triples
    say the same of each half of the vector, in 32-bit words, for processors with shorter vectors.
    """
    first, second, lanes = lists[row : row + 3].tolist()
    nibbles = lanes >> np.arange(0, 4 * WIDTH, 4)
    return np.asarray(array[at + np.where(nibbles & 8, second, first) + (nibbles & 7)])


@native(VECTOR, (ARRAY, INT, INT), access.load_pieces)
def load_halves(array: Floats, a: int, b: int) -> Vector:
    """Four entries from each of two places."""
    return np.concatenate([array[at : at + 4] for at in (a, b)])


@native(VECTOR, (ARRAY, INT, INT, INT, INT), access.load_pieces)
def load_pairs(array: Floats, a: int, b: int, c: int, d: int) -> Vector:
    """Two entries from each of four places."""
    return np.concatenate([array[at : at + 2] for at in (a, b, c, d)])


@native(types.none, (ARRAY, VECTOR, INT, INT), access.store_pieces)
def store_halves(array: Floats, vector: Vector, a: int, b: int) -> None:
    """The second half is written first."""
    array[b : b + 4], array[a : a + 4] = vector[4:], vector[:4]


@native(types.none, (ARRAY, VECTOR, INT, INT, INT, INT), access.store_pieces)
def store_pairs(array: Floats, vector: Vector, a: int, b: int, c: int, d: int) -> None:
    """The last pair is written first, so the earlier of two for one place is what stays."""
    for at, pair in zip((d, c, b, a), vector.reshape(4, 2)[::-1], strict=True):
        array[at : at + 2] = pair


@native(VECTOR, (VECTOR, INT), code.shuffled)
def shuffled(vector: Vector, digits: int) -> Vector:
    """Each hexadecimal digit of a constant names a lane: 0x10325476 swaps neighbours."""
    return vector[[int(digit) for digit in f"{digits:08x}"]]


@native(VECTOR, (VECTOR, INT, FLOAT), code.only_first)
def only_first(vector: Vector, count: int, fill: float) -> Vector:
    """Up to `count` lanes of it; the others hold `fill`."""
    return load(vector, 0, count, fill)


@native(FLOAT, (VECTOR, INT), code.lane)
def lane(vector: Vector, i: int) -> float:
    return float(vector[i])


@native(INT, _PAIR, code.first_at_least)
def first_at_least(a: Vector, b: Vector) -> int:
    """The first lane in which a >= b, or WIDTH."""
    return [*(a >= b).tolist(), True].index(True)


@native(VECTOR, (VECTOR,) * 3, code.fused)
def fused(a: Vector, b: Vector, c: Vector) -> Vector:
    """a * b + c, rounded once if the processor can."""
    return a * b + c


@native(VECTOR, (FLOAT,), code.spread)
def splat(value: float) -> Vector:
    return np.full(WIDTH, value, np.float64)


@native(VECTOR, _PAIR, code.choose(">"))
def maximum(a: Vector, b: Vector) -> Vector:
    return np.where(a > b, a, b)


@native(VECTOR, _PAIR, code.choose("<"))
def minimum(a: Vector, b: Vector) -> Vector:
    return np.where(a < b, a, b)


@native(VECTOR, _PAIR * 2, code.above)
def above(x: Vector, limit: Vector, a: Vector, b: Vector) -> Vector:
    """`a` in the lanes where x > limit, and `b` in the others."""
    return np.where(x > limit, a, b)


@native(FLOAT, (VECTOR,), code.fold(code.arithmetic("fadd")))
def total(vector: Vector) -> float:
    a, b, c, d, e, f, g, h = vector.tolist()
    return float(((a + e) + (c + g)) + ((b + f) + (d + h)))


@native(FLOAT, (VECTOR,), code.fold(code.choose(">")))
def largest(vector: Vector) -> float:
    return float(vector.max())


@native(FLOAT, (VECTOR,), code.fold(code.choose("<")))
def smallest(vector: Vector) -> float:
    return float(vector.min())


@native(VECTOR, (VECTOR,), code.exp)
def exp(x: Vector) -> Vector:
    """exp(x) for x up to 709. It is 0 below -708, and for NaN, so exp(-inf - -inf) is 0."""
    return np.exp(np.where(x > code.LEAST_EXPONENT, x, -np.inf))


@native(VECTOR, (VECTOR,), code.log)
def log(x: Vector) -> Vector:
    """log(x) for a finite x. It is -inf unless x is above 0."""
    return np.log(x, out=np.full(WIDTH, -np.inf), where=x > 0)
