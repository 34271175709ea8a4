"""Decode in plain Python: the way of chains that no table holds, and the oracle of those that one does."""

from collections.abc import Iterable
from typing import Any

from jittok.decoding.byte_table import vocab_size
from jittok.decoding.ids import unknown_id
from jittok.decoding.sentencepiece import Piece, decode_pieces, pieces
from jittok.decoding.steps import bytes_in_middle, decode_tokens
from jittok.decoding.tokens import Tokens
from jittok.kernels.decoding.byte_table import STAYS_FIRST
from jittok.spec.decoders import SentencePieceDecoder
from jittok.spec.tokenizer import Spec

_SKIPPED = Piece(b"", b"", STAYS_FIRST)


class StepwiseDecoder:
    def __init__(self, spec: Spec, tokens: Tokens) -> None:
        self.steps, self.vocab_size = spec.decoders, vocab_size(spec)
        self._rows = {token_id: row for row, token_id in enumerate(tokens.ids.tolist())}
        self._texts, self._special = tokens.texts(), tokens.special.tolist()
        only = spec.decoders[0] if spec.decoders else None
        self.piece_decoder = only if isinstance(only, SentencePieceDecoder) else None
        self._pieces = pieces(spec, self.piece_decoder, tokens) if self.piece_decoder else []

    def decode(self, ids: Iterable[int], skips: bool, repairs: bool) -> bytes:
        if self.piece_decoder:
            return decode_pieces(self.piece_decoder, self.items(ids, skips), repairs)
        return decode_tokens(self.steps, self.items(ids, skips), repairs)

    def items(self, ids: Iterable[int], skips: bool) -> list[Any]:
        """What the first step takes: a `Piece` for each id if there is a `piece_decoder`, or else texts."""
        rows = map(self._row, ids)
        if self.piece_decoder:
            return [_SKIPPED if skips and self._special[row] else self._pieces[row] for row in rows]
        return [self._texts[row] for row in rows if not (skips and self._special[row])]

    def known(self, ids: Iterable[int]) -> list[int]:
        return [token_id for token_id in ids if token_id in self._rows]

    def token_bytes(self, token_id: int) -> bytes:
        row = self._row(token_id)
        if self.piece_decoder:
            return self._pieces[row].middle
        if self.steps is None:
            return b" " + self._texts[row].encode()
        return bytes_in_middle(self.steps, self._texts[row])

    def _row(self, token_id: int) -> int:
        if token_id not in self._rows:
            raise unknown_id(token_id, self.vocab_size)
        return self._rows[token_id]
