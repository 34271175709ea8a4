"""The span and the word of each token, with a short request kept on the driver's quick path."""

from threading import Lock

import numpy as np
from numpy.typing import NDArray

from jittok.encoding.driver import gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.encoding.inputs import locate_batch
from jittok.encoding.small_requests import request_in
from jittok.encoding.workspace import Workspace
from jittok.kernels.jit import I64, Step
from jittok.kernels.small_requests import ROWS_WITH_SPANS, Slots
from jittok.kernels.spans.writing import SpanOutput
from jittok.kernels.text.block import Text
from jittok.spans.span_job import SpanJob
from jittok.stages import buffers


class PlacesJob(SpanJob):
    """A workspace's slots have no room for words, so the job has its own, for one caller at a time."""

    def __init__(self, encoder: Encoder, options: Options) -> None:
        super().__init__(encoder, options, "char", for_windows=True)
        self.key = PlacesJob, options.front.allowed, id(self)
        self._words, self._lock = np.empty(0, np.int32), Lock()

    def places(self, texts: list[str]) -> tuple[I64, NDArray[np.int32]]:
        workspaces = self._encoder.workspaces
        if self._lock.acquire(blocking=False):
            try:
                if found := request_in(workspaces.first, self, ROWS_WITH_SPANS)(texts):
                    return found[2], self._words[: len(found[0])].copy()
            finally:
                self._lock.release()
        results = gather(workspaces, self, locate_batch(texts), None)
        return results.spans.used().reshape(-1, 2), results.words.used()

    def bind_to_slots(self, workspace: Workspace, slots: Slots) -> tuple[Text, Step, Step]:
        self._words = np.empty(len(slots.ids), np.int32)
        output = SpanOutput(True, slots.ids, slots.spans, self._words, slots.offsets[1:], slots.counts)
        return self._bind(workspace, buffers.CAPACITY, slots.parts, slots.cursor, output)
