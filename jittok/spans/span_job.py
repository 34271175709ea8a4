"""The job that encodes texts together with each token's place in them."""

import numpy as np

from jittok.encoding.driver import Cursor
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.encoding.program import program_in
from jittok.encoding.small_requests import RowsJob
from jittok.encoding.workspace import Workspace
from jittok.errors import InvalidValueError
from jittok.kernels.encode import Pipeline
from jittok.kernels.jit import I64, Step
from jittok.kernels.small_requests import ROWS_WITH_SPANS, Slots
from jittok.kernels.spans.writing import SpanOutput, write_spans
from jittok.kernels.text.block import Text
from jittok.kernels.text.cuts import CutTable
from jittok.kernels.text.parts import FIRST
from jittok.spans.aligner import Aligner
from jittok.spans.results import SpanResults
from jittok.stages import buffers
from jittok.stages.buffers import Room


class SpanJob(RowsJob[SpanResults]):
    """`for_windows` also gives each id the number of its piece or added token, as `words`.

    Those spans still need `trim_spans`, once the rows are final.
    """

    form = ROWS_WITH_SPANS

    def __init__(self, encoder: Encoder, options: Options, unit: object, for_windows: bool = False) -> None:
        if not (isinstance(unit, str) and unit in ("char", "byte")):
            raise InvalidValueError(f'spans must be "char", "byte" or None, not {unit!r:.60}.')
        self._encoder, self._front, self._aligner = encoder, options.front, encoder.derived(Aligner)
        self._template = encoder.plan.template(options.templated)
        self._in_characters, self._keeps_words = unit == "char", for_windows
        self.key = SpanJob, options.front.allowed, options.templated, unit, for_windows
        self._trimming = self._aligner.trimming_by_text if for_windows else self._aligner.trimming

    def cuts(self) -> CutTable:
        """Word ids count whole pieces, and a dropped character moves the spans of the rest of its piece."""
        if self._keeps_words or self._aligner.may_drop:
            return self._encoder.plan.piece_cuts(self._front)
        return self._encoder.plan.text_cuts(self._front)

    def new_results(self) -> SpanResults:
        return SpanResults(len(self._template[1]))

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: SpanResults) -> int:
        goes_on = not cursor.task.located.parts[cursor.part, 2] & FIRST
        open_text = [0, 0, 1] if goes_on and not results.open_text[0] else results.open_text
        counts = np.array([0, 0, *open_text], np.int64)
        output = SpanOutput(
            self._in_characters,
            results.ids.room(room.ids)[: room.ids],
            results.spans.room(2 * room.ids),
            results.words.room(room.ids * self._keeps_words),
            results.offsets.room(cursor.task.end - cursor.part),
            counts,
        )
        status = cursor.run_blocks(*self._bind(workspace, room.capacity, cursor.parts, cursor.words, output))
        id_count, row_count, *results.open_text = counts.tolist()
        results.advance(id_count, row_count)
        results.spans.size += 2 * id_count
        results.words.size += id_count * self._keeps_words
        return status

    def bind_to_slots(self, workspace: Workspace, slots: Slots) -> tuple[Text, Step, Step]:
        words = np.empty(0, np.int32)
        output = SpanOutput(
            self._in_characters, slots.ids, slots.spans, words, slots.offsets[1:], slots.counts
        )
        return self._bind(workspace, buffers.CAPACITY, slots.parts, slots.cursor, output)

    def _bind(
        self, workspace: Workspace, capacity: int, parts: I64, cursor: I64, output: SpanOutput
    ) -> tuple[Text, Step, Step]:
        plan, front = self._encoder.plan, self._front
        plain, step, ranges, units = workspace.kept(
            (SpanJob, front.allowed),
            capacity,
            lambda: self._aligner.bind(program_in(workspace, plan, front, capacity), front),
        )
        pipeline = Pipeline(plain.text, plain.tokens, *self._template)
        return (
            plain.text,
            step,
            write_spans.bind(pipeline, ranges, self._trimming, units, parts, cursor, output),
        )
