"""Compile the models that take the longest match: WordPiece, and the plain kind."""

from typing import NamedTuple

import numpy as np

from jittok.kernels.jit import I64, U8
from jittok.kernels.models.greedy import GreedyTables, node_after
from jittok.spec.byte_alphabet import unspell
from jittok.spec.models import WordPiece
from jittok.spec.vocabulary import Vocabulary
from jittok.stages.models.spellings import id_or_minus_one, ids_by_spelling, inner_pairs
from jittok.stages.trie import trie_of

_NO_LIMIT = 1 << 62


class LongestMatchTables(NamedTuple):
    greedy: GreedyTables
    joined: I64
    """The pairs of characters within the tokens that are whole characters."""
    joined_bytes: U8
    """At `left << 8 | right`, whether any other token has those two bytes side by side."""


def word_piece_tables(vocabulary: Vocabulary, model: WordPiece) -> GreedyTables:
    trie = trie_of(ids_by_spelling(vocabulary.data, vocabulary.offsets, vocabulary.ids))
    prefix = np.frombuffer(model.continuing_subword_prefix.encode(), np.uint8)
    most_characters = min(model.max_input_chars_per_word, _NO_LIMIT)
    return GreedyTables(trie, node_after(trie, prefix), most_characters, id_or_minus_one(model.unk_id))


def longest_match_tables(vocabulary: Vocabulary, takes_bytes: bool) -> LongestMatchTables:
    if takes_bytes:
        (data, offsets), in_alphabet = unspell(vocabulary.data, vocabulary.offsets)
        ids = ids_by_spelling(data, offsets, vocabulary.ids, in_alphabet)
    else:
        ids = ids_by_spelling(vocabulary.data, vocabulary.offsets, vocabulary.ids)
    whole_characters, joined_bytes = [], np.zeros((256, 256), np.uint8)
    for token in ids:
        try:
            token.decode()
        except UnicodeDecodeError:
            joined_bytes[list(token[:-1]), list(token[1:])] = 1
        else:
            whole_characters.append(token)
    trie = trie_of(ids)
    greedy = GreedyTables(trie, int(trie.nodes[0]), _NO_LIMIT, -1)
    return LongestMatchTables(greedy, inner_pairs(whole_characters), joined_bytes.ravel())
