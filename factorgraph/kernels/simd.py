"""Vectors of eight floats for kernels.

Tables have short rows of any length, which LLVM's loop vectoriser handles poorly. These
functions give kernels explicit vectors, with a count that masks the last, partial one. Each
Python body states the meaning, and is what runs with the JIT off; the code generator above it
emits the same in portable LLVM, which splits a vector where the processor's are narrower.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Floats

WIDTH = 8
Vector = Floats
F = TypeVar("F", bound=Callable[..., Any])

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(64), WIDTH)
_LANE = ir.IntType(32)
_LEAST_EXPONENT = -708.0


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


register_model(_VectorType)(_VectorModel)
_VECTOR = _VectorType("factorgraph.Vector")
_ARRAY = types.Array(types.float64, 1, "C", readonly=True)
_INT, _FLOAT = types.int64, types.float64


def _native(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Make kernels compile calls of a function to `emit(builder, *arguments)`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if emit is _pick_lanes:
            return emit(context, builder, *arguments)
        if parameters[0] is _ARRAY:
            return emit(builder, *_masked(context, builder, *arguments[:3]), *arguments[3:])
        return emit(builder, *arguments)

    def typer(*given: Any) -> Any:
        vectors = [kind is _VECTOR for kind in parameters]
        return result(*parameters) if [kind == _VECTOR for kind in given] == vectors else None

    def register(function: F) -> F:
        type_callable(function)(lambda context: _with_arity(typer, len(parameters)))
        lower_builtin(function, *parameters)(lower)
        return function

    return register


def _with_arity(typer: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Numba reads a typer's Python signature, and would pack `*given` into a tuple."""
    return [
        lambda a: typer(a),
        lambda a, b: typer(a, b),
        lambda a, b, c: typer(a, b, c),
        lambda a, b, c, d: typer(a, b, c, d),
    ][count - 1]  # type: ignore[return-value]


def _masked(context: Any, builder: Any, array: Any, at: Any, count: Any) -> tuple[Any, Any]:
    """The address of `array[at]`, and a mask of the first `count` lanes."""
    view = context.make_array(_ARRAY)(context, builder, array)
    if context.enable_boundscheck:
        used = builder.select(
            builder.icmp_signed("<", count, count.type(WIDTH)), count, count.type(WIDTH)
        )
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            for index in (at, builder.add(at, builder.sub(used, count.type(1)))):
                cgutils.do_boundscheck(context, builder, index, view.nitems)
    mask = builder.icmp_signed("<", _INTS(list(range(WIDTH))), _spread(builder, count))
    return builder.bitcast(builder.gep(view.data, [at]), _FLOATS.as_pointer()), mask


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_LANE, WIDTH)(lanes))


def _spread(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(blank, scalar, _LANE(0)), [0] * WIDTH)


def _load(builder: Any, address: Any, mask: Any, fill: Any) -> Any:
    name = "llvm.masked.load.v8f64.p0"
    return _call(builder, name, _FLOATS, address, _LANE(8), mask, _spread(builder, fill))


def _store(builder: Any, address: Any, mask: Any, vector: Any) -> Any:
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), vector, address, _LANE(8), mask)
    return cgutils.voidptr_t(None)


def _prefetch(builder: Any, address: Any, mask: Any) -> Any:
    byte = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, _LANE(0), _LANE(2), _LANE(1))
    return cgutils.voidptr_t(None)


def _pick_lanes(context: Any, builder: Any, array: Any, first: Any, second: Any, lanes: Any) -> Any:
    view = context.make_array(_ARRAY)(context, builder, array)
    nibbles = builder.lshr(_spread(builder, lanes), _INTS(list(range(0, 4 * WIDTH, 4))))
    if "+avx512f" in context.codegen().magic_tuple()[2] and not context.enable_boundscheck:
        starts = (builder.gep(view.data, [at]) for at in (first, second))
        a, b = (builder.load(builder.bitcast(p, _FLOATS.as_pointer()), align=8) for p in starts)
        return _call(builder, "llvm.x86.avx512.vpermi2var.pd.512", _FLOATS, a, nibbles, b)
    result = _FLOATS(ir.Undefined)
    for lane in map(_LANE, range(WIDTH)):
        nibble = builder.extract_element(nibbles, lane)
        later = builder.trunc(builder.lshr(nibble, nibble.type(3)), ir.IntType(1))
        at = builder.add(builder.select(later, second, first), builder.and_(nibble, nibble.type(7)))
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, at, view.nitems)
        result = builder.insert_element(result, builder.load(builder.gep(view.data, [at])), lane)
    return result


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            vector = combine(
                builder, vector, _shuffle(builder, vector, [i ^ step for i in range(WIDTH)])
            )
        return builder.extract_element(vector, _LANE(0))

    return emit


