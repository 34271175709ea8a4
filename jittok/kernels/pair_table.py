"""The merge-rank hash table: from a pair of ids to a rank and a merged id.

It is a cuckoo table, so a look-up reads two slots and has no branch to mispredict.
"""

from typing import NamedTuple

from jittok.kernels.hashing import ODD_1, ODD_2, mix
from jittok.kernels.jit import I64, helper, kernel
from jittok.kernels.jit.primitives import choose, high_product

ID_BITS = 24
ID_MASK = (1 << ID_BITS) - 1
PLACE_BITS = 6
"""A value is `(rank << PLACE_BITS) << ID_BITS | merged_id`, with room for a place after the rank."""
NO_PRIORITY = 0xFFFFFFFF
NO_MERGE = NO_PRIORITY << ID_BITS
EMPTY = -1
_MOST_MOVES = 500


class PairTable(NamedTuple):
    slots: I64
    """Two words for each slot: `left << ID_BITS | right`, or `EMPTY`, and its value."""


@helper
def slots_of(table: PairTable, pair: int) -> tuple[int, int]:
    count = len(table.slots) >> 1
    hashed = mix(pair ^ len(table.slots) << 32, ODD_1) * ODD_2
    return 2 * high_product(hashed, count), 2 * high_product(hashed << 32, count)


@helper
def value_in(table: PairTable, pair: int, first: int, second: int) -> int:
    slot = choose(table.slots[first] == pair, first, second)
    return choose(table.slots[slot] == pair, table.slots[slot + 1], NO_MERGE)


@kernel
def insert_pairs(table: PairTable, pairs: I64, values: I64) -> int:
    """Insert new pairs. Return 0 if one found no place: the table is then spoilt, and needs another size."""
    for index in range(len(pairs)):
        pair, value = pairs[index], values[index]
        slot = -1
        for _ in range(_MOST_MOVES):
            first, second = slots_of(table, pair)
            slot = second if slot == first else first
            table.slots[slot], pair = pair, table.slots[slot]
            table.slots[slot + 1], value = value, table.slots[slot + 1]
            if pair == EMPTY:
                break
        if pair != EMPTY:
            return 0
    return 1
