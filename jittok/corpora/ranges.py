"""Move the ends of a byte range to boundaries between records, and count the lines before one."""

from functools import lru_cache
from typing import IO

import numpy as np

from jittok.corpora.blocks import read_blocks
from jittok.corpora.files import InputFile, naming_failures, opened
from jittok.corpora.separated import longest_match, matches, newlines

_WINDOW_BYTES = 1 << 16
_COUNTED_BYTES = 1 << 25


def record_range(stream: IO[bytes], file: InputFile, start: int, stop: int, separator: bytes) -> range:
    """The bytes that belong to `start:stop`, which is one of a row of equal ranges that cover the file.

    Neighbours find the same boundary, since each looks for it in the same way.
    """
    width = stop - start
    with naming_failures(file.url):
        first = _boundary(stream, start, stop, separator) if start else 0
        if first is None:
            return range(0)
        later = (_boundary(stream, at, at + width, separator) for at in range(stop, file.size, width))
        last = next(filter(None, later), file.size)
        stream.seek(first)
    return range(first, last)


def lines_before(file: InputFile, position: int) -> int:
    """Counts are kept, so a file with bad records all through it is read only once more."""
    starts = range(0, position, _COUNTED_BYTES)
    return sum(_newlines_in(file, start, min(_COUNTED_BYTES, position - start)) for start in starts)


def _boundary(stream: IO[bytes], start: int, stop: int, separator: bytes) -> int | None:
    """The end of a separator that a scan from the start of the file finds too.

    One such as "\\n\\n" can overlap itself, so a match counts only if no earlier one could reach into it.
    """
    stream.seek(start)
    for at in range(start, stop, _WINDOW_BYTES):
        bounds = matches(stream.read(min(_WINDOW_BYTES, stop - at)), separator)
        is_clear = bounds[:, 0] - np.r_[0, bounds[:-1, 1]] >= longest_match(separator)
        if is_clear.any():
            return at + int(bounds[is_clear.argmax(), 1])
    return None


@lru_cache(1 << 16)
def _newlines_in(file: InputFile, start: int, count: int) -> int:
    with opened(file) as stream:
        stream.seek(start)
        return sum(map(newlines, read_blocks(stream, file.url, count, int)))
