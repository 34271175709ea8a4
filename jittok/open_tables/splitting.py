"""The first half of encoding: from a batch of texts to their pieces, as flat arrays."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from jittok.encoding.driver import Cursor, gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.inputs import Located
from jittok.encoding.pieces import PiecesJob
from jittok.kernels.jit import I64, U8
from jittok.kernels.text.block import TOKEN_BYTES, Pieces, Text
from jittok.kernels.text.piece_batch import ADDED_WORDS, SPARE_BYTES, Written, write_pieces
from jittok.memory import GrowingArray


class PieceBatch(NamedTuple):
    data: U8
    """The bytes of all pieces, end to end."""
    offsets: I64
    """Piece `i` is `data[offsets[i]:offsets[i + 1]]`."""
    text_offsets: I64
    """Text `t` has the pieces from `text_offsets[t]` up to `text_offsets[t + 1]`."""
    added_tokens: I64
    """The added tokens, which are no pieces, as n x 3: the text, the number of pieces before, and the id."""


def split_batch(
    encoder: Encoder, located: Iterable[Located], allowed_special: object, threads: int | None
) -> PieceBatch:
    job = _SplitJob(encoder.plan, encoder.front(allowed_special))
    return gather(encoder.workspaces, job, located, threads).batch()


class _Found:
    """The pieces of some tasks."""

    def __init__(self) -> None:
        self.data = GrowingArray(np.uint8)
        self.offsets, self.text_offsets, self.added = (GrowingArray(np.int64) for _ in range(3))
        self.offsets.extend(np.zeros(1, np.int64))
        self.text_offsets.extend(np.zeros(1, np.int64))

    def write(self, text: Text, pieces: Pieces, cursor: Cursor) -> None:
        size, count = int(text.size[0]), int(pieces.count[0])
        out = Written(
            self.data.room(size + SPARE_BYTES, size),
            self.offsets.room(count, count),
            self.text_offsets.room(min(count, cursor.task.end - cursor.part)),
            self.added.room(ADDED_WORDS * min(count, size // TOKEN_BYTES)),
            np.array(self._sizes(), np.int64),
        )
        write_pieces(text, pieces, cursor.parts, cursor.part, out)
        self._resize(*out.sizes.tolist())

    def absorb(self, later: Self) -> None:
        size, pieces, texts, _ = self._sizes()
        self.data.extend(later.data.used())
        self.offsets.extend(later.offsets.used()[1:] + size)
        self.text_offsets.extend(later.text_offsets.used()[1:] + pieces)
        self.added.extend(
            (later.added.used().reshape(-1, ADDED_WORDS) + np.array([texts, pieces, 0])).ravel()
        )
        later._resize(0, 0, 0, 0)

    def batch(self) -> PieceBatch:
        added = self.added.finish().reshape(-1, ADDED_WORDS)
        return PieceBatch(self.data.finish(), self.offsets.finish(), self.text_offsets.finish(), added)

    def _sizes(self) -> tuple[int, int, int, int]:
        return self.data.size, self.offsets.size - 1, self.text_offsets.size - 1, self.added.size

    def _resize(self, size: int, pieces: int, texts: int, added: int) -> None:
        self.data.size, self.added.size = size, added
        self.offsets.size, self.text_offsets.size = pieces + 1, texts + 1


class _SplitJob(PiecesJob[_Found]):
    def new_results(self) -> _Found:
        return _Found()

    def take(self, text: Text, pieces: Pieces, cursor: Cursor, results: _Found) -> None:
        results.write(text, pieces, cursor)
