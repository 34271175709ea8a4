"""Divide groups of texts into tasks, each a few milliseconds of work, and run one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jittok.batch import TokenBatch
from jittok.errors import InvalidValueError
from jittok.kernels.block import DONE, FULL
from jittok.kernels.cuts import CutTable, cut_parts
from jittok.kernels.encode import Output, encode_parts
from jittok.kernels.jit import I64
from jittok.kernels.parts import FIRST, LAST, NOT_UTF8, PART_WORDS, write_block
from jittok.kernels.unknown import NO_UNKNOWN_TOKEN
from jittok.pipeline.buffers import CAPACITY
from jittok.pipeline.growing import GrowingArray
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Front
from jittok.pipeline.workspace import Workspace

PART_UNITS = 1 << 14
LONGEST_STRETCH = 1 << 28
"""The most characters, or bytes, with no safe cut. Their UTF-8 then stays within 32-bit positions."""
_SMALLEST_TASK, _LARGEST_TASK = 1 << 17, 1 << 20
_ROW_COST = 16
"""A row costs about as much as this many characters."""
_UNITS_PER_ID = 4
"""About that of English. It only says how much of the output to touch beforehand."""
_LARGEST_CAPACITY = 1 << 31
_LONGEST_WAIT = 1 << 21


class Task(NamedTuple):
    group: Group
    start: int
    end: int
    units: int

    @property
    def is_brief(self) -> bool:
        """A kernel cannot be interrupted, so any other task leaves the caller's thread free to see Ctrl-C."""
        return self.units <= _LONGEST_WAIT


class Options(NamedTuple):
    front: Front
    templated: bool
    keeps_ids: bool


class Results:
    """The ids of some tasks, and where each row ends among them."""

    def __init__(self) -> None:
        self.ids = GrowingArray(np.uint32)
        self.offsets = GrowingArray(np.int64)
        self.offsets.extend(np.zeros(1, np.int64))
        self.id_count = 0

    def batch(self) -> TokenBatch:
        return TokenBatch(self.ids.finish(), self.offsets.finish())

    def advance(self, id_count: int, row_count: int, keeps_ids: bool = True) -> None:
        """Take in what a kernel wrote to the arrays' room, where it counted row ends from 0."""
        self.offsets.size += row_count
        self.offsets.used()[self.offsets.size - row_count :] += self.id_count
        self.ids.size += id_count * keeps_ids
        self.id_count += id_count

    def absorb(self, other: "Results") -> None:
        """Move the other's contents to the end of these, and leave it empty for another task."""
        self.ids.extend(other.ids.used())
        self.offsets.extend(other.offsets.used()[1:] + self.id_count)
        self.id_count += other.id_count
        other.ids.size, other.offsets.size, other.id_count = 0, 1, 0


def tasks_of(groups: Iterable[Group], cuts: Callable[[], CutTable], threads: int) -> Iterator[Task]:
    for whole in groups:
        group = _with_long_texts_cut(whole, cuts) if whole.parts[:, 1].max() > 2 * PART_UNITS else whole
        ends = np.cumsum(group.parts[:, 1] + _ROW_COST)
        total = int(ends[-1])
        size = min(max(total // (4 * threads), _SMALLEST_TASK), _LARGEST_TASK)
        if total < 2 * size:
            yield Task(group, 0, len(ends), total)
            continue
        bounds = sorted({0, *np.searchsorted(ends, np.arange(size, total, size)).tolist(), len(ends)})
        for start, end in pairwise(bounds):
            yield Task(group, start, end, int(ends[end - 1] - (ends[start - 1] if start else 0)))


def run_task(workspace: Workspace, options: Options, task: Task, results: Results) -> None:
    parts, part = task.group.parts[: task.end].ravel(), task.start
    program, room = workspace.program(options.front), task.units
    while True:
        cursor, progress = np.array([part, 0], np.int64), np.array([part, 0, 0], np.int64)
        ids = results.ids.room(room, room // _UNITS_PER_ID) if options.keeps_ids else results.ids.room(0)
        row_ends = results.offsets.room(task.end - part)
        status = encode_parts(
            write_block.bind(parts, cursor, program.text),
            program.step,
            workspace.pipeline(program, options.templated),
            parts,
            Output(options.keeps_ids, ids, row_ends, progress),
        )
        part, id_count, row_count = progress.tolist()
        results.advance(id_count, row_count, options.keeps_ids)
        del ids, row_ends

        if status == DONE:
            return
        if status == NOT_UTF8:
            raise not_utf8(task.group, *cursor.tolist())
        if status == NO_UNKNOWN_TOKEN:
            raise InvalidValueError(
                f"A text from row {_place_of(task.group, part)[0]} on holds something that has no token, and "
                "the vocabulary has no unknown token. Add one to the tokenizer, or filter the text."
            )
        if status == FULL:
            program = workspace.program(options.front, larger_capacity(task, part, program.text.capacity))
        else:
            room *= 2


def larger_capacity(task: Task, part: int, capacity: int) -> int:
    """What to try after the block that starts at `part` did not fit."""
    if capacity == _LARGEST_CAPACITY:
        raise _too_long(task.group, part)
    longest = int(task.group.parts[part : task.end, 1].max())
    return min(max(2 * capacity, 2 * longest + CAPACITY), _LARGEST_CAPACITY)


def not_utf8(group: Group, part: int, byte: int) -> InvalidValueError:
    row, start = _place_of(group, part)
    return InvalidValueError(
        f"The text in row {row} is not UTF-8 at byte {start + byte}. "
        "Decode it with its own encoding, or with errors='replace', and pass the str."
    )


def _with_long_texts_cut(group: Group, cuts: Callable[[], CutTable]) -> Group:
    parts = np.empty((len(group.parts) + int(group.parts[:, 1].sum()) // PART_UNITS, PART_WORDS), np.int64)
    count = cut_parts(cuts(), group.parts.ravel(), PART_UNITS, LONGEST_STRETCH, parts.ravel())
    group = group._replace(parts=parts[:count])
    if parts[count - 1, 1] > LONGEST_STRETCH:
        raise _too_long(group, count - 1)
    return group


def _place_of(group: Group, part: int) -> tuple[int, int]:
    """The row that a part belongs to, and where in it the part starts."""
    lengths, flags = group.parts[: part + 1, 1], group.parts[: part + 1, 2]
    first: I64 = np.flatnonzero(flags & FIRST)
    return group.first_row + int(np.count_nonzero(flags[:-1] & LAST)), int(lengths[first[-1] : -1].sum())


def _too_long(group: Group, part: int) -> InvalidValueError:
    row, start = _place_of(group, part)
    return InvalidValueError(
        f"The text in row {row} has too long a stretch with no safe cut, from position {start} on. "
        f"The limit is {LONGEST_STRETCH:,} characters, and 2 GiB once normalized. Divide the text."
    )