def _above(builder: Any, x: Any, limit: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, limit), a, b)


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**k exp(r) with |r| <= ln(2) / 2, where 14 Taylor terms leave under 1e-17."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * WIDTH)

    def fused(a: Any, b: Any, c: Any) -> Any:
        return _call(builder, "llvm.fmuladd.v8f64", _FLOATS, a, b, c)

    floor = constant(_LEAST_EXPONENT)
    safe = _above(builder, x, floor, x, floor)
    magic = constant(1.5 * 2**52 + 1023)  # adding it leaves round(.) + 1023 in the low bits
    biased = fused(safe, constant(1 / math.log(2)), magic)
    k = builder.fsub(biased, magic)
    r = fused(k, constant(-6.93147180369123816490e-01), safe)  # ln 2, in an exact part
    r = fused(k, constant(-1.90821492927058770002e-10), r)  # and the rest
    series = constant(1 / math.factorial(13))
    for power in range(12, -1, -1):
        series = fused(series, r, constant(1 / math.factorial(power)))
    scale = builder.bitcast(
        builder.shl(builder.bitcast(biased, _INTS), _INTS([52] * WIDTH)), _FLOATS
    )
    return _above(builder, x, floor, builder.fmul(series, scale), constant(0.0))


_PAIR = (_VECTOR, _VECTOR)
_native(_VECTOR, _PAIR, _arithmetic("fadd"))(operator.add)
_native(_VECTOR, _PAIR, _arithmetic("fsub"))(operator.sub)
_native(_VECTOR, _PAIR, _arithmetic("fmul"))(operator.mul)
_native(_VECTOR, _PAIR, _arithmetic("fdiv"))(operator.truediv)


@_native(_VECTOR, (_ARRAY, _INT, _INT, _FLOAT), _load)
def load(array: Floats, at: int, count: int, fill: float) -> Vector:
    """Up to `count` entries from `array[at]` on; the other lanes hold `fill`."""
    vector = np.full(WIDTH, fill)
    used = max(0, min(count, WIDTH))
    vector[:used] = array[at : at + used]
    return vector


@_native(types.none, (_ARRAY, _INT, _INT, _VECTOR), _store)
def store(array: Floats, at: int, count: int, vector: Vector) -> None:
    """Write up to `count` lanes from `array[at]` on."""
    used = max(0, min(count, WIDTH))
    array[at : at + used] = vector[:used]


@_native(types.none, (_ARRAY, _INT, _INT), _prefetch)
def _fetch(array: Floats, at: int, count: int) -> None:
    pass


@inlined
def prefetch(array: Floats, at: int) -> None:
    """Start to bring `array[at]` into the cache. It may lie past the end."""
    _fetch(array, at, 0)


@_native(_VECTOR, (_ARRAY, _INT, _INT, _INT), _pick_lanes)
def pick(array: Floats, first: int, second: int, lanes: int) -> Vector:
    """Any eight entries out of two windows of eight; `array` must come from `aligned`.

    Each four bits of `lanes` choose one: 0 to 7 count from `first`, and 8 to 15 from `second`.
    """
    nibbles = int(lanes) >> np.arange(0, 4 * WIDTH, 4)
    return np.asarray(array[np.where(nibbles & 8, second, first) + (nibbles & 7)])


@_native(_VECTOR, (_FLOAT,), _spread)
def splat(value: float) -> Vector:
    return np.full(WIDTH, value)


@_native(_VECTOR, _PAIR, _choose(">"))
def maximum(a: Vector, b: Vector) -> Vector:
    return np.where(a > b, a, b)


@_native(_VECTOR, _PAIR, _choose("<"))
def minimum(a: Vector, b: Vector) -> Vector:
    return np.where(a < b, a, b)


@_native(_VECTOR, _PAIR * 2, _above)
def above(x: Vector, limit: Vector, a: Vector, b: Vector) -> Vector:
    """`a` in the lanes where x > limit, and `b` in the others."""
    return np.where(x > limit, a, b)


@_native(_FLOAT, (_VECTOR,), _fold(_arithmetic("fadd")))
def total(vector: Vector) -> float:
    return float(vector.sum())


@_native(_FLOAT, (_VECTOR,), _fold(_choose(">")))
def largest(vector: Vector) -> float:
    return float(vector.max())


@_native(_FLOAT, (_VECTOR,), _fold(_choose("<")))
def smallest(vector: Vector) -> float:
    return float(vector.min())


@_native(_VECTOR, (_VECTOR,), _exp)
def exp(x: Vector) -> Vector:
    """exp(x) for x up to 709. It is 0 below -708, and for NaN, so exp(-inf - -inf) is 0."""
    return np.exp(np.where(x > _LEAST_EXPONENT, x, -np.inf))
