"""Decode ids as they are generated."""

from collections.abc import Iterable
from typing import Any, SupportsIndex

from jittok.decoding.decoder import Decoder
from jittok.decoding.ids import checked_id, flat_ids
from jittok.streams.decoder_stages import piece_stages, token_stages


class StreamDecoder:
    """One text in the making. The pushes and the flush, joined, equal `decode` of all the ids.

    Make one with `Tokenizer.decoder` for each sequence; threads must not share one.
    """

    def __init__(self, decoder: Decoder, skip_special_tokens: bool) -> None:
        self._stepwise, self._skips = decoder.stepwise, bool(skip_special_tokens)
        self._start()

    def push(self, ids: SupportsIndex | Iterable[int]) -> str:
        """Take one id or several, and return the text that no later id can change.

        If any id is bad, none is taken.
        """
        items = self._stepwise.items((ids,) if type(ids) is int else self._checked(ids), self._skips)
        for stage in self._stages:
            items = stage(items, False)
        return "".join(items)

    def flush(self) -> str:
        """End the text and return what was held back. The next push starts a new text."""
        items: list[Any] = []
        for stage in self._stages:
            items = stage(items, True)
        self._start()
        return "".join(items)

    def _start(self) -> None:
        pieces = self._stepwise.piece_decoder
        self._stages = piece_stages(pieces) if pieces else token_stages(self._stepwise.steps)

    def _checked(self, ids: Any) -> list[int]:
        if type(ids) is list and all(type(item) is int for item in ids):
            return ids
        if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) and getattr(ids, "ndim", 1) != 0:
            return flat_ids(ids, self._stepwise.vocab_size).tolist()
        return [checked_id(ids)]
