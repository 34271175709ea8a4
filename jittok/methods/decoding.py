"""Ids to text, and the vocabulary."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from jittok.batch import TokenBatch
from jittok.formats.sources import Loaded
from jittok.methods.encoding import Encoding
from jittok.pipeline.decoder import Decoder
from jittok.pipeline.ids import checked_id
from jittok.pipeline.lexicon import Lexicon

if TYPE_CHECKING:
    from jittok.pipeline.streams.decoding import StreamDecoder

Ids = Iterable[int] | NDArray[np.integer[Any]]


class Decoding(Encoding):
    def __init__(self, loaded: Loaded) -> None:
        super().__init__(loaded)
        plan = self._encoder.plan
        self._decoder = Decoder(loaded.spec, plan.store, plan.added_spellings)
        self._lexicon = Lexicon(loaded.spec)
        self._short_decoders: list[Callable[[object], Any] | None] = [None, None]

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False, errors: str = "replace") -> str:
        """`errors` says what becomes of bytes that are not UTF-8, as in `bytes.decode`.

        >>> jittok.load().decode([15496, 995])
        'Hello world'
        """
        if errors == "replace":
            short = self._short_decoders[not skip_special_tokens] or self._short_decoder(skip_special_tokens)
            text: str | None = short(ids)
            if text is not None:
                return text
        return self._decoder.to_text(ids, skip_special_tokens, errors)

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        """The bytes of the text, with any broken UTF-8 left as it is."""
        return self._decoder.to_bytes(ids, skip_special_tokens)

    def decode_batch(
        self, rows: TokenBatch | Iterable[Ids], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> list[str]:
        return self._decoder.to_texts(rows, skip_special_tokens, errors)

    def decoder(self, *, skip_special_tokens: bool = False) -> "StreamDecoder":
        """Decode during generation: `push` returns text once it is final, and `flush` returns the rest.

        >>> decoder = jittok.load().decoder()
        >>> decoder.push(15496), decoder.push(30325), decoder.push(222), decoder.flush()
        ('Hello', ' ', '😀', '')
        """
        from jittok.pipeline.streams.decoding import StreamDecoder

        return StreamDecoder(self._decoder, skip_special_tokens)

    @property
    def vocab_size(self) -> int:
        """The highest id plus 1. Some lower ids may have no token."""
        return self._lexicon.size

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self._spec.added_tokens if token.special}

    @property
    def bos_id(self) -> int | None:
        return self._spec.bos_id

    @property
    def eos_id(self) -> int | None:
        return self._spec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._spec.pad_id

    def token_to_id(self, token: str | bytes) -> int | None:
        """The id of a token, given its spelling or its bytes, or None."""
        return self._lexicon.token_to_id(token)

    def id_to_token(self, id: int) -> str:  # noqa: A002 (the name that tokenizers uses)
        """A token as its file spells it, and in GPT-2's byte alphabet for a rank file."""
        return self._lexicon.id_to_token(id)

    def token_bytes(self, id: int) -> bytes:  # noqa: A002
        """What a token adds in the middle of a text.

        >>> jittok.load().token_bytes(995)
        b' world'
        """
        return self._decoder.token_bytes(checked_id(id))

    def get_vocab(self) -> dict[str, int]:
        """Every spelling with its id, added tokens included."""
        return dict(self._lexicon.ids_by_token)

    def _short_decoder(self, skip_special_tokens: bool) -> Callable[[object], Any]:
        short = self._short_decoders[not skip_special_tokens] = self._decoder.short_decoder(
            skip_special_tokens
        )
        return short
