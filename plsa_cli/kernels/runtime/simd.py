"""A vector of 16 float32 lanes for kernels. LLVM lowers it to whatever the CPU has.

Numba's own vectoriser gains little on loops as short as a row of states or factors.
Vectors take + - * / with each other and with numbers. Bounds are checked only in tests.
"""

import math
import operator
from collections.abc import Callable, Container
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import CHECKS_BOUNDS, inline

LANES = 16
Vector = Any
Chunks = Any
"""What `chunks_of` gives."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def chunks_of(width: int, unrolled: Container[int] = (2, 4)) -> Chunks:
    """Something as long as the width has vectors. A tuple's length is known to the compiler, which unrolls the loops.

    Each length is then compiled apart, so only the usual ones get a tuple.
    """
    count = padded(width) // LANES
    return (0,) * count if count in unrolled else np.zeros(count, np.int8)


def zeros(*shape: int) -> Array:
    """float32 zeros that start on a cache line, with the last axis padded to whole vectors."""
    shape = (*shape[:-1], padded(shape[-1]))
    buffer = np.zeros(math.prod(shape) + LANES, np.float32)
    skip = -buffer.ctypes.data % 64 // 4
    return buffer[skip : skip + math.prod(shape)].reshape(shape)


def pad(array: Array) -> Array:
    """A copy laid out like `zeros`."""
    copy = zeros(*array.shape)
    copy[..., : array.shape[-1]] = array
    return copy


def with_slack(values: Array) -> Array:
    """So that a whole vector can be read from any place."""
    return np.concatenate([values, np.zeros(LANES, np.float32)], dtype=np.float32)


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The pointer to array[index], for an intrinsic whose first two arguments those are."""
    kind, index_kind = signature.args[:2]
    several = isinstance(index_kind, types.BaseTuple)
    index = zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True) if several else None
    offsets = [context.cast(builder, *part, types.intp) for part in index or [(args[1], index_kind)]]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, offsets)


