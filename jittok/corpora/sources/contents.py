"""Unpack a file as its name and the keywords say, or refuse it if its first bytes plainly say otherwise."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from jittok.corpora.reading import Reading, archive_refusal
from jittok.corpora.sources.blocks import DamageError, compression_in, decompressed, peeked
from jittok.corpora.sources.disguised import JSON_START, binary_format, record_format
from jittok.corpora.sources.names import ARCHIVES, COMPRESSION_BY_SUFFIX, STANDARD_INPUT, named
from jittok.corpora.sources.opening import InputFile
from jittok.corpora.sources.stores import DecodedResponse
from jittok.errors import FormatError
from jittok.terminal import terminal_text

_HEAD_BYTES = 1 << 10
_JSON_HEAD_BYTES = 1 << 20
_TITLES = {
    "jsonl": "JSON Lines",
    "json": "JSON records",
    "parquet": "Parquet",
    "arrow": "Arrow",
    "csv": "a CSV table",
    "tsv": "a TSV table",
}


def contents(
    stream: IO[bytes], blocks: Iterable[bytes], file: InputFile, reading: Reading
) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the blocks. `blocks` are those of `stream` from its start.

    A refusal is raised, and so is never skipped.
    """
    head, blocks = peeked(blocks, _HEAD_BYTES)
    compression, found = reading.compression_of(file.url), compression_in(head)
    if compression and (found or not isinstance(stream, DecodedResponse)):
        head, blocks = peeked(decompressed(blocks, compression), _HEAD_BYTES)
    elif found and reading.compression is None:
        raise _compression_refusal(blocks, found, file, reading)
    kind, blocks = _other_format(head, blocks, file, reading)
    if kind in ARCHIVES:
        raise archive_refusal(file.url, kind, reading)
    if kind:
        advice = f'Set input_format to "{kind}"'
        if file.url != STANDARD_INPUT and not file.archive and not named(file.url).compression:
            advice += f", or add .{kind} to its name"
        as_text = "" if binary_format(head) else ' For its raw text, set input_format to "text".'
        raise _refusal(file, f"holds {_TITLES[kind]}", f"{advice}.{as_text}")
    return head, blocks


def _other_format(
    head: bytes, blocks: Iterator[bytes], file: InputFile, reading: Reading
) -> tuple[str | None, Iterator[bytes]]:
    if reading.input_format == "text":
        return None, blocks
    by_name = named(file.url)
    is_named_text = by_name.format == "text"
    if is_named_text and by_name.compression and binary_format(head) == "tar":  # As from `tar czf a.txt.gz`.
        return "tar", blocks
    if is_named_text and not reading.expects_records:
        return None, blocks
    kind = None if is_named_text else binary_format(head)
    if kind in ARCHIVES:
        return kind, blocks
    if reading.input_format or kind == (expected := reading.format_of(file.url)):
        return None, blocks
    if kind or expected != "text":
        return kind, blocks
    is_whole = len(head) < _HEAD_BYTES
    if not is_whole and (not reading.is_utf8 or JSON_START.match(head)):
        head, blocks = peeked(blocks, _JSON_HEAD_BYTES)
        is_whole = len(head) < _JSON_HEAD_BYTES
    return record_format(head, is_whole, reading, is_named_text), blocks


def _compression_refusal(
    blocks: Iterator[bytes], compression: str, file: InputFile, reading: Reading
) -> Exception:
    """It looks inside, so that one message has all that is needed."""
    kind = None
    with suppress(DamageError):
        kind, _ = _other_format(*peeked(decompressed(blocks, compression), _HEAD_BYTES), file, reading)
    if kind in ARCHIVES:
        return archive_refusal(file.url, kind, reading)
    suffix = next(suffix for suffix, name in COMPRESSION_BY_SUFFIX.items() if name == compression)
    advice = f'Set compression to "{compression}"' + (f' and input_format to "{kind}"' if kind else "")
    if file.url != STANDARD_INPUT and not file.archive:
        advice += f", or add {f'.{kind}' if kind else ''}.{suffix} to its name"
    what = f"holds {_TITLES[kind]} " if kind else "is "
    return _refusal(file, f"{what}compressed with {compression}", f"{advice}.")


def _refusal(file: InputFile, fact: str, advice: str) -> FormatError:
    return FormatError(f"{terminal_text(file.name)} {fact}, which no suffix says. {advice}")
