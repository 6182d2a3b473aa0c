"""A Numba type for WIDTH float32 numbers that are always worked on together.

A plain Numba loop vectorises only if LLVM can prove it safe, and the likelihood loop runs an
order of magnitude slower when it cannot. These operations are vector instructions by
construction, and LLVM splits them into whatever registers the CPU has (AVX-512, AVX2, NEON).
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Four AVX registers: enough independent sums to hide the latency of a multiply-add, and no spills.
WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 32

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(32), WIDTH)
_FUSE = ("contract",)  # a * b + c may become one instruction; nothing else is reordered
_MANTISSA_BITS = 23
# 2**r on [-0.5, 0.5], highest power first: exact at 0, and within 3e-6 elsewhere.
_EXP2_SERIES = (0.00958284, 0.05590646, 0.24024099, 0.69312419, 1.0)
_LOG2_SERIES = tuple(2 / math.log(2) / n for n in (7, 5, 3, 1))

Lanes = Any  # a value of the type below, which exists only in compiled code


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * WIDTH)


def _bits(value: int) -> Any:
    return ir.Constant(_BITS, [value] * WIDTH)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _vector_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(_address(context, builder, signature, args), _FLOATS.as_pointer())


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(_BITS, None))


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _polynomial(builder: Any, x: Any, series: tuple[float, ...]) -> Any:
    value = _floats(series[0])
    for term in series[1:]:
        value = builder.fadd(builder.fmul(value, x, flags=_FUSE), _floats(term), flags=_FUSE)
    return value


@intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    """WIDTH numbers from a flat index of a contiguous float32 array. Bounds are not checked."""
    return _lanes(array, types.intp), lambda c, b, s, args: b.load(
        _vector_address(c, b, s, args), align=4
    )


@intrinsic
def store(_typing: Any, array: Any, _index: Any, _value: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def fill(_typing: Any, _value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float32), lambda _c, b, _s, args: _broadcast(b, args[0])


@intrinsic
def fill_from(_typing: Any, array: Any, _index: Any) -> Any:
    """The number at a flat index, in every lane, without Numba's test for a negative index."""
    return _lanes(array, types.intp), lambda c, b, s, args: _broadcast(
        b, b.load(_address(c, b, s, args))
    )


@intrinsic
def maximum(_typing: Any, _a: Any, _b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _c, b, _s, args: _maximum(b, *args)


@intrinsic
def total(_typing: Any, _value: Any) -> Any:
    """The sum of the lanes, by halving, so that its rounding is the same on every run."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value, size = args[0], WIDTH
        while size := size // 2:
            picks = ir.VectorType(ir.IntType(32), size)
            low, high = (
                builder.shuffle_vector(value, value, picks(list(range(start, start + size))))
                for start in (0, size)
            )
            value = builder.fadd(low, high)
        return builder.extract_element(value, cgutils.int32_t(0))

    return types.float32(_lanes), emit


@intrinsic
def exp2(_typing: Any, _value: Any) -> Any:
    """2**x for x <= 0. It stops at 2**-60, so that products never become slow subnormals."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        x = _maximum(builder, args[0], _floats(-60.0))
        # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the lowest bits.
        magic = _floats(1.5 * 2**_MANTISSA_BITS)
        rounded = builder.fadd(x, magic)
        power = _polynomial(builder, builder.fsub(x, builder.fsub(rounded, magic)), _EXP2_SERIES)
        exponent = builder.shl(builder.bitcast(rounded, _BITS), _bits(_MANTISSA_BITS))
        return builder.bitcast(builder.add(builder.bitcast(power, _BITS), exponent), _FLOATS)

    return _lanes(_lanes), emit


@intrinsic
def log2(_typing: Any, _value: Any) -> Any:
    """log2(x) for normal x > 0, by the series for atanh."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits, root_half, shift = builder.bitcast(args[0], _BITS), 0x3F3504F3, _bits(_MANTISSA_BITS)
        exponent = builder.ashr(builder.sub(bits, _bits(root_half)), shift)
        near_one = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        t = builder.fdiv(builder.fsub(near_one, _floats(1.0)), builder.fadd(near_one, _floats(1.0)))
        fraction = builder.fmul(t, _polynomial(builder, builder.fmul(t, t), _LOG2_SERIES))
        return builder.fadd(builder.sitofp(exponent, _FLOATS), fraction)

    return _lanes(_lanes), emit


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(symbol)(lambda _typing: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(symbol, _LanesType, _LanesType)(
        lambda _c, b, _s, args: getattr(b, instruction)(*args, flags=_FUSE)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
