"""Divide located texts into tasks, each a few milliseconds of work."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jittok.encoding.inputs import Located
from jittok.errors import InvalidValueError
from jittok.kernels.text.cuts import CutTable, cut_parts
from jittok.kernels.text.parts import PART_WORDS

PART_UNITS = 1 << 14
LONGEST_PART = 1 << 28
"""The most characters, or bytes, with no safe cut. Their UTF-8 then stays within 32-bit positions."""
_SMALLEST_TASK, _LARGEST_TASK = 1 << 17, 1 << 20
_ROW_COST = 16
"""A row costs about as much as this many characters."""
_LONGEST_WAIT = 1 << 21


class Task(NamedTuple):
    """The parts `start:end` of some located texts."""

    located: Located
    start: int
    end: int
    units: int
    is_brief: bool
    """A kernel cannot be interrupted, so any other task leaves the caller's thread free to see Ctrl-C."""


def tasks_of(
    located: Iterable[Located], cuts: Callable[[], CutTable], threads: int, least_units: int = 0
) -> Iterator[Task]:
    for whole in located:
        some = _with_long_texts_cut(whole, cuts()) if whole.parts[:, 1].max() > 2 * PART_UNITS else whole
        ends = np.cumsum(some.parts[:, 1] + _ROW_COST)
        total = int(ends[-1])
        size = max(min(max(total // (4 * threads), _SMALLEST_TASK), _LARGEST_TASK), least_units)
        inner = np.searchsorted(ends, np.arange(size, total, size)).tolist() if total >= 2 * size else []
        for start, end in pairwise(sorted({0, *inner, len(ends)})):
            units = int(ends[end - 1] - (ends[start - 1] if start else 0))
            yield Task(some, start, end, units, units <= max(_LONGEST_WAIT, 2 * size))


def too_long(located: Located, part: int) -> InvalidValueError:
    row, start = located.place_of(part)
    return InvalidValueError(
        f"The text in row {row} has too long a stretch with no safe cut, from position {start} on. "
        f"The limit is {LONGEST_PART:,} characters, and 2 GiB once normalized. Divide the text."
    )


def _with_long_texts_cut(whole: Located, cuts: CutTable) -> Located:
    parts = np.empty((len(whole.parts) + int(whole.parts[:, 1].sum()) // PART_UNITS, PART_WORDS), np.int64)
    count = cut_parts(cuts, whole.parts.ravel(), PART_UNITS, LONGEST_PART, parts.ravel())
    located = whole._replace(parts=parts[:count])
    if parts[count - 1, 1] > LONGEST_PART:
        raise too_long(located, count - 1)
    return located
