"""The LLVM code behind the functions of `simd`, and how Numba is told to use it.

The code is portable: LLVM splits a vector where the processor's are narrower. No operation may be
reordered or fused unless it says so, since `rounding` must be able to repeat each one exactly.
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

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(64), WIDTH)
_LANE = ir.IntType(32)

LEAST_EXPONENT = -708.0
MAGIC = 1.5 * 2**52 + 1023  # adding it leaves round(.) + 1023 in the low bits
LOG_2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)  # an exact part, and the rest
TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


register_model(_VectorType)(_VectorModel)
VECTOR = _VectorType("factorgraph.Vector")
ARRAY = types.Array(types.float64, 1, "C", readonly=True)
LISTS = types.Array(types.uint32, 1, "C", readonly=True)
INT, FLOAT = types.int64, types.float64


def native(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Make kernels compile calls of a function to `emit(builder, *arguments)`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if emit in (pick, gather, load_pieces, store_pieces):
            return emit(context, builder, *arguments)
        if parameters[0] is ARRAY:
            return emit(builder, *_masked(context, builder, *arguments[:3]), *arguments[3:])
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


def _masked(context: Any, builder: Any, array: Any, at: Any, count: Any) -> tuple[Any, Any]:
    """The address of `array[at]`, and a mask of the first `count` lanes."""
    view = context.make_array(ARRAY)(context, builder, array)
    if context.enable_boundscheck:
        used = builder.select(
            builder.icmp_signed("<", count, count.type(WIDTH)), count, count.type(WIDTH)
        )
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            for index in (at, builder.add(at, builder.sub(used, count.type(1)))):
                cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [at]), _FLOATS.as_pointer()), _mask(
        builder, count
    )


def _mask(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(WIDTH))), spread(builder, count))


def only_first(builder: Any, vector: Any, count: Any, fill: Any) -> Any:
    return builder.select(_mask(builder, count), vector, spread(builder, fill))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _lanes(lanes: Sequence[int]) -> Any:
    return ir.VectorType(_LANE, len(lanes))(list(lanes))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _lanes(lanes))


def spread(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(blank, scalar, _LANE(0)), [0] * WIDTH)


def load(builder: Any, address: Any, mask: Any, fill: Any) -> Any:
    name = "llvm.masked.load.v8f64.p0"
    return _call(builder, name, _FLOATS, address, _LANE(8), mask, spread(builder, fill))


def store(builder: Any, address: Any, mask: Any, vector: Any) -> Any:
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), vector, address, _LANE(8), mask)
    return cgutils.voidptr_t(None)


def prefetch(builder: Any, address: Any, mask: Any) -> Any:
    byte = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, _LANE(0), _LANE(2), _LANE(1))
    return cgutils.voidptr_t(None)


def pick(context: Any, builder: Any, array: Any, at: Any, lists: Any, row: Any) -> Any:
    view = context.make_array(ARRAY)(context, builder, array)
    first, second, lanes = _listed(context, builder, lists, row, 3)
    if "+avx512f" in context.codegen().magic_tuple()[2] and not context.enable_boundscheck:
        nibbles = builder.lshr(spread(builder, lanes), _INTS(list(range(0, 4 * WIDTH, 4))))
        starts = (builder.gep(builder.gep(view.data, [each]), [at]) for each in (first, second))
        a, b = (builder.load(builder.bitcast(p, _FLOATS.as_pointer()), align=8) for p in starts)
        return _call(builder, "llvm.x86.avx512.vpermi2var.pd.512", _FLOATS, a, nibbles, b)
    return gather(context, builder, array, at, lists, builder.add(row, row.type(3)))


def gather(context: Any, builder: Any, array: Any, at: Any, lists: Any, row: Any) -> Any:
    """Eight loads, which are faster than the processors' own gather instructions."""
    view = context.make_array(ARRAY)(context, builder, array)
    start = builder.gep(view.data, [at])
    result = _FLOATS(ir.Undefined)
    for i, offset in enumerate(_listed(context, builder, lists, row, WIDTH)):
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.add(at, offset), view.nitems)
        entry = builder.load(builder.gep(start, [offset]))
        result = builder.insert_element(result, entry, _LANE(i))
    return result


def _listed(context: Any, builder: Any, lists: Any, row: Any, count: int) -> list[Any]:
    view = context.make_array(LISTS)(context, builder, lists)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, builder.add(row, row.type(count - 1)), view.nitems)
    start = builder.gep(view.data, [row])
    items = (builder.load(builder.gep(start, [row.type(i)])) for i in range(count))
    return [builder.zext(item, row.type) for item in items]


def load_pieces(context: Any, builder: Any, array: Any, *starts: Any) -> Any:
    pieces = [builder.load(p, align=8) for p in _pieces(context, builder, array, starts)]
    while len(pieces) > 1:
        both = _lanes(range(2 * pieces[0].type.count))
        pieces = list(map(builder.shuffle_vector, pieces[::2], pieces[1::2], [both] * WIDTH))
    return pieces[0]


def store_pieces(context: Any, builder: Any, array: Any, vector: Any, *starts: Any) -> Any:
    size = WIDTH // len(starts)
    for i, address in reversed(list(enumerate(_pieces(context, builder, array, starts)))):
        piece = builder.shuffle_vector(vector, vector, _lanes(range(i * size, (i + 1) * size)))
        builder.store(piece, address, align=8)
    return cgutils.voidptr_t(None)


def _pieces(context: Any, builder: Any, array: Any, starts: Sequence[Any]) -> list[Any]:
    """The addresses of equal pieces of a vector."""
    view, size = context.make_array(ARRAY)(context, builder, array), WIDTH // len(starts)
    for at in starts if context.enable_boundscheck else ():
        for index in (at, builder.add(at, at.type(size - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    kind = ir.VectorType(ir.DoubleType(), size).as_pointer()
    return [builder.bitcast(builder.gep(view.data, [at]), kind) for at in starts]


def shuffled(builder: Any, vector: Any, digits: Any) -> Any:
    """LLVM makes one instruction of this, once it sees that the digits are constant."""
    result = _FLOATS(ir.Undefined)
    for i in range(WIDTH):
        digit = builder.and_(builder.lshr(digits, digits.type(4 * (WIDTH - 1 - i))), digits.type(7))
        result = builder.insert_element(result, builder.extract_element(vector, digit), _LANE(i))
    return result


def first_at_least(builder: Any, a: Any, b: Any) -> Any:
    byte = ir.IntType(WIDTH)
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), byte)
    return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))


def lane(builder: Any, vector: Any, i: Any) -> Any:
    return builder.extract_element(vector, i)


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "llvm.fmuladd.v8f64", _FLOATS, a, b, c)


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
        return builder.extract_element(vector, _LANE(0))

    return emit


def above(builder: Any, x: Any, limit: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, limit), a, b)


def exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**k exp(r) with |r| <= ln(2) / 2, where 14 Taylor terms leave under 1e-17."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * WIDTH)

    floor = constant(LEAST_EXPONENT)
    safe = above(builder, x, floor, x, floor)
    biased = fused(builder, safe, constant(1 / math.log(2)), constant(MAGIC))
    k = builder.fsub(biased, constant(MAGIC))
    r = safe
    for part in LOG_2:
        r = fused(builder, k, constant(-part), r)
    series = constant(TAYLOR[0])
    for term in TAYLOR[1:]:
        series = fused(builder, series, r, constant(term))
    scale = builder.bitcast(
        builder.shl(builder.bitcast(biased, _INTS), _INTS([52] * WIDTH)), _FLOATS
    )
    return above(builder, x, floor, builder.fmul(series, scale), constant(0.0))
