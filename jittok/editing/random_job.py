"""What the jobs that encode at random share. No word goes through a cache, since none has fixed ids."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Generic, TypeVar

import numpy as np

from jittok.encoding.driver import Cursor
from jittok.encoding.ids_job import IdsJob, Options, Results
from jittok.encoding.program import bind_splitting
from jittok.encoding.tasks import Task
from jittok.encoding.workspace import Workspace
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.jit import I64, Step
from jittok.kernels.models.draws import Draws
from jittok.kernels.sequence import sequence
from jittok.kernels.text.block import Pieces, Text, Tokens
from jittok.kernels.text.parts import FIRST, PART
from jittok.stages.buffers import Room, new_text, new_tokens
from jittok.stages.plan import Plan

Setting = TypeVar("Setting")
BoundModel = Callable[[Setting, Draws], Callable[[], int]]


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral | None) or isinstance(seed, bool):
        raise InvalidTypeError(f"seed must be an integer or None, not {type(seed).__name__}.")
    if seed is not None and seed < 0:
        raise InvalidValueError(f"seed must be 0 or more, not {seed}.")


class RandomJob(IdsJob, Generic[Setting]):
    """A workspace keeps what `bind_model` returns, so that must not depend on the setting or the seed."""

    form = None

    def __init__(
        self,
        plan: Plan,
        options: Options,
        bind_model: Callable[[Text, Pieces, Tokens], BoundModel[Setting]],
        setting: Setting,
        seed: int | None,
    ) -> None:
        super().__init__(plan, options)
        self._bind_model, self._setting = bind_model, setting
        self._seed = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 1

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Results) -> int:
        key, capacity = (RandomJob, self.options.front.allowed), room.capacity
        source, split, model, tokens = workspace.kept(key, capacity, lambda: self._bind(capacity))
        draws = Draws(self._seed, _part_keys(cursor.task), cursor.words[PART : PART + 1])
        run_with = partial(cursor.run_blocks, source, sequence(split, model(self._setting, draws)))
        return self.write(run_with, source, tokens, cursor, room, results)

    def _bind(self, capacity: int) -> tuple[Text, Step, BoundModel[Setting], Tokens]:
        source, tokens = new_text(capacity), new_tokens(capacity)
        rewriters = [*self.options.front.rewriters, *self.plan.rewriters]
        steps, text, pieces = bind_splitting(rewriters, self.plan.splitter, source)
        return source, sequence(*steps), self._bind_model(text, pieces, tokens), tokens


def _part_keys(task: Task) -> I64:
    """A part's key is its row above its number within that row."""
    opens_row = task.located.parts[: task.end, 2] & FIRST != 0
    rows = np.cumsum(opens_row) - 1
    keys: I64 = task.located.first_row + rows << 24 | np.arange(len(rows)) - np.flatnonzero(opens_row)[rows]
    return keys
