"""Encode slices of one text. A slice reuses the ids of the last one with its start, up to a safe cut."""

from typing import NamedTuple

from jittok.kernels.block import DONE, FULL
from jittok.kernels.boundaries import ADDRESS, UNIT_FORM, Source
from jittok.kernels.cuts import CutTable, next_cut
from jittok.kernels.encode import OUTPUT_FULL, Pipeline
from jittok.kernels.jit import I64, U32, Step, helper, outlined_helper
from jittok.kernels.jit.primitives import copy, run
from jittok.kernels.parts import FIRST, put_part

STATUS, MARK_COUNT, IDS_START, MAX_TOKENS, ASKED_UNITS = range(5)
FAILED = 1 << 60
"""The count of every slice once `STATUS` is set. Nothing fits it, so all searches end."""

MARK_UNITS = 128
BLOCK_ROWS = 128


class Meter(NamedTuple):
    step: Step
    pipeline: Pipeline
    cuts: CutTable
    state: I64
    """The first `STATUS` that was not `DONE`, and the `ASKED_UNITS` of the slice that met it."""
    marks: I64
    """`MARK_COUNT` pairs of a position and the number of ids before it: the start, then safe cuts."""
    row_ends: I64
    ids: U32
    """From `IDS_START` on, those of the last slice, if they are no more than `MAX_TOKENS`."""


@outlined_helper
def count_slice(meter: Meter, source: Source, start: int, end: int) -> int:
    """The number of ids of a slice by itself, with the template."""
    state, marks, pipeline = meter.state, meter.marks, meter.pipeline
    if state[STATUS] != DONE:
        return FAILED
    state[ASKED_UNITS] = end - start
    if state[MARK_COUNT] == 0 or marks[0] != start:
        marks[0], marks[1] = start, _append(meter, 0, pipeline.prefix, len(pipeline.prefix))
        state[MARK_COUNT] = 1
    while state[MARK_COUNT] > 1 and marks[2 * state[MARK_COUNT] - 2] >= end:
        state[MARK_COUNT] -= 1
    position, count = marks[2 * state[MARK_COUNT] - 2], marks[2 * state[MARK_COUNT] - 1]

    while position < end and state[STATUS] == DONE:
        rows = _write_rows(meter, source, position, end, FIRST * (position == start))
        state[STATUS] = run(meter.step) if rows else FULL
        if state[STATUS] != DONE:
            break
        for row in range(rows):
            position = meter.row_ends[row]
            if position < end:
                mark = min(2 * state[MARK_COUNT], len(marks) - 2)
                marks[mark], marks[mark + 1] = position, count + pipeline.tokens.row_ends[row]
                state[MARK_COUNT] = mark // 2 + 1
        count = _append(meter, count, pipeline.tokens.ids, pipeline.tokens.row_ends[rows - 1])
    count = _append(meter, count, pipeline.suffix, len(pipeline.suffix))
    return count if state[STATUS] == DONE else FAILED


@helper
def _write_rows(meter: Meter, source: Source, position: int, end: int, flags: int) -> int:
    """Fill a block with rows between safe cuts, and return their number."""
    text, form = meter.pipeline.text, source.text[UNIT_FORM]
    size = rows = 0
    while position < end and rows < BLOCK_ROWS:
        address = source.text[ADDRESS] + position * max(form, 1)
        length = next_cut(meter.cuts, address, end - position, form, MARK_UNITS)
        if size + 2 + length * min(form + 1, 4) > text.capacity:
            break
        size = put_part(text.data, size, address, length, form | flags)
        position += length
        meter.row_ends[rows] = position
        rows, flags = rows + 1, 0
    text.size[0] = size
    return rows


@helper
def _append(meter: Meter, count: int, ids: U32, more: int) -> int:
    at, kept = meter.state[IDS_START] + count, min(more, meter.state[MAX_TOKENS] - count)
    if kept > 0 and at + kept > len(meter.ids):
        meter.state[STATUS] = meter.state[STATUS] or OUTPUT_FULL
    elif kept > 0:
        copy(meter.ids, at, ids, 0, kept)
    return count + more
