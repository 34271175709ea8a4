"""One text in the making: ids go in a block at a time, and bytes come out once nothing can change them."""

from collections.abc import Iterator

import numpy as np

from jittok.decoding.ids import unknown_id
from jittok.kernels.decoding import byte_table
from jittok.kernels.decoding.byte_table import END, ENDS_TEXT, INDEX, SETTLED, SIZE, START, ByteTable
from jittok.kernels.jit import U8, U32
from jittok.kernels.status import FULL, UNKNOWN_ID

TARGET_BYTES = 1 << 18
"""Small enough to stay in the processor's cache until it is copied out."""


class ByteStream:
    def __init__(self, table: ByteTable, skips: bool, repairs: bool) -> None:
        self._table, self._skips, self._repairs = table, skips, repairs
        self._cursor = np.zeros(byte_table.CURSOR_SIZE, np.int64)
        self._target = np.empty(TARGET_BYTES, np.uint8)

    def write(self, ids: U32, ends_text: bool) -> Iterator[U8]:
        """Each view is good until the next is asked for."""
        cursor = self._cursor
        cursor[INDEX], cursor[END], cursor[ENDS_TEXT] = 0, len(ids), ends_text
        status = FULL
        while status == FULL:
            target = self._target
            status = byte_table.write_tokens(self._table, self._skips, self._repairs, ids, cursor, target)
            if status == UNKNOWN_ID:
                raise unknown_id(ids[cursor[INDEX]], self._table.size)
            start, settled, size = cursor[START : SIZE + 1].tolist()
            if settled:
                yield target[start:settled]
                target[: size - settled] = target[settled:size]
                cursor[START], cursor[SETTLED], cursor[SIZE] = 0, 0, size - settled
            elif status == FULL:  # One token, or one run of byte tokens, needs more than all of it.
                self._target = np.concatenate([target, np.empty_like(target)])
