"""The stage for BPE that starts from characters."""

import numpy as np

from jittok.kernels.block import Pieces, Text, Tokens
from jittok.kernels.character_bpe import expand_symbols, start_character_runs
from jittok.kernels.merge import drop_gone
from jittok.kernels.sequence import sequence
from jittok.pipeline.buffers import new_tokens
from jittok.pipeline.joins import are_joined, membership, settled
from jittok.pipeline.stage import Cuts, Step
from jittok.tables.character_bpe import CharacterBpeTables
from jittok.tables.merges import bind_merge, new_runs


class CharacterBpe:
    def __init__(self, tables: CharacterBpeTables) -> None:
        self.tables = tables

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        tables, runs = self.tables, new_runs(target.capacity)
        piece_ends = np.empty(len(pieces.starts), np.uint32)
        if len(tables.expansions.ids):
            symbols = new_tokens(target.capacity)
            finish = expand_symbols.bind(tables.expansions, text, pieces, symbols.ids, piece_ends, target)
        else:
            symbols, finish = target, drop_gone.bind(target, np.empty_like(target.ids))
        return sequence(
            start_character_runs.bind(tables.start, text, pieces, symbols, runs, piece_ends),
            bind_merge(tables.pairs, runs, symbols.ids, target.capacity),
            finish,
        )

    def judge(self, cuts: Cuts) -> Cuts:
        uncrossed = ~are_joined(self.tables.joined, cuts)
        if self.tables.known_sides:
            known = membership(self.tables.known).view(np.uint8)
            uncrossed &= known.take(cuts.left) + known.take(cuts.right) >= self.tables.known_sides
        return settled(cuts, uncrossed)
