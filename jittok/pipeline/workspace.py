"""One worker's piece cache and buffers, with a plan's stages bound to them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jittok.kernels.block import Pieces, Text, Tokens
from jittok.kernels.cache import fill_gaps, gather_misses, look_up
from jittok.kernels.cache_entries import Cache
from jittok.kernels.cuts import cut_words
from jittok.kernels.encode import Pipeline, encode_short
from jittok.kernels.id_lists import INTEGERS
from jittok.kernels.jit import Step, cpython
from jittok.kernels.sequence import run_unless_empty, sequence
from jittok.pipeline import buffers
from jittok.pipeline.plan import Front, Plan
from jittok.pipeline.splitting import WholeSegments
from jittok.pipeline.stage import Rewriter, Splitter

_MOST_PROGRAMS = 8
_NO_IDS = np.empty(0, np.uint32)


Labelled = tuple[object, Callable[[], int]]
"""A step, after the stage that it runs or else its name."""


class Steps(NamedTuple):
    """What a program's step is made of, in order. Those `on_misses` run only if `missed` is not empty."""

    before: list[Labelled]
    missed: Text
    on_misses: list[Labelled]
    after: Labelled


class Program(NamedTuple):
    """A step that encodes the block in `text` to `tokens`."""

    step: Step
    text: Text
    tokens: Tokens
    steps: Steps


class Workspace:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.cache = buffers.new_cache()
        self._programs: dict[frozenset[str], Program] = {}
        self._busy = np.zeros(1, np.int64)

    def program(self, front: Front, capacity: int = buffers.CAPACITY) -> Program:
        """A program with larger buffers than usual is not kept, so its memory goes when its job is done."""
        program = self._programs.get(front.allowed) if capacity == buffers.CAPACITY else None
        if program is None:
            program = _bind(self._plan, front, self.cache, capacity)
            if capacity == buffers.CAPACITY:
                if len(self._programs) >= _MOST_PROGRAMS:
                    self._programs.clear()
                self._programs[front.allowed] = program
        return program

    def pipeline(self, program: Program, templated: bool) -> Pipeline:
        around = (self._plan.prefix, self._plan.suffix) if templated else (_NO_IDS, _NO_IDS)
        return Pipeline(program.text, program.tokens, *around)

    def short_encoder(self, front: Front, templated: bool, counts: bool) -> Callable[[object], Any]:
        """A built-in function from a text to its ids or their number, or to None if it is not short."""
        program = self.program(front)
        pipeline = self.pipeline(program, templated)
        objects = cpython.objects()
        return cpython.builtin(
            encode_short.bind(
                program.step, pipeline, counts, self._busy, INTEGERS, objects, cpython.NO_ARGUMENT
            )
        )


def bind_splitting(
    rewriters: Sequence[Rewriter], splitter: Splitter, text: Text
) -> tuple[list[Callable[[], int]], Text, Pieces]:
    """The steps from a block to its pieces, and the text that those are ranges of."""
    steps, text = _bind_rewriters(rewriters, text)
    pieces = buffers.new_pieces(text.capacity)
    return [*steps, splitter.bind(text, pieces)], text, pieces


def _bind_rewriters(rewriters: Sequence[Rewriter], text: Text) -> tuple[list[Callable[[], int]], Text]:
    steps = []
    targets = [buffers.new_text(text.capacity) for _ in rewriters[:2]]
    for index, rewriter in enumerate(rewriters):
        steps.append(rewriter.bind(text, targets[index % 2]))
        text = targets[index % 2]
    return steps, text


def _bind(plan: Plan, front: Front, cache: Cache, capacity: int) -> Program:
    source, missed = buffers.new_text(capacity), buffers.new_text(capacity)
    early: list[object]
    late: list[object]
    if plan.caches_words:
        before, text = _bind_rewriters(front.rewriters, source)
        keys = buffers.new_words(capacity)
        before.append(cut_words.bind(plan.word_cuts, text, keys))
        on_misses, model_text, pieces = bind_splitting(plan.rewriters, plan.splitter, missed)
        early, late = [*front.rewriters, "cut words"], [*plan.rewriters, plan.splitter]
    else:
        before, text, keys = bind_splitting([*front.rewriters, *plan.rewriters], plan.splitter, source)
        on_misses, model_text, pieces = bind_splitting([], WholeSegments(), missed)
        early, late = [*front.rewriters, *plan.rewriters, plan.splitter], ["gather misses"]

    lookups, fresh, tokens = (
        buffers.new_lookups(capacity),
        buffers.new_tokens(capacity),
        buffers.new_tokens(capacity),
    )
    before.append(look_up.bind(cache, text, keys, lookups))
    before.append(gather_misses.bind(cache, text, keys, lookups, missed))
    on_misses.append(plan.model.bind(model_text, pieces, fresh))
    after = fill_gaps.bind(cache, text, keys, lookups, fresh, tokens)
    steps = Steps(
        list(zip([*early, "look up", "gather misses"], before, strict=True)),
        missed,
        list(zip([*late, "model"], on_misses, strict=True)),
        ("fill gaps", after),
    )
    step = sequence(*before, run_unless_empty.bind(missed, sequence(*on_misses)), after)
    return Program(step, source, tokens, steps)
