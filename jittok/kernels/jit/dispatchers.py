"""What lets an ordinary `@njit` function, with ordinary arrays, call the engine's helpers and kernels.

Each function here also works as plain Python, for `NUMBA_DISABLE_JIT=1`.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, overload

from jittok.kernels.jit.arrays import FlatArray
from jittok.kernels.jit.calls import Function
from jittok.kernels.jit.frames import view_of


def public_kernel(*, allocates: bool) -> Callable[[Function], Function]:
    """One that does not allocate counts no references, which would take ten times as long as a look-up."""
    options = {"_nrt": True} if allocates else {"_nrt": False, "forceinline": True}
    return cast(Callable[[Function], Function], numba.njit(nogil=True, error_model="numpy", **options))


def flat(array: Any) -> Any:
    """A flat, contiguous array as the engine takes it. The caller keeps the array alive."""
    return view_of(array)


def flat_bytes(data: Any) -> Any:
    """The same for whatever `holds_bytes`. Anything else is taken as empty."""
    return view_of(np.frombuffer(data if holds_bytes(data) else b"", np.uint8))


def holds_bytes(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return bool(data.dtype == np.uint8 and data.ndim == 1 and data.flags.c_contiguous)
    return isinstance(data, bytes | bytearray)


def is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def holds_integers(array: Any) -> bool:
    return bool(array.ndim == 1 and array.dtype.kind in "iu")


def widened(value: Any) -> int:
    return int(value)


def _is_flat(kind: Any) -> bool:
    return isinstance(kind, types.Buffer) and kind.ndim == 1 and kind.layout == "C"


def _are_bytes(kind: Any) -> bool:
    return _is_flat(kind) and kind.dtype == types.uint8


@intrinsic
def _flat(_: Any, kind: Any) -> Any:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder, values[0])
        return cgutils.pack_struct(builder, [array.data, array.nitems])

    return FlatArray(kind.dtype)(kind), lower


@intrinsic
def _no_bytes(_: Any) -> Any:
    return FlatArray(types.uint8)(), lambda context, _, call, __: context.get_constant_null(call.return_type)


@overload(flat, jit_options={"forceinline": True})
def _compiled_flat(array: Any) -> Any:
    if not _is_flat(array):
        raise errors.TypingError(
            f"The arrays of the tables must stay flat and contiguous, and one is {array}."
        )
    return lambda array: _flat(array)


@overload(flat_bytes, jit_options={"forceinline": True})
def _compiled_flat_bytes(data: Any) -> Any:
    return (lambda data: _flat(data)) if _are_bytes(data) else (lambda data: _no_bytes())


@overload(holds_bytes)
def _compiled_holds_bytes(data: Any) -> Any:
    answer = _are_bytes(data)
    return lambda data: answer


@overload(is_integer)
def _compiled_is_integer(value: Any) -> Any:
    answer = isinstance(value, types.Integer)
    return lambda value: answer


@overload(holds_integers)
def _compiled_holds_integers(array: Any) -> Any:
    answer = array.ndim == 1 and isinstance(array.dtype, types.Integer)
    return lambda array: answer


@overload(widened)
def _compiled_widened(value: Any) -> Any:
    return lambda value: np.int64(value)
