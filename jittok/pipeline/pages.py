"""Large stretches of fresh memory, in whichever size of page is quicker to touch for the first time.

That is normally the huge page, by five times or more. But a virtual machine that hands its free huge pages
back to its host needs 4 ms to get one again, and 1 ms for as much memory in small pages, which it keeps.
"""

import mmap
import sys
from contextlib import suppress
from time import perf_counter

HUGE_PAGE = 1 << 21
HAS_PAGES = sys.platform == "linux"

_POPULATE_WRITE = 23
"""An advice of Linux 5.14 that `mmap` has no name for. It costs half as much as a fault for each page."""
_SLOW_SECONDS = 0.002


class Pages:
    """Zeroed, private memory. Advice that the system does not take changes nothing but speed."""

    def __init__(self, size: int, are_huge: bool = True) -> None:
        self.memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        self._touched = 0
        self._choose(are_huge)

    def touch(self, end: int) -> None:
        """Have the system provide the bytes up to `end` now."""
        while self._touched < min(end, len(self.memory)):
            began = perf_counter()
            with suppress(OSError):
                self.memory.madvise(_POPULATE_WRITE, self._touched, HUGE_PAGE)
            self._touched += HUGE_PAGE
            if self.are_huge and perf_counter() - began > _SLOW_SECONDS:
                self._choose(are_huge=False)

    def _choose(self, are_huge: bool) -> None:
        self.are_huge = are_huge
        with suppress(OSError):
            self.memory.madvise(mmap.MADV_HUGEPAGE if are_huge else mmap.MADV_NOHUGEPAGE)
