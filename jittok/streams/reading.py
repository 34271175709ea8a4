"""A file, or strings of any size, as blocks of UTF-8 of a size that suits the kernels."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from jittok.encoding.inputs import well_formed
from jittok.errors import InvalidTypeError, InvalidValueError

BLOCK_BYTES = 1 << 23
FIRST_GATHERED, MOST_GATHERED = 1 << 10, 1 << 20
"""Small items are joined into blocks that double between these, so a slow source gets its first ids soon."""


Block = bytes | memoryview


def utf8_blocks(source: Any) -> Iterator[Block]:
    """The source is checked now, and read later.

    A block may end inside a character, and is good until the next is asked for.
    """
    kind = type(source).__name__
    if isinstance(source, str | bytes | bytearray | memoryview | os.PathLike):
        raise InvalidTypeError(
            f"source is one {kind}, not a stream. For a file, pass open(path, 'rb'); for a text, pass [text]."
        )
    if callable(getattr(source, "read", None)):
        if isinstance(source, io.IOBase) and (source.closed or not source.readable()):
            raise InvalidValueError("source is a file that is closed, or not open for reading.")
        if type(source) in (io.BufferedReader, io.FileIO):
            return _gathered(_read(source, _refilling(source)))
        size = BLOCK_BYTES // 4 if isinstance(source, io.TextIOBase) else BLOCK_BYTES
        return _gathered(_as_utf8(_read(source, partial(source.read, size))))
    if not isinstance(source, Mapping | Set):
        with suppress(TypeError):
            return _gathered(_as_utf8(iter(source)))
    raise InvalidTypeError(f"source must be an open file, or pieces of str or bytes in order, not {kind}.")


def _refilling(file: Any) -> Callable[[], memoryview | None]:
    """A `read` into one buffer, which spares each block the page faults of fresh memory."""
    buffer = np.empty(BLOCK_BYTES, np.uint8).data
    return lambda: None if (count := file.readinto(buffer)) is None else buffer[:count]


def _read(file: Any, read: Callable[[], Any]) -> Iterator[Any]:
    while True:
        if getattr(file, "closed", False) is True:
            raise InvalidValueError("The file was closed before its end. Take the arrays while it is open.")
        item = read()
        if item is None:
            raise InvalidValueError("The file has no data yet, and does not wait for any. Make it blocking.")
        if not item:
            return
        yield item


def _as_utf8(items: Iterable[object]) -> Iterator[bytes]:
    high = ""  # A surrogate that the next item may complete.
    for index, item in enumerate(items):
        if isinstance(item, str):
            for start in range(0, len(item), BLOCK_BYTES // 4):
                text, high = high + item[start : start + BLOCK_BYTES // 4], ""
                try:
                    data = text.encode()
                except UnicodeEncodeError:
                    if "\ud800" <= text[-1] < "\udc00":
                        text, high = text[:-1], text[-1]
                    data = well_formed(text).encode()
                yield data
        elif isinstance(item, bytes | bytearray) or (
            isinstance(item, memoryview) and item.itemsize == item.ndim == 1
        ):
            for start in range(0, len(item), BLOCK_BYTES):
                if high:
                    yield well_formed(high).encode()
                    high = ""
                yield bytes(item[start : start + BLOCK_BYTES])  # The source may fill its buffer again.
        else:
            raise InvalidTypeError(
                f"Each piece must be str or bytes, and piece {index} is {type(item).__name__}."
            )
    yield well_formed(high).encode()


def _gathered(items: Iterable[Block]) -> Iterator[Block]:
    block, wanted = bytearray(), FIRST_GATHERED
    for item in items:
        if not block and len(item) >= wanted:
            yield item
            continue
        block += item
        if len(block) >= wanted:
            yield bytes(block)
            block, wanted = bytearray(), min(2 * wanted, MOST_GATHERED)
    if block:
        yield bytes(block)
