"""Read one field of each line of JSON."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from jittok.corpora import records
from jittok.corpora.parsers.separated import NEWLINE
from jittok.corpora.records import FIELD_ADVICE, SKIP_ADVICE, Item, Skipped, Source, listed
from jittok.corpora.sources.blocks import DamageError

_KINDS = {type(None): "null", bool: "true or false", list: "an array", dict: "an object", str: "a string"}


def json_lines(source: Source, blocks: Iterable[bytes], field: str) -> Iterator[Item]:
    return listed(source, _texts(source, blocks, field))


def whole_lines(source: Source, blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes] | Skipped]:
    """Each line after its number, without its LF. One that is too long is refused before its end is read."""
    held: list[bytes] = []
    line, size = 1, 0
    try:
        for block in blocks:
            start = 0
            while (end := block.find(NEWLINE, start)) >= 0:
                if not size:
                    yield line, block[start:end]
                elif size + end <= records.LONGEST_RECORD:
                    whole, held = b"".join([*held, block[:end]]), []
                    yield line, whole
                elif size <= records.LONGEST_RECORD:
                    held = []
                    yield source.bad(line, records.TOO_LONG)
                line, size, start = line + 1, 0, end + 1
            if size <= records.LONGEST_RECORD and start < len(block):
                held.append(block[start:])
                size += len(block) - start
                if size > records.LONGEST_RECORD:
                    held = []
                    yield source.bad(line, records.TOO_LONG)
    except DamageError as error:
        yield source.bad(line, str(error))
        return
    if held:
        yield line, b"".join(held)


def _texts(source: Source, blocks: Iterable[bytes], field: str) -> Iterator[tuple[int, str] | Skipped]:
    decode = _decoder(field)
    for entry in whole_lines(source, blocks):
        if isinstance(entry, Skipped):
            yield entry
            continue
        line, data = entry
        try:
            text = decode(data)[field]
        except (ValueError, msgspec.DecodeError, RecursionError):
            if not data.strip():
                continue
            text = _second_look(source, line, data, field)
        yield text if isinstance(text, Skipped) else (line, text)


@lru_cache(16)
def _decoder(field: str) -> Callable[[bytes], Any]:
    """It passes over the other fields without building them."""
    return msgspec.json.Decoder(TypedDict("Record", {field: str})).decode  # type: ignore[operator]


def _second_look(source: Source, line: int, data: bytes, field: str) -> str | Skipped:
    """Say what is wrong with a line, unless it is only what `json.dumps` writes: NaN, or half a surrogate."""
    if isinstance(record := record_of(source, line, data, field), Skipped):
        return record
    text = record[field]
    return (
        text if isinstance(text, str) else source.bad(line, f"{field!r} is {json_kind(text)}, not a string")
    )


def record_of(source: Source, line: int, data: bytes, field: str) -> dict[str, Any] | Skipped:
    """The whole object on a line, which must have `field`."""
    try:
        record = json.loads(data.decode().removeprefix("\ufeff"))  # Joined files keep their BOMs.
    except UnicodeDecodeError:
        return source.undecodable(line)
    except (ValueError, RecursionError) as error:
        detail = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        return source.bad(line, f"broken JSON ({detail}); each line must hold one whole object")
    if not isinstance(record, dict):
        return source.bad(line, f"the line holds {json_kind(record)}, and JSON Lines has one object on each")
    if field not in record:
        reason = f"there is no field {field!r}, only {list(record)!r:.200}"
        return source.bad(line, reason, f"{FIELD_ADVICE} {SKIP_ADVICE}")
    return record


def json_kind(value: object) -> str:
    return _KINDS.get(type(value), "a number")
