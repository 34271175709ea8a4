"""Turn ids back into bytes and text."""

import codecs
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from jittok.errors import InvalidValueError, UndecodableError
from jittok.kernels.decode import WIDE_COPY, ByteTable, decode_rows, decode_short, decoded_size
from jittok.kernels.jit import I64, U32, cpython
from jittok.pipeline.ids import unknown_id
from jittok.spec.tokenizer import Spec
from jittok.tables.decoding import byte_table, without_special_tokens
from jittok.tables.store import TableStore

_SHORT_BYTES = 1 << 16
_IDS_AT_ONCE = 1 << 18
"""Rows are decoded in groups of about this many ids, which keeps their bytes in the processor's cache."""


class Decoder:
    def __init__(self, spec: Spec, store: TableStore) -> None:
        self._spec = spec
        self._store = store
        self._lead = int(spec.decoders is None)  # The space before a first token.

    def short_decoder(self, skip_special_tokens: bool) -> Callable[[object], Any]:
        """A built-in function from a list of ids to its text, or to None if it needs the general path."""
        if self._lead:
            return lambda _: None
        scratch, errors = np.empty(_SHORT_BYTES, np.uint8), np.frombuffer(b"replace\0", np.uint8)
        table = self._table(skip_special_tokens)
        return cpython.builtin(
            decode_short.bind(table, scratch, errors, cpython.objects(), cpython.NO_ARGUMENT)
        )

    def to_bytes(self, ids: U32, skip_special_tokens: bool) -> bytes:
        return bytes(self._rows(ids, np.array([0, len(ids)], np.int64), skip_special_tokens)[0])

    def to_texts(self, ids: U32, offsets: I64, skip_special_tokens: bool, errors: str) -> list[str]:
        try:
            codecs.lookup_error(errors)
        except (LookupError, TypeError):
            raise InvalidValueError(
                f"errors must name a handler such as 'replace' or 'strict', not {errors!r}."
            ) from None
        rows = len(offsets) - 1
        bounds = sorted(
            {0, *np.searchsorted(offsets, np.arange(0, offsets[-1], _IDS_AT_ONCE)).tolist(), rows}
        )
        texts: list[str] = []
        try:
            for first, last in pairwise(bounds):
                some = offsets[first : last + 1]
                for row in self._rows(ids[some[0] : some[-1]], some - some[0], skip_special_tokens):
                    texts.append(str(row, "utf-8", errors))  # noqa: PERF401 (the count names a bad row)
        except UnicodeDecodeError as error:
            reason = f"{error.reason} in row {len(texts)}; pass errors='replace', or call decode_bytes"
            raise UndecodableError("utf-8", error.object, error.start, error.end, reason) from None
        return texts

    def _rows(self, ids: U32, offsets: I64, skip_special_tokens: bool) -> list[memoryview]:
        table = self._table(skip_special_tokens)
        size = decoded_size(table, ids)
        if size < 0:
            raise unknown_id(ids[~size], len(table.places))
        data, byte_offsets = np.empty(size + WIDE_COPY, np.uint8), np.empty(len(offsets), np.int64)
        decode_rows(table, ids, offsets, data, byte_offsets)
        view = data.data
        return [view[start + self._lead : end] for start, end in pairwise(byte_offsets.tolist())]

    def _table(self, skip_special_tokens: bool) -> ByteTable:
        return self._ordinary_tokens if skip_special_tokens else self._all_tokens

    @cached_property
    def _all_tokens(self) -> ByteTable:
        return self._store.get("bytes", ByteTable, lambda: byte_table(self._spec))

    @cached_property
    def _ordinary_tokens(self) -> ByteTable:
        return without_special_tokens(self._all_tokens, self._spec)
