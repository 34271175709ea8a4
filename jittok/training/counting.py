"""Count the pieces of a stream of texts, on threads.

Words, which lie between safe cuts, are counted first, and only the distinct ones are normalized and split.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from jittok.kernels.block import DONE, Pieces, Text
from jittok.kernels.cuts import CutTable, cut_words
from jittok.kernels.jit import Step
from jittok.kernels.parts import NOT_UTF8, write_block
from jittok.kernels.sequence import sequence
from jittok.pipeline import buffers
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Plan
from jittok.pipeline.splitting import WholeSegments
from jittok.pipeline.stage import Rewriter, Splitter
from jittok.pipeline.tasks import Task, larger_capacity, not_utf8, tasks_of
from jittok.pipeline.threads import in_order
from jittok.pipeline.workspace import bind_splitting
from jittok.training.tally import Rows, Tally

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_WORDS, MOST_WORD_BYTES = 1 << 20, 1 << 25
"""A worker splits its words when it has this many, since few pieces can make very many words."""


class Stages(NamedTuple):
    text_cuts: Callable[[], CutTable]
    front: list[Rewriter]
    word_cuts: CutTable
    rewriters: list[Rewriter]
    splitter: Splitter


def stages_of(plan: Plan) -> Stages:
    """Special tokens are matched, so that nothing is learned from their names or across them."""
    front = plan.front(plan.special_tokens)
    return Stages(
        partial(plan.text_cuts, front), front.rewriters, plan.word_cuts, plan.rewriters, plan.splitter
    )


def count_pieces(
    stages: Stages,
    groups: Iterable[Group],
    threads: int,
    advance: Callable[[int], object],
    fault: Callable[[Group, int, int], Exception] = not_utf8,
) -> Rows:
    """The rows come in no fixed order. `fault` gives the error for a part and a byte that is not UTF-8."""
    idle: list[_Counter] = []

    def work(task: Task) -> int:
        try:
            counter = idle.pop()
        except IndexError:
            counter = _Counter(stages, fault)
        counter.count(task)
        idle.append(counter)
        return task.units

    for units in _mapped(work, tasks_of(groups, stages.text_cuts, threads), threads):
        advance(units)
    list(_mapped(_Counter.split_words, idle, threads))
    total = idle.pop().pieces if idle else Tally()
    while idle:
        _add_rows(total, idle.pop().pieces.rows(), [], WholeSegments())
    return total.rows()


class _Counter:
    def __init__(self, stages: Stages, fault: Callable[[Group, int, int], Exception]) -> None:
        self._stages, self._fault = stages, fault
        self._words, self.pieces = Tally(), Tally()
        self._usual = self._bind(buffers.CAPACITY)

    def count(self, task: Task) -> None:
        parts, part = task.group.parts[: task.end].ravel(), task.start
        source, step, text, words = self._usual
        while part < task.end:
            cursor = np.array([part, 0], np.int64)
            if write_block(parts, cursor, source) == NOT_UTF8:
                raise self._fault(task.group, *cursor.tolist())
            if cursor[0] > part and step() == DONE:
                part = int(cursor[0])
                self._words.add(text, words)
            else:
                source, step, text, words = self._bind(larger_capacity(task, part, source.capacity))
        if self._words.size > MOST_WORDS or self._words.byte_count > MOST_WORD_BYTES:
            self.split_words()

    def split_words(self) -> None:
        words, self._words = self._words.rows(), Tally()
        _add_rows(self.pieces, words, self._stages.rewriters, self._stages.splitter)

    def _bind(self, capacity: int) -> tuple[Text, Step, Text, Pieces]:
        text = source = buffers.new_text(capacity)
        steps, words = [], buffers.new_words(capacity)
        for rewriter in self._stages.front:
            target = buffers.new_text(capacity)
            steps.append(rewriter.bind(text, target))
            text = target
        return source, sequence(*steps, cut_words.bind(self._stages.word_cuts, text, words)), text, words


def _add_rows(tally: Tally, rows: Rows, rewriters: list[Rewriter], splitter: Splitter) -> None:
    def bind(source: Text) -> tuple[Step, tuple[Text, Pieces]]:
        steps, text, pieces = bind_splitting(rewriters, splitter, source)
        return sequence(*steps), (text, pieces)

    for (text, pieces), counts in rows.through(bind):
        tally.add(text, pieces, counts)


def _mapped(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    return in_order(work, jobs, threads) if threads > 1 else map(work, jobs)
