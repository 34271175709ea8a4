"""The two ways into a pipeline: many parts to flat ids, and one short text to a list."""

from typing import NamedTuple

from jittok.kernels.block import DONE, Text, Tokens
from jittok.kernels.id_lists import set_items
from jittok.kernels.jit import I64, U32, Step, gil_kernel, helper, kernel
from jittok.kernels.jit.cpython import Objects, PyList_New, PyLong_FromLongLong, new_reference
from jittok.kernels.jit.frames import Argument
from jittok.kernels.jit.primitives import copy, run
from jittok.kernels.parts import FIRST, LAST, NOT_UTF8, PART_WORDS, locate, put_part
from jittok.kernels.sequence import RAISED

SHORT_UNITS = 1 << 15
"""The longest text that is encoded with the GIL held."""

OUTPUT_FULL = 3

PART, ID_COUNT, ROW_COUNT = range(3)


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
    progress: I64
    """The next `PART`, and the `ID_COUNT` and `ROW_COUNT` so far."""


@kernel
def encode_parts(write_block: Step, step: Step, pipeline: Pipeline, parts: I64, output: Output) -> int:
    """Encode from `progress[PART]` on, which is where `write_block` must start too.

    After `FULL` or `OUTPUT_FULL`, make room and call again.
    """
    tokens, progress = pipeline.tokens, output.progress
    while PART_WORDS * progress[PART] < len(parts):
        status = run(write_block) or run(step)
        if status != DONE:
            return status

        rows = tokens.row_count[0]
        most_ids = tokens.row_ends[rows - 1] + rows * (len(pipeline.prefix) + len(pipeline.suffix))
        if output.keeps_ids and progress[ID_COUNT] + most_ids > len(output.ids):
            return OUTPUT_FULL
        _write_rows(pipeline, parts, output)
    return DONE


@helper
def _write_rows(pipeline: Pipeline, parts: I64, output: Output) -> None:
    tokens, progress = pipeline.tokens, output.progress
    at, start = progress[ID_COUNT], 0
    for row in range(tokens.row_count[0]):
        flags = parts[PART_WORDS * (progress[PART] + row) + 2]
        if flags & FIRST:
            at = _write(output, at, pipeline.prefix, 0, len(pipeline.prefix))
        at = _write(output, at, tokens.ids, start, tokens.row_ends[row] - start)
        start = tokens.row_ends[row]
        if flags & LAST:
            at = _write(output, at, pipeline.suffix, 0, len(pipeline.suffix))
            output.row_ends[progress[ROW_COUNT]] = at
            progress[ROW_COUNT] += 1
    progress[ID_COUNT] = at
    progress[PART] += tokens.row_count[0]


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

    The GIL guards the buffers. `busy` covers the moments at which Python code can run all the same: a
    pattern that goes through `regex`, or a garbage collection set off by the new list.
    """
    address, length, form = locate(item, objects)
    if address == 0 or length > SHORT_UNITS or busy[0]:
        return new_reference(objects.none)
    pipeline.text.size[0] = size = put_part(pipeline.text.data, 0, address, length, form | FIRST)
    busy[0] = 1
    status = run(step) if size > 0 else NOT_UTF8
    if status == DONE:
        count = len(pipeline.prefix) + pipeline.tokens.row_ends[0] + len(pipeline.suffix)
        result = PyLong_FromLongLong(count) if counts else _new_list(pipeline, count, integers)
    else:
        result = 0 if status == RAISED else new_reference(objects.none)
    busy[0] = 0
    return result


@helper
def _new_list(pipeline: Pipeline, count: int, integers: I64) -> int:
    items = PyList_New(count)
    if items:
        set_items(items, 0, pipeline.prefix, len(pipeline.prefix), integers)
        set_items(items, len(pipeline.prefix), pipeline.tokens.ids, pipeline.tokens.row_ends[0], integers)
        set_items(items, count - len(pipeline.suffix), pipeline.suffix, len(pipeline.suffix), integers)
    return items
