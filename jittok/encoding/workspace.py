"""What one thread works in: a word cache, and steps that are bound to buffers."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from jittok.encoding.word_cache import CacheInfo, bytes_in_use, cache_info, new_cache
from jittok.kernels.cache.entries import Cache
from jittok.kernels.small_requests import set_busy
from jittok.stages import buffers

Bound = TypeVar("Bound")

_MOST_KEPT = 32
_MOST_IDLE_BYTES = 160 << 20
"""What a tokenizer's workspaces may hold between calls, however many threads the last one had."""
_BUFFER_BYTES = 6 << 20
"""About what a workspace touches of its buffers."""


class Workspace:
    def __init__(self) -> None:
        self.busy = np.zeros(1, np.int64)
        self.caches: list[Cache] = []
        self._kept: dict[Hashable, Any] = {}

    @property
    def cache(self) -> Cache:
        """It is made on first use, since only some jobs look words up. Threads that race get the same one."""
        if not self.caches:
            self.caches.append(new_cache())
        return self.caches[0]

    def set_busy(self, wanted: bool) -> bool:
        """Claim the workspace or release it. False means that another thread has it."""
        return bool(self.kept(wanted, buffers.CAPACITY, lambda: set_busy.bind(self.busy, wanted))())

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
        """One that no other thread is using."""
        while not (workspace := self.likely_idle()).set_busy(True):
            pass
        try:
            yield workspace
        finally:
            workspace.set_busy(False)

    def trim(self) -> None:
        """Drop the idle workspaces that pass the limit. Each stays claimed, as a thread may have seen it."""
        held = 0
        for workspace in self._all[:]:
            held += _BUFFER_BYTES + sum(map(bytes_in_use, workspace.caches))
            if held > _MOST_IDLE_BYTES and workspace is not self.first and workspace.set_busy(True):
                self._all.remove(workspace)
                self._retired = cache_info(workspace.caches, self._retired)._replace(size=0)

    def cache_info(self) -> CacheInfo:
        return cache_info([cache for workspace in self._all[:] for cache in workspace.caches], self._retired)
