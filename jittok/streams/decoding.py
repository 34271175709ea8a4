"""Decode ids as they are generated."""

from collections.abc import Iterable
from typing import Any, SupportsIndex
from weakref import WeakKeyDictionary

from jittok.decoding.decoder import Decoder
from jittok.decoding.ids import checked_id, flat_ids, skips_unknown
from jittok.decoding.stepwise import StepwiseDecoder
from jittok.streams.decoder_stages import piece_stages, token_stages

_TABLES: WeakKeyDictionary[StepwiseDecoder, tuple[dict[int, str], dict[int, str]]] = WeakKeyDictionary()
"""For each tokenizer, with special tokens kept and skipped: the text of each id that was seen to take the
stages from settled to settled. That text depends on the id alone, so all streams share it."""
_UNSETTLED: dict[int, str] = {}


class StreamDecoder:
    """One text in the making. The pushes and the flush, joined, equal `decode` of all the ids.

    Make one with `Tokenizer.decoder` for each sequence; threads must not share one.
    """

    _known = _UNSETTLED
    """The shared table while the stages are settled."""
    _skips_unknown = False
    """The first release's pickles do not hold it."""

    def __init__(self, decoder: Decoder, skip_special_tokens: bool, unknown_ids: str) -> None:
        self._skips_unknown = skips_unknown(unknown_ids)
        self._stepwise, self._skips = decoder.stepwise, bool(skip_special_tokens)
        self._start()

    @property
    def stopped(self) -> bool:
        """Whether the text has met a stop string. After `flush`, it stays as it is until the next push."""
        return False

    def push(self, ids: SupportsIndex | Iterable[int]) -> str:
        """Take one id or several, and return the text that no later id can change.

        If any id is bad, none is taken.
        """
        if type(ids) is int:
            text = self._known.get(ids)
            return self._through_stages([ids]) if text is None else text
        checked = self._checked(ids)
        return StreamDecoder.push(self, checked[0]) if len(checked) == 1 else self._through_stages(checked)

    def flush(self) -> str:
        """End the text and return what was held back. The next push starts a new text."""
        items: list[Any] = []
        for stage in self._stages:
            items = stage(items, True)
        self._start()
        return "".join(items)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_known"}

    def _through_stages(self, ids: list[int]) -> str:
        if self._skips_unknown:
            ids = self._stepwise.known(ids)
        items, settled = self._stepwise.items(ids, self._skips), True
        for stage in self._stages:
            items = stage(items, False)
            settled = settled and stage.is_settled()
        text = "".join(items)
        if not settled:
            self._known = _UNSETTLED
        elif self._known is _UNSETTLED:
            self._known = _TABLES.setdefault(self._stepwise, ({}, {}))[self._skips]
        elif len(ids) == 1:
            self._known[ids[0]] = text
        return text

    def _start(self) -> None:
        self._known = _UNSETTLED
        pieces = self._stepwise.piece_decoder
        self._stages = piece_stages(pieces) if pieces else token_stages(self._stepwise.steps)

    def _checked(self, ids: Any) -> list[int]:
        if type(ids) is list and all(type(item) is int for item in ids):
            return ids
        if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) and getattr(ids, "ndim", 1) != 0:
            return flat_ids(ids, self._stepwise.vocab_size, self._skips_unknown).tolist()
        return [checked_id(ids)]
