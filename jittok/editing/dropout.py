"""Encode a batch with BPE dropout. No word goes through a cache, since none has fixed ids."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real

import numpy as np

from jittok.encoding.driver import Cursor
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import IdsJob, Options, Results
from jittok.encoding.program import bind_splitting
from jittok.encoding.tasks import Task
from jittok.encoding.workspace import Workspace
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.jit import I64, Step
from jittok.kernels.models.dropout import DRAWS, Chance
from jittok.kernels.sequence import sequence
from jittok.kernels.text.block import Text, Tokens
from jittok.kernels.text.parts import FIRST, PART
from jittok.stages.buffers import Room, new_text, new_tokens
from jittok.stages.models.dropout import DropoutBpe


def check_dropout(dropout: object, seed: object, spans: object) -> None:
    if not isinstance(dropout, Real) or isinstance(dropout, bool):
        raise InvalidTypeError(f"dropout must be a number from 0 to 1, not {type(dropout).__name__}.")
    if dropout < 0 or not dropout <= 1:
        raise InvalidValueError(f"dropout must be from 0 to 1, not {dropout}.")
    if not isinstance(seed, Integral | None) or isinstance(seed, bool):
        raise InvalidTypeError(f"seed must be an integer or None, not {type(seed).__name__}.")
    if seed is not None and seed < 0:
        raise InvalidValueError(f"seed must be 0 or more, not {seed}.")
    if dropout and spans is not None:
        raise InvalidValueError("spans= cannot be used with dropout=. Leave one of them out.")


class DropoutJob(IdsJob):
    form = None

    def __init__(self, encoder: Encoder, options: Options, dropout: float, seed: int | None) -> None:
        super().__init__(encoder.plan, options)
        self._stage = encoder.derived(DropoutBpe)
        self._threshold = round(float(dropout) * DRAWS)
        self._seed = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 1

    def run(self, workspace: Workspace, cursor: Cursor, room: Room, results: Results) -> int:
        key, capacity = (DropoutJob, self.options.front.allowed), room.capacity
        source, split, merge_by, tokens = workspace.kept(key, capacity, lambda: self._bind(capacity))
        chance = Chance(self._threshold, self._seed, _part_keys(cursor.task), cursor.words[PART : PART + 1])
        run_with = partial(cursor.run_blocks, source, sequence(split, merge_by(chance)))
        return self.write(run_with, source, tokens, cursor, room, results)

    def _bind(self, capacity: int) -> tuple[Text, Step, Callable[[Chance], Callable[[], int]], Tokens]:
        source, tokens = new_text(capacity), new_tokens(capacity)
        rewriters = [*self.options.front.rewriters, *self.plan.rewriters]
        steps, text, pieces = bind_splitting(rewriters, self.plan.splitter, source)
        return source, sequence(*steps), self._stage.bind(text, pieces, tokens), tokens


def _part_keys(task: Task) -> I64:
    """A part's key is its row above its number within that row."""
    opens_row = task.located.parts[: task.end, 2] & FIRST != 0
    rows = np.cumsum(opens_row) - 1
    keys: I64 = task.located.first_row + rows << 24 | np.arange(len(rows)) - np.flatnonzero(opens_row)[rows]
    return keys
