"""Ids to bytes, through a table of each token's bytes."""

from typing import NamedTuple

from jittok.kernels.jit import I64, U8, U32, gil_kernel, helper, kernel
from jittok.kernels.jit.cpython import (
    Objects,
    PyErr_Clear,
    PyList_GetItem,
    PyList_Size,
    PyLong_AsLongLong,
    PyUnicode_DecodeUTF8,
    new_reference,
    type_of,
)
from jittok.kernels.jit.frames import Argument
from jittok.kernels.jit.primitives import address_of, copy, rarely

WIDE_COPY = 16
"""Bytes copied for every token, whatever its length. Both buffers have this much padding."""
NO_TOKEN = -1


class ByteTable(NamedTuple):
    places: I64
    """For each id, `start << 32 | length` of its bytes in `data`, or `NO_TOKEN`."""
    data: U8


@kernel
def decoded_size(table: ByteTable, ids: U32) -> int:
    """The number of bytes that the ids stand for, or `~index` of the first id that has no token."""
    size = 0
    for index in range(len(ids)):
        place = table.places[ids[index]] if ids[index] < len(table.places) else NO_TOKEN
        if rarely(place == NO_TOKEN):
            return ~index
        size += place & 0xFFFFFFFF
    return size


@kernel
def decode_rows(table: ByteTable, ids: U32, offsets: I64, target: U8, byte_offsets: I64) -> int:
    at = byte_offsets[0] = 0
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            at = _put_token(table, table.places[ids[index]], target, at)
        byte_offsets[row + 1] = at
    return at


@helper
def _put_token(table: ByteTable, place: int, target: U8, at: int) -> int:
    length = place & 0xFFFFFFFF
    copy(target, at, table.data, place >> 32, WIDE_COPY)
    if rarely(length > WIDE_COPY):
        copy(target, at, table.data, place >> 32, length)
    return at + length


@helper
def _id_in_list(items: int, index: int, objects: Objects) -> int:
    """An item of a list if it is a plain `int` that fits 64 bits, and otherwise -1."""
    item = PyList_GetItem(items, index)
    value = PyLong_AsLongLong(item) if type_of(item) == objects.int_type else -1
    if rarely(value == -1):
        PyErr_Clear()
    return value


@gil_kernel
def ids_from_list(items: int, objects: Objects, ids: U32) -> int:
    """Copy a list of `len(ids)` plain integers. Return 0 if it holds anything else."""
    if PyList_Size(items) != len(ids):
        return 0
    for index in range(len(ids)):
        ids[index] = value = _id_in_list(items, index, objects)
        if value >> 32:
            return 0
    return 1


@gil_kernel
def decode_short(table: ByteTable, scratch: U8, errors: U8, objects: Objects, items: Argument) -> int:
    """The text of a short list of ids, or None for anything that needs the general path."""
    if type_of(items) != objects.list_type:
        return new_reference(objects.none)
    at = 0
    for index in range(PyList_Size(items)):
        token_id = _id_in_list(items, index, objects)
        place = table.places[token_id] if 0 <= token_id < len(table.places) else NO_TOKEN
        if place == NO_TOKEN or at + (place & 0xFFFFFFFF) + WIDE_COPY > len(scratch):
            return new_reference(objects.none)
        at = _put_token(table, place, scratch, at)
    return PyUnicode_DecodeUTF8(address_of(scratch), at, address_of(errors))
