"""Divide files into bundles, in a way that depends on nothing but the files and the options."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jittok.corpora.reading import Reading
from jittok.corpora.sources.files import InputFile, naming_failures, opened

BUNDLE_BYTES = 1 << 25
_FILE_COST = 1 << 12
"""Opening a file takes about as long as encoding this many bytes."""


class FileRange(NamedTuple):
    """A whole file, or the row groups or the bytes from `start` to `stop`.

    Each end of a byte range moves on to a boundary between records when it is read.
    """

    file: InputFile
    size: int
    start: int = 0
    stop: int | None = None


class Bundle(NamedTuple):
    """Ranges of files that are read in one go: what a build shares out, and resumes from."""

    file_ranges: tuple[FileRange, ...]

    @property
    def size(self) -> int:
        return sum(file_range.size for file_range in self.file_ranges)


def plan_bundles(
    files: Iterable[InputFile], reading: Reading, bundle_bytes: int | None = None
) -> list[Bundle]:
    """Every document lies in exactly one bundle, and the bundles are in the documents' order."""
    bundle_bytes = bundle_bytes or BUNDLE_BYTES
    groups: list[list[FileRange]] = []
    room = 0
    for file in files:
        for file_range in _file_ranges(file, reading, bundle_bytes):
            cost = file_range.size + _FILE_COST
            if cost > room:
                groups.append([])
                room = bundle_bytes
            groups[-1].append(file_range)
            room -= cost
    return [Bundle(tuple(group)) for group in groups]


def _file_ranges(file: InputFile, reading: Reading, bundle_bytes: int) -> Iterator[FileRange]:
    kind = reading.format_of(file.url)
    if file.size > bundle_bytes and file.can_seek and not reading.compression_of(file.url):
        if kind == "parquet":
            yield from _row_groups(file, bundle_bytes)
            return
        if reading.is_utf8 and _has_separators(file, kind, reading):
            for start in range(0, file.size, bundle_bytes):
                yield FileRange(file, min(bundle_bytes, file.size - start), start, start + bundle_bytes)
            return
    yield FileRange(file, file.size)


def _has_separators(file: InputFile, kind: str, reading: Reading) -> bool:
    """Whether a record's start can be found from any byte. In an array of JSON it cannot."""
    from jittok.corpora.parsers.heads import HEAD_BYTES, other_encoding
    from jittok.corpora.parsers.json_layout import is_json_lines, wrapper_of

    if kind not in ("jsonl", "json") and not (kind == "text" and reading.separator):
        return False
    with opened(file) as stream, naming_failures(file.name):
        head = stream.read(HEAD_BYTES)
    if other_encoding(head, reading):
        return False
    is_streamed = "*" in reading.field and wrapper_of(head)
    return kind == "text" or (is_json_lines(head) and not is_streamed)


def _row_groups(file: InputFile, bundle_bytes: int) -> Iterator[FileRange]:
    from jittok.corpora.parsers.tables import row_group_sizes

    sizes = row_group_sizes(file)
    start = size = planned = 0
    for index, group_size in enumerate(sizes[:-1]):
        size += group_size
        if size >= bundle_bytes:
            yield FileRange(file, size, start, index + 1)
            start, size, planned = index + 1, 0, planned + size
    yield FileRange(file, max(file.size - planned, 0), start)
