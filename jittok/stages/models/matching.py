"""The stages for models that only look tokens up: whole words, WordPiece and the longest match."""

import numpy as np

from jittok.kernels.models.greedy import GreedyTables, match_greedily
from jittok.kernels.models.words import SPACE_MARK, WordTables, look_up_words
from jittok.kernels.text.block import Pieces, Text, Tokens
from jittok.stages.models.greedy import LongestMatchTables
from jittok.stages.models.joins import are_joined, settled
from jittok.stages.stage import Cuts, Step


class Words:
    def __init__(self, tables: WordTables) -> None:
        self.tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        return look_up_words.bind(self.tables, text, pieces, target)

    def judge(self, cuts: Cuts) -> Cuts:
        never_fuses = bool(self.tables.byte_ids.min() >= 0)
        return settled(cuts, (cuts.right == SPACE_MARK) & (self.tables.splits and never_fuses))


class WordPieces:
    def __init__(self, tables: GreedyTables) -> None:
        self.tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        return match_greedily.bind(self.tables, text, pieces, target)

    def judge(self, cuts: Cuts) -> Cuts:
        return cuts


class LongestMatches:
    def __init__(self, tables: LongestMatchTables) -> None:
        self.tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        return match_greedily.bind(self.tables.greedy, text, pieces, target)

    def judge(self, cuts: Cuts) -> Cuts:
        left, right = cuts.left, cuts.right
        last_bytes = np.where(left < 0x80, left, 0x80 | left & 0x3F)
        first_bytes = np.select(
            [right < 0x80, right < 0x800, right < 0x10000],
            [right, 0xC0 | right >> 6, 0xE0 | right >> 12],
            0xF0 | right >> 18,
        )
        bytes_apart = self.tables.joined_bytes.take(last_bytes << 8 | first_bytes) == 0
        return settled(cuts, bytes_apart & ~are_joined(self.tables.joined, cuts))
