"""`encode_chats`: many conversations, a bounded number at a time, to one batch."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from jittok.batch import TokenBatch, unchecked_batch
from jittok.chat.encoding import ChatEncoder, Prepared
from jittok.encoding.threads import thread_count
from jittok.errors import ChatError, InvalidTypeError, InvalidValueError, checked_integer
from jittok.memory import GrowingArray
from jittok.warning import warn

_CHARACTERS_AT_ONCE = 1 << 20
"""Spans take 16 bytes an id, and are needed only until the mask is made."""


def encode_chats(
    chats: ChatEncoder,
    conversations: Any,
    max_length: int | None,
    truncation_side: str,
    threads: int | None,
) -> TokenBatch:
    if max_length is not None and (max_length := checked_integer("max_length", max_length)) < 1:
        raise InvalidValueError(f"max_length must be 1 or more, not {max_length}.")
    side = chats.settings.truncation_side if truncation_side == "model" else truncation_side
    if side not in ("left", "right"):
        raise InvalidValueError(f'truncation_side must be "left", "right" or "model", not {side!r:.60}.')
    threads = thread_count(threads)

    ids, mask, lengths = GrowingArray(np.uint32), GrowingArray(np.bool_), GrowingArray(np.int64)
    lengths.extend(np.zeros(1, np.int64))
    for some in _in_groups(_prepared(chats, conversations)):
        for _, rows in groupby(some, attrgetter("escape")):
            batch = chats.batch(list(rows), threads)
            kept = slice(None) if max_length is None else _kept(batch, max_length, side == "left")
            ids.extend(batch.ids[kept])
            lengths.extend(batch.lengths.clip(max=max_length) if max_length else batch.lengths)
            if batch.loss_mask is not None:
                mask.extend(batch.loss_mask[kept])
    batch = unchecked_batch(
        ids.finish(), lengths.used().cumsum(), None, mask.finish() if chats.loss else None
    )
    if max_length is not None and chats.loss:
        _warn_of_empty_masks(batch, max_length)
    return batch


def _prepared(chats: ChatEncoder, conversations: Any) -> Iterator[Prepared]:
    for index, each in enumerate(_rows(conversations)):
        try:
            messages, tools = _record(each) if isinstance(each, Mapping) else (each, None)
            yield chats.prepare(chats.renderer.conversation(messages, tools))
        except ChatError as error:
            raise type(error)(error.problem, message=error.message, conversation=index) from None


def _rows(conversations: Any) -> Iterable[Any]:
    if isinstance(conversations, str | bytes | Mapping) or not isinstance(conversations, Iterable):
        raise InvalidTypeError(
            f"conversations must be an iterable of lists of messages, not {type(conversations).__name__}."
        )
    if hasattr(type(conversations), "columns"):
        raise InvalidTypeError(
            f"conversations is a whole {type(conversations).__name__}. Pass one of its columns."
        )
    # The items of an Arrow column are its own scalars.
    return (each.as_py() if hasattr(each, "as_py") else each for each in conversations)


def _record(record: Mapping[str, Any]) -> tuple[Any, Any]:
    if "messages" in record:
        return record["messages"], _tools(record.get("tools"))
    if "role" in record:
        raise ChatError("It is one message, not a list of them. Pass [messages], or call encode_chat.")
    raise ChatError(f'It is a dict with no "messages", only {list(record)[:8]!a:.200}.')


def _tools(tools: Any) -> Any:
    """A data set keeps its tools as JSON text, all in one or each by itself, since they share no schema."""
    try:
        if isinstance(tools, str):
            tools = json.loads(tools or "null")
        if isinstance(tools, list):
            return [json.loads(each) if isinstance(each, str) else each for each in tools]
    except (ValueError, RecursionError) as error:
        raise ChatError(f'Its "tools" are text, but not JSON: {error}.') from None
    return tools


def _in_groups(rows: Iterable[Prepared]) -> Iterator[list[Prepared]]:
    some: list[Prepared] = []
    size = 0
    for row in rows:
        some.append(row)
        if (size := size + len(row.text) + 1) >= _CHARACTERS_AT_ONCE:
            yield some
            some, size = [], 0
    if some:
        yield some


def _kept(batch: TokenBatch, max_length: int, cuts_left: bool) -> Any:
    """For each id, whether it is among the first, or the last, `max_length` of its row."""
    kept = batch.lengths.clip(max=max_length)
    runs = (batch.lengths - kept, kept) if cuts_left else (kept, batch.lengths - kept)
    return np.repeat(np.tile([not cuts_left, cuts_left], len(batch)), np.column_stack(runs).ravel())


def _warn_of_empty_masks(batch: TokenBatch, max_length: int) -> None:
    """The first id of a row is never predicted, so it is nothing to learn from."""
    assert batch.loss_mask is not None
    mask, offsets = batch.loss_mask, batch.offsets
    full = np.flatnonzero(batch.lengths == max_length).tolist()
    if empty := [row for row in full if not mask[offsets[row] + 1 : offsets[row + 1]].any()]:
        named = ", ".join(map(str, empty[:10])) + ", ..." * (len(empty) > 10)
        warn(
            f"Truncation to max_length={max_length} leaves {len(empty):,} of {len(batch):,} "
            f"conversations nothing to learn from: {named}. "
            'Raise max_length, pass truncation_side="left", or leave them out.'
        )
