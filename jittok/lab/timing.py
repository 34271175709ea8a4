"""Encode as `run_task` does, but return to Python after each step of each block to read the clock."""

from collections.abc import Callable, Iterable
from functools import partial
from time import perf_counter

import numpy as np

from jittok.kernels.block import DONE
from jittok.kernels.encode import OUTPUT_FULL, Output, encode_parts
from jittok.kernels.parts import PART_WORDS, write_block
from jittok.kernels.sequence import run_unless_empty
from jittok.pipeline import buffers
from jittok.pipeline.added_tokens import AddedTokens
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Plan
from jittok.pipeline.splitting import Breaks
from jittok.pipeline.tasks import Options, Results, Task, larger_capacity, tasks_of
from jittok.pipeline.workspace import Program, Workspace

_Named = list[tuple[str, Callable[[], int]]]


class TimedPass:
    """One pass over texts that are known to encode, so that a step can only be `DONE` or `FULL`."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self._plan, self._workspace = plan, workspace
        self._options = Options(plan.front(frozenset()), templated=True, keeps_ids=True)
        self.results = Results()
        before, on_misses, after = self._named(workspace.program(self._options.front))
        names = ["locate", "write block", *(name for name, _ in before + on_misses + after), "write ids"]
        self.seconds = dict.fromkeys(names, 0.0)

    def run(self, locate: Callable[[], Iterable[Group]]) -> None:
        start = perf_counter()
        tasks = list(tasks_of(locate(), partial(self._plan.text_cuts, self._options.front), 1))
        self.seconds["locate"] += perf_counter() - start
        for task in tasks:
            part, capacity = task.start, buffers.CAPACITY
            while (part := self._run_blocks(task, part, capacity)) < task.end:
                capacity = larger_capacity(task, part, capacity)

    def _run_blocks(self, task: Task, part: int, capacity: int) -> int:
        """Returns the first part that did not fit, or the task's end."""
        program = self._workspace.program(self._options.front, capacity)
        parts, cursor = task.group.parts[: task.end].ravel(), np.array([part, 0], np.int64)
        before, on_misses, after = self._named(program)
        before.insert(0, ("write block", write_block.bind(parts, cursor, program.text)))
        while (
            part < task.end
            and self._run_steps(before)
            and (not program.steps.missed.size[0] or self._run_steps(on_misses))
            and self._run_steps(after)
        ):
            self._write_ids(program, parts[: PART_WORDS * cursor[0]], part, task.units)
            part = int(cursor[0])
        return part

    def _run_steps(self, steps: _Named) -> bool:
        for name, step in steps:
            start = perf_counter()
            status = step()
            self.seconds[name] += perf_counter() - start
            if status != DONE:
                return False
        return True

    def _write_ids(self, program: Program, parts: np.ndarray, part: int, room: int) -> None:
        """The encoder's own loop writes them, given steps that do nothing and one block's parts."""
        nothing = run_unless_empty.bind(buffers.new_text(0), program.step)
        pipeline, results = self._workspace.pipeline(program, templated=True), self.results
        progress = np.array([part, 0, 0], np.int64)
        ids, row_ends = results.ids.room(room), results.offsets.room(len(parts) // PART_WORDS - part)
        write = encode_parts.bind(nothing, nothing, pipeline, parts, Output(True, ids, row_ends, progress))
        start = perf_counter()
        status = write()
        self.seconds["write ids"] += perf_counter() - start
        _, id_count, row_count = progress.tolist()
        results.advance(id_count, row_count)
        del ids, row_ends, write  # The arrays cannot grow while a view of them lives.
        if status == OUTPUT_FULL:
            self._write_ids(program, parts, part, 2 * room)

    def _named(self, program: Program) -> tuple[_Named, _Named, _Named]:
        steps = program.steps
        return (
            [(self._name(stage), step) for stage, step in steps.before],
            [(self._name(stage, " misses"), step) for stage, step in steps.on_misses],
            [(self._name(stage), step) for stage, step in [steps.after]],
        )

    def _name(self, stage: object, suffix: str = "") -> str:
        if isinstance(stage, str):
            return stage
        if isinstance(stage, AddedTokens):
            return "added tokens in misses" if suffix else "added tokens"
        return (
            "split" if stage is self._plan.splitter or isinstance(stage, Breaks) else "normalize"
        ) + suffix
