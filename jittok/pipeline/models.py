"""Choose the stage for a `Spec`'s model."""

import numpy as np

from jittok.kernels.greedy import GreedyTables
from jittok.kernels.unigram import UnigramTables
from jittok.kernels.words import WordTables
from jittok.pipeline.bpe import ByteBpe
from jittok.pipeline.character_bpe import CharacterBpe
from jittok.pipeline.matching import LongestMatches, WordPieces, Words
from jittok.pipeline.stage import Model
from jittok.pipeline.unigram import BestPaths
from jittok.spec.byte_alphabet import CODE_POINTS
from jittok.spec.models import Bpe, LongestMatch, SentencePiece, Unigram, WordLevel, WordPiece
from jittok.spec.pre_tokenizers import ByteLevel
from jittok.spec.tokenizer import Spec
from jittok.spec.vocabulary import Vocabulary
from jittok.tables.character_bpe import CharacterBpeTables, character_bpe_tables
from jittok.tables.greedy import LongestMatchTables, longest_match_tables, word_piece_tables
from jittok.tables.sentencepiece_bpe import sentencepiece_bpe_tables
from jittok.tables.spellings import characters_of
from jittok.tables.store import TableStore
from jittok.tables.unigram import unigram_tables
from jittok.tables.words import word_tables


def takes_bytes(spec: Spec) -> bool:
    """Whether the model reads raw bytes, so that the last pre-tokenizer need not spell them."""
    model, byte_level = spec.model, [isinstance(step, ByteLevel) for step in spec.pre_tokenizers]
    if sum(byte_level) != 1 or not byte_level[-1]:
        return False
    if not isinstance(model, Bpe):
        return isinstance(model, LongestMatch)
    if model.continuing_subword_prefix or model.end_of_word_suffix:
        return False
    return (model.unk_id is None and not model.byte_fallback) or _has_every_byte(spec.vocabulary)


def model_stage(spec: Spec, store: TableStore) -> Model:
    vocabulary, model = spec.vocabulary, spec.model
    match model:
        case Bpe() if takes_bytes(spec):
            return ByteBpe(vocabulary, model, store)
        case Bpe():
            return CharacterBpe(
                store.get("model", CharacterBpeTables, lambda: character_bpe_tables(vocabulary, model))
            )
        case WordPiece():
            return WordPieces(store.get("model", GreedyTables, lambda: word_piece_tables(vocabulary, model)))
        case LongestMatch():
            raw = takes_bytes(spec)
            return LongestMatches(
                store.get("model", LongestMatchTables, lambda: longest_match_tables(vocabulary, raw))
            )
        case WordLevel() | SentencePiece(algorithm="word"):
            return Words(store.get("model", WordTables, lambda: word_tables(vocabulary, model)))
        case Unigram() | SentencePiece(algorithm="unigram"):
            return BestPaths(store.get("model", UnigramTables, lambda: unigram_tables(vocabulary, model)))
        case SentencePiece():
            return CharacterBpe(
                store.get("model", CharacterBpeTables, lambda: sentencepiece_bpe_tables(vocabulary, model))
            )


def _has_every_byte(vocabulary: Vocabulary) -> bool:
    code_points, offsets = characters_of(vocabulary.data, vocabulary.offsets)
    return bool(np.isin(CODE_POINTS, code_points[offsets[:-1][np.diff(offsets) == 1]]).all())
