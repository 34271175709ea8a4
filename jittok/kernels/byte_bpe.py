"""The start of byte-level BPE: each piece becomes one token, or a run of its bytes' ids to be merged."""

from typing import NamedTuple

from jittok.kernels.block import DONE, FIRST_MARKER, Pieces, Text, Tokens, emit_marker
from jittok.kernels.hashing import hash_bytes
from jittok.kernels.jit import I32, I64, kernel
from jittok.kernels.jit.primitives import prefetch
from jittok.kernels.merge import Runs
from jittok.kernels.token_table import TokenTable, find_token, first_slot

BATCH = 64


class ByteTables(NamedTuple):
    byte_ids: I32
    """-1 for a byte that the vocabulary lacks. It is dropped, and its neighbours may merge."""
    whole: TokenTable
    """The tokens that a piece with the same bytes becomes."""


@kernel
def start_runs(
    tables: ByteTables, text: Text, pieces: Pieces, hashes: I64, tokens: Tokens, runs: Runs
) -> int:
    data = text.data
    count = run = tokens.row_count[0] = 0
    for first in range(0, pieces.count[0], BATCH):
        last = min(first + BATCH, pieces.count[0])
        for piece in range(first, last):
            hashed = hash_bytes(data, pieces.starts[piece], pieces.ends[piece] - pieces.starts[piece])
            prefetch(tables.whole.slots, first_slot(tables.whole, hashed))
            hashes[piece - first] = hashed

        for piece in range(first, last):
            start, end = pieces.starts[piece], pieces.ends[piece]
            if data[start] >= FIRST_MARKER:
                count = emit_marker(data, start, tokens, count)
                continue
            tokens.ids[count] = token_id = find_token(
                tables.whole, hashes[piece - first], data, start, end - start
            )
            if token_id >= 0:
                count += 1
                continue
            runs.starts[run] = count
            for position in range(start, end):
                tokens.ids[count] = token_id = tables.byte_ids[data[position]]
                count += token_id >= 0
            runs.ends[run] = count
            run += count - runs.starts[run] > 1
    runs.count[0] = run
    return DONE
