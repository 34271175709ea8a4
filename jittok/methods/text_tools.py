"""Model inputs, chunks and truncation."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from jittok.methods.decoding import Decoding
from jittok.methods.encoding import Allowed

if TYPE_CHECKING:
    from jittok.pipeline.chunking.chunks import Chunk

Side = Literal["left", "right"]


class TextTools(Decoding):
    def __call__(
        self,
        texts: str | bytes | Iterable[str | bytes],
        pairs: str | bytes | Iterable[str | bytes] | None = None,
        *,
        max_length: int | None = None,
        truncation: Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
        | bool = "longest_first",
        truncation_side: Side = "right",
        padding: Literal["longest", "max_length", "do_not_pad"] | bool = "longest",
        padding_side: Side = "right",
        pad_to_multiple_of: int | None = None,
        pad_id: int | None = None,
        stride: int = 0,
        return_overflowing_tokens: bool | None = None,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
        return_word_ids: bool = False,
        return_sequence_ids: bool = False,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> dict[str, NDArray[np.int64]]:
        """A model's `input_ids`, `attention_mask` and `token_type_ids`, with a row for each text or pair.

        Nothing is cut without `max_length`. With a `stride`, what is cut goes into further rows.

        >>> jittok.load()(["Hello world", "!"], pad_id=50256)["input_ids"].tolist()
        [[15496, 995], [0, 50256]]
        """
        from jittok.pipeline.model_inputs.arrays import Extras, model_inputs
        from jittok.pipeline.model_inputs.settings import checked_padding, checked_truncation

        pad_id = self.pad_id if pad_id is None else pad_id
        wanted = return_offsets_mapping, return_special_tokens_mask, return_word_ids, return_sequence_ids
        return model_inputs(
            self._encoder,
            [texts] if pairs is None else [texts, pairs],
            self._options(add_special_tokens, allowed_special),
            checked_truncation(max_length, truncation, truncation_side, stride, return_overflowing_tokens),
            checked_padding(padding, padding_side, pad_to_multiple_of, max_length, pad_id, self.vocab_size),
            Extras(*map(bool, wanted)),
            threads,
        )

    def chunk(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        overlap: int = 0,
        boundary: Literal["paragraph", "sentence", "line", "word", "char"] = "sentence",
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
    ) -> "list[Chunk]":
        """Slices of the text that each encode to at most `max_tokens`, cut at the best boundary that fits.

        >>> [chunk.text for chunk in jittok.load().chunk("One fish, two fish. Red fish.", 7)]
        ['One fish, two fish.', 'Red fish.']
        """
        from jittok.pipeline.chunking.chunks import chunk

        options = self._options(add_special_tokens, allowed_special)
        return chunk(self._encoder, options, text, max_tokens, overlap, boundary)

    def truncate(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        keep: Literal["start", "end"] = "start",
        boundary: Literal["paragraph", "sentence", "line", "word", "char"] = "char",
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
    ) -> str:
        """The start or the end of the text, which encodes to at most `max_tokens`.

        >>> jittok.load().truncate("One fish, two fish.", 2)
        'One fish'
        """
        from jittok.pipeline.chunking.truncation import truncate

        options = self._options(add_special_tokens, allowed_special)
        return truncate(self._encoder, options, text, max_tokens, keep, boundary)
