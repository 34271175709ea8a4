"""Encode a block through the word cache.

The ids of cached pieces are written at once, with a gap noted for each of the others. Those become the
rows of a much smaller block, which goes through the rest of the pipeline. Its ids fill the gaps,
and the cache.
"""

from typing import NamedTuple

from jittok.kernels.cache.entries import (
    HITS,
    IDS,
    IN_RING,
    INLINE_IDS,
    KEY_BYTES,
    LONGEST_PIECE,
    MISSES,
    PENDING,
    Cache,
    bucket_of,
    fill,
    find_entry,
    grow,
    hash_shift,
    holds,
    ids_in_ring,
    inline_count,
    is_crowded,
    key_of,
    likely_entry,
    number_in,
    prefetch_ring,
    set_tag,
    tag_of,
    take_entry,
)
from jittok.kernels.jit import I32, I64, U32, helper, kernel
from jittok.kernels.jit.primitives import copy, population, prefetch, rarely, trailing_zeros, without_lowest
from jittok.kernels.jit.vectors import hash_four, probe_four
from jittok.kernels.status import DONE, FULL
from jittok.kernels.text.block import PADDING, ROW_END, Pieces, Text, Tokens
from jittok.kernels.text.hashing import same_bytes

BATCH = 256
"""Pieces whose buckets are prefetched before the first of them is probed."""
LEAD = 128
"""How many pieces the prefetching of `look_up` runs ahead of its probing."""
END_OF_ROW, NO_ROOM = -1, -2
NOT_CACHED = -1
GAPS, MISSED, FOUND = range(3)


class Lookups(NamedTuple):
    """What looking up a block leaves for filling its gaps."""

    keys: I64
    """Scratch for the keys and buckets of a batch, with four words for each piece."""
    known_ids: U32
    """The ids of the pieces that `look_up` took, end to end."""
    found_ids: U32
    """The ids of the other cached pieces."""
    gap_places: U32
    """For each gap, the number of known ids before it."""
    gap_pieces: U32
    gap_sources: I64
    """For each gap: the miss that fills it, `END_OF_ROW`, or `~(start << 32 | count + 2)` in `found_ids`."""
    miss_pieces: U32
    miss_entries: I32
    """For each miss, the entry that waits for it, or `NOT_CACHED`."""
    counts: I64
    """The number of `GAPS`, of pieces `MISSED`, and of ids `FOUND`."""


@kernel
def look_up(cache: Cache, text: Text, pieces: Pieces, lookups: Lookups) -> int:
    """The hot loop. It takes the pieces whose entries hold their ids, and leaves a gap for any other."""
    if rarely(is_crowded(cache)):
        grow(cache, lookups.known_ids)
    keys, total, shift = lookups.keys, pieces.count[0], hash_shift(cache)
    for piece in range(total, total + 3):  # Pieces go in fours. What these yield lies past the last row.
        pieces.starts[piece] = pieces.ends[piece] = text.size[0]
    known = gaps = 0
    for ahead in range(0, min(total, LEAD), 4):
        _prepare_four(cache, text, pieces, keys, ahead, shift)
    for first in range(0, total, 4):
        if rarely(known > text.capacity):
            return FULL
        outcome = probe_four(lookups.known_ids, known, cache.entries, keys, 4 * (first & LEAD - 1))
        if first + LEAD < total:
            _prepare_four(cache, text, pieces, keys, first + LEAD, shift)
        absent = outcome >> 16
        while rarely(absent != 0):
            lane = trailing_zeros(absent)
            absent = without_lowest(absent)
            lookups.gap_places[gaps] = known + population(outcome & (1 << lane) - 1)
            lookups.gap_pieces[gaps] = piece = first + (lane >> 2)
            gaps += piece < total
        known += population(outcome & 0xFFFF)
    lookups.counts[GAPS] = gaps
    return DONE


@helper
def _prepare_four(cache: Cache, text: Text, pieces: Pieces, keys: I64, first: int, shift: int) -> None:
    at = 4 * (first & LEAD - 1)
    hash_four(keys, at, text.data, pieces.starts, pieces.ends, first, shift)
    for word in range(8, 16, 2):
        prefetch(cache.entries, keys[at + word])


@helper
def _prepare(cache: Cache, keys: I64, index: int, low: int, high: int) -> None:
    bucket = bucket_of(cache, low, high)
    prefetch(cache.entries, bucket)
    keys[3 * index], keys[3 * index + 1], keys[3 * index + 2] = low, high, bucket


@kernel
def gather_misses(cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, missed: Text) -> int:
    """Find a source for each gap, and write the pieces that have none yet as the rows of `missed`."""
    keys = lookups.keys
    lookups.counts[MISSED] = lookups.counts[FOUND] = missed.size[0] = 0
    for first in range(0, lookups.counts[GAPS], BATCH):
        count = min(BATCH, lookups.counts[GAPS] - first)
        for index in range(count):
            piece = lookups.gap_pieces[first + index]
            low, high = key_of(
                cache, text.data, pieces.starts[piece], pieces.ends[piece] - pieces.starts[piece]
            )
            _prepare(cache, keys, index, low, high)
        for index in range(count):
            prefetch_ring(cache, likely_entry(cache, keys[3 * index + 2], keys[3 * index]))
        for index in range(count):
            source = _source_of(
                cache, text, pieces, lookups, missed, lookups.gap_pieces[first + index], index
            )
            if source == NO_ROOM:
                return FULL
            lookups.gap_sources[first + index] = source
    return DONE


