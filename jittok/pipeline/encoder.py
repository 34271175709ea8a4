"""Encode with a plan: pick the stages for a call, lend workspaces to threads, and join what they make."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

from jittok.errors import InvalidTypeError
from jittok.kernels.cache_entries import EVICTIONS, HITS, MISSES, SIZE
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Front, Plan
from jittok.pipeline.tasks import Options, Results, Task, run_task, tasks_of
from jittok.pipeline.threads import in_order, thread_count
from jittok.pipeline.workspace import Workspace

_MOST_FRONTS = 16


class CacheInfo(NamedTuple):
    """Totals over all workers since the caches were last cleared. `size` is the number of pieces held."""

    hits: int
    misses: int
    evictions: int
    size: int


class Encoder:
    """It has no lock, so a fork can catch none held: a list's `pop` and `append` are atomic."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._front = lru_cache(_MOST_FRONTS)(plan.front)
        self._idle: list[Workspace] = []
        self._all: list[Workspace] = []
        self._short: Workspace | None = None
        self._short_encoders: dict[tuple[frozenset[str], bool, bool], Callable[[object], Any]] = {}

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

    def short_encoder(self, front: Front, templated: bool, counts: bool) -> Callable[[object], Any]:
        key = front.allowed, bool(templated), counts
        encoder = self._short_encoders.get(key)
        if encoder is None:
            self._short = workspace = self._short or self._new_workspace()
            if len(self._short_encoders) >= _MOST_FRONTS:
                self._short_encoders.clear()
            encoder = self._short_encoders[key] = workspace.short_encoder(front, *key[1:])
        return encoder

    def encode(self, groups: Iterable[Group], options: Options, threads: int | None) -> Results:
        threads = thread_count(threads)
        tasks = tasks_of(groups, partial(self.plan.text_cuts, options.front), threads)
        first_tasks = list(islice(tasks, 2))
        tasks = chain(first_tasks, tasks)
        results = Results()

        def work(job: tuple[Task, Results]) -> Results:
            with self.workspace() as workspace:
                run_task(workspace, options, *job)
            return job[1]

        if threads == 1 or len(first_tasks) < 2:
            for task in tasks:
                if task.is_brief:
                    work((task, results))
                else:
                    deque(in_order(work, [(task, results)], 1), 0)
            return results

        spare: list[Results] = []  # Used again, since fresh memory is slow.
        jobs = ((task, spare.pop() if spare else Results()) for task in tasks)
        for finished in in_order(work, jobs, threads, lambda job: job[0].is_brief):
            results.absorb(finished)
            spare.append(finished)
        return results

    def cache_info(self) -> CacheInfo:
        counters = [workspace.cache.counters for workspace in self._all]
        return CacheInfo(
            *(sum(int(own[index]) for own in counters) for index in (HITS, MISSES, EVICTIONS, SIZE))
        )

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """Borrow a cache and buffers that no other thread is using."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._new_workspace()
        try:
            yield workspace
        finally:
            self._idle.append(workspace)

    def _new_workspace(self) -> Workspace:
        workspace = Workspace(self.plan)
        self._all.append(workspace)
        return workspace
