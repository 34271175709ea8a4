"""An array that grows at its end without being copied, so that output never needs twice its size."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jittok.pipeline.pages import HAS_PAGES, HUGE_PAGE, Pages


class GrowingArray:
    """Small, it is an ordinary array. Large, it is a memory map, which Linux moves by its page tables."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._array: NDArray[Any] = np.empty(0, dtype)
        self._pages: Pages | None = None
        self.size = 0

    def room(self, count: int, likely: int = 0) -> NDArray[Any]:
        """At least `count` entries past `size`, of which `likely` will be written.

        Drop the view before the next call.
        """
        if self.size + count > len(self._array):
            self._resize(max(self.size + count, 2 * len(self._array)))
        if self._pages is not None:
            self._pages.touch((self.size + likely) * self._array.itemsize)
        return self._array[self.size :]

    def extend(self, values: NDArray[Any]) -> None:
        self.room(len(values), len(values))[: len(values)] = values
        self.size += len(values)

    def used(self) -> NDArray[Any]:
        return self._array[: self.size]

    def finish(self) -> NDArray[Any]:
        """The entries, in no more memory than they need."""
        if self._pages is None or self.size * self._array.itemsize < HUGE_PAGE:
            return self.used().copy()
        self._remap(self._pages, self.size * self._array.itemsize)
        return self._array

    def _resize(self, count: int) -> None:
        size = -(-count * self._array.itemsize // HUGE_PAGE) * HUGE_PAGE
        if self._pages is not None:
            self._remap(self._pages, size)
            return
        used = self.used()
        if HAS_PAGES and size > 2 * HUGE_PAGE:
            self._pages = Pages(size)
            self._pages.touch(used.nbytes)
            self._array = np.frombuffer(self._pages.memory, used.dtype)
        else:
            self._array = np.empty(count, used.dtype)
        self._array[: self.size] = used

    def _remap(self, pages: Pages, size: int) -> None:
        dtype = self._array.dtype
        del self._array  # A map cannot move while an array points into it.
        try:
            pages.memory.resize(size)
        except BufferError:  # A debugger or a profiler has kept a frame, and a view with it.
            old, pages = pages, Pages(size)
            pages.memory.write(memoryview(old.memory)[: self.size * dtype.itemsize])
            self._pages = pages
        self._array = np.frombuffer(pages.memory, dtype)