@helper
def _source_of(
    cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, missed: Text, piece: int, index: int
) -> int:
    start = pieces.starts[piece]
    length = pieces.ends[piece] - start
    if text.data[start] == ROW_END:
        return END_OF_ROW
    size = missed.size[0]
    if size + length >= missed.capacity:  # Checked first, since a claimed entry must get its tag.
        return NO_ROOM

    low, high = lookups.keys[3 * index], lookups.keys[3 * index + 1]
    entry = find_entry(cache, lookups.keys[3 * index + 2], low, high)
    if length > LONGEST_PIECE:
        entry = NOT_CACHED
    elif not holds(cache, entry, low, high):
        take_entry(cache, entry, low, high)
    elif tag_of(cache, entry) == IN_RING:
        lane = ids_in_ring(cache, entry, text.data, start, length)
        if lane >= 0:
            return _keep_found(lookups, cache.ring, lane, number_in(cache, entry), 16)
    elif tag_of(cache, entry) != PENDING:
        return _keep_found(lookups, cache.entries, entry + IDS, inline_count(cache, entry), INLINE_IDS)
    else:
        # An entry may have been left waiting by a block that was given up, so the miss must point back.
        miss = number_in(cache, entry)
        if miss < lookups.counts[MISSED] and lookups.miss_entries[miss] == entry:
            earlier = pieces.starts[lookups.miss_pieces[miss]]
            if length <= KEY_BYTES or same_bytes(text.data, start, text.data, earlier, length):
                return miss

    miss = lookups.counts[MISSED]
    for offset in range(0, length, 32):
        copy(missed.data, size + offset, text.data, start + offset, 32)
    missed.data[size + length] = ROW_END
    missed.size[0] = size + length + 1
    lookups.counts[MISSED] = miss + 1
    lookups.miss_pieces[miss], lookups.miss_entries[miss] = piece, entry
    if entry != NOT_CACHED:
        set_tag(cache, entry, PENDING, miss, 0)
    return miss


@helper
def _keep_found(lookups: Lookups, ids: U32, first: int, count: int, at_once: int) -> int:
    """They are copied, since a later miss may take their entry."""
    at = lookups.counts[FOUND]
    if at + count + PADDING > len(lookups.found_ids):
        return NO_ROOM
    for offset in range(0, count, at_once):
        copy(lookups.found_ids, at + offset, ids, first + offset, at_once)
    lookups.counts[FOUND] = at + count
    return ~(at << 32 | count + 2)


@kernel
def fill_gaps(
    cache: Cache, text: Text, pieces: Pieces, lookups: Lookups, fresh: Tokens, target: Tokens
) -> int:
    """Join the known ids and the `fresh` ones, which have a row for each miss."""
    at = known = rows = 0
    for gap in range(lookups.counts[GAPS]):
        source, run = lookups.gap_sources[gap], lookups.gap_places[gap] - known
        if source >= 0:
            ids, first = fresh.ids, fresh.row_ends[source - 1] if source else 0
            count = fresh.row_ends[source] - first
        else:
            ids, first, count = lookups.found_ids, ~source >> 32, max((~source & 0xFFFFFFFF) - 2, 0)
        if at + run + count > target.capacity:
            return FULL
        at = _copy_ids(target.ids, at, lookups.known_ids, known, run)
        at = _copy_ids(target.ids, at, ids, first, count)
        known += run
        target.row_ends[rows] = at
        rows += source == END_OF_ROW
    target.row_count[0] = rows

    first = 0
    for miss in range(lookups.counts[MISSED]):
        entry, piece = lookups.miss_entries[miss], lookups.miss_pieces[miss]
        prefetch(cache.entries, max(lookups.miss_entries[min(miss + 16, lookups.counts[MISSED] - 1)], 0))
        if entry != NOT_CACHED and tag_of(cache, entry) == PENDING and number_in(cache, entry) == miss:
            start, count = pieces.starts[piece], fresh.row_ends[miss] - first
            fill(cache, entry, text.data, start, pieces.ends[piece] - start, fresh.ids, first, count)
        first = fresh.row_ends[miss]
    cache.counters[HITS] += pieces.count[0] - rows - lookups.counts[MISSED]
    cache.counters[MISSES] += lookups.counts[MISSED]
    return DONE


@helper
def _copy_ids(target: U32, at: int, source: U32, start: int, count: int) -> int:
    copy(target, at, source, start, 32)
    if count > 32:
        copy(target, at + 32, source, start + 32, count - 32)
    return at + count
