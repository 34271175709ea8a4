"""Bind the steps that find a block's spans to a workspace, and run a task through them."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from jittok.errors import JittokError
from jittok.kernels.block import DONE, FULL, PADDING, Text
from jittok.kernels.cuts import CutTable
from jittok.kernels.encode import OUTPUT_FULL, ROW_COUNT
from jittok.kernels.jit import U32, Step
from jittok.kernels.origins import trace_back
from jittok.kernels.parts import NOT_UTF8, write_block
from jittok.kernels.rewriting import NOTE_WORDS
from jittok.kernels.sequence import sequence
from jittok.kernels.spans import HAS_TOKENS, UNITS, WORDS, SpanOutput, align_parts
from jittok.kernels.token_ranges import TOKEN_LIMIT, Ranges, place_tokens
from jittok.kernels.trimming import BY_TEXT, Trimming, count_margins
from jittok.pipeline import buffers
from jittok.pipeline.cut_table import cut_table
from jittok.pipeline.plan import Front, Plan
from jittok.pipeline.spans.lengths import TokenLengths
from jittok.pipeline.spans.results import SpanResults
from jittok.pipeline.spans.trimming import by_text_alone, trimming_of
from jittok.pipeline.tasks import Options, Results, Task, larger_capacity, not_utf8, run_task
from jittok.pipeline.workspace import Program, Workspace


class Request(NamedTuple):
    options: Options
    in_characters: bool
    trimming: Trimming


class _SpanProgram(NamedTuple):
    plain: Program
    step: Step
    """It runs `plain`, and leaves each token's range of `plain.text` in `ranges`."""
    ranges: Ranges
    units: U32


class Aligner:
    """What spans need beside a plan. It keeps no reference to the plan, so that both can be freed."""

    def __init__(self, plan: Plan) -> None:
        self._rewriters, self._splitter, self._store = plan.rewriters, plan.splitter, plan.store
        self._lengths = TokenLengths(plan)
        self.may_drop = len(self._lengths.table.droppable) > 0
        self.trimming = trimming_of(plan)
        self._programs: WeakKeyDictionary[Workspace, _SpanProgram] = WeakKeyDictionary()
        self._piece_cuts: dict[bool, CutTable] = {}

    @cached_property
    def trimming_by_text(self) -> Trimming:
        return by_text_alone(self.trimming)

    def piece_cuts(self, front: Front) -> CutTable:
        """The safe cuts that are never within a piece. `front` allows all special tokens, or none."""
        key = bool(front.allowed)
        if key not in self._piece_cuts:
            stages = [*front.rewriters, *self._rewriters, self._splitter]
            name = "special-pieces" if key else "pieces"
            self._piece_cuts[key] = self._store.get(name, CutTable, lambda: cut_table(stages))
        return self._piece_cuts[key]

    def run(self, workspace: Workspace, request: Request, task: Task, results: SpanResults) -> None:
        """Go on from where `results` end."""
        front, templated, _ = request.options
        parts, part = task.group.parts[: task.end].ravel(), task.start
        capacity, room = buffers.CAPACITY, task.units
        while True:
            program = self._program(workspace, front, capacity)
            cursor, progress = (
                np.array([part, 0], np.int64),
                np.array([part, 0, 0, *results.open_text], np.int64),
            )
            status = align_parts(
                write_block.bind(parts, cursor, program.plain.text),
                program.step,
                workspace.pipeline(program.plain, templated),
                program.ranges,
                request.trimming,
                program.units,
                parts,
                SpanOutput(request.in_characters, *results.room(room, task.end - part), progress),
            )
            part, id_count, row_count = progress[: ROW_COUNT + 1].tolist()
            results.advance(id_count, row_count, progress[[UNITS, WORDS, HAS_TOKENS]].tolist())
            if status == DONE:
                return
            if status == NOT_UTF8:
                raise not_utf8(task.group, *cursor.tolist())
            if status == FULL:
                capacity = larger_capacity(task, part, capacity)
            elif status == OUTPUT_FULL:
                room *= 2
            else:
                run_task(workspace, request.options, task, Results())  # It raises if the text is at fault.
                raise JittokError("The ids do not line up with the text. This is a fault in jittok.")

    def _program(self, workspace: Workspace, front: Front, capacity: int) -> _SpanProgram:
        plain, program = workspace.program(front, capacity), self._programs.get(workspace)
        if program is None or program.plain is not plain:
            program = self._bind(plain, front)
            if capacity == buffers.CAPACITY:
                self._programs[workspace] = program
        return program

    def _bind(self, plain: Program, front: Front) -> _SpanProgram:
        text, tokens, capacity = plain.text, plain.tokens, plain.text.capacity
        starts, ends, words, row_words, units = np.empty((5, capacity + PADDING), np.uint32)
        margins = np.empty(2 * len(starts), np.int32)
        ranges = Ranges(starts, ends, words, row_words, margins, np.zeros(TOKEN_LIMIT + 1, np.int64))
        needs_margins = BY_TEXT in self.trimming.leading

        def counting(text: Text, is_last: bool) -> list[Step]:
            return [count_margins.bind(self.trimming, is_last, text, tokens, ranges)] if needs_margins else []

        forward: list[Callable[[], int]] = [plain.step]
        backward: list[Step] = []
        for rewriter in [*front.rewriters, *self._rewriters]:
            target, trace = buffers.new_text(capacity), np.empty(NOTE_WORDS * len(starts), np.uint32)
            forward.append(rewriter.bind(text, target, trace))
            backward = [trace_back.bind(trace, tokens, starts, ends), *counting(text, False), *backward]
            text = target
        pieces = buffers.new_pieces(capacity)
        irregular = self._lengths.bind_irregular(text, tokens, ranges)
        place = place_tokens.bind(self._lengths.table, irregular, text, pieces, tokens, ranges)
        step = sequence(*forward, self._splitter.bind(text, pieces), place, *counting(text, True), *backward)
        return _SpanProgram(plain, step, ranges, units)
