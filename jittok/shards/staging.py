"""Keep the stream on disk, a part for each unit, so that any worker can read any stretch of it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path

import numpy as np
from msgspec import Struct

from jittok.shards.job import Job
from jittok.shards.manifest import SkippedRecord
from jittok.shards.pieces import Framed, Piece
from jittok.storage import replacing

_PIECE_TOKENS = 1 << 22


class Part(Struct):
    tokens: int
    marks: int
    skipped: list[SkippedRecord]


def stage(frames: Iterable[Framed], folder: Path, number: int) -> Part:
    part = Part(0, 0, [])
    with ExitStack() as stack:
        ids, marks = (stack.enter_context(replacing(path)) for path in _paths(folder, number))
        for piece, skipped, _ in frames:
            ids.write(piece.ids.data)
            marks.write((piece.marks + part.tokens).data)
            part.tokens += len(piece.ids)
            part.marks += len(piece.marks)
            part.skipped += skipped
    return part


class StagedStream:
    def __init__(self, folder: Path, parts: list[Part]) -> None:
        self._folder = folder
        self._token_offsets = [0, *accumulate(part.tokens for part in parts)]
        self._mark_offsets = [0, *accumulate(part.marks for part in parts)]

    def runs(self, job: Job, position: int = 0) -> Iterator[tuple[str, int, Piece]]:
        """From a position on, each run with its split and its position. Ids are read only if touched."""
        offsets, dtype = self._token_offsets, job.layout.dtype
        while position < offsets[-1]:
            number = bisect_right(offsets, position) - 1
            ids_path, marks_path = _paths(self._folder, number)
            start, size = position - offsets[number], min(offsets[number + 1] - position, _PIECE_TOKENS)
            # A map for each piece, since Dask counts mapped pages against a worker's memory.
            ids = np.asarray(np.memmap(ids_path, dtype, "r", start * dtype.itemsize, size))
            marks = np.asarray(np.memmap(marks_path, "<i8", "r"))
            first, last = map(int, marks.searchsorted((start, start + size)))
            follows_mark = start == 0 or (first > 0 and marks[first - 1] == start - 1)
            piece = Piece(ids, marks[first:last] - start, follows_mark)
            for split, run_start, run in job.runs(piece, self._mark_offsets[number] + first):
                yield split, position + run_start, run
            position += size


def _paths(folder: Path, number: int) -> tuple[Path, Path]:
    return folder / f"{number}.ids", folder / f"{number}.marks"