def _vectors_at(context: Any, builder: Any, signature: Any, args: Any, count: int = 1) -> Any:
    """The same as a pointer to so many vectors, which must lie within the array."""
    pointer = address(context, builder, signature, args)
    if CHECKS_BOUNDS:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        start, first = (builder.ptrtoint(place, cgutils.intp_t) for place in (array.data, pointer))
        offset = builder.sdiv(builder.sub(first, start), cgutils.intp_t(4))
        for end in offset, builder.add(offset, cgutils.intp_t(count * LANES - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _holds_vectors(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _lanewise(emit: Callable[..., Any], *kinds: Any, returns: Any = _vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    return returns(*kinds), generate


def _unary(emit: Callable[..., Any], returns: Any = _vector) -> Any:
    return intrinsic(lambda _, a: _lanewise(emit, a, returns=returns))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _lanewise(emit, a, b))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"{name}.v16f32"), operands)

    return emit


def _pick(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, a, b, a, b)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Combine the lanes by halves, in an order that is the same on every CPU."""

    def emit(builder: Any, value: Any) -> Any:
        for half in (8, 4, 2, 1):
            low, high = (_shuffle(builder, value, value, [*range(at, at + half)]) for at in (0, half))
            value = combine(builder, low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return emit


def _add_to_exponent(builder: Any, value: Any, whole: Any) -> Any:
    shifted = builder.shl(builder.bitcast(whole, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTS), shifted), _FLOATS)


def _exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _INTS), _INTS([23] * LANES))
    return builder.sitofp(builder.sub(biased, _INTS([127] * LANES)), _FLOATS)


splat = _unary(lambda builder, value: value)
sqrt = _unary(_llvm("llvm.sqrt"))
total = _unary(_fold(ir.IRBuilder.fadd), types.float32)
largest = _unary(_fold(_larger), types.float32)
maximum = _binary(_larger)
minimum = _binary(lambda builder, a, b: _pick(builder, a, b, b, a))
fma: Any = intrinsic(lambda _, a, b, c: _lanewise(_llvm("llvm.fmuladd"), a, b, c))
where_above: Any = intrinsic(lambda _, a, b, then, otherwise: _lanewise(_pick, a, b, then, otherwise))
_times_power_of_two = _binary(_add_to_exponent)
_exponent_of = _unary(_exponent)


def _define(operators: list[Any], emit: Callable[..., Any]) -> None:
    apply = _binary(emit)

    def implementation(a: Vector, b: Vector) -> Vector:
        return apply(a, b)

    implementation.__qualname__ = emit.__name__  # Cached code is linked by name.
    for each in operators:
        overload(each, jit_options={"forceinline": True}, strict=False)(
            lambda a, b: implementation if _vector in (a, b) else None
        )


_define([operator.add, operator.iadd], ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], ir.IRBuilder.fsub)
_define([operator.mul, operator.imul], ir.IRBuilder.fmul)
_define([operator.truediv], ir.IRBuilder.fdiv)
_negated = _unary(ir.IRBuilder.fneg)


def _negation(a: Vector) -> Vector:
    return _negated(a)


overload(operator.neg, jit_options={"forceinline": True}, strict=False)(
    lambda a: _negation if a == _vector else None
)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 numbers from array[index] on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _vectors_at(context, builder, signature, args)
        return builder.load(pointer, align=4)

    return (_vector(array, index), generate) if _holds_vectors(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _vectors_at(context, builder, signature, args)
        builder.store(_as_vector(context, builder, args[2], signature.args[2]), pointer, align=4)

    return (types.void(array, index, value), generate) if _holds_vectors(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.bitcast(address(context, builder, signature, args), cgutils.voidptr_t)
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [pointer, *map(number, (0, 2, 1))],
        )

    return types.void(array, index), generate


@intrinsic
def totals(_: Any, array: Any, index: Any) -> Any:
    """Lane r is the total of the r-th of the 16 vectors from array[index] on: 15 additions, not 64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _vectors_at(context, builder, signature, args, LANES)
        rows = [builder.load(builder.gep(first, [ir.IntType(32)(row)]), align=4) for row in range(LANES)]
        # By halves, which keeps most shuffles within the narrower registers of AVX2 and NEON.
        for half in (8, 4, 2, 1):
            own = [lane + LANES * bool(lane & half) for lane in range(LANES)]
            across = [(lane ^ half) + LANES * bool(lane & half) for lane in range(LANES)]
            rows = [
                builder.fadd(_shuffle(builder, *pair, own), _shuffle(builder, *pair, across))
                for pair in zip(rows[:half], rows[half:], strict=True)
            ]
        return rows[0]

    return (_vector(array, index), generate) if _holds_vectors(array) else None


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _vector(), lambda *_: _FLOATS([float(lane) for lane in range(LANES)])


@inline
def add_to(array: Array, index: Any, value: Vector) -> None:
    store(array, index, load(array, index) + value)


@inline
def first_lanes(count: int, value: Vector, otherwise: Vector | float) -> Vector:
    return where_above(count, lane_numbers(), value, otherwise)


# Adding this rounds a float32 to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2**23


@inline
def exp2(x: Vector) -> Vector:
    """2^x for -125 ≤ x ≤ 127, to a relative 4e-6."""
    rounded = x + _ROUNDER
    rest = x - (rounded - _ROUNDER)
    series = fma(fma(fma(fma(0.009582853, rest, 0.055906426), rest, 0.24024099), rest, 0.69312419), rest, 1)
    return _times_power_of_two(series, rounded)


@inline
def log2(x: Vector) -> Vector:
    """For positive x below 2^126, by the series of artanh around the nearest power of two."""
    whole = _exponent_of(x * math.sqrt(2))
    power = _times_power_of_two(1, whole + _ROUNDER)
    ratio = (x - power) / (x + power)
    square = ratio * ratio
    series = fma(fma(fma(1 / 7, square, 1 / 5), square, 1 / 3), square, 1)
    return fma(ratio * series, 2 / math.log(2), whole)
