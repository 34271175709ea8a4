"""Ids as a Python list. Each id's `int` is made once, since making and freeing them is most of the cost."""

import numpy as np

from jittok.kernels.jit import I64, U32, gil_kernel, helper
from jittok.kernels.jit.cpython import FREE_THREADED, PyList_SetItem, PyLong_FromLongLong, new_reference
from jittok.kernels.jit.primitives import rarely

INTEGERS = np.zeros(0 if FREE_THREADED else 1 << 18, np.int64)
"""For each id that has been in a list, the address of its `int`, which is kept for good: 10 MB at most.
With no GIL, threads would race to fill it and then contend for each count of references."""


def as_list(ids: U32) -> list[int]:
    items = [0] * len(ids)
    fill_list(id(items), ids, INTEGERS)
    return items


@gil_kernel
def fill_list(items: int, ids: U32, integers: I64) -> int:
    set_items(items, ids, len(ids), integers)
    return 0


@helper
def set_items(items: int, ids: U32, count: int, integers: I64) -> None:
    for index in range(count):
        token_id = ids[index]
        integer = integers[token_id] if token_id < len(integers) else 0
        if rarely(integer == 0):
            integer = PyLong_FromLongLong(token_id)
            if token_id < len(integers):
                integers[token_id] = new_reference(integer)
        else:
            new_reference(integer)
        PyList_SetItem(items, index, integer)
