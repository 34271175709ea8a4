"""Tell from a file's first bytes that it is plainly not what its name and the keywords say."""

import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from jittok.corpora.reading import Reading

_BINARY = re.compile(
    rb"(?P<zip>PK\x03\x04|PK\x05\x06\0)|(?P<parquet>PAR1\x15)"
    rb"|(?P<arrow>ARROW1\0\0|\xff{4}...\0.\0\0\0)|(?P<tar>.{257}ustar(?:\0|  \0))",
    re.DOTALL,
)
_OLD_TAR = re.compile(rb"[^\0].{98}\0[ 0-7]{6}[ 0-7\0]\0.{40}[ 0-7]{6}\0 ", re.DOTALL)
JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:[\[{]|\Z)")
_RECORD_START = re.compile(r'\s*(\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_PREAMBLE = re.compile(r"(?:(?:#|//|```).*\n)+(?=[\[{])")
"""Comments, or a Markdown fence, right above JSON."""
_OTHER_JSON = re.compile(r'\s*(?:\{\}\s*(?:\{|\Z)|(\[\s*(?:\{\}|"(?:[^"\\\n]|\\.)*")\s*(?:,|\]\s*\Z)))')
"""An empty record, or an array of strings."""
_BETWEEN_OBJECTS = re.compile(r"\s*(?=\{|\Z)")
_BETWEEN_ITEMS = re.compile(r"\s*(?:,\s*|\]\s*\Z|\Z)")
_MOST_RECORDS = 8
_TABLE_HEAD = 1 << 14
_DECODER = json.JSONDecoder(strict=False)


def binary_format(head: bytes) -> str | None:
    """Each sign has a byte that text lacks, so prose about a format is not taken for it."""
    found = _BINARY.match(head)
    return found.lastgroup if found else "tar" if _OLD_TAR.match(head) else None


def record_format(head: bytes, is_whole: bool, reading: Reading, is_named_text: bool) -> str | None:
    """The format of records that would pass for plain text. It takes more to doubt a `.txt`."""
    if not (reading.expects_records or not reading.is_utf8 or JSON_START.match(head)):
        return None
    text = head.decode(reading.encoding, "replace").removeprefix("\ufeff")
    if reading.field_is_given and (preamble := _PREAMBLE.match(text)):
        text = text[preamble.end() :]
    if start := _RECORD_START.match(text):
        kind = "json" if start[1] or "\n" in start[0].strip() else "jsonl"
        if reading.field_is_given and not is_named_text:
            return kind
        return kind if _has_field(text, start, is_whole, reading.field) else None
    if reading.field_is_given and not is_named_text and (start := _OTHER_JSON.match(text)):
        return "json" if start[1] else "jsonl"
    return _table_format(text[:_TABLE_HEAD], reading, is_named_text) if reading.expects_records else None


def _has_field(text: str, start: re.Match[str], is_whole: bool, field: str) -> bool:
    keys, position = {field, field.partition(".")[0]}, text.index("{")
    between = _BETWEEN_ITEMS if start[1] else _BETWEEN_OBJECTS
    for place in (position, text.find("\n{", position) + 1):  # The first record may be a broken one.
        if records := list(islice(_records(text, place, between), _MOST_RECORDS)):
            return any(isinstance(record, dict) and not keys.isdisjoint(record) for record in records)
    is_one_long_record = not is_whole and text.count("\n", position) < _MOST_RECORDS
    return is_one_long_record and re.search(rf'"{re.escape(field)}"\s*:', text) is not None


def _records(text: str, position: int, between: re.Pattern[str]) -> Iterator[Any]:
    """A value counts only if more JSON follows it, or nothing."""
    while True:
        try:
            record, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            return
        if not (gap := between.match(text, end)):
            return
        yield record
        position = gap.end()


def _table_format(text: str, reading: Reading, is_named_text: bool) -> str | None:
    """A header with the field, above a row with the same delimiter."""
    lines, field = text.splitlines()[:_MOST_RECORDS], reading.field.casefold()
    for header, row in pairwise(filter(str.strip, lines)):
        for delimiter in reading.delimiter or "\t,;|":
            names = [name.strip(' "').casefold() for name in header.split(delimiter)]
            if len(names) > 1 and field in names and row.count(delimiter) >= len(names) - 1:
                return "tsv" if delimiter == "\t" else "csv"
    return "csv" if not is_named_text and len(lines) > 1 and lines[0].strip('"') == reading.field else None
