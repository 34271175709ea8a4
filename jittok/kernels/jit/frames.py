"""A kernel's arguments, checked against its annotations and laid out as 64-bit words.

An integer is one word, and an array is two: its address and its length. A NamedTuple is its fields in turn.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NewType, get_type_hints

import numpy as np
from numpy.typing import NDArray

U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
AnyArray = NDArray[Any]

Argument = NewType("Argument", int)
"""The address of the object that Python passes to a `cpython.builtin`. It is the kernel's last parameter."""

DTYPES: dict[object, np.dtype[Any]] = {
    U8: np.dtype(np.uint8),
    U16: np.dtype(np.uint16),
    U32: np.dtype(np.uint32),
    I32: np.dtype(np.int32),
    I64: np.dtype(np.int64),
    F32: np.dtype(np.float32),
    F64: np.dtype(np.float64),
}


@cache
def fields(function_or_record: Any) -> dict[str, Any]:
    """The annotation of each parameter of a function, or of each field of a NamedTuple."""
    return {name: kind for name, kind in get_type_hints(function_or_record).items() if name != "return"}


def takes_object(function: Any) -> bool:
    return Argument in fields(function).values()


def is_record(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple)


def words(function_or_record: Any, values: tuple[Any, ...]) -> Iterator[int]:
    for (name, kind), value in zip(fields(function_or_record).items(), values, strict=True):
        if kind in DTYPES:
            if not (value.dtype == DTYPES[kind] and value.ndim == 1 and value.flags.c_contiguous):
                found = f"{value.dtype} of shape {value.shape} and strides {value.strides}"
                raise TypeError(f"{name} must be a flat, contiguous array of {DTYPES[kind]}, not {found}")
            yield value.ctypes.data
            yield len(value)
        elif is_record(kind):
            yield from words(kind, value)
        else:
            yield bool(value) if kind is bool else value.__index__()
