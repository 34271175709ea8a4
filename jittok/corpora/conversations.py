"""Read conversations from JSON, Parquet and Arrow, and encode them a batch at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import IO, Any, NamedTuple

import numpy as np

from jittok.batch import TokenBatch
from jittok.corpora import in_memory, records
from jittok.corpora.bundles import Bundle, FileRange
from jittok.corpora.packing import Encoded
from jittok.corpora.parsers.fields import ABSENT, EACH, places_of_tools, value_at
from jittok.corpora.parsers.json_fields import WholeParser, json_kind
from jittok.corpora.parsers.json_records import JsonRecords, json_records
from jittok.corpora.readers import Tally, parsed
from jittok.corpora.reading import Reading
from jittok.corpora.records import Skipped, Source
from jittok.errors import ChatError, InvalidValueError
from jittok.terminal import terminal_text

FIELD = "messages"
_AT_ONCE = 512
_FORMATS = ("jsonl", "json", "parquet", "arrow")

EncodeChats = Callable[[list[dict[str, Any]]], TokenBatch]


@dataclass(frozen=True)
class ChatReading(Reading):
    field: str = FIELD

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator is not None:
            raise InvalidValueError("separator cuts plain text, and does not go with conversations.")

    def format_of(self, url: str) -> str:
        """Conversations are never plain text, so a pipe or a file of no known suffix is JSON Lines."""
        kind = super().format_of(url)
        if kind == "text" and not self.input_format:
            return "jsonl"
        if kind not in _FORMATS:
            raise InvalidValueError(
                f"{terminal_text(url)} would be read as {kind}, and conversations come from JSON Lines, "
                "Parquet or Arrow. Convert it, or set input_format."
            )
        return kind


class _Conversation(NamedTuple):
    source: Source
    line: int
    record: dict[str, Any]
    size: int


def encode_conversations(
    encode: EncodeChats, bundle: Bundle | in_memory.Rows, reading: Reading
) -> Iterator[Encoded]:
    tally = Tally()
    if isinstance(bundle, in_memory.Rows):
        yield from _encoded(
            encode,
            _of_json(in_memory.SOURCE, JsonRecords(bundle.numbered(), reading.field), reading.field),
            reading,
            tally,
        )
        yield Encoded(bytes_read=bundle.size)
        return
    with closing(parsed(bundle.file_ranges, reading, tally, _of_blocks, _of_table)) as entries:
        yield from _encoded(encode, entries, reading, tally)


def _encoded(
    encode: EncodeChats, entries: Iterable[_Conversation | Skipped], reading: Reading, tally: Tally
) -> Iterator[Encoded]:
    batch: list[_Conversation | Skipped] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += entry.size if isinstance(entry, _Conversation) else 0
        if size >= records.BLOCK_BYTES or len(batch) == _AT_ONCE:
            yield _encode_batch(encode, batch, reading)._replace(bytes_read=tally.take())
            batch, size = [], 0
    yield _encode_batch(encode, batch, reading)._replace(bytes_read=tally.take())


def _encode_batch(encode: EncodeChats, entries: list[_Conversation | Skipped], reading: Reading) -> Encoded:
    """A batch with a fault is encoded again one by one, which finds all its faults in linear time."""
    results: Iterable[TokenBatch | Skipped]
    try:
        whole = encode([entry.record for entry in entries if isinstance(entry, _Conversation)])
        results = [whole, *(entry for entry in entries if isinstance(entry, Skipped))]
    except ChatError:
        results = (_encode_one(encode, entry) for entry in entries)
    batches, skipped = [], []
    for result in results:
        if isinstance(result, TokenBatch):
            batches.append(result)
        elif reading.on_error == "raise":
            raise result.error()
        else:
            skipped.append(result)
    if not any(map(len, batches)):
        return Encoded(skipped=skipped)
    masks = [batch.loss_mask for batch in batches if batch.loss_mask is not None]
    ids, lengths = np.concatenate([b.ids for b in batches]), np.concatenate([b.lengths for b in batches])
    if not lengths.all():
        raise InvalidValueError("The chat template gives no text for a conversation. Use another template.")
    return Encoded(ids, np.cumsum(lengths), skipped, loss_mask=np.concatenate(masks) if masks else None)


def _encode_one(encode: EncodeChats, entry: _Conversation | Skipped) -> TokenBatch | Skipped:
    if isinstance(entry, Skipped):
        return entry
    try:
        return encode([entry.record])
    except ChatError as error:
        return entry.source.bad(entry.line, error.reason.removesuffix("."))


def _of_blocks(
    source: Source, blocks: Iterable[bytes], kind: str, reading: Reading
) -> Iterator[_Conversation | Skipped]:
    return _of_json(source, json_records(source, blocks, reading.field, list), reading.field)


def _of_json(source: Source, found: JsonRecords, field: str) -> Iterator[_Conversation | Skipped]:
    parser = WholeParser(source, found, list)
    places = places_of_tools((found.field or "").rpartition(f"{EACH}.")[2])
    for number, entry in enumerate(found.entries, 1):
        if isinstance(entry, Skipped):
            yield entry
            continue
        line, data = entry
        size = len(data)
        for value in parser.values(line, data, number):
            if isinstance(value, Skipped):
                yield value
                continue
            tools = (tools for place in places if (tools := value_at(value[1], place)) is not ABSENT)
            yield _conversation(source, line, value[0], next(tools, None), field, size)
            size = 0


def _of_table(
    source: Source, stream: IO[bytes], file_range: FileRange, kind: str, reading: Reading
) -> Iterator[_Conversation | Skipped]:
    from jittok.corpora.parsers import tables

    fields = [reading.field, *places_of_tools(reading.field)]
    return tables.read_table(source, stream, file_range, kind, fields, list, _of_batch)


def _of_batch(source: Source, batch: Any, field: str, first_row: int) -> Iterator[_Conversation | Skipped]:
    from jittok.corpora.parsers.nested_columns import column_at, path_to, plain_values

    names = [field, *(place for place in places_of_tools(field) if path_to(batch.schema, place))][:2]
    for start in range(0, len(batch), _AT_ONCE):
        some = batch.slice(start, _AT_ONCE)
        size = some.nbytes // len(some)
        rows = zip_longest(*(plain_values(column_at(some, name)) for name in names), ())
        for row, (messages, tools, *_) in enumerate(rows, first_row + start):
            yield _conversation(source, row, messages, tools, field, size)


def _conversation(
    source: Source, line: int, messages: Any, tools: Any, field: str, size: int
) -> _Conversation | Skipped:
    messages, tools = _unpacked(messages), _unpacked(tools)
    if not isinstance(messages, list):
        return source.bad(line, f"{field!r} is {json_kind(messages)}, not a list of messages")
    if tools is None or tools == "":
        return _Conversation(source, line, {"messages": messages}, size)
    if not isinstance(tools, list):
        return source.bad(line, f"'tools' is {json_kind(tools)}, not a list of tools or the JSON of one")
    return _Conversation(source, line, {"messages": messages, "tools": list(map(_unpacked, tools))}, size)


def _unpacked(value: Any) -> Any:
    """Data sets keep as JSON text what has no one schema."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
