"""Divide files into units of work, in a way that depends on nothing but the files and the options."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jittok.corpora.files import InputFile
from jittok.corpora.reading import Reading, compression_of

UNIT_BYTES = 1 << 25
_FILE_COST = 1 << 12
"""Opening a file takes about as long as encoding this many bytes."""


class Portion(NamedTuple):
    """A whole file, or the row groups or the bytes from `start` to `stop`.

    Each end of a byte range moves on to a boundary between records when it is read.
    """

    file: InputFile
    size: int
    start: int = 0
    stop: int | None = None


class Unit(NamedTuple):
    portions: tuple[Portion, ...]

    @property
    def size(self) -> int:
        return sum(portion.size for portion in self.portions)


def plan_units(files: Iterable[InputFile], reading: Reading, unit_bytes: int | None = None) -> list[Unit]:
    """Every document lies in exactly one unit, and the units are in the documents' order."""
    unit_bytes = unit_bytes or UNIT_BYTES
    runs: list[list[Portion]] = []
    room = 0
    for file in files:
        for portion in _portions(file, reading, unit_bytes):
            cost = portion.size + _FILE_COST
            if cost > room:
                runs.append([])
                room = unit_bytes
            runs[-1].append(portion)
            room -= cost
    return [Unit(tuple(run)) for run in runs]


def _portions(file: InputFile, reading: Reading, unit_bytes: int) -> Iterator[Portion]:
    kind = reading.format_of(file.url)
    if file.size > unit_bytes and file.can_seek and not compression_of(file.url):
        if kind == "parquet":
            yield from _row_groups(file, unit_bytes)
            return
        if reading.is_utf8 and (kind == "jsonl" or (kind == "text" and reading.separator)):
            for start in range(0, file.size, unit_bytes):
                yield Portion(file, min(unit_bytes, file.size - start), start, start + unit_bytes)
            return
    yield Portion(file, file.size)


def _row_groups(file: InputFile, unit_bytes: int) -> Iterator[Portion]:
    from jittok.corpora.tables import row_group_sizes

    sizes = row_group_sizes(file)
    start = size = planned = 0
    for index, group_size in enumerate(sizes[:-1]):
        size += group_size
        if size >= unit_bytes:
            yield Portion(file, size, start, index + 1)
            start, size, planned = index + 1, 0, planned + size
    yield Portion(file, max(file.size - planned, 0), start)
