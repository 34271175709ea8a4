"""How a normalizer writes its target. Past the capacity these only count, and `finish` reports it."""

from jittok.kernels.block import BREAK, DONE, FIRST_MARKER, FULL, TEXT_START, Text, put_code_point
from jittok.kernels.jit import U8, helper
from jittok.kernels.jit.primitives import bytes_between, copy, trailing_zeros


@helper
def keep(target: Text, at: int, source: Text, start: int, end: int) -> int:
    """Pass a range of the source on unchanged, and return the position after it."""
    if at + end - start <= target.capacity:
        if end - start <= 16:
            copy(target.data, at, source.data, start, 16)
        else:
            copy(target.data, at, source.data, start, end - start)
    return at + end - start


@helper
def insert(target: Text, at: int, data: U8, start: int, end: int) -> int:
    """Write new bytes, and return the position after them."""
    if at + end - start <= target.capacity:
        for offset in range(end - start):
            target.data[at + offset] = data[start + offset]
    return at + end - start


@helper
def insert_character(target: Text, at: int, code_point: int) -> int:
    return put_code_point(target.data, at, code_point) if at <= target.capacity else at


@helper
def note_removal(target: Text, at: int, source: Text, position: int) -> int:
    """Call on removing the character at `position`: if it opened its text, then nothing that is left does.

    Metaspace's "first" scheme gives such a text no prefix.
    """
    if position > 0 and source.data[position - 1] == TEXT_START and at <= target.capacity:
        target.data[at] = BREAK
        return at + 1
    return at


@helper
def finish(target: Text, at: int) -> int:
    if at > target.capacity:
        return FULL
    target.size[0] = at
    return DONE


@helper
def next_marker(data: U8, position: int) -> int:
    while data[position] < FIRST_MARKER:
        position += trailing_zeros(bytes_between(data, position, FIRST_MARKER, 0xFF))
    return position
