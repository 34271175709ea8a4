"""The job that stops before the model, and shows Python each block with its pieces."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from jittok.encoding.driver import Cursor, Job, Result, task_by_task
from jittok.encoding.encoder import Encoder
from jittok.encoding.inputs import Located
from jittok.encoding.program import bind_splitting
from jittok.encoding.workspace import Workspace
from jittok.kernels.jit import Step
from jittok.kernels.sequence import sequence
from jittok.kernels.status import DONE
from jittok.kernels.text.block import FIRST_MARKER, ROW_END, Pieces, Text
from jittok.kernels.text.cuts import CutTable
from jittok.stages.buffers import Room, new_text
from jittok.stages.plan import Front, Plan
from jittok.stages.pre_tokenizers.split import WholeSegments

Seen = TypeVar("Seen")


def split(encoder: Encoder, located: Located) -> list[str]:
    """The pieces that the model sees. Added tokens are not among them."""

    def strings(text: Text, pieces: Pieces) -> list[str]:
        data, count = text.data[: text.size[0]].tobytes(), pieces.count[0]
        ranges = zip(pieces.starts[:count].tolist(), pieces.ends[:count].tolist(), strict=True)
        return [data[start:end].decode() for start, end in ranges if data[start] < FIRST_MARKER]

    return [piece for some in _blocks(encoder, [located], strings) for piece in some]


def count_pieces(encoder: Encoder, located: Iterable[Located]) -> int:
    def count(text: Text, pieces: Pieces) -> int:
        return int(np.count_nonzero(text.data.take(pieces.starts[: pieces.count[0]]) < FIRST_MARKER))

    return sum(_blocks(encoder, located, count))


def utf8_blocks(encoder: Encoder, located: Iterable[Located]) -> Iterator[bytes]:
    """The texts as the first stage gets them: valid UTF-8, with `TEXT_START` before each."""

    def data(text: Text, _: Pieces) -> bytes:
        return text.data[: text.size[0]].tobytes().replace(bytes([ROW_END]), b"")

    return _blocks(encoder, located, data, splits=False)


class PiecesJob(Job[Result]):
    """Without `splits`, no stage runs and each part is one piece."""

    def __init__(self, plan: Plan, front: Front, splits: bool = True) -> None:
        self.plan, self.front, self._splits = plan, front, splits

    @abstractmethod
    def take(self, text: Text, pieces: Pieces, cursor: Cursor, results: Result) -> None:
        """Add what is wanted of the cursor's block to `results`."""

    def cuts(self) -> CutTable:
        return self.plan.piece_cuts(self.front) if self._splits else self.plan.text_cuts(self.front)

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Result) -> int:
        key, capacity = (PiecesJob, self.front.allowed, self._splits), room.capacity
        source, step, text, pieces = workspace.kept(key, capacity, lambda: self._bind(capacity))
        write_block = cursor.writer(source)

        def work() -> int:
            if (status := write_block() or step()) == DONE:
                self.take(text, pieces, cursor, results)
            return status

        return cursor.each_block(work)

    def _bind(self, capacity: int) -> tuple[Text, Step, Text, Pieces]:
        source, plan = new_text(capacity), self.plan
        rewriters = [*self.front.rewriters, *plan.rewriters] if self._splits else []
        steps, text, pieces = bind_splitting(
            rewriters, plan.splitter if self._splits else WholeSegments(), source
        )
        return source, sequence(*steps), text, pieces


def _blocks(
    encoder: Encoder, located: Iterable[Located], look: Callable[[Text, Pieces], Seen], splits: bool = True
) -> Iterator[Seen]:
    for seen in task_by_task(encoder.workspaces, _LookingJob(encoder, look, splits), located, 1):
        yield from seen


class _LookingJob(PiecesJob[list[Seen]]):
    def __init__(self, encoder: Encoder, look: Callable[[Text, Pieces], Seen], splits: bool) -> None:
        super().__init__(encoder.plan, encoder.front(()), splits)
        self._look = look

    def new_results(self) -> list[Seen]:
        return []

    def take(self, text: Text, pieces: Pieces, cursor: Cursor, results: list[Seen]) -> None:
        results.append(self._look(text, pieces))
