"""The word cache's table: how an entry is laid out, found, claimed and filled.

An entry is eight 32-bit lanes, and two entries make a bucket the size of a cache line:

    lanes 0-3   the key: the piece's bytes inverted and padded with zeros, which is unambiguous because no
                block holds 0xFF. A piece over `KEY_BYTES` has its hash and length here, after a zero byte.
    lanes 4-7   up to four ids, and `UNUSED` after them. Or else a tag, and three inverted numbers: all are
                negative, so that `probe_four` takes none of them for an id.

More ids, and the bytes of a long piece, go to a ring that overwrites its oldest records.
"""

from typing import NamedTuple

from jittok.kernels.jit import I64, U8, U32, helper, outlined_helper
from jittok.kernels.jit.primitives import (
    address_of,
    choose,
    copy,
    leading_zeros,
    load_word,
    prefetch,
    shift_right,
    store_word,
    trailing_zeros,
    u8_at,
)
from jittok.kernels.jit.vectors import KEY_FACTORS, differing_bytes
from jittok.kernels.text.hashing import ODD_1, ODD_2, mix, same_bytes

ENTRY_LANES = 8
BUCKET_LANES = 2 * ENTRY_LANES
KEY_BYTES = 15
INLINE_IDS = 4
LONGEST_PIECE = 256
"""Longer pieces hardly ever come again, and are not cached."""

IDS = 4
UNUSED = 0xFFFFFFFF
IN_RING = 0xFFFFFFFE
"""The tag before a number of ids, and the two halves of their position in the ring."""
PENDING = 0xFFFFFFFD
"""The tag of an entry that waits for the model, before which of the block's misses it is."""
_HALF_BITS = 31
_LOW_FACTOR, _HIGH_FACTOR = KEY_FACTORS

HITS, MISSES, EVICTIONS, SIZE, RING_HEAD, LANES = range(6)


class Cache(NamedTuple):
    entries: U32
    """A power of two of buckets, all zero at first. Only the first `counters[LANES]` lanes are in use."""
    ring: U32
    ring_lanes: int
    """A power of two. Positions in the ring count on for ever, and are masked on use."""
    counters: I64
    key_masks: I64
    """For each length up to `KEY_BYTES`, two words with that many bytes set."""


@helper
def key_of(cache: Cache, data: U8, start: int, length: int) -> tuple[int, int]:
    """Up to 32 bytes there is no branch on the length, which could not be predicted."""
    end = start + min(length, LONGEST_PIECE)
    hashed = mix(load_word(data, start) ^ ODD_1, load_word(data, max(end - 24, start)) ^ ODD_2)
    hashed ^= mix(
        load_word(data, max(end - 16, start)) ^ ODD_2, load_word(data, max(end - 8, start)) ^ ~ODD_1
    )
    for position in range(start + 8, end - 24, 16):
        hashed = mix(load_word(data, position) ^ hashed, load_word(data, position + 8) ^ ODD_2)
    masks = 2 * min(length, KEY_BYTES)
    low = ~load_word(data, start) & cache.key_masks[masks]
    high = ~load_word(data, start + 8) & cache.key_masks[masks + 1]
    return choose(length > KEY_BYTES, hashed << 8 | 256, low), choose(length > KEY_BYTES, length, high)


@helper
def hash_shift(cache: Cache) -> int:
    return leading_zeros(cache.counters[LANES]) + 1


@helper
def bucket_of(cache: Cache, low: int, high: int) -> int:
    return shift_right(low * _LOW_FACTOR + high * _HIGH_FACTOR, hash_shift(cache)) & -BUCKET_LANES


@helper
def likely_entry(cache: Cache, bucket: int, low: int) -> int:
    """Where a key nearly always is, if it is cached."""
    return choose(load_word(cache.entries, bucket) == low, bucket, bucket + ENTRY_LANES)


@helper
def holds(cache: Cache, entry: int, low: int, high: int) -> bool:
    return (load_word(cache.entries, entry) ^ low) | (load_word(cache.entries, entry + 2) ^ high) == 0


@helper
def tag_of(cache: Cache, entry: int) -> int:
    return cache.entries[entry + IDS]


@helper
def number_in(cache: Cache, entry: int) -> int:
    """The number that follows a tag."""
    return cache.entries[entry + IDS + 1] ^ UNUSED


@helper
def set_tag(cache: Cache, entry: int, tag: int, number: int, position: int) -> None:
    cache.entries[entry + IDS], cache.entries[entry + IDS + 1] = tag, ~number
    halves = position >> _HALF_BITS << 32 | position & (1 << _HALF_BITS) - 1
    store_word(cache.entries, entry + IDS + 2, ~halves)


@helper
def _ring_position(cache: Cache, entry: int) -> int:
    halves = ~load_word(cache.entries, entry + IDS + 2)
    return halves >> 32 << _HALF_BITS | halves & UNUSED


@helper
def inline_count(cache: Cache, entry: int) -> int:
    count = 0
    for lane in range(IDS, ENTRY_LANES):
        count += cache.entries[entry + lane] != UNUSED
    return count


