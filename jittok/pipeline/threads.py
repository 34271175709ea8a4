"""Run jobs on threads, and take their results in order."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import TypeVar

from jittok.errors import InvalidTypeError, InvalidValueError

Job = TypeVar("Job")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """None means all the cores that this process may use."""
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _container_cores() or cores)
    if not isinstance(threads, Integral) or isinstance(threads, bool):
        raise InvalidTypeError(f"threads must be an integer or None, not {type(threads).__name__}.")
    if threads < 1:
        raise InvalidValueError(f"threads must be at least 1, or None for all cores, not {threads}.")
    return int(threads)


@cache
def _container_cores() -> int | None:
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    return None


def in_order(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """`map` on a pool, a few jobs ahead of the caller. The pool lives for one call, so none meets a fork."""
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, "jittok")
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=not running, cancel_futures=True)  # Ctrl-C does not wait for a long piece.
