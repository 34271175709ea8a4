"""What one thread works in: a word cache, and steps that are bound to buffers."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from jittok.encoding.word_cache import CacheInfo, bytes_in_use, cache_info, new_cache
from jittok.kernels.cache.entries import Cache
from jittok.kernels.jit import cpython
from jittok.kernels.small_requests import claim_for, release_for
from jittok.stages import buffers

Bound = TypeVar("Bound")

_MOST_KEPT = 32
_MOST_IDLE_BYTES = 160 << 20
"""What a tokenizer's workspaces may hold between calls, however many threads the last one had."""
_BUFFER_BYTES = 6 << 20
"""About what a workspace touches of its buffers."""


class Workspace:
    def __init__(self) -> None:
        self.busy = np.zeros(2, np.int64)
        self.caches: list[Cache] = []
        self._kept: dict[Hashable, Any] = {}

    @property
    def cache(self) -> Cache:
        """It is made on first use, since only some jobs look words up. Threads that race get the same one."""
        if not self.caches:
            self.caches.append(new_cache())
        return self.caches[0]

    @property
    def switches(self) -> tuple[Callable[[object], int], ...]:
        """`claim_for` and `release_for`, as built-in functions of an owner."""
        return self.kept(
            claim_for,
            buffers.CAPACITY,
            lambda: tuple(
                cpython.builtin(kernel.bind(self.busy, cpython.NO_ARGUMENT))
                for kernel in (claim_for, release_for)
            ),
        )

    def kept(self, key: Hashable, capacity: int, bind: Callable[[], Bound]) -> Bound:
        """What `bind` makes, which costs more than a page of text does.

        With larger buffers than usual it is not kept, so that its memory goes when its task is done.
        """
        if capacity != buffers.CAPACITY:
            return bind()
        bound: Bound | None = self._kept.get(key)
        if bound is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            bound = self._kept[key] = bind()
        return bound


class Workspaces:
    """Whoever can takes the first, so that calls of every size warm one cache.

    There is no lock, so a fork can catch none held. A workspace that was busy just stays so in the child.
    """

    def __init__(self) -> None:
        self.first = Workspace()
        self._all = [self.first]
        self._retired = CacheInfo(0, 0, 0, 0)

    def likely_idle(self) -> Workspace:
        """It is not claimed, and may be busy by the time that it is used."""
        for workspace in self._all:
            if not workspace.busy[0]:
                return workspace
        self._all.append(workspace := Workspace())
        return workspace

    @contextmanager
    def borrowed(self) -> Iterator[Workspace]:
        """One that no other thread is using.

        Ctrl-C may come just after the claim, or as any Python function starts. So the workspace itself knows
        its owner, and nothing but a built-in runs to release it.
        """
        owner = object()
        while True:
            workspace = self.likely_idle()
            claim, release = workspace.switches
            try:
                if claim(owner):
                    yield workspace
                    return
            finally:
                release(owner)

    def trim(self) -> None:
        """Drop the idle workspaces that pass the limit. Each stays claimed, as a thread may have seen it."""
        held = 0
        for workspace in self._all[:] if len(self._all) > 1 else ():
            held += _BUFFER_BYTES + sum(map(bytes_in_use, workspace.caches))
            if held <= _MOST_IDLE_BYTES or workspace is self.first:
                continue
            claim, _ = workspace.switches
            if claim(self):
                self._all.remove(workspace)
                self._retired = cache_info(workspace.caches, self._retired)._replace(size=0)

    def cache_info(self) -> CacheInfo:
        return cache_info([cache for workspace in self._all[:] for cache in workspace.caches], self._retired)
