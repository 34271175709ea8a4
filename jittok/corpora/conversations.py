"""Read conversations from JSON Lines, Parquet and Arrow, and encode them a batch at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np

from jittok.batch import TokenBatch
from jittok.corpora import in_memory, records
from jittok.corpora.bundles import Bundle, FileRange
from jittok.corpora.packing import Encoded
from jittok.corpora.parsers.json_lines import json_kind, record_of, whole_lines
from jittok.corpora.readers import Tally, parsed
from jittok.corpora.reading import Reading
from jittok.corpora.records import Skipped, Source
from jittok.errors import ChatError, InvalidValueError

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
                f"{url} would be read as {kind}, and conversations come from JSON Lines, Parquet or Arrow. "
                "Convert it, or set input_format."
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
            encode, _of_lines(in_memory.SOURCE, bundle.numbered(), reading.field), reading, tally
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
    return _of_lines(source, whole_lines(source, blocks), reading.field)


def _of_lines(
    source: Source, lines: Iterable[tuple[int, bytes] | Skipped], field: str
) -> Iterator[_Conversation | Skipped]:
    for entry in lines:
        if isinstance(entry, Skipped):
            yield entry
        elif entry[1].strip():
            line, data = entry
            record = record_of(source, line, data, field)
            yield (
                record
                if isinstance(record, Skipped)
                else _conversation(source, line, record, field, len(data))
            )


def _of_table(
    source: Source, stream: IO[bytes], file_range: FileRange, kind: str, reading: Reading
) -> Iterator[_Conversation | Skipped]:
    from jittok.corpora.parsers import tables

    return tables.read_table(source, stream, file_range, kind, [reading.field, "tools"], _of_batch)


def _of_batch(source: Source, batch: Any, field: str, first_row: int) -> Iterator[_Conversation | Skipped]:
    from jittok.corpora.parsers.nested_columns import plain_values

    names = [name for name in (field, "tools") if name in batch.schema.names]
    for start in range(0, len(batch), _AT_ONCE):
        some = batch.slice(start, _AT_ONCE)
        size = some.nbytes // len(some)
        rows = zip(*(plain_values(some.column(name)) for name in names), strict=True)
        for row, values in enumerate(rows, first_row + start):
            yield _conversation(source, row, dict(zip(names, values, strict=True)), field, size)


def _conversation(
    source: Source, line: int, record: dict[str, Any], field: str, size: int
) -> _Conversation | Skipped:
    messages, tools = _unpacked(record[field]), _unpacked(record.get("tools"))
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
