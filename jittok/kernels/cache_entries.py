"""The piece cache's table: how an entry is laid out, found, claimed and filled.

An entry is eight 32-bit lanes, and two entries make a bucket the size of a cache line:

    lanes 0-3   the key: the piece's bytes inverted and padded with zeros, which is unambiguous because no
                block holds 0xFF. A piece over `KEY_BYTES` has its hash and length here, after a zero byte.
    lanes 4-7   up to four ids, with a tag in the top byte of the last. A tag up to 4 is the number of
                unused lanes, so that four ids can be copied as they are.

More ids, and the bytes of a long piece, go to a ring that overwrites its oldest records.
"""

from typing import NamedTuple

from jittok.kernels.hashing import ODD_1, ODD_2, mix, same_bytes
from jittok.kernels.jit import I64, U8, U32, helper
from jittok.kernels.jit.primitives import (
    address_of,
    choose,
    copy,
    differing_bytes,
    load_word,
    prefetch,
    store_word,
    trailing_zeros,
    u8_at,
)

ENTRY_LANES = 8
BUCKET_LANES = 2 * ENTRY_LANES
KEY_BYTES = 15
INLINE_IDS = 4
LONGEST_PIECE = 256
"""Longer pieces hardly ever come again, and are not cached."""

IDS = 4
TAG = 7
IN_RING = 5
"""The tag of an entry whose lanes 4-5 hold a position in the ring, and lane 6 a number of ids."""
PENDING = 6
"""The tag of an entry that waits for the model. Lane 4 says which of the block's misses it is."""

HITS, MISSES, EVICTIONS, SIZE, RING_HEAD = range(5)


class Cache(NamedTuple):
    entries: U32
    """A power of two of buckets, all zero at first."""
    ring: U32
    ring_lanes: int
    """A power of two. Positions in the ring count on for ever, and are masked on use."""
    counters: I64
    key_masks: I64
    """For each length up to `KEY_BYTES`, two words with that many bytes set. Then two with only the last
    byte set, which give a longer piece a key that no entry has."""


@helper
def short_key(cache: Cache, data: U8, start: int, length: int) -> tuple[int, int]:
    masks = 2 * min(length, KEY_BYTES + 1)
    low = ~load_word(data, start) & cache.key_masks[masks]
    return low, ~load_word(data, start + 8) & cache.key_masks[masks + 1]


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
    low, high = short_key(cache, data, start, length)
    return choose(length > KEY_BYTES, hashed << 8 | 256, low), choose(length > KEY_BYTES, length, high)


@helper
def bucket_of(cache: Cache, low: int, high: int) -> int:
    return mix(low ^ ODD_1, high ^ ODD_2) & len(cache.entries) - BUCKET_LANES


@helper
def likely_entry(cache: Cache, bucket: int, low: int) -> int:
    """Where a key nearly always is, if it is cached."""
    return choose(load_word(cache.entries, bucket) == low, bucket, bucket + ENTRY_LANES)


@helper
def holds(cache: Cache, entry: int, low: int, high: int) -> bool:
    return (load_word(cache.entries, entry) ^ low) | (load_word(cache.entries, entry + 2) ^ high) == 0


@helper
def tag_of(cache: Cache, entry: int) -> int:
    return cache.entries[entry + TAG] >> 24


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
def prefetch_ring(cache: Cache, entry: int) -> None:
    lane = choose(
        tag_of(cache, entry) == IN_RING,
        load_word(cache.entries, entry + IDS) & cache.ring_lanes - 1,
        0,
    )
    prefetch(cache.ring, lane)
    prefetch(cache.ring, lane + 16)


@helper
def ids_in_ring(cache: Cache, entry: int, data: U8, start: int, length: int) -> int:
    """Where the ids of an `IN_RING` entry are, or -1 if they were overwritten or are another piece's."""
    position = load_word(cache.entries, entry + IDS)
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
        copy(cache.entries, entry + IDS, ids, first, INLINE_IDS)
        cache.entries[entry + TAG] = ids[first + INLINE_IDS - 1] & 0xFFFFFF | (INLINE_IDS - count) << 24
        return
    lanes = _key_lanes(length) + count
    if lanes > cache.ring_lanes:
        return
    position = cache.counters[RING_HEAD]
    if (position & cache.ring_lanes - 1) + lanes > cache.ring_lanes:
        position = (position | cache.ring_lanes - 1) + 1
    lane = position & cache.ring_lanes - 1
    if length > KEY_BYTES:
        copy(_ring_bytes(cache), 4 * lane, data, start, length)
    copy(cache.ring, lane + _key_lanes(length), ids, first, count)
    cache.counters[RING_HEAD] = position + lanes
    store_word(cache.entries, entry + IDS, position)
    cache.entries[entry + IDS + 2] = count
    cache.entries[entry + TAG] = IN_RING << 24


@helper
def _key_lanes(length: int) -> int:
    return length + 3 >> 2 if length > KEY_BYTES else 0


@helper
def _ring_bytes(cache: Cache) -> U8:
    return u8_at(address_of(cache.ring), 4 * len(cache.ring))
