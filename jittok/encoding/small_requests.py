"""The driver's way with a request that is one small task: it is bound once, as one built-in function."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from jittok.encoding.driver import Job, Result
from jittok.encoding.workspace import Workspace
from jittok.kernels.encode import run_blocks
from jittok.kernels.id_lists import INTEGERS
from jittok.kernels.jit import Step, cpython
from jittok.kernels.small_requests import (
    ARRAY,
    COUNT,
    MOST_TEXTS,
    MOST_UNITS,
    ROWS,
    Slots,
    deliver_arrays,
    deliver_list,
    run_request,
)
from jittok.kernels.text.block import Text
from jittok.kernels.text.parts import PART_WORDS, write_block
from jittok.stages import buffers

Request = Callable[[object], Any]
"""From a text or a list of them to the result, or to None if the request needs the whole driver."""

_MOST_IDS = 3 * MOST_UNITS // 2


class RowsJob(Job[Result]):
    """A job whose results are rows of ids, and so fit a workspace's slots."""

    key: Hashable
    """Equal for jobs that bind alike."""
    form: int | None = ROWS
    """What a batch of its results is made of, or None if it always needs the whole driver."""

    @abstractmethod
    def bind_to_slots(self, workspace: Workspace, slots: Slots) -> tuple[Text, Step, Step]:
        """The block's buffer, the step that works on it, and the step that writes the results."""


def request_in(workspace: Workspace, job: RowsJob[Any], form: int) -> Request:
    return workspace.kept((job.key, form), buffers.CAPACITY, lambda: _bind(workspace, job, form))


def _bind(workspace: Workspace, job: RowsJob[Any], form: int) -> Request:
    slots, objects = workspace.kept(Slots, buffers.CAPACITY, lambda: _new_slots(workspace)), cpython.objects()
    text, step, write_results = job.bind_to_slots(workspace, slots)
    blocks = run_blocks.bind(
        write_block.bind(slots.parts, slots.cursor, text), step, write_results, slots.cursor
    )
    deliver = (
        deliver_list.bind(slots, form == COUNT, INTEGERS)
        if form < ARRAY
        else deliver_arrays.bind(slots, form, objects)
    )
    return cpython.builtin(
        run_request.bind(blocks, blocks.holds_gil, deliver, form > ARRAY, slots, objects, cpython.NO_ARGUMENT)
    )


def _new_slots(workspace: Workspace) -> Slots:
    return Slots(
        busy=workspace.busy,
        parts=np.empty(PART_WORDS * MOST_TEXTS, np.int64),
        cursor=np.zeros(4, np.int64),
        counts=np.zeros(5, np.int64),
        ids=np.empty(_MOST_IDS, np.uint32),
        offsets=np.zeros(MOST_TEXTS + 1, np.int64),
        spans=np.empty(2 * _MOST_IDS, np.int64),
    )
