"""How much text each token of a model covers, and the step for the pieces where that is not enough."""

import numpy as np

from jittok.decoding.byte_table import vocab_size
from jittok.kernels.jit import I32, U8, Step
from jittok.kernels.spans import irregular_pieces
from jittok.kernels.spans.token_ranges import IRREGULAR, Lengths, Ranges
from jittok.kernels.text.block import Text, Tokens
from jittok.spec.models import UNKNOWN, Bpe, LongestMatch, SentencePiece, WordLevel, WordPiece
from jittok.stages.models.byte_bpe_stage import ByteBpe
from jittok.stages.models.character_bpe import CharacterBpe
from jittok.stages.models.choose import takes_bytes
from jittok.stages.models.matching import LongestMatches, WordPieces
from jittok.stages.models.spellings import byte_token_ids, characters_of
from jittok.stages.models.unigram import BestPaths
from jittok.stages.plan import Plan

_ALL_OF_THE_PIECE = (1 << 31) - 1
_IN_UTF8 = np.r_[:0xC0, 0xC2:0xF5]


class TokenLengths:
    def __init__(self, plan: Plan) -> None:
        self._spec, self._stage = plan.spec, plan.model
        vocabulary, model = plan.spec.vocabulary, plan.spec.model
        starts = np.zeros(vocab_size(plan.spec), np.int64)
        sizes = np.zeros(len(starts), np.int32)
        starts[vocabulary.ids], sizes[vocabulary.ids] = vocabulary.offsets[:-1], np.diff(vocabulary.offsets)
        self._spellings = irregular_pieces.Spellings(vocabulary.data, starts, sizes)
        prefix = model.continuing_subword_prefix if isinstance(model, Bpe | WordPiece) else ""
        self.table = Lengths(self._by_id(), len(prefix.encode()), self._droppable())

    def bind_irregular(self, text: Text, tokens: Tokens, ranges: Ranges) -> Step:
        stage, model, sizes = self._stage, self._spec.model, self._spellings.sizes
        block = text, tokens, ranges
        if isinstance(stage, ByteBpe):
            return irregular_pieces.place_bytes.bind(stage.tables.start, sizes, *block)
        if isinstance(stage, BestPaths):
            return irregular_pieces.place_best_path.bind(
                stage.tables, stage.new_lattice(text.capacity), *block
            )
        if isinstance(stage, WordPieces):
            return irregular_pieces.place_greedy.bind(stage.tables, *block)
        if isinstance(stage, LongestMatches):
            return irregular_pieces.place_greedy.bind(stage.tables.greedy, *block)
        if isinstance(stage, CharacterBpe) and isinstance(model, Bpe):
            state = np.zeros(3, np.int64)
            return irregular_pieces.place_characters.bind(stage.tables.start, sizes, state, *block)
        whole_words = isinstance(model, SentencePiece) and model.algorithm == "word"
        return irregular_pieces.place_fused.bind(self.table.by_id, self._spellings, whole_words, *block)

    def _by_id(self) -> I32:
        vocabulary, model = self._spec.vocabulary, self._spec.model
        lengths = self._spellings.sizes.copy()
        if takes_bytes(self._spec):
            lengths[vocabulary.ids] = np.diff(characters_of(vocabulary.data, vocabulary.offsets)[1])
            return lengths
        if isinstance(model, LongestMatch):
            return lengths
        if not isinstance(model, WordPiece | WordLevel):
            byte_ids = byte_token_ids(vocabulary, model.byte_fallback)
            lengths[byte_ids[byte_ids >= 0]] = 1 if self._byte_tokens_are_bytes(byte_ids) else IRREGULAR
        if isinstance(model, SentencePiece):
            lengths[np.flatnonzero(model.kinds == UNKNOWN)] = IRREGULAR
        elif model.unk_id is not None:
            lengths[model.unk_id] = _ALL_OF_THE_PIECE if isinstance(model, WordLevel) else IRREGULAR
        if isinstance(self._stage, CharacterBpe) and self._stage.tables.start.stand_ins_merge:
            lengths[:] = IRREGULAR if isinstance(model, Bpe) else lengths
        return lengths

    def _byte_tokens_are_bytes(self, byte_ids: I32) -> bool:
        """Whether `<0x41>` always covers one byte: never its own spelling, an affix or a longer run."""
        model = self._spec.model
        if not isinstance(model, Bpe):
            return not isinstance(self._stage, BestPaths)
        is_merged = model.merges is not None and np.isin(model.merges[:, 2], byte_ids).any()
        return not (
            is_merged or model.ignore_merges or model.continuing_subword_prefix or model.end_of_word_suffix
        )

    def _droppable(self) -> U8:
        stage, flags = self._stage, np.zeros(256, np.uint8)
        if isinstance(stage, ByteBpe):
            flags[_IN_UTF8] = stage.tables.start.byte_ids[_IN_UTF8] < 0
        elif isinstance(stage, CharacterBpe) and isinstance(self._spec.model, Bpe):
            start = stage.tables.start
            flags[:] = start.unk_id < 0 and (start.byte_ids[_IN_UTF8] < 0).any()
        return flags if flags.any() else flags[:0]
