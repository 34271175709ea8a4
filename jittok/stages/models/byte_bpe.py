"""Compile byte-level BPE: the merges that can ever happen, and the pieces that are one token.

Wherever a token is formed, the merges inside it are those of its own bytes merged alone, since nothing
outside has touched them. So each token has at most one merge that matters: the last of those. Tokens are
merged here shortest first, with the table so far, and one that comes down to two ids adds that pair.
This turns tiktoken's rule into a list of pairs, and cuts Llama 3's listed 280,147 merges to under half.
"""

from typing import NamedTuple

import numpy as np

from jittok.kernels.jit import I32, I64, U8
from jittok.kernels.models.byte_bpe import ByteTables
from jittok.kernels.models.merge import Runs
from jittok.kernels.models.pair_table import GONE, PairTable
from jittok.kernels.models.token_table import HEADER_BYTES, TokenTable, insert_tokens
from jittok.kernels.text.block import PADDING
from jittok.spec.byte_alphabet import unspell
from jittok.spec.models import Bpe
from jittok.spec.vocabulary import Vocabulary
from jittok.stages.models.byte_bpe_characters import byte_masks, character_table
from jittok.stages.models.merge import PairTableBuilder, bind_merge, pairs_of


class ByteBpeTables(NamedTuple):
    start: ByteTables
    pairs: PairTable


def byte_bpe_tables(vocabulary: Vocabulary, model: Bpe) -> ByteBpeTables:
    (data, offsets), in_alphabet = unspell(vocabulary.data, vocabulary.offsets)
    usable = in_alphabet & (np.diff(offsets) > 0)
    starts, lengths, ids = offsets[:-1][usable], np.diff(offsets)[usable], vocabulary.ids[usable]
    byte_ids = np.full(256, -1, np.int32)
    byte_ids[data[starts[lengths == 1]]] = ids[lengths == 1]

    listed = None if model.merges is None else _ListedMerges(model.merges)
    builder = PairTableBuilder(len(ids))
    is_reached = lengths == 1
    kept = [np.empty((4, 0), np.int64)]
    by_length = np.argsort(lengths, kind="stable")
    for tokens in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        if len(tokens) == 0 or lengths[tokens[0]] == 1:
            continue
        rows = byte_ids[data[starts[tokens, None] + np.arange(lengths[tokens[0]])]]
        is_complete = (rows >= 0).all(axis=1)
        in_two, lefts, rights = _halves(builder.table, rows[is_complete])
        wholes = tokens[is_complete][in_two]
        ranks = ids[wholes] if listed is None else listed.ranks(lefts, rights)
        merges = ranks >= 0
        if listed is not None and listed.follow_ids:
            ranks = ids[wholes]
        builder.add(lefts[merges], rights[merges], ranks[merges], ids[wholes[merges]])
        is_reached[wholes[merges]] = True
        kept.append(np.stack([lefts, rights, ranks, ids[wholes]])[:, merges])

    whole = is_reached | model.ignore_merges
    end_bytes = np.zeros((2, ids.max(initial=0) + 1), np.uint8)
    end_bytes[:, ids] = data[starts], data[starts + lengths - 1]
    characters = character_table(byte_ids, np.concatenate(kept, axis=1), *end_bytes)
    whole_tokens = token_table(data, starts[whole], lengths[whole], ids[whole])
    return ByteBpeTables(ByteTables(byte_ids, whole_tokens, characters, byte_masks(byte_ids)), builder.table)


def token_table(data: U8, starts: I64, lengths: I64, ids: I64) -> TokenTable:
    """No token may be empty."""
    table = TokenTable(
        slots=np.zeros(2 * len(ids) + 1, np.int64),
        records=np.zeros(HEADER_BYTES * (len(ids) + 1) + int(lengths.sum()), np.uint8),
        sieve=np.zeros(len(ids) // 4 + 1, np.int64),
    )
    insert_tokens(table, data, starts, starts + lengths, ids)
    return table


def _halves(table: PairTable, rows: I32) -> tuple[I64, I64, I64]:
    """Merge each row of ids. Return the rows that come down to two, and their left and right ids."""
    count, length = rows.shape
    ids = np.concatenate([rows.ravel(), np.zeros(PADDING, np.int32)]).view(np.uint32)
    bounds = np.arange(count + 1, dtype=np.uint32) * np.uint32(length)
    bind_merge(table, Runs(bounds[:-1], bounds[1:], np.array([count], np.int64)), ids, length)()
    merged = ids[: rows.size].reshape(rows.shape)
    in_two = np.flatnonzero((merged != GONE).sum(axis=1) == 2)
    halves = merged[in_two][merged[in_two] != GONE].astype(np.int64)
    return in_two, halves[0::2], halves[1::2]


class _ListedMerges:
    def __init__(self, merges: I32) -> None:
        pairs = np.append(pairs_of(merges[:, 0].astype(np.int64), merges[:, 1].astype(np.int64)), 1 << 62)
        self._order = np.argsort(pairs)
        self._pairs = pairs[self._order]
        self.follow_ids = bool((np.diff(merges[:, 2]) >= 0).all())
        """Whether the ids that the merges make are in the order of their ranks."""

    def ranks(self, lefts: I64, rights: I64) -> I64:
        """-1 for a pair that is not listed."""
        pairs = pairs_of(lefts, rights)
        places = np.searchsorted(self._pairs, pairs)
        return np.where(self._pairs[places] == pairs, self._order[places], -1)
