"""The stage for Unigram models."""

import numpy as np

from jittok.kernels.block import PADDING, Pieces, Text, Tokens
from jittok.kernels.unigram import Lattice, UnigramTables, find_best_paths
from jittok.pipeline.stage import Cuts, Step

_WIDEST_CHARACTER = 4


class BestPaths:
    def __init__(self, tables: UnigramTables) -> None:
        self.tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        return find_best_paths.bind(self.tables, text, pieces, self.new_lattice(text.capacity), target)

    def new_lattice(self, capacity: int) -> Lattice:
        longest = int(self.tables.lengths.max(initial=_WIDEST_CHARACTER))
        return Lattice(
            tokens=np.empty(capacity + PADDING, np.int32),
            totals=np.zeros(1 << longest.bit_length()),
            rounding=np.zeros(1, np.float32),
        )

    def judge(self, cuts: Cuts) -> Cuts:
        """No cut within a piece is safe: the total so far decides how later sums are rounded."""
        return cuts
