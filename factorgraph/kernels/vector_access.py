"""The LLVM code of those functions of `simd` that read or write an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from factorgraph.kernels.vector_code import (
    ARRAY,
    FLOATS,
    LANE,
    LISTS,
    WIDTH,
    call,
    lane_numbers,
    mask,
    spread,
)


def load(context: Any, builder: Any, array: Any, at: Any, count: Any, fill: Any) -> Any:
    address, result = (
        _address(context, builder, array, at, count),
        cgutils.alloca_once(builder, FLOATS),
    )
    with builder.if_else(_skips_mask(context, builder, count)) as (whole, masked):
        with whole:
            builder.store(builder.load(address, align=8), result)
        with masked:
            arguments = address, LANE(8), mask(builder, count), spread(builder, fill)
            builder.store(call(builder, "llvm.masked.load.v8f64.p0", FLOATS, *arguments), result)
    return builder.load(result)


def store(context: Any, builder: Any, array: Any, at: Any, count: Any, vector: Any) -> Any:
    address = _address(context, builder, array, at, count)
    with builder.if_else(_skips_mask(context, builder, count)) as (whole, masked):
        with whole:
            builder.store(vector, address, align=8)
        with masked:
            arguments = vector, address, LANE(8), mask(builder, count)
            call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), *arguments)
    return cgutils.voidptr_t(None)


def _address(context: Any, builder: Any, array: Any, at: Any, count: Any) -> Any:
    """That of a vector at `array[at]`, of which `count` lanes will be used."""
    view = context.make_array(ARRAY)(context, builder, array)
    if context.enable_boundscheck:
        used = builder.select(
            builder.icmp_signed("<", count, count.type(WIDTH)), count, count.type(WIDTH)
        )
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            for index in (at, builder.add(at, builder.sub(used, count.type(1)))):
                cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [at]), FLOATS.as_pointer())


def _skips_mask(context: Any, builder: Any, count: Any) -> Any:
    """Only with AVX-512 does a mask cost less than the branch that spares a whole vector of it."""
    if _has(context, "avx512f"):
        return cgutils.false_bit
    return builder.icmp_signed(">=", count, count.type(WIDTH))


def load_pieces(context: Any, builder: Any, array: Any, *starts: Any) -> Any:
    pieces = [builder.load(p, align=8) for p in _pieces(context, builder, array, starts)]
    while len(pieces) > 1:
        both = lane_numbers(range(2 * pieces[0].type.count))
        pieces = list(map(builder.shuffle_vector, pieces[::2], pieces[1::2], [both] * WIDTH))
    return pieces[0]


def store_pieces(context: Any, builder: Any, array: Any, vector: Any, *starts: Any) -> Any:
    size = WIDTH // len(starts)
    for i, address in reversed(list(enumerate(_pieces(context, builder, array, starts)))):
        piece = builder.shuffle_vector(
            vector, vector, lane_numbers(range(i * size, (i + 1) * size))
        )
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


def prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view = context.make_array(signature.args[0])(context, builder, arguments[0])
    byte = builder.bitcast(builder.gep(view.data, [arguments[1]]), cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, LANE(0), LANE(2), LANE(1))
    return cgutils.voidptr_t(None)


def gather(context: Any, builder: Any, array: Any, at: Any, lists: Any, row: Any) -> Any:
    return _gathered(context, builder, array, at, _listed(context, builder, lists, row, WIDTH))


def pick(context: Any, builder: Any, array: Any, at: Any, lists: Any, row: Any) -> Any:
    view = context.make_array(ARRAY)(context, builder, array)
    whole, *halves = (
        _listed(context, builder, lists, builder.add(row, row.type(i)), 3) for i in (0, 3, 6)
    )

    def window(start: Any, kind: Any) -> Any:
        address = builder.gep(builder.gep(view.data, [start]), [at])
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=8)

    def nibbles(lanes: Any) -> Any:
        shifts = ir.VectorType(lanes.type, WIDTH)(list(range(0, 4 * WIDTH, 4)))
        return builder.lshr(spread(builder, lanes), shifts)

    def half(first: Any, second: Any, lanes: Any) -> Any:
        """AVX2 moves 32 bits at a time across a vector, so each entry counts as two."""
        words, index = ir.VectorType(ir.FloatType(), WIDTH), nibbles(builder.trunc(lanes, LANE))
        a, b = (
            call(builder, "llvm.x86.avx2.permps", words, window(start, words), index)
            for start in (first, second)
        )
        later = builder.icmp_signed(
            "<", builder.shl(index, index.type([28] * WIDTH)), index.type(None)
        )
        return builder.bitcast(builder.select(later, b, a), ir.VectorType(ir.DoubleType(), 4))

    if not context.enable_boundscheck and _has(context, "avx512f"):
        a, b = (window(start, FLOATS) for start in whole[:2])
        return call(builder, "llvm.x86.avx512.vpermi2var.pd.512", FLOATS, a, nibbles(whole[2]), b)
    if _has(context, "avx2"):
        if context.enable_boundscheck:
            _gathered(context, builder, array, at, _offsets(builder, *whole))
        return builder.shuffle_vector(*(half(*each) for each in halves), lane_numbers(range(WIDTH)))
    return _gathered(context, builder, array, at, _offsets(builder, *whole))


def _listed(context: Any, builder: Any, lists: Any, row: Any, count: int) -> list[Any]:
    view = context.make_array(LISTS)(context, builder, lists)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, builder.add(row, row.type(count - 1)), view.nitems)
    start = builder.gep(view.data, [row])
    items = (builder.load(builder.gep(start, [row.type(i)])) for i in range(count))
    return [builder.zext(item, row.type) for item in items]


def _offsets(builder: Any, first: Any, second: Any, lanes: Any) -> list[Any]:
    offsets = []
    for i in range(WIDTH):
        nibble = builder.lshr(lanes, lanes.type(4 * i))
        later = builder.trunc(builder.lshr(nibble, lanes.type(3)), ir.IntType(1))
        offsets.append(
            builder.add(builder.select(later, second, first), builder.and_(nibble, lanes.type(7)))
        )
    return offsets


def _gathered(context: Any, builder: Any, array: Any, at: Any, offsets: list[Any]) -> Any:
    """Eight loads, which are faster than the processors' own gather instructions."""
    view = context.make_array(ARRAY)(context, builder, array)
    start = builder.gep(view.data, [at])
    result = FLOATS(ir.Undefined)
    for i, offset in enumerate(offsets):
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.add(at, offset), view.nitems)
        entry = builder.load(builder.gep(start, [offset]))
        result = builder.insert_element(result, entry, LANE(i))
    return result


def _has(context: Any, feature: str) -> bool:
    """Whether the processor that we compile for has a feature."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")
