"""The stage for byte-level BPE."""

import numpy as np

from jittok.kernels.models.byte_bpe import BATCH, Batch, start_runs
from jittok.kernels.models.merge import drop_gone
from jittok.kernels.sequence import sequence
from jittok.kernels.text.block import Pieces, Text, Tokens
from jittok.spec.models import Bpe
from jittok.spec.vocabulary import Vocabulary
from jittok.stages.models.byte_bpe import ByteBpeTables, byte_bpe_tables
from jittok.stages.models.merge import bind_merge, new_runs
from jittok.stages.stage import Cuts, Step
from jittok.stages.store import TableStore


class ByteBpe:
    def __init__(self, vocabulary: Vocabulary, model: Bpe, store: TableStore) -> None:
        self.tables = store.get("bpe", ByteBpeTables, lambda: byte_bpe_tables(vocabulary, model))

    def bind(self, text: Text, pieces: Pieces, target: Tokens) -> Step:
        runs, batch = new_runs(text.capacity), Batch(*np.empty((3, BATCH), np.int64))
        return sequence(
            start_runs.bind(self.tables.start, text, pieces, batch, target, runs),
            bind_merge(self.tables.pairs, runs, target.ids, text.capacity),
            drop_gone.bind(target, np.empty_like(target.ids)),
        )

    def judge(self, cuts: Cuts) -> Cuts:
        return cuts
