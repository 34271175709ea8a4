"""The state of a BPE training run: counted pieces, and the merges learned from them so far."""

import numpy as np

from jittok.kernels.jit import I64, U32
from jittok.kernels.training import pair_queue
from jittok.kernels.training.pair_merging import Chains, learn_merges, link_pieces
from jittok.kernels.training.pair_queue import COUNT, NO_PAIR, PAIR_COUNT, PAIR_WORDS, Queue, best_pair
from jittok.warning import warn

MOST_IDS = 1 << 22
HIGHEST_COUNT = (1 << 31) - 1
"""What a cell holds. A piece that is more frequent is laid out several times."""


class Learner:
    """Piece i is `symbols[offsets[i]:offsets[i + 1]]`. New symbols count up from `first`, `most` at most."""

    def __init__(self, symbols: U32, offsets: I64, counts: I64, first: int, most: int) -> None:
        symbols, offsets, counts = _within_cells(symbols, offsets, counts)
        size = len(symbols) + 1
        self._first = self._next = first
        self._last = first + min(most, size)
        self._merges = np.zeros(self._last, np.int64)
        self._chains = Chains(
            cells=np.zeros(2 * size, np.int32),
            places=np.empty(3 * size, np.uint32),
            changes=np.empty(2 * size, np.uint32),
            widths=np.ones(self._last, np.int32),
            neighbours=np.zeros(2 * self._last, np.int32),
        )
        first_pairs = min(size, first * first) + 1
        self._queue = _new_queue(first_pairs + size // 4, np.array([1, 0, 1 << 62], np.int64))
        slots = np.zeros(2 << first_pairs.bit_length(), np.uint32)
        link_pieces(self._chains, self._queue, symbols, offsets, counts, slots)

    def best(self) -> tuple[int, int, int] | None:
        """The left symbol, right symbol and count of the pair whose turn it is."""
        pair = best_pair(self._queue)
        record = self._queue.pairs[PAIR_WORDS * pair :]
        return (
            None
            if pair == NO_PAIR
            else (*divmod(int(record[pair_queue.SYMBOLS]), 1 << 32), int(record[COUNT]))
        )

    def pass_over(self) -> None:
        """Never merge the pair whose turn it is."""
        self._queue.pairs[PAIR_WORDS * best_pair(self._queue) + COUNT] = 0

    def merge(self, most: int) -> int:
        """Learn some merges, and return their number. It is 0 only if nothing more can be learned."""
        start, last = self._next, min(self._next + most, self._last)
        while self._next == start < last and best_pair(self._queue) != NO_PAIR:
            old, needed = self._queue, int(self._queue.state[PAIR_COUNT]) + 2 * last + 2
            if PAIR_WORDS * needed > len(old.pairs):
                self._queue = _new_queue(2 * needed, old.state)
                used, queued = PAIR_WORDS * old.state[PAIR_COUNT], 2 * old.state[pair_queue.HEAP_SIZE]
                self._queue.pairs[:used], self._queue.heap[:queued] = old.pairs[:used], old.heap[:queued]
            self._next = learn_merges(self._chains, self._queue, start, last, self._merges)
        return self._next - start

    def merges(self) -> I64:
        """Rows of a left symbol, a right symbol and the symbol that they make."""
        made = np.arange(self._first, self._next)
        return np.stack([*np.divmod(self._merges[made], 1 << 32), made], axis=1)


def warn_of_shortfall(name: str, wanted: int, reached: int, lacking: str = "pairs to merge") -> None:
    if reached < wanted:
        warn(
            f"The text has no more {lacking}, so it fills only {reached:,} of the {wanted:,} tokens "
            f"that {name} asks for. Give more text, or ask for fewer."
        )


def _new_queue(room: int, state: I64) -> Queue:
    return Queue(np.zeros(PAIR_WORDS * room, np.int64), np.empty(2 * room, np.int64), state)


def _within_cells(symbols: U32, offsets: I64, counts: I64) -> tuple[U32, I64, I64]:
    heavy = np.flatnonzero(counts > HIGHEST_COUNT)
    if len(heavy) == 0:
        return symbols, offsets, counts
    copies, rests = np.divmod(counts, HIGHEST_COUNT)
    rests[counts == HIGHEST_COUNT] = HIGHEST_COUNT
    extra = np.repeat(heavy, copies[heavy])
    return (
        np.concatenate([symbols, *(symbols[offsets[piece] : offsets[piece + 1]] for piece in extra)]),
        np.concatenate([offsets, offsets[-1] + np.cumsum(np.diff(offsets)[extra])]),
        np.concatenate([rests, np.full(len(extra), HIGHEST_COUNT)]),
    )
