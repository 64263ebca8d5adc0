"""Hints by which a compiled loop asks for memory before it needs it. They change no result.

With a million items, a loop would otherwise spend most of its time in waiting.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from recbole_dcmgnn.core.compiled import compiled

AHEAD = 32
"""How many steps ahead a short loop asks."""
CACHED_ITEMS = 1 << 17
"""A number for each of so many items stays in the cache without any hint."""
_LINE = 64

_intrinsic: Any = numba.extending.intrinsic  # its own type would count the hidden first argument


@_intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, every_level, of_data = word(0), word(3), word(1)
        place = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [place, for_reading, every_level, of_data])

    return numba.void(address), generate


@compiled
def prefetch_row(array: np.ndarray, row: int) -> None:
    """Ask for the start of a row. One out of bounds does no harm."""
    _prefetch(np.int64(array.ctypes.data) + np.int64(row) * array.strides[0])


@compiled
def prefetch(array: np.ndarray, first: int, end: int) -> None:
    """Ask for all of the rows `first:end`."""
    start, size = np.int64(array.ctypes.data), array.strides[0]
    for address in range((start + first * size) & -_LINE, start + end * size, _LINE):
        _prefetch(address)
