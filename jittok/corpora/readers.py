"""Open each range of a bundle, and give it to the reader of its format."""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cache, partial
from typing import IO

from jittok.corpora.blocks import DamageError, as_utf8, decompressed, read_blocks, without_bom
from jittok.corpora.bundles import FileRange
from jittok.corpora.files import naming_failures, opened
from jittok.corpora.ranges import lines_before, record_range
from jittok.corpora.reading import Reading, compression_of
from jittok.corpora.records import Item, Source
from jittok.corpora.separated import NEWLINE, separated_text, whole_text

Advance = Callable[[int], object]


class Tally:
    """Counts input bytes so that each range comes to its planned size, wherever its records end."""

    def __init__(self) -> None:
        self._count = self._left = 0

    def begin(self, file_range: FileRange) -> None:
        self._left = file_range.size

    def advance(self, count: int) -> None:
        count = min(count, self._left)
        self._count, self._left = self._count + count, self._left - count

    def take(self) -> int:
        count, self._count = self._count, 0
        return count


def read(file_ranges: Iterable[FileRange], reading: Reading, tally: Tally) -> Generator[Item, None, None]:
    for file_range in file_ranges:
        tally.begin(file_range)
        kind = reading.format_of(file_range.file.url)
        reader = _table if kind in ("parquet", "arrow") else _text
        with opened(file_range.file) as stream:
            yield from reader(stream, file_range, kind, reading, tally.advance)
        tally.advance(file_range.size)


def _text(
    stream: IO[bytes], file_range: FileRange, kind: str, reading: Reading, advance: Advance
) -> Iterator[Item]:
    file, count = file_range.file, None
    source = Source(file.name, "UTF-8" if reading.is_utf8 else reading.encoding)
    separator = (reading.separator or "").encode() if kind == "text" else NEWLINE
    if file_range.stop is not None:
        span = record_range(stream, file, file_range.start, file_range.stop, separator)
        source, count = (
            source._replace(lines_before=cache(partial(lines_before, file, span.start))),
            len(span),
        )
    blocks = decompressed(read_blocks(stream, file.name, count, advance), compression_of(file.url))
    if not reading.is_utf8:
        blocks = as_utf8(blocks, reading.encoding)
    if file_range.start == 0:
        blocks = without_bom(blocks)

    if kind == "text":
        return separated_text(source, blocks, separator) if separator else whole_text(source, blocks)
    if kind == "jsonl":
        from jittok.corpora.json_lines import json_lines

        return json_lines(source, blocks, reading.field)
    from jittok.corpora.delimited import delimited

    return delimited(source, blocks, reading.field, "," if kind == "csv" else "\t")


def _table(
    stream: IO[bytes], file_range: FileRange, kind: str, reading: Reading, advance: Advance
) -> Iterator[Item]:
    from tempfile import TemporaryFile

    from jittok.corpora import tables

    file, compression = file_range.file, compression_of(file_range.file.url)
    source = Source(file.name, "UTF-8")

    def rows(seekable: IO[bytes]) -> Iterator[Item]:
        if kind == "arrow":
            return tables.arrow(source, seekable, reading.field)
        return tables.parquet(source, seekable, reading.field, file_range.start, file_range.stop)

    if file.can_seek and not compression:
        yield from rows(stream)
        return
    with naming_failures(f"A temporary copy of {file.name}"), TemporaryFile() as copy:
        try:
            copy.writelines(decompressed(read_blocks(stream, file.name, None, advance), compression))
        except DamageError as error:
            yield source.bad(1, f"the file cannot be unpacked: {error}")
            return
        copy.seek(0)
        yield from rows(copy)
