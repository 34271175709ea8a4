"""A plan with the workspaces that run it. This is what a feature takes when it needs ids."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, Literal, TypeVar

import numpy as np

from jittok.batch import TokenBatch
from jittok.encoding.driver import Job, gather
from jittok.encoding.ids_job import IdsJob, Options, Results
from jittok.encoding.inputs import Located, locate_text, noting_nulls, with_nulls
from jittok.encoding.program import program_in
from jittok.encoding.workspace import Workspaces
from jittok.errors import InvalidTypeError
from jittok.kernels.encode import Pipeline, encode_short
from jittok.kernels.id_lists import INTEGERS, as_list
from jittok.kernels.jit import I64, cpython
from jittok.stages import buffers
from jittok.stages.plan import Front, Plan

Allowed = Literal["all"] | Collection[str]
ShortEncoder = Callable[[object], Any]
"""A built-in function from a text to its ids or their number, or to None if it is not short."""

Derived = TypeVar("Derived")

_MOST_FRONTS = 16


class Encoder:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._front = lru_cache(_MOST_FRONTS)(plan.front)
        self._derived: dict[object, Any] = {}
        self.clear()

    def clear(self) -> None:
        """Let go of all caches and buffers. A call that is under way keeps its own until it ends."""
        self.workspaces = Workspaces()
        self._short = self.workspaces.new(), np.zeros(1, np.int64)
        self._short_encoders: dict[tuple[frozenset[str], bool, bool], ShortEncoder] = {}
        self.plain_encoders: list[ShortEncoder] = [_not_yet, _not_yet]
        """The short encoders with the template and without it, where no special token is allowed."""

    def derived(self, build: Callable[[Plan], Derived]) -> Derived:
        """What a feature builds from the plan, built once."""
        if build not in self._derived:
            self._derived[build] = build(self.plan)
        return self._derived[build]

    def front(self, allowed_special: object) -> Front:
        """A name that is no special token of this tokenizer allows nothing, as in tiktoken."""
        if type(allowed_special) is tuple and not allowed_special:
            return self._front(frozenset())
        if isinstance(allowed_special, str) and allowed_special == "all":
            return self._front(self.plan.special_tokens)
        if isinstance(allowed_special, Iterable) and not isinstance(allowed_special, str):
            names = list(allowed_special) if getattr(allowed_special, "ndim", 1) else [allowed_special]
            if all(isinstance(name, str) for name in names):
                return self._front(self.plan.special_tokens.intersection(names))
        raise InvalidTypeError(
            f'allowed_special must be "all" or a collection of strings, not {allowed_special!r:.60}.'
        )

    def options(self, templated: bool, allowed_special: object, keeps_ids: bool = True) -> Options:
        return Options(self.front(allowed_special), bool(templated), keeps_ids)

    def encode(self, located: Iterable[Located], options: Options, threads: int | None) -> Results:
        return gather(self.workspaces, IdsJob(self.plan, options), located, threads)

    def batch(self, job: Job[Any], located: Iterable[Located], threads: int | None) -> TokenBatch:
        nulls: list[I64] = []
        batch: TokenBatch = gather(self.workspaces, job, noting_nulls(located, nulls), threads).batch()
        return with_nulls(batch, nulls) if nulls else batch

    def counts(self, located: Iterable[Located], options: Options, threads: int | None) -> I64:
        nulls: list[I64] = []
        counts = np.diff(self.encode(noting_nulls(located, nulls), options, threads).offsets.used())
        for rows in nulls:
            counts[rows] = 0
        return counts

    def encode_one(self, text: str | bytes, templated: bool, allowed: object) -> list[int]:
        front = self.front(allowed)
        ids: list[int] | None = self._short_encoder(front, bool(templated), True)(text)
        if ids is None:
            ids = as_list(self.encode([locate_text(text)], Options(front, bool(templated)), None).ids.used())
        return ids

    def count_one(self, text: str | bytes, templated: bool, allowed: object) -> int:
        front = self.front(allowed)
        count: int | None = self._short_encoder(front, bool(templated), False)(text)
        if count is None:
            count = self.encode([locate_text(text)], Options(front, bool(templated), False), None).id_count
        return count

    def _short_encoder(self, front: Front, templated: bool, keeps_ids: bool) -> ShortEncoder:
        if short := self._short_encoders.get((front.allowed, templated, keeps_ids)):
            return short
        workspace, busy = self._short
        step, text, tokens, _ = program_in(workspace, self.plan, front, buffers.CAPACITY)
        pipeline, objects = Pipeline(text, tokens, *self.plan.template(templated)), cpython.objects()
        short = cpython.builtin(
            encode_short.bind(step, pipeline, not keeps_ids, busy, INTEGERS, objects, cpython.NO_ARGUMENT)
        )
        if len(self._short_encoders) >= _MOST_FRONTS:
            self._short_encoders.clear()
        self._short_encoders[front.allowed, templated, keeps_ids] = short
        if keeps_ids and not front.allowed:
            self.plain_encoders[not templated] = short
        return short


def _not_yet(text: object) -> None:
    return None
