"""The LLVM code behind the functions of `simd`, and how Numba is told to use it.

The code is portable: LLVM splits a vector where the processor's are narrower. No operation is
reordered or fused unless it says so.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8
F = TypeVar("F", bound=Callable[..., Any])

FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(64), WIDTH)
LANE = ir.IntType(32)

LEAST_EXPONENT = -708.0
_MAGIC = 1.5 * 2**52 + 1023  # adding it leaves round(.) + 1023 in the low bits
_LOG_2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)  # an exact part, and the rest
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ROOT_OF_HALF = 0x3FE6A09E667F3BCD  # the bits of sqrt(1 / 2)
_ARTANH = tuple(2 / power for power in range(21, 0, -2))


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


register_model(_VectorType)(_VectorModel)
VECTOR = _VectorType("factorgraph.Vector")
ARRAY = types.Array(types.float64, 1, "C", readonly=True)
LISTS = types.Array(types.uint32, 1, "C", readonly=True)
INT, FLOAT = types.int64, types.float64


def native(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Make kernels compile calls of a function to `emit(builder, *arguments)`.

    One that reads or writes an array gets Numba's context first.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if parameters[0] is ARRAY:
            return emit(context, builder, *arguments)
        return emit(builder, *arguments)

    def typer(*given: Any) -> Any:
        vectors = [kind is VECTOR for kind in parameters]
        return result(*parameters) if [kind == VECTOR for kind in given] == vectors else None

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
        lambda a, b, c, d, e: typer(a, b, c, d, e),
        lambda a, b, c, d, e, f: typer(a, b, c, d, e, f),
    ][count - 1]  # type: ignore[return-value]


def mask(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(WIDTH))), spread(builder, count))


def only_first(builder: Any, vector: Any, count: Any, fill: Any) -> Any:
    return builder.select(mask(builder, count), vector, spread(builder, fill))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def lane_numbers(lanes: Sequence[int]) -> Any:
    return ir.VectorType(LANE, len(lanes))(list(lanes))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, lane_numbers(lanes))


def spread(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(blank, scalar, LANE(0)), [0] * WIDTH)


def shuffled(builder: Any, vector: Any, digits: Any) -> Any:
    """LLVM makes one instruction of this, once it sees that the digits are constant."""
    result = FLOATS(ir.Undefined)
    for i in range(WIDTH):
        digit = builder.and_(builder.lshr(digits, digits.type(4 * (WIDTH - 1 - i))), digits.type(7))
        result = builder.insert_element(result, builder.extract_element(vector, digit), LANE(i))
    return result


def first_at_least(builder: Any, a: Any, b: Any) -> Any:
    byte = ir.IntType(WIDTH)
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), byte)
    return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))


def lane(builder: Any, vector: Any, i: Any) -> Any:
    return builder.extract_element(vector, i)


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "llvm.fmuladd.v8f64", FLOATS, a, b, c)


def arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b)


def choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (4, 2, 1):
            vector = combine(
                builder, vector, _shuffle(builder, vector, [i ^ step for i in range(WIDTH)])
            )
        return builder.extract_element(vector, LANE(0))

    return emit


def above(builder: Any, x: Any, limit: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, limit), a, b)


def _constant(value: float) -> Any:
    return FLOATS([value] * WIDTH)


def exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**k exp(r) with |r| <= ln(2) / 2, where 14 Taylor terms leave under 1e-17."""
    floor = _constant(LEAST_EXPONENT)
    safe = above(builder, x, floor, x, floor)
    biased = fused(builder, safe, _constant(1 / math.log(2)), _constant(_MAGIC))
    k = builder.fsub(biased, _constant(_MAGIC))
    r = safe
    for part in _LOG_2:
        r = fused(builder, k, _constant(-part), r)
    series = _constant(_TAYLOR[0])
    for term in _TAYLOR[1:]:
        series = fused(builder, series, r, _constant(term))
    scale = builder.bitcast(
        builder.shl(builder.bitcast(biased, _INTS), _INTS([52] * WIDTH)), FLOATS
    )
    return above(builder, x, floor, builder.fmul(series, scale), _constant(0.0))


def log(builder: Any, x: Any) -> Any:
    """With x = 2**k m and m within a factor sqrt(2) of 1, log m = 2 artanh((m - 1) / (m + 1))."""
    least = _constant(2.0**-1000)  # A smaller x is scaled up, or it might have no exponent.
    normal = above(builder, x, least, x, builder.fmul(x, _constant(2.0**64)))
    bits, shift = builder.bitcast(normal, _INTS), _INTS([52] * WIDTH)
    exponent = builder.ashr(builder.sub(bits, _INTS([_ROOT_OF_HALF] * WIDTH)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), FLOATS)
    k = builder.sitofp(builder.trunc(exponent, ir.VectorType(LANE, WIDTH)), FLOATS)
    k = above(builder, x, least, k, builder.fsub(k, _constant(64.0)))
    s = builder.fdiv(builder.fsub(m, _constant(1.0)), builder.fadd(m, _constant(1.0)))
    square, series = builder.fmul(s, s), _constant(_ARTANH[0])
    for term in _ARTANH[1:]:
        series = fused(builder, series, square, _constant(term))
    result = builder.fmul(s, series)
    for part in _LOG_2[::-1]:
        result = fused(builder, k, _constant(part), result)
    return above(builder, x, _constant(0.0), result, _constant(-math.inf))
