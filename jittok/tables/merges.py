"""Build merge-rank tables, and the scratch in which the merge kernel works."""

from collections.abc import Callable

import numpy as np

from jittok.kernels.block import PADDING
from jittok.kernels.jit import I64, U32
from jittok.kernels.merge import LANE_IDS, LANES, REQUEST_WORDS, Lanes, Runs, Tree, merge_runs
from jittok.kernels.pair_table import EMPTY, ID_BITS, PLACE_BITS, PairTable, insert_pairs

_SLOTS_PER_PAIR = 2.4
"""Cuckoo hashing with two choices needs more than 2."""


class PairTableBuilder:
    """A pair table that takes pairs in batches, and can be used between them."""

    def __init__(self, most_pairs: int) -> None:
        self._batches: list[tuple[I64, I64]] = []
        self.table = PairTable(np.full(2 * (int(_SLOTS_PER_PAIR * most_pairs) + 16), EMPTY, np.int64))

    def add(self, lefts: I64, rights: I64, ranks: I64, merged: I64) -> None:
        """No pair may come twice."""
        waiting = [(pairs_of(lefts, rights), ranks.astype(np.int64) << PLACE_BITS + ID_BITS | merged)]
        self._batches += waiting
        while not all(insert_pairs(self.table, *batch) for batch in waiting):
            slots = len(self.table.slots) // 2
            self.table = PairTable(np.full(2 * (slots + slots // 16), EMPTY, np.int64))
            waiting = self._batches


def pairs_of(lefts: I64, rights: I64) -> I64:
    return lefts.astype(np.int64) << ID_BITS | rights


def new_runs(capacity: int) -> Runs:
    starts, ends = np.empty((2, capacity // 2 + PADDING), np.uint32)
    return Runs(starts, ends, np.zeros(1, np.int64))


def bind_merge(table: PairTable, runs: Runs, ids: U32, longest_run: int) -> Callable[[], int]:
    lanes = Lanes(
        order=np.arange(LANES, dtype=np.int64),
        starts=np.empty(LANES, np.int64),
        alive=np.empty(LANES, np.int64),
        best=np.empty(LANES, np.int64),
        priorities=np.empty(LANES * LANE_IDS, np.uint32),
        merged=np.empty(LANES * LANE_IDS, np.uint32),
        requests=np.empty(REQUEST_WORDS * LANES * LANE_IDS, np.int64),
    )
    cells = longest_run + longest_run // 63 + 64 * 8
    tree = Tree(
        priorities=np.empty(cells, np.uint32),
        level_starts=np.empty(8, np.int64),
        merged=np.empty(cells, np.uint32),
        widths=np.empty(longest_run, np.uint32),
    )
    return merge_runs.bind(table, runs, lanes, tree, ids)