@helper
def find_entry(cache: Cache, bucket: int, low: int, high: int) -> int:
    """The entry that holds a key, or else the one to give it. A full bucket spills into its neighbour.

    Common pieces come early and so sit first. When all four are taken, the last goes seven times in eight.
    """
    entry = choose(_suits(cache, bucket, low, high), bucket, bucket + ENTRY_LANES)
    for spilled in range(BUCKET_LANES, 2 * BUCKET_LANES, ENTRY_LANES):
        if _suits(cache, entry, low, high):
            return entry
        entry = bucket ^ spilled
    turn = cache.counters[EVICTIONS]
    return entry if _suits(cache, entry, low, high) or turn & 7 else bucket ^ turn & ENTRY_LANES


@helper
def _suits(cache: Cache, entry: int, low: int, high: int) -> bool:
    return holds(cache, entry, low, high) | (load_word(cache.entries, entry) == 0)


@helper
def take_entry(cache: Cache, entry: int, low: int, high: int) -> None:
    is_free = load_word(cache.entries, entry) == 0
    cache.counters[SIZE] += is_free
    cache.counters[EVICTIONS] += not is_free
    store_word(cache.entries, entry, low)
    store_word(cache.entries, entry + 2, high)


@helper
def is_crowded(cache: Cache) -> bool:
    """Past a quarter full, many words would lie outside their bucket, where the hot loop does not look."""
    return cache.counters[LANES] < min(4 * ENTRY_LANES * cache.counters[SIZE], len(cache.entries))


@outlined_helper
def grow(cache: Cache, scratch: U32) -> None:
    """Make the table four times as large, in place.

    A bucket is the top bits of a hash, so the entries of two neighbours move to the eight at four times their
    place. Going down from the top, those have been emptied already.
    """
    entries, lanes = cache.entries, cache.counters[LANES]
    cache.counters[LANES], cache.counters[SIZE] = min(4 * lanes, len(entries)), 0
    for neighbours in range(lanes - 2 * BUCKET_LANES, -1, -2 * BUCKET_LANES):
        copy(scratch, 0, entries, neighbours, 2 * BUCKET_LANES)
        for lane in range(0, 2 * BUCKET_LANES, 2):
            store_word(entries, neighbours + lane, 0)
        for old in range(0, 2 * BUCKET_LANES, ENTRY_LANES):
            low, high = load_word(scratch, old), load_word(scratch, old + 2)
            if low:
                entry = find_entry(cache, bucket_of(cache, low, high), low, high)
                copy(entries, entry, scratch, old, ENTRY_LANES)
                cache.counters[SIZE] += 1


@helper
def prefetch_ring(cache: Cache, entry: int) -> None:
    lane = choose(
        tag_of(cache, entry) == IN_RING,
        _ring_position(cache, entry) & cache.ring_lanes - 1,
        0,
    )
    prefetch(cache.ring, lane)
    prefetch(cache.ring, lane + 16)


@helper
def ids_in_ring(cache: Cache, entry: int, data: U8, start: int, length: int) -> int:
    """Where the ids of an `IN_RING` entry are, or -1 if they were overwritten or are another piece's."""
    position = _ring_position(cache, entry)
    if cache.counters[RING_HEAD] - position > cache.ring_lanes:
        return -1
    lane = position & cache.ring_lanes - 1
    kept, ring = choose(length > KEY_BYTES, length, 0), _ring_bytes(cache)
    equal = trailing_zeros(differing_bytes(data, start, ring, 4 * lane))
    if equal < kept and not (equal == 64 and same_bytes(data, start, ring, 4 * lane, kept)):
        return -1
    return lane + (kept + 3 >> 2)


@helper
def fill(
    cache: Cache, entry: int, data: U8, start: int, length: int, ids: U32, first: int, count: int
) -> None:
    """Store `count` ids from `ids[first]` on as those of the piece whose key the entry holds."""
    if length <= KEY_BYTES and count <= INLINE_IDS:
        for lane in range(INLINE_IDS):
            cache.entries[entry + IDS + lane] = choose(lane < count, ids[first + lane], UNUSED)
        return
    lanes = _key_lanes(length) + count
    if lanes > cache.ring_lanes:
        return
    position = cache.counters[RING_HEAD]
    if (position & cache.ring_lanes - 1) + lanes > cache.ring_lanes:
        position = (position | cache.ring_lanes - 1) + 1
    lane = position & cache.ring_lanes - 1
    prefetch(cache.ring, position + 256 & cache.ring_lanes - 1)
    if length > KEY_BYTES:
        copy(_ring_bytes(cache), 4 * lane, data, start, length)
    copy(cache.ring, lane + _key_lanes(length), ids, first, count)
    cache.counters[RING_HEAD] = position + lanes
    set_tag(cache, entry, IN_RING, count, position)


@helper
def _key_lanes(length: int) -> int:
    return length + 3 >> 2 if length > KEY_BYTES else 0


@helper
def _ring_bytes(cache: Cache) -> U8:
    return u8_at(address_of(cache.ring), 4 * len(cache.ring))
