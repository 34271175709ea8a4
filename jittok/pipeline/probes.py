"""Run the first stages of a pipeline alone, to see what they make and to time them."""

from collections.abc import Iterable, Iterator

import numpy as np

from jittok.kernels.block import DONE, FIRST_MARKER, ROW_END, Pieces, Text
from jittok.kernels.parts import NOT_UTF8, write_block
from jittok.kernels.sequence import sequence
from jittok.pipeline import buffers
from jittok.pipeline.encoder import Encoder
from jittok.pipeline.inputs import Group, text_groups
from jittok.pipeline.splitting import WholeSegments
from jittok.pipeline.stage import Rewriter, Splitter
from jittok.pipeline.tasks import larger_capacity, not_utf8, tasks_of
from jittok.pipeline.workspace import bind_splitting


def split(encoder: Encoder, group: Group) -> list[str]:
    """The pieces that the model sees. Added tokens are not among them."""
    found: list[str] = []
    for text, pieces in _split_blocks(encoder, [group]):
        data, count = text.data[: text.size[0]].tobytes(), pieces.count[0]
        ranges = zip(pieces.starts[:count].tolist(), pieces.ends[:count].tolist(), strict=True)
        found += [data[start:end].decode() for start, end in ranges if data[start] < FIRST_MARKER]
    return found


def count_pieces(encoder: Encoder, texts: Iterable[str | bytes]) -> int:
    return pieces_in(encoder, text_groups(texts))


def pieces_in(encoder: Encoder, groups: Iterable[Group]) -> int:
    return sum(
        int(np.count_nonzero(text.data.take(pieces.starts[: pieces.count[0]]) < FIRST_MARKER))
        for text, pieces in _split_blocks(encoder, groups)
    )


def utf8_blocks(encoder: Encoder, groups: Iterable[Group]) -> Iterator[bytes]:
    """The texts as the first stage gets them: valid UTF-8, with `TEXT_START` before each."""
    for text, _ in _blocks(encoder, groups, [], WholeSegments()):
        yield text.data[: text.size[0]].tobytes().replace(bytes([ROW_END]), b"")


def _split_blocks(encoder: Encoder, groups: Iterable[Group]) -> Iterator[tuple[Text, Pieces]]:
    plan = encoder.plan
    return _blocks(encoder, groups, [*encoder.front(()).rewriters, *plan.rewriters], plan.splitter)


def _blocks(
    encoder: Encoder, groups: Iterable[Group], rewriters: list[Rewriter], splitter: Splitter
) -> Iterator[tuple[Text, Pieces]]:
    plan, front = encoder.plan, encoder.front(())
    capacity, bound = buffers.CAPACITY, 0
    cursor = np.zeros(2, np.int64)
    for task in tasks_of(groups, lambda: plan.text_cuts(front), 1):
        parts, part = task.group.parts[: task.end].ravel(), task.start
        while part < task.end:
            if bound != capacity:
                source, bound = buffers.new_text(capacity), capacity
                steps, text, pieces = bind_splitting(rewriters, splitter, source)
                step = sequence(*steps)
            cursor[0] = part
            if write_block(parts, cursor, source) == NOT_UTF8:
                raise not_utf8(task.group, *cursor.tolist())
            if cursor[0] > part and step() == DONE:
                part = int(cursor[0])
                yield text, pieces
            else:
                capacity = larger_capacity(task, part, capacity)
