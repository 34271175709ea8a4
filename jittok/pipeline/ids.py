"""The caller's ids, checked and made into the flat array that kernels take."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from jittok.batch import TokenBatch
from jittok.errors import InvalidTypeError, InvalidValueError, UnknownIdError
from jittok.kernels.decode import ids_from_list
from jittok.kernels.jit import I64, U32, cpython


def unknown_id(token_id: object, vocab_size: int, place: str = "") -> UnknownIdError:
    return UnknownIdError(
        f"The id {token_id}{place} has no token. Ids are from 0 to {vocab_size - 1}, and some may be unused."
    )


def checked_id(token_id: object) -> int:
    if not isinstance(token_id, Integral) or isinstance(token_id, bool):
        raise InvalidTypeError(f"An id must be an integer, not {type(token_id).__name__}: {token_id!r:.40}.")
    return int(token_id)


def flat_ids(ids: Any, vocab_size: int) -> U32:
    """An array of our own, or the caller's if it is already right. Ids may still be past the vocabulary."""
    if hasattr(ids, "__array__") and np.asarray(ids).dtype != object:
        return _from_array(np.asarray(ids), vocab_size)
    if isinstance(ids, str | bytes | TokenBatch) or not isinstance(ids, Iterable):
        hint = "call decode_batch" if isinstance(ids, TokenBatch) else "for one id, pass [id]"
        raise InvalidTypeError(f"ids must be a sequence of integers, not {type(ids).__name__}; {hint}.")
    items = ids if type(ids) is list else list(ids)
    flat = np.empty(len(items), np.uint32)
    if ids_from_list(id(items), cpython.objects(), flat):
        return flat
    values = [checked_id(item) for item in items]
    for value in values:
        if not 0 <= value < vocab_size:
            raise unknown_id(value, vocab_size)
    return np.array(values, np.uint32)


def id_rows(rows: Any, vocab_size: int) -> tuple[U32, I64]:
    """Flat ids and n + 1 offsets, from a `TokenBatch`, a 2-D array or any iterable of sequences of ids."""
    if isinstance(rows, TokenBatch):
        checked = TokenBatch(rows.ids, rows.offsets.copy())  # Its arrays are the caller's to change.
        return checked.ids, checked.offsets
    if hasattr(rows, "__array__") and (array := np.asarray(rows)).ndim == 2 and array.dtype != object:
        return _from_array(array.ravel(), vocab_size), np.arange(len(array) + 1) * array.shape[1]
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InvalidTypeError(f"Pass a TokenBatch or rows of ids, not {type(rows).__name__}.")
    items: list[Any] = []
    offsets = [0]
    for index, row in enumerate(rows):
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise InvalidTypeError(
                f"Each row must be a sequence of ids, and row {index} is {type(row).__name__}."
            )
        items += row.tolist() if hasattr(row, "tolist") else row
        offsets.append(len(items))
    return flat_ids(items, vocab_size), np.array(offsets, np.int64)


def _from_array(array: Any, vocab_size: int) -> U32:
    if array.ndim != 1:
        raise InvalidValueError(f"ids must be flat, not of shape {array.shape}. For rows, call decode_batch.")
    if len(array) and array.dtype.kind not in "iu":
        raise InvalidTypeError(f"ids must be integers, not {array.dtype}.")
    if len(array) and array.dtype != np.uint32 and not 0 <= array.min() <= int(array.max()) < vocab_size:
        wide = array.astype(np.uint64)
        raise unknown_id(array[np.argmax(wide >= vocab_size)], vocab_size)
    return np.ascontiguousarray(array, np.uint32)
