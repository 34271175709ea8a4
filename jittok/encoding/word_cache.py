"""A worker's cache from words to their ids, and the buffers through which a block goes to it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jittok.kernels.cache.entries import (
    BUCKET_LANES,
    EVICTIONS,
    HITS,
    KEY_BYTES,
    LANES,
    MISSES,
    RING_HEAD,
    SIZE,
    Cache,
)
from jittok.kernels.cache.look_up import BATCH, Lookups
from jittok.kernels.text.block import PADDING
from jittok.memory import HAS_PAGES, Pages

CACHE_BUCKETS = 1 << 19
"""32 MB at most, for a million pieces."""
RING_LANES = 1 << 23
"""32 MB at most."""
FIRST_BUCKETS = 1 << 15
"""One huge page. Memory is reserved for all, and touched as the table grows."""

_CACHE_LINE = 64
_KEY_MASKS = np.frombuffer(
    b"".join((b"\xff" * length).ljust(16, b"\0") for length in range(KEY_BYTES + 1)),
    np.int64,
)


class CacheInfo(NamedTuple):
    """Totals over all workers since the caches were last cleared. `size` is the number of words held."""

    hits: int
    misses: int
    evictions: int
    size: int


def cache_info(caches: list[Cache], before: CacheInfo) -> CacheInfo:
    counters = (cache.counters[[HITS, MISSES, EVICTIONS, SIZE]] for cache in caches)
    return CacheInfo(*sum(counters, np.array(before, np.int64)).tolist())


def bytes_in_use(cache: Cache) -> int:
    return 4 * int(cache.counters[LANES] + min(cache.counters[RING_HEAD], cache.ring_lanes))


def new_lookups(capacity: int) -> Lookups:
    return Lookups(
        keys=_aligned_zeros(4 * BATCH, np.int64),
        known_ids=np.empty(capacity + PADDING, np.uint32),
        found_ids=np.empty(capacity + PADDING, np.uint32),
        gap_places=np.empty(capacity + PADDING, np.uint32),
        gap_pieces=np.empty(capacity + PADDING, np.uint32),
        gap_sources=np.empty(capacity, np.int64),
        miss_pieces=np.empty(capacity, np.uint32),
        miss_entries=np.empty(capacity, np.int32),
        counts=np.zeros(3, np.int64),
    )


def new_cache() -> Cache:
    entry_lanes, ring_lanes = CACHE_BUCKETS * BUCKET_LANES, RING_LANES + PADDING
    counters, first_lanes = np.zeros(LANES + 1, np.int64), min(FIRST_BUCKETS * BUCKET_LANES, entry_lanes)
    counters[LANES] = first_lanes
    if HAS_PAGES:
        # Always huge pages: in small ones a first pass takes a quarter longer.
        entries, ring = (
            np.frombuffer(Pages(4 * lanes).memory, np.uint32) for lanes in (entry_lanes, ring_lanes)
        )
    else:
        entries, ring = _aligned_zeros(entry_lanes, np.uint32), np.empty(ring_lanes, np.uint32)
    return Cache(
        entries=entries,
        ring=ring,
        ring_lanes=RING_LANES,
        counters=counters,
        key_masks=_KEY_MASKS,
    )


def _aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """They start on a cache line, so that no wide load straddles two."""
    size = count * np.dtype(dtype).itemsize
    data = np.zeros(size + _CACHE_LINE, np.uint8)
    return data[-data.ctypes.data % _CACHE_LINE :][:size].view(dtype)
