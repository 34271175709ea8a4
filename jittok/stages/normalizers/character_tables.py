"""Build the tables of the character maps and of the Unicode normal forms."""

from functools import cache

import numpy as np

from jittok.kernels.jit import I32
from jittok.kernels.normalizers.character_map import LENGTH_BITS, CharacterTable
from jittok.kernels.normalizers.unicode_forms import CODE_POINT_BITS, COMPOSES_BACKWARD, UNSTABLE, FormTables
from jittok.stages.arrays import frozen
from jittok.unicode import normalization
from jittok.unicode.normalization import Expansions


def character_table(expansions: Expansions) -> CharacterTable:
    """Where a key is repeated, the last one holds. No string is longer than `LENGTH_MASK`."""
    keys, lengths, values = expansions
    entries = np.zeros(keys.max(initial=0) + 1, np.int32)
    entries[keys] = 1 + np.cumsum(lengths) - lengths << LENGTH_BITS | lengths
    ascii_keys = keys[keys < 0x7F].tolist() or [0x7F]
    return frozen(
        CharacterTable(entries, np.r_[0, values].astype(np.int32), min(ascii_keys), max(ascii_keys))
    )


def entries_of(table: CharacterTable, code_points: I32) -> I32:
    return table.entries.take(code_points, mode="clip") * (code_points < len(table.entries))


@cache
def form_tables(compatible: bool, composes: bool) -> FormTables:
    decompositions = normalization.decompositions(compatible)
    table = character_table(decompositions)
    properties = normalization.values("combining")
    properties[properties > 0] |= UNSTABLE
    properties[decompositions.keys] |= UNSTABLE
    if not composes:
        return frozen(FormTables(properties, table, np.empty(0, np.int64)))

    firsts, seconds, composites = normalization.compositions().astype(np.int64).T
    properties[seconds] |= UNSTABLE | COMPOSES_BACKWARD
    # A composite comes back from its decomposition, unless a part of it has a compatibility form.
    changed = np.zeros(len(properties), np.bool_)
    changed[decompositions.keys] = True
    changed[composites] = False
    while (newly := composites[(changed[firsts] | changed[seconds]) & ~changed[composites]]).size:
        changed[newly] = True
    properties[composites[~changed[composites]]] = 0
    pairs = np.sort((firsts << CODE_POINT_BITS | seconds) << CODE_POINT_BITS | composites)
    return frozen(FormTables(properties, table, pairs))
