"""What one thread works in: a word cache, and steps that are bound to buffers."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from jittok.encoding.word_cache import CacheInfo, cache_info, new_cache
from jittok.kernels.cache.entries import Cache
from jittok.stages import buffers

Bound = TypeVar("Bound")

_MOST_KEPT = 16


class Workspace:
    def __init__(self, caches: list[Cache]) -> None:
        self._caches = caches
        self._cache: Cache | None = None
        self._kept: dict[Hashable, Any] = {}

    @property
    def cache(self) -> Cache:
        """It is made on first use, since only some jobs look words up."""
        if self._cache is None:
            self._cache = new_cache()
            self._caches.append(self._cache)
        return self._cache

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
    """They have no lock, so a fork can catch none held: a list's `pop` and `append` are atomic."""

    def __init__(self) -> None:
        self._idle: list[Workspace] = []
        self._caches: list[Cache] = []

    def new(self) -> Workspace:
        return Workspace(self._caches)

    @contextmanager
    def borrowed(self) -> Iterator[Workspace]:
        """One that no other thread is using."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self.new()
        try:
            yield workspace
        finally:
            self._idle.append(workspace)

    def cache_info(self) -> CacheInfo:
        return cache_info(self._caches)
