"""The stage for Unigram models."""

import numpy as np

from jittok.kernels.block import PADDING, Pieces, Text, Tokens
from jittok.kernels.unigram import Lattice, UnigramTables, find_best_paths
from jittok.pipeline.stage import Cuts, Step

_WIDEST_CHARACTER = 4


class BestPaths:
    def __init__(self, tables: UnigramTables) -> None:
        self._tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        longest = int(self._tables.lengths.max(initial=_WIDEST_CHARACTER))
        lattice = Lattice(
            tokens=np.empty(text.capacity + PADDING, np.int32),
            totals=np.zeros(1 << longest.bit_length()),
            rounding=np.zeros(1, np.float32),
        )
        return find_best_paths.bind(self._tables, text, pieces, lattice, target)

    def judge(self, cuts: Cuts) -> Cuts:
        """No cut within a piece is safe: the total so far decides how later sums are rounded."""
        return cuts
