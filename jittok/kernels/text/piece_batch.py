"""Write a block's pieces out end to end, without its markers."""

from typing import NamedTuple

from jittok.kernels.jit import I64, U8, kernel
from jittok.kernels.jit.primitives import copy
from jittok.kernels.status import DONE
from jittok.kernels.text.block import FIRST_MARKER, ROW_END, TOKEN, Pieces, Text, token_at
from jittok.kernels.text.parts import LAST, PART_WORDS

ADDED_WORDS = 3
SPARE_BYTES = 16
BYTES, PIECES, TEXTS, ADDED = range(4)


class Written(NamedTuple):
    data: U8
    """It has `SPARE_BYTES` to spare, so that a short piece is one move."""
    piece_ends: I64
    text_ends: I64
    added: I64
    """For each added token: its text, the number of pieces before it, and its id."""
    sizes: I64
    """How many entries each array has been given, by this block and those before it."""


@kernel
def write_pieces(text: Text, pieces: Pieces, parts: I64, part: int, out: Written) -> int:
    """Each array starts at its first free entry. `part` is the block's first row."""
    size = count = texts = added = 0
    for piece in range(pieces.count[0]):
        start, length = pieces.starts[piece], pieces.ends[piece] - pieces.starts[piece]
        if text.data[start] < FIRST_MARKER:
            copy(out.data, size, text.data, start, SPARE_BYTES)
            if length > SPARE_BYTES:
                copy(out.data, size, text.data, start, length)
            size += length
            out.piece_ends[count] = out.sizes[BYTES] + size
            count += 1
        elif text.data[start] == TOKEN:
            out.added[added], out.added[added + 1] = out.sizes[TEXTS] + texts, out.sizes[PIECES] + count
            out.added[added + 2] = token_at(text.data, start)
            added += ADDED_WORDS
        elif text.data[start] == ROW_END:
            if parts[PART_WORDS * part + 2] & LAST:
                out.text_ends[texts] = out.sizes[PIECES] + count
                texts += 1
            part += 1
    out.sizes[BYTES] += size
    out.sizes[PIECES] += count
    out.sizes[TEXTS] += texts
    out.sizes[ADDED] += added
    return DONE
