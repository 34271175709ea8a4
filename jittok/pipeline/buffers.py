"""Allocate the buffers that kernels fill. Pages that no block reaches are never touched, and cost nothing."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jittok.kernels.block import PADDING, Pieces, Text, Tokens
from jittok.kernels.cache import BATCH, Lookups
from jittok.kernels.cache_entries import BUCKET_LANES, KEY_BYTES, RING_HEAD, Cache
from jittok.pipeline.pages import HAS_PAGES, Pages

CAPACITY = 500_000
"""Entries in each buffer of an ordinary workspace. NumPy asks for huge pages from 4 MiB on, and then the
little that a block touches of a buffer would cost 2 MiB."""
CACHE_BUCKETS = 1 << 19
"""32 MB, for a million pieces."""
RING_LANES = 1 << 23
"""32 MB."""

_CACHE_LINE = 64
_KEY_MASKS = np.frombuffer(
    b"".join((b"\xff" * length).ljust(16, b"\0") for length in range(KEY_BYTES + 1)),
    np.int64,
)


def new_text(capacity: int) -> Text:
    return Text(np.empty(capacity + PADDING, np.uint8), np.zeros(1, np.int64), capacity)


def new_pieces(capacity: int) -> Pieces:
    starts, ends = np.empty((2, capacity + PADDING), np.uint32)
    return Pieces(starts, ends, np.zeros(1, np.int64))


def new_words(capacity: int) -> Pieces:
    """Pieces that each end where the next one starts."""
    bounds = np.empty(capacity + PADDING, np.uint32)
    return Pieces(bounds[:-1], bounds[1:], np.zeros(1, np.int64))


def new_tokens(capacity: int) -> Tokens:
    ids, row_ends = np.empty((2, capacity + PADDING), np.uint32)
    return Tokens(ids, row_ends, np.zeros(1, np.int64), capacity)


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
    if HAS_PAGES:
        pages = Pages(4 * entry_lanes)
        pages.touch(4 * entry_lanes)
        entries = np.frombuffer(pages.memory, np.uint32)
        ring = np.frombuffer(Pages(4 * ring_lanes, pages.are_huge).memory, np.uint32)
    else:
        entries, ring = _aligned_zeros(entry_lanes, np.uint32), np.empty(ring_lanes, np.uint32)
    return Cache(
        entries=entries,
        ring=ring,
        ring_lanes=RING_LANES,
        counters=np.zeros(RING_HEAD + 1, np.int64),
        key_masks=_KEY_MASKS,
    )


def _aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """They start on a cache line, so that no wide load straddles two."""
    size = count * np.dtype(dtype).itemsize
    data = np.zeros(size + _CACHE_LINE, np.uint8)
    return data[-data.ctypes.data % _CACHE_LINE :][:size].view(dtype)
