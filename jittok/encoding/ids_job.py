"""The job that encodes or counts, and its results."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from jittok.batch import TokenBatch, unchecked_batch
from jittok.encoding.driver import Cursor
from jittok.encoding.program import program_in
from jittok.encoding.small_requests import RowsJob
from jittok.encoding.workspace import Workspace
from jittok.kernels.encode import Output, Pipeline, write_ids
from jittok.kernels.jit import Step
from jittok.kernels.small_requests import Slots
from jittok.kernels.text.block import Text, Tokens
from jittok.kernels.text.cuts import CutTable
from jittok.memory import GrowingArray
from jittok.stages import buffers
from jittok.stages.buffers import Room
from jittok.stages.plan import Front, Plan

_UNITS_PER_ID = 4
"""About that of English. It only says how much of the output to touch beforehand."""


class Options(NamedTuple):
    front: Front
    templated: bool
    keeps_ids: bool = True


class Results:
    """The ids of some tasks, and where each row ends among them."""

    def __init__(self) -> None:
        self.ids = GrowingArray(np.uint32)
        self.offsets = GrowingArray(np.int64)
        self.offsets.extend(np.zeros(1, np.int64))
        self.id_count = 0

    def batch(self) -> TokenBatch:
        return unchecked_batch(self.ids.finish(), self.offsets.finish())

    def advance(self, id_count: int, row_count: int, keeps_ids: bool = True) -> None:
        """Take in what a kernel wrote to the arrays' room, where it counted row ends from 0."""
        self.offsets.size += row_count
        self.offsets.used()[self.offsets.size - row_count :] += self.id_count
        self.ids.size += id_count * keeps_ids
        self.id_count += id_count

    def absorb(self, later: Self) -> None:
        self.ids.extend(later.ids.used())
        self.offsets.extend(later.offsets.used()[1:] + self.id_count)
        self.id_count += later.id_count
        later.ids.size, later.offsets.size, later.id_count = 0, 1, 0


class IdsJob(RowsJob[Results]):
    def __init__(self, plan: Plan, options: Options) -> None:
        self.plan, self.options = plan, options
        self.key = options.front.allowed, options.templated, options.keeps_ids

    def cuts(self) -> CutTable:
        return self.plan.text_cuts(self.options.front)

    def new_results(self) -> Results:
        return Results()

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Results) -> int:
        step, text, tokens, _ = program_in(workspace, self.plan, self.options.front, room.capacity)
        return self.write(partial(cursor.run_blocks, text, step), text, tokens, cursor, room, results)

    def bind_to_slots(self, workspace: Workspace, slots: Slots) -> tuple[Text, Step, Step]:
        front, templated, keeps_ids = self.options
        step, text, tokens, _ = program_in(workspace, self.plan, front, buffers.CAPACITY)
        pipeline = Pipeline(text, tokens, *self.plan.template(templated))
        output = Output(keeps_ids, slots.ids, slots.offsets[1:], slots.counts)
        return text, step, write_ids.bind(pipeline, slots.parts, slots.cursor, output)

    def write(
        self,
        run_with: Callable[[Step], int],
        text: Text,
        tokens: Tokens,
        cursor: Cursor,
        room: Room,
        results: Results,
    ) -> int:
        """Give `run_with` the step that moves a block's `tokens` to the results."""
        _, templated, keeps_ids = self.options
        counts, ids = np.zeros(2, np.int64), room.ids * keeps_ids
        output = Output(
            keeps_ids,
            results.ids.room(ids, ids // _UNITS_PER_ID),
            results.offsets.room(cursor.task.end - cursor.part),
            counts,
        )
        pipeline = Pipeline(text, tokens, *self.plan.template(templated))
        status = run_with(write_ids.bind(pipeline, cursor.parts, cursor.words, output))
        id_count, row_count = counts.tolist()
        results.advance(id_count, row_count, keeps_ids)
        return status
