"""Encode a block through the piece cache.

The ids of cached pieces are written at once, with a gap noted for each of the others. Those become the
rows of a much smaller block, which goes through the rest of the pipeline. Its ids fill the gaps,
and the cache.
"""

from typing import NamedTuple

from jittok.kernels.block import DONE, FULL, ROW_END, Pieces, Text, Tokens
from jittok.kernels.cache_entries import (
    ENTRY_LANES,
    HITS,
    IDS,
    IN_RING,
    INLINE_IDS,
    KEY_BYTES,
    LONGEST_PIECE,
    MISSES,
    PENDING,
    TAG,
    Cache,
    bucket_of,
    fill,
    holds,
    ids_in_ring,
    key_of,
    tag_of,
    take_entry,
)
from jittok.kernels.hashing import same_bytes
from jittok.kernels.jit import I32, I64, U32, helper, kernel
from jittok.kernels.jit.primitives import choose, copy, load_word, prefetch, rarely

BATCH = 256
"""Pieces whose buckets are prefetched before the first of them is probed."""
END_OF_ROW = -1
NOT_CACHED = -1


class Lookups(NamedTuple):
    """What looking up a block leaves for filling its gaps."""

    keys: I64
    """For each piece of a batch, the two words of its key, and its bucket."""
    known_ids: U32
    """The ids of the cached pieces, end to end."""
    gap_places: U32
    """For each gap, the number of known ids before it."""
    gap_misses: I32
    """For each gap, the miss that fills it, or `END_OF_ROW`."""
    miss_pieces: U32
    miss_entries: I32
    """For each miss, the entry that waits for it, or `NOT_CACHED`."""
    counts: I64
    """The number of gaps, and of misses."""


@kernel
def look_up(cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, missed: Text) -> int:
    keys, entries, known_ids = lookups.keys, cache.entries, lookups.known_ids
    known = lookups.counts[0] = lookups.counts[1] = missed.size[0] = 0
    for first in range(0, pieces.count[0], BATCH):
        count = min(BATCH, pieces.count[0] - first)
        for index in range(count):
            start = pieces.starts[first + index]
            low, high = key_of(cache, text.data, start, pieces.ends[first + index] - start)
            bucket = bucket_of(cache, low, high)
            prefetch(entries, bucket)
            keys[3 * index], keys[3 * index + 1], keys[3 * index + 2] = low, high, bucket

        if known + INLINE_IDS * BATCH > text.capacity:
            return FULL
        for index in range(count):
            low, high, bucket = keys[3 * index], keys[3 * index + 1], keys[3 * index + 2]
            entry = choose(load_word(entries, bucket) == low, bucket, bucket + ENTRY_LANES)
            unused = tag_of(cache, entry)
            if rarely(not holds(cache, entry, low, high) or unused > INLINE_IDS):
                known = _look_closer(cache, text, pieces, lookups, missed, first + index, known)
                if known < 0:
                    return FULL
            else:
                copy(known_ids, known, entries, entry + IDS, INLINE_IDS)
                known += INLINE_IDS - unused
    return DONE


@helper
def _look_closer(
    cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, missed: Text, piece: int, known: int
) -> int:
    """Deal with a piece that is not a plain hit. Return the new number of known ids, or -1 for no room."""
    start = pieces.starts[piece]
    length = pieces.ends[piece] - start
    if text.data[start] == ROW_END:
        return _leave_gap(lookups, END_OF_ROW, known)

    index = 3 * (piece & BATCH - 1)
    low, high, bucket = lookups.keys[index], lookups.keys[index + 1], lookups.keys[index + 2]
    entry = choose(holds(cache, bucket, low, high), bucket, bucket + ENTRY_LANES)
    if length > LONGEST_PIECE:
        entry = NOT_CACHED
    elif not holds(cache, entry, low, high):
        entry = take_entry(cache, bucket, low, high)
    elif tag_of(cache, entry) <= INLINE_IDS:
        copy(lookups.known_ids, known, cache.entries, entry + IDS, INLINE_IDS)
        return known + INLINE_IDS - tag_of(cache, entry)
    elif tag_of(cache, entry) == IN_RING:
        lane, count = ids_in_ring(cache, entry, text.data, start, length), cache.entries[entry + IDS + 2]
        if lane >= 0:
            if known + count + INLINE_IDS * BATCH > text.capacity:
                return -1
            copy(lookups.known_ids, known, cache.ring, lane, count)
            return known + count
    else:
        # An entry may have been left waiting by a block that was given up, so the miss must point back.
        miss = cache.entries[entry + IDS]
        if miss < lookups.counts[1] and lookups.miss_entries[miss] == entry:
            earlier = pieces.starts[lookups.miss_pieces[miss]]
            if length <= KEY_BYTES or same_bytes(text.data, start, text.data, earlier, length):
                return _leave_gap(lookups, miss, known)

    miss, size = lookups.counts[1], missed.size[0]
    if size + length >= missed.capacity:
        return -1
    for offset in range(0, length, 32):
        copy(missed.data, size + offset, text.data, start + offset, 32)
    missed.data[size + length] = ROW_END
    missed.size[0] = size + length + 1
    lookups.counts[1] = miss + 1
    lookups.miss_pieces[miss], lookups.miss_entries[miss] = piece, entry
    if entry != NOT_CACHED:
        cache.entries[entry + IDS], cache.entries[entry + TAG] = miss, PENDING << 24
    return _leave_gap(lookups, miss, known)


@helper
def _leave_gap(lookups: Lookups, miss: int, known: int) -> int:
    gap = lookups.counts[0]
    lookups.gap_places[gap], lookups.gap_misses[gap] = known, miss
    lookups.counts[0] = gap + 1
    return known


@kernel
def fill_gaps(
    cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, fresh: Tokens, target: Tokens
) -> int:
    """Join the known ids and the `fresh` ones, which have a row for each miss."""
    miss_count = lookups.counts[1]
    first = 0
    for miss in range(miss_count):
        entry, piece = lookups.miss_entries[miss], lookups.miss_pieces[miss]
        if entry != NOT_CACHED and tag_of(cache, entry) == PENDING and cache.entries[entry + IDS] == miss:
            start, count = pieces.starts[piece], fresh.row_ends[miss] - first
            fill(cache, entry, text.data, start, pieces.ends[piece] - start, fresh.ids, first, count)
        first = fresh.row_ends[miss]

    at = known = rows = 0
    for gap in range(lookups.counts[0]):
        miss, run = lookups.gap_misses[gap], lookups.gap_places[gap] - known
        first = fresh.row_ends[miss - 1] if miss > 0 else 0
        count = fresh.row_ends[miss] - first if miss >= 0 else 0
        if at + run + count > target.capacity:
            return FULL
        at = _copy_ids(target.ids, at, lookups.known_ids, known, run)
        at = _copy_ids(target.ids, at, fresh.ids, first, count)
        known += run
        target.row_ends[rows] = at
        rows += miss == END_OF_ROW
    target.row_count[0] = rows
    cache.counters[HITS] += pieces.count[0] - rows - miss_count
    cache.counters[MISSES] += miss_count
    return DONE


@helper
def _copy_ids(target: U32, at: int, source: U32, start: int, count: int) -> int:
    copy(target, at, source, start, 32)
    if count > 32:
        copy(target, at + 32, source, start + 32, count - 32)
    return at + count
