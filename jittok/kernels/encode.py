"""The loop over a task's blocks, the step that writes their ids out, and the same for one short text."""

from typing import NamedTuple

from jittok.kernels.id_lists import set_items
from jittok.kernels.jit import I64, U32, Step, gil_kernel, helper, kernel
from jittok.kernels.jit.cpython import Objects, PyList_New, PyLong_FromLongLong, new_reference
from jittok.kernels.jit.frames import Argument
from jittok.kernels.jit.primitives import claim, copy, release, run
from jittok.kernels.status import DONE, NOT_UTF8, OUTPUT_FULL, RAISED
from jittok.kernels.text.block import Text, Tokens
from jittok.kernels.text.parts import FIRST, LAST, NEXT_PART, PART, PART_WORDS, locate, put_part

SHORT_UNITS = 1 << 15
"""The longest text that is encoded with the GIL held."""

ID_COUNT, ROW_COUNT = range(2)


class Pipeline(NamedTuple):
    """The two ends of a step that turns a block into ids, and the ids to put around each text."""

    text: Text
    tokens: Tokens
    prefix: U32
    suffix: U32


class Output(NamedTuple):
    keeps_ids: bool
    """If not, they are only counted."""
    ids: U32
    row_ends: I64
    counts: I64
    """The `ID_COUNT` and the `ROW_COUNT` so far."""


@kernel
def run_blocks(write_block: Step, step: Step, write_results: Step, cursor: I64, end: int) -> int:
    """After `FULL` or `OUTPUT_FULL`, the cursor is at the block that has to be run again."""
    while cursor[PART] < end:
        status = run(write_block) or run(step) or run(write_results)
        if status != DONE:
            return status
        cursor[PART] = cursor[NEXT_PART]
    return DONE


@helper
def most_ids(pipeline: Pipeline) -> int:
    """A bound on the ids of the block, with the template's."""
    rows = pipeline.tokens.row_count[0]
    return pipeline.tokens.row_ends[rows - 1] + rows * (len(pipeline.prefix) + len(pipeline.suffix))


@kernel
def write_ids(pipeline: Pipeline, parts: I64, cursor: I64, output: Output) -> int:
    tokens, counts = pipeline.tokens, output.counts
    at, start = counts[ID_COUNT], 0
    if output.keeps_ids and at + most_ids(pipeline) > len(output.ids):
        return OUTPUT_FULL
    for row in range(tokens.row_count[0]):
        flags = parts[PART_WORDS * (cursor[PART] + row) + 2]
        if flags & FIRST:
            at = _write(output, at, pipeline.prefix, 0, len(pipeline.prefix))
        at = _write(output, at, tokens.ids, start, tokens.row_ends[row] - start)
        start = tokens.row_ends[row]
        if flags & LAST:
            at = _write(output, at, pipeline.suffix, 0, len(pipeline.suffix))
            output.row_ends[counts[ROW_COUNT]] = at
            counts[ROW_COUNT] += 1
    counts[ID_COUNT] = at
    return DONE


@helper
def _write(output: Output, at: int, ids: U32, start: int, count: int) -> int:
    if output.keeps_ids and count:
        copy(output.ids, at, ids, start, count)
    return at + count


@gil_kernel
def encode_short(
    step: Step, pipeline: Pipeline, counts: bool, busy: I64, integers: I64, objects: Objects, item: Argument
) -> int:
    """A list of a text's ids, or their number, or None for anything that needs the general path.

    All threads share the buffers, and `busy` says whose they are. Even with a GIL another can come in
    between: through a pattern that goes to `regex`, or a garbage collection set off by the new list.
    """
    address, length, form = locate(item, objects)
    if address == 0 or length > SHORT_UNITS or not claim(busy):
        return new_reference(objects.none)
    pipeline.text.size[0] = size = put_part(pipeline.text.data, 0, address, length, form | FIRST)
    status = run(step) if size > 0 else NOT_UTF8
    if status == DONE:
        count = len(pipeline.prefix) + pipeline.tokens.row_ends[0] + len(pipeline.suffix)
        result = PyLong_FromLongLong(count) if counts else _new_list(pipeline, count, integers)
    else:
        result = 0 if status == RAISED else new_reference(objects.none)
    release(busy)
    return result


@helper
def _new_list(pipeline: Pipeline, count: int, integers: I64) -> int:
    items = PyList_New(count)
    if items:
        set_items(items, 0, pipeline.prefix, len(pipeline.prefix), integers)
        set_items(items, len(pipeline.prefix), pipeline.tokens.ids, pipeline.tokens.row_ends[0], integers)
        set_items(items, count - len(pipeline.suffix), pipeline.suffix, len(pipeline.suffix), integers)
    return items
