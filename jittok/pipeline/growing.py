"""An array that grows at its end without being copied, so that output never needs twice its size."""

import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_PAGE = 1 << 21
_CAN_REMAP = sys.platform == "linux"


class GrowingArray:
    """Small, it is an ordinary array. Large, it is a memory map, which Linux moves by its page tables."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._array: NDArray[Any] = np.empty(0, dtype)
        self._map: mmap.mmap | None = None
        self.size = 0

    def room(self, count: int) -> NDArray[Any]:
        """At least `count` entries past `size`. Drop the view before the next call."""
        if self.size + count > len(self._array):
            self._resize(max(self.size + count, 2 * len(self._array)))
        return self._array[self.size :]

    def extend(self, values: NDArray[Any]) -> None:
        self.room(len(values))[: len(values)] = values
        self.size += len(values)

    def used(self) -> NDArray[Any]:
        return self._array[: self.size]

    def finish(self) -> NDArray[Any]:
        """The entries, in no more memory than they need."""
        if self._map is None or self.size * self._array.itemsize < _HUGE_PAGE:
            return self.used().copy()
        self._remap(self._map, self.size * self._array.itemsize)
        return self._array

    def _resize(self, count: int) -> None:
        size = -(-count * self._array.itemsize // _HUGE_PAGE) * _HUGE_PAGE
        if self._map is not None:
            self._remap(self._map, size)
            return
        used = self.used()
        if _CAN_REMAP and size > 2 * _HUGE_PAGE:
            self._map = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
            with suppress(OSError):  # Small pages take several times as long to touch for the first time.
                self._map.madvise(mmap.MADV_HUGEPAGE)
            self._array = np.frombuffer(self._map, used.dtype)
        else:
            self._array = np.empty(count, used.dtype)
        self._array[: self.size] = used

    def _remap(self, memory: mmap.mmap, size: int) -> None:
        dtype = self._array.dtype
        del self._array  # A map cannot move while an array points into it.
        try:
            memory.resize(size)
        except BufferError:  # A debugger or a profiler has kept a frame, and a view with it.
            old, memory = memory, mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
            memory.write(memoryview(old)[: self.size * dtype.itemsize])
            self._map = memory
        self._array = np.frombuffer(memory, dtype)
