"""The one driver. It divides texts into tasks, and runs each on a thread, in a workspace with enough room.

A feature hands it a `Job`, which says what becomes of a block.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from jittok.encoding.inputs import Located
from jittok.encoding.tasks import Task, tasks_of, too_long
from jittok.encoding.threads import in_order, thread_count
from jittok.encoding.workspace import Workspace, Workspaces
from jittok.errors import InvalidValueError, JittokError
from jittok.kernels.encode import run_blocks
from jittok.kernels.jit import Step
from jittok.kernels.status import DONE, FULL, NO_UNKNOWN_TOKEN, NOT_UTF8
from jittok.kernels.text.block import Text
from jittok.kernels.text.cuts import CutTable
from jittok.kernels.text.parts import BAD_BYTE, FORM, MOST_BYTES_A_UNIT, NEXT_PART, PART, write_block
from jittok.stages.buffers import Room, with_room


class Gatherable(Protocol):
    def absorb(self, later: Self) -> None:
        """Move the next task's results to the end of these, and leave that object empty for another task."""


Result = TypeVar("Result")
Gathered = TypeVar("Gathered", bound=Gatherable)


class Cursor:
    """How far a task has come. It passes a block only when all has been done with it."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.parts = task.located.parts.ravel()
        self.words = np.array([task.start, task.start, task.end, 0], np.int64)

    @property
    def part(self) -> int:
        return int(self.words[PART])

    def run_blocks(self, text: Text, step: Step, write_results: Step) -> int:
        """Take the rest of the task through `text` and both steps, without a return to Python."""
        return run_blocks(self.writer(text), step, write_results, self.words)

    def each_block(self, work: Callable[[], int]) -> int:
        """The same loop in Python, for `work` that has to see each block. It must run a `writer` first."""
        while self.words[PART] < self.task.end:
            if (status := work()) != DONE:
                return status
            self.words[PART] = self.words[NEXT_PART]
        return DONE

    def writer(self, text: Text) -> Step:
        """The step that writes the cursor's block."""
        return write_block.bind(self.parts, self.words, text)

    def longest_left(self) -> int:
        _, lengths, flags = self.task.located.parts[self.part : self.task.end].T
        return int((lengths * np.take(MOST_BYTES_A_UNIT, flags & FORM)).max())


class Job(ABC, Generic[Result]):
    least_task_units = 0
    """For a job whose tasks are costly to start."""

    @abstractmethod
    def cuts(self) -> CutTable:
        """Where a long text may be cut into parts."""

    @abstractmethod
    def new_results(self) -> Result: ...

    @abstractmethod
    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Result) -> int:
        """Go on from the cursor, and add to `results`. After `FULL` or `OUTPUT_FULL` it gets more room."""

    def error(self, status: int, cursor: Cursor) -> Exception:
        located = cursor.task.located
        if status == FULL:
            return too_long(located, cursor.part)
        if status == NOT_UTF8:
            row, start = located.place_of(int(cursor.words[NEXT_PART]))
            return InvalidValueError(
                f"The text in row {row} is not UTF-8 at byte {start + cursor.words[BAD_BYTE]}. "
                "Decode it with its own encoding, or with errors='replace', and pass the str."
            )
        if status == NO_UNKNOWN_TOKEN:
            return InvalidValueError(
                f"A text from row {located.place_of(cursor.part)[0]} on holds something that has no token, "
                "and the vocabulary has no unknown token. Add one to the tokenizer, or filter the text."
            )
        return JittokError("The ids do not line up with the text. This is a fault in jittok.")


def gather(
    workspaces: Workspaces, job: Job[Gathered], located: Iterable[Located], threads: int | None
) -> Gathered:
    """The results of all the texts. A single thread writes them in place."""
    results = job.new_results()
    spare: list[Gathered] = []  # Used again, since fresh memory is slow.

    def results_for(is_shared: bool) -> Gathered:
        return (spare.pop() if spare else job.new_results()) if is_shared else results

    for finished in _run(workspaces, job, located, threads, results_for):
        if finished is not results:
            results.absorb(finished)
            spare.append(finished)
    return results


def task_by_task(
    workspaces: Workspaces, job: Job[Result], located: Iterable[Located], threads: int | None
) -> Iterator[Result]:
    """The results of each task, in order and in bounded memory."""
    return _run(workspaces, job, located, threads, lambda _: job.new_results())


def _run(
    workspaces: Workspaces,
    job: Job[Result],
    located: Iterable[Located],
    threads: int | None,
    results_for: Callable[[bool], Result],
) -> Iterator[Result]:
    def work(entry: tuple[Task, Result]) -> Result:
        task, results = entry
        cursor = Cursor(task)
        with workspaces.borrowed() as workspace:
            status = with_room(
                lambda room: job.run(workspace, cursor, room, results), task.units, cursor.longest_left
            )
        if status != DONE:
            raise job.error(status, cursor)
        return results

    threads = thread_count(threads)
    tasks = tasks_of(located, job.cuts, threads, job.least_task_units)
    first_tasks = list(islice(tasks, 2))
    threads = threads if len(first_tasks) == 2 else 1
    entries = ((task, results_for(threads > 1)) for task in chain(first_tasks, tasks))
    try:
        yield from in_order(work, entries, threads, lambda entry: entry[0].is_brief)
    finally:
        workspaces.trim()
