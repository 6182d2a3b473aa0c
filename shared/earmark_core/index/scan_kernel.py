"""The loop of `scan.py`, for archives that are large enough to repay loading it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from earmark_core.arrays import Floats, Integers
from earmark_core.compiling import compiler

WIDTHS = (32, 128)


def _dot(width: int) -> Any:
    """Spelt out as vectors, so that LLVM makes multiply-adds of pairs, unlike in a loop."""
    wide = ir.VectorType(ir.IntType(32), width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load(n: int, at: Any, bits: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, args[n]).data
            kind = ir.VectorType(ir.IntType(bits), width).as_pointer()
            return builder.sext(
                builder.load(builder.bitcast(builder.gep(data, [at]), kind), align=1), wide
            )

        products = builder.mul(load(0, args[2], 8), load(1, cgutils.intp_t(0), 16))
        kind, name = ir.FunctionType(ir.IntType(32), [wide]), f"llvm.vector.reduce.add.v{width}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [products])

    return intrinsic(lambda _t, rows, query, _at: (types.int32(rows, query, types.intp), emit))


_dot32, _dot128 = map(_dot, WIDTHS)


@compiler()
def add_products(rows: Integers, query: Integers, scale: np.float32, totals: Floats) -> None:
    """Contiguous int8 rows of one of the WIDTHS, by an int16 query."""
    if rows.shape[1] == 32:
        for n in range(len(rows)):
            totals[n] += np.float32(_dot32(rows, query, n * 32)) * scale
    else:
        for n in range(len(rows)):
            totals[n] += np.float32(_dot128(rows, query, n * 128)) * scale
