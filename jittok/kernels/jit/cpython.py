"""Python objects inside kernels: the C API, the layout of `str`, and kernels as built-in functions.

An object is its address. Everything here needs the GIL or, in a build that has none, an attached thread.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from jittok.kernels.jit.calls import JIT_DISABLED, Step, external, helper, outlined_helper
from jittok.kernels.jit.frames import DTYPES, I64, U32, Argument
from jittok.kernels.jit.primitives import i64_at, u16_at

NO_ARGUMENT = Argument(0)
"""What to bind in the place of a built-in's argument."""

FREE_THREADED = "free-threading" in sys.version

_IMMORTAL = 1 << 31 if sys.version_info >= (3, 12) else 0
_METH_O = 0x0008
_TYPE_OFFSET = object.__basicsize__ - 8
_LENGTH_OFFSET = object.__basicsize__
_STATE_OFFSET = object.__basicsize__ + 16
_ASCII_HEADER = sys.getsizeof("") - 1
_COMPACT_HEADER = str.__basicsize__ - 8
_STATE_SHIFT = 8 if FREE_THREADED else 2
"""Where the bits for the width, `_COMPACT` and `_ASCII` start. Before them are those for interning."""
_COMPACT, _ASCII = 8, 16


class Objects(NamedTuple):
    """The addresses of objects that live as long as the interpreter."""

    none: int
    str_type: int
    """0 if `str` is not laid out as `str_units` expects, so that no object is taken for one."""
    bytes_type: int
    int_type: int
    list_type: int
    new_array: int
    """`numpy.empty`."""
    uint32: int
    int64: int
    """Each is the dtype."""


@cache
def objects() -> Objects:
    dtypes = DTYPES[U32], DTYPES[I64]
    others = map(id, (bytes, int, list, np.empty, *dtypes))
    return Objects(id(None), id(str) if _str_layout_holds() else 0, *others)


def builtin(step: Step) -> Callable[[Any], Any]:
    """A kernel whose last parameter is an `Argument`, as a function of that one object.

    The kernel returns a new reference, or 0 with an exception set. A call costs about 20 ns.
    """
    if JIT_DISABLED:
        from jittok.kernels.jit import plain_python

        return plain_python.builtin(step)
    frame = _FrameAddress(step.__index__())
    method = _MethodDefinition(b"kernel", ctypes.c_int64.from_address(frame).value, _METH_O, None)
    frame.owners = step, method
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function = create(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.addressof(method), frame, None)
    return cast(Callable[[Any], Any], function)


def on_own_list(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """With no GIL another thread could shorten a list while a kernel reads it, so the kernel gets a copy."""
    if not FREE_THREADED:
        return function
    return lambda items: function(items.copy() if type(items) is list else items)


class _FrameAddress(int):
    owners: object


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@helper
def type_of(item: int) -> int:
    return i64_at(item + _TYPE_OFFSET, 1)[0]


@helper
def str_units(text: int) -> tuple[int, int, int]:
    """The address and number of a `str`'s code units, and their width: 1, 2 or 4, or 0 for ASCII.

    The address is 0 for a `str` that keeps its units elsewhere.
    """
    state = u16_at(text + _STATE_OFFSET, 1)[0] >> _STATE_SHIFT
    length = i64_at(text + _LENGTH_OFFSET, 1)[0]
    if state & _ASCII and state & _COMPACT:
        return text + _ASCII_HEADER, length, 0
    return text + _COMPACT_HEADER if state & _COMPACT else 0, length, state & 7


def _str_layout_holds() -> bool:
    """Read sample strings the way `str_units` does. Without this, text goes through `str.encode`."""
    samples = (
        ("tok", 1, "ascii"),
        ("tök", 1, "latin-1"),
        ("tők", 2, "utf-16-le"),
        ("t\U0001f600k", 4, "utf-32-le"),
    )
    for text, width, codec in samples:
        raw = ctypes.string_at(id(text), sys.getsizeof(text))
        start = _ASCII_HEADER if text.isascii() else _COMPACT_HEADER
        if (
            int.from_bytes(raw[_STATE_OFFSET : _STATE_OFFSET + 2], "little") >> _STATE_SHIFT & 31
            != width | _COMPACT | _ASCII * text.isascii()
            or int.from_bytes(raw[_LENGTH_OFFSET : _LENGTH_OFFSET + 8], "little") != len(text)
            or raw[start : start + width * len(text)] != text.encode(codec)
        ):
            return False
    return True


@helper
def new_reference(item: int) -> int:
    Py_IncRef(item)
    return item


@helper
def count_reference(item: int) -> None:
    """`Py_INCREF` without the call, for a build with a GIL. An immortal object's low half is negative."""
    count = i64_at(item + _TYPE_OFFSET - 8, 1)
    count[0] += count[0] & _IMMORTAL == 0


@helper
def list_items(items: int, count: int) -> I64:
    """The slots of a list that no other thread has."""
    return i64_at(i64_at(items + _LENGTH_OFFSET, 2)[1], count)


@outlined_helper
def new_array(objects: Objects, dtype: int, rows: int, columns: int) -> int:
    """An empty NumPy array, which is flat if `columns` is -1, or 0 with an exception set."""
    arguments = PyTuple_New(2)
    shape = PyLong_FromLongLong(rows) if columns < 0 else PyTuple_New(2)
    if arguments == 0 or shape == 0:
        return 0
    if columns >= 0:
        PyTuple_SetItem(shape, 0, PyLong_FromLongLong(rows))
        PyTuple_SetItem(shape, 1, PyLong_FromLongLong(columns))
    PyTuple_SetItem(arguments, 0, shape)
    PyTuple_SetItem(arguments, 1, new_reference(dtype))
    array = PyObject_CallObject(objects.new_array, arguments)
    Py_DecRef(arguments)
    return array


@helper
def array_data(array: int) -> int:
    """The address of a NumPy array's elements. Its fields are part of NumPy's stable interface."""
    return i64_at(array + _LENGTH_OFFSET, 1)[0]


@helper
def array_length(array: int) -> int:
    """The first dimension of a NumPy array that has one."""
    return i64_at(i64_at(array + _LENGTH_OFFSET, 3)[2], 1)[0]


@external
def Py_IncRef(item: int) -> int: ...
@external
def Py_DecRef(item: int) -> int: ...
@external
def PyObject_CallNoArgs(function: int) -> int: ...
@external
def PyBytes_AsString(item: int) -> int: ...
@external
def PyBytes_Size(item: int) -> int: ...
@external
def PyList_New(size: int) -> int: ...
@external
def PyList_Size(items: int) -> int: ...
@external
def PyList_GetItem(items: int, index: int) -> int: ...
@external
def PyList_SetItem(items: int, index: int, item: int) -> int: ...
@external
def PyLong_FromLongLong(value: int) -> int: ...
@external
def PyLong_AsLongLong(item: int) -> int: ...
@external
def PyErr_Clear() -> int: ...
@external
def PyUnicode_DecodeUTF8(address: int, size: int, errors: int) -> int: ...


@external
def PyTuple_New(size: int) -> int: ...
@external
def PyTuple_GetItem(items: int, index: int) -> int: ...
@external
def PyTuple_SetItem(items: int, index: int, item: int) -> int: ...
@external
def PyList_AsTuple(items: int) -> int: ...
@external
def PyTuple_Size(items: int) -> int: ...
@external
def PyObject_CallObject(function: int, arguments: int) -> int: ...
@external
def PyEval_SaveThread() -> int: ...
@external
def PyEval_RestoreThread(state: int) -> int: ...
