"""Text to ids."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jittok.batch import TokenBatch
from jittok.formats.sources import Loaded
from jittok.kernels.id_lists import as_list
from jittok.pipeline import inputs, probes
from jittok.pipeline.encoder import CacheInfo, Encoder
from jittok.pipeline.nulls import noting_nulls, with_nulls
from jittok.pipeline.plan import Plan
from jittok.pipeline.tasks import Options, Results

Allowed = Literal["all"] | Collection[str]

_NONE_ALLOWED: tuple[str, ...] = ()
_NO_DROPOUT = 0.0


class Encoding:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._spec = loaded.spec
        self._use(Encoder(Plan(loaded.spec)))

    def encode(
        self, text: str | bytes, *, add_special_tokens: bool = True, allowed_special: Allowed = _NONE_ALLOWED
    ) -> list[int]:
        """
        >>> jittok.load().encode("Hello world")
        [15496, 995]
        """
        short = self._short_encoders[not add_special_tokens]
        if allowed_special is not _NONE_ALLOWED or short is None:
            allowed_special, short = self._short_encoder(add_special_tokens, allowed_special, counts=False)
        ids: list[int] | None = short(text)
        if ids is None:
            results = self._run([inputs.single_group(text)], add_special_tokens, allowed_special, None)
            ids = as_list(results.ids.used())
        return ids

    def encode_to_numpy(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> NDArray[np.uint32]:
        return self._run(
            [inputs.single_group(text)], add_special_tokens, allowed_special, threads
        ).ids.finish()

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        spans: Literal["char", "byte"] | None = None,
        dropout: float = _NO_DROPOUT,
        seed: int | None = None,
        threads: int | None = None,
    ) -> TokenBatch:
        """With `spans`, the batch also has each token's place in its text, in characters or in bytes.

        `texts` may be a column of NumPy, pandas, polars, datasets or Arrow. A null there has no ids.

        `dropout` is the chance that BPE passes over a merge. One `seed` gives one result, on any `threads`.

        >>> jittok.load().encode_batch(["Hello world", "!"]).tolist()
        [[15496, 995], [0]]
        """
        nulls: list[NDArray[np.int64]] = []
        groups = noting_nulls(inputs.text_groups(texts), nulls)
        if dropout is not _NO_DROPOUT or seed is not None:
            from jittok.pipeline.dropout import check_dropout, encode_with_dropout

            check_dropout(dropout, seed, spans)
        if dropout:
            options = self._options(add_special_tokens, allowed_special)
            batch = encode_with_dropout(self._encoder.plan, groups, options, dropout, seed, threads).batch()
        else:
            batch = self._batch(groups, add_special_tokens, allowed_special, spans, threads)
        return with_nulls(batch, nulls) if nulls else batch

    def encode_buffer(
        self,
        data: Any,
        offsets: ArrayLike,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        spans: Literal["char", "byte"] | None = None,
        threads: int | None = None,
    ) -> TokenBatch:
        """Encode the texts `data[offsets[i]:offsets[i + 1]]` of any buffer of UTF-8, where they lie.

        >>> jittok.load().encode_buffer(b"Hello world!", [0, 11, 12]).tolist()
        [[15496, 995], [0]]
        """
        groups = inputs.buffer_groups(data, offsets)
        return self._batch(groups, add_special_tokens, allowed_special, spans, threads)

    def count(
        self, text: str | bytes, *, add_special_tokens: bool = True, allowed_special: Allowed = ()
    ) -> int:
        """`len(encode(text))`, without the memory for the ids."""
        allowed_special, short = self._short_encoder(add_special_tokens, allowed_special, counts=True)
        count: int | None = short(text)
        if count is None:
            groups = [inputs.single_group(text)]
            count = self._run(groups, add_special_tokens, allowed_special, None, keeps_ids=False).id_count
        return count

    def count_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        nulls: list[NDArray[np.int64]] = []
        groups = noting_nulls(inputs.text_groups(texts), nulls)
        results = self._run(groups, add_special_tokens, allowed_special, threads, keeps_ids=False)
        counts = np.diff(results.offsets.used())
        for rows in nulls:
            counts[rows] = 0
        return counts

    def split(self, text: str | bytes) -> list[str]:
        """The pieces that the model sees.

        >>> jittok.load().split("It's 2026!")
        ['It', "'s", ' 2026', '!']
        """
        return probes.split(self._encoder, inputs.single_group(text))

    def cache_info(self) -> CacheInfo:
        return self._encoder.cache_info()

    def cache_clear(self) -> None:
        """Empty the piece caches and give their memory back. Ids never depend on them."""
        self._use(Encoder(self._encoder.plan))

    def _use(self, encoder: Encoder) -> None:
        self._encoder = encoder
        # With and without the template, for the default `allowed_special`: all that a short `encode` needs.
        self._short_encoders: list[Callable[[object], Any] | None] = [None, None]

    def _short_encoder(
        self, templated: bool, allowed: Allowed, counts: bool
    ) -> tuple[Allowed, Callable[[object], Any]]:
        front = self._encoder.front(allowed)
        short = self._encoder.short_encoder(front, templated, counts)
        if not (front.allowed or counts):
            self._short_encoders[not templated] = short
        return front.allowed, short

    def _options(self, templated: bool, allowed: Allowed, keeps_ids: bool = True) -> Options:
        return Options(self._encoder.front(allowed), bool(templated), keeps_ids)

    def _batch(
        self,
        groups: Iterable[inputs.Group],
        templated: bool,
        allowed: Allowed,
        spans: str | None,
        threads: int | None,
    ) -> TokenBatch:
        if spans is None:
            return self._run(groups, templated, allowed, threads).batch()
        from jittok.pipeline.spans.batches import batch_with_spans

        return batch_with_spans(self._encoder, groups, self._options(templated, allowed), spans, threads)

    def _run(
        self,
        groups: Iterable[inputs.Group],
        templated: bool,
        allowed: Allowed,
        threads: int | None,
        keeps_ids: bool = True,
    ) -> Results:
        return self._encoder.encode(groups, self._options(templated, allowed, keeps_ids), threads)
