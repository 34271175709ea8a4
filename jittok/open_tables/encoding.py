"""The second half of encoding: the model alone, on pieces that the caller gives."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import cast

import numpy as np

from jittok.batch import TokenBatch
from jittok.encoding.driver import Cursor, gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import IdsJob, Options, Results
from jittok.encoding.inputs import Located
from jittok.encoding.program import bind_splitting
from jittok.encoding.workspace import Workspace
from jittok.engine import Engine
from jittok.kernels.jit import U8, Step
from jittok.kernels.models.greedy import match_bytes
from jittok.kernels.models.merge_batch import batch_scratch_words, block_capacity, merge_batch
from jittok.kernels.sequence import sequence
from jittok.kernels.status import DONE, NOT_UTF8
from jittok.kernels.text.block import Text, Tokens
from jittok.kernels.text.cuts import CutTable
from jittok.open_tables.building import merge_model
from jittok.stages.buffers import Room, new_text, new_tokens
from jittok.stages.cut_table import cut_table, finds_words
from jittok.stages.models.choose import takes_bytes
from jittok.stages.models.greedy import LongestMatches
from jittok.stages.plan import Front, Plan
from jittok.stages.pre_tokenizers.split import WholeSegments
from jittok.stages.stage import Stage


def encode_pieces(engine: Engine, located: Iterable[Located], cache: bool, threads: int | None) -> TokenBatch:
    return gather(engine.piece_workspaces, _ModelJob(engine.encoder, bool(cache)), located, threads).batch()


def _model_alone(plan: Plan) -> Plan:
    """The plan without its other stages. Cuts are judged by characters, so raw bytes get none."""
    alone = copy(plan)
    alone.rewriters, alone.splitter = [], WholeSegments()
    stages: list[Stage] = [alone.splitter] if takes_bytes(plan.spec) else [alone.splitter, plan.model]
    alone.word_cuts = plan.store.get("model-cuts", CutTable, lambda: cut_table(stages))
    alone.caches_words = finds_words(alone.word_cuts)
    return alone


class _ModelJob(IdsJob):
    def __init__(self, encoder: Encoder, caches: bool) -> None:
        super().__init__(encoder.derived(_model_alone), Options(Front(frozenset(), []), templated=False))
        self._encoder, self._caches = encoder, caches

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Results) -> int:
        if self._caches:
            status = super().run(workspace, cursor, room, results)
        else:
            step, text, tokens = workspace.kept(_ModelJob, room.capacity, lambda: self._bind(room.capacity))
            status = self.write(partial(cursor.run_blocks, text, step), text, tokens, cursor, room, results)
        if status == NOT_UTF8 and takes_bytes(self.plan.spec):
            return self._finish_as_bytes(cursor, results)
        return status

    def _bind(self, capacity: int) -> tuple[Step, Text, Tokens]:
        steps, text, pieces = bind_splitting([], self.plan.splitter, new_text(capacity))
        tokens = new_tokens(capacity)
        return sequence(*steps, self.plan.model.bind(text, pieces, tokens)), text, tokens

    def _finish_as_bytes(self, cursor: Cursor, results: Results) -> int:
        """A block holds only UTF-8, so the rest of the task is read where it lies. Each part is a piece."""
        located, stage = cursor.task.located, self.plan.model
        data, parts = cast(U8, located.owner), located.parts[cursor.part : cursor.task.end]
        offsets = np.append(parts[:, 0], parts[-1, 0] + parts[-1, 1]) - data.ctypes.data
        ids, id_offsets = results.ids.room(int(offsets[-1] - offsets[0])), np.empty_like(offsets)
        if isinstance(stage, LongestMatches):
            status = match_bytes(stage.tables.greedy.trie, data, offsets, ids, id_offsets)
        else:
            model = self._encoder.derived(merge_model)
            capacity = int(block_capacity(model, offsets))
            scratch = np.empty(batch_scratch_words(capacity), np.int64)
            status = merge_batch(model, data, offsets, scratch, capacity, ids, id_offsets)
        if status == DONE:
            results.offsets.room(len(parts))[: len(parts)] = id_offsets[1:]
            results.advance(int(id_offsets[-1]), len(parts))
        return status
