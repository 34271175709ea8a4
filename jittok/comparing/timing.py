"""The job that encodes, but returns to Python after each step of each block to read the clock."""

from collections.abc import Callable, Iterable
from time import perf_counter

from jittok.encoding.driver import Cursor, gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import IdsJob, Results
from jittok.encoding.inputs import Located
from jittok.encoding.program import Labelled, Program, program_in
from jittok.encoding.workspace import Workspace
from jittok.kernels.jit import Step
from jittok.kernels.status import DONE
from jittok.stages import buffers
from jittok.stages.added_tokens import AddedTokens
from jittok.stages.buffers import Room
from jittok.stages.pre_tokenizers.split import Breaks

_Named = list[tuple[str, Callable[[], int]]]


class TimedJob(IdsJob):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.plan, encoder.options(True, ()))
        self._workspaces = encoder.workspaces
        with encoder.workspaces.borrowed() as workspace:  # The cache and the buffers are made off the clock.
            program = program_in(workspace, self.plan, self.options.front, buffers.CAPACITY)
        names = [name for steps in self._named(program) for name, _ in steps]
        self.seconds = dict.fromkeys(["locate", "write block", *names, "write ids"], 0.0)
        self._seconds_in_tasks = 0.0

    def time(self, locate: Callable[[], Iterable[Located]]) -> Results:
        """One pass. All that the driver does between tasks counts as locating."""
        start = perf_counter()
        results = gather(self._workspaces, self, locate(), 1)
        self.seconds["locate"] = perf_counter() - start - self._seconds_in_tasks
        return results

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Results) -> int:
        start = perf_counter()
        program = program_in(workspace, self.plan, self.options.front, room.capacity)
        before, on_misses, after = self._named(program)
        before.insert(0, ("write block", cursor.writer(program.text)))

        def run_with(write_ids: Step) -> int:
            return cursor.each_block(
                lambda: (
                    self._timed(before)
                    or self._timed(on_misses if program.steps.missed.size[0] else [])
                    or self._timed([*after, ("write ids", write_ids)])
                )
            )

        status = self.write(run_with, program.text, program.tokens, cursor, room, results)
        self._seconds_in_tasks += perf_counter() - start
        return status

    def _timed(self, steps: _Named) -> int:
        for name, step in steps:
            start = perf_counter()
            status = step()
            self.seconds[name] += perf_counter() - start
            if status != DONE:
                return status
        return DONE

    def _named(self, program: Program) -> tuple[_Named, _Named, _Named]:
        def named(steps: list[Labelled], suffix: str = "") -> _Named:
            return [(self._name(stage, suffix), step) for stage, step in steps]

        steps = program.steps
        return named(steps.before), named(steps.on_misses, " misses"), named([steps.after])

    def _name(self, stage: object, suffix: str) -> str:
        if isinstance(stage, str):
            return stage
        if isinstance(stage, AddedTokens):
            return "added tokens in misses" if suffix else "added tokens"
        return ("split" if stage is self.plan.splitter or isinstance(stage, Breaks) else "normalize") + suffix
