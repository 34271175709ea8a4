"""The first and the last safe cut of some UTF-8, which may start and end inside a character."""

from jittok.kernels.jit import I64, U8, kernel
from jittok.kernels.jit.primitives import address_of
from jittok.kernels.text.cuts import CutTable, next_cut
from jittok.kernels.text.parts import UTF8

_MARGIN = 4
"""`next_cut` reads a whole character on each side of a cut."""


@kernel
def find_outer_cuts(table: CutTable, data: U8, cuts: I64) -> int:
    """Write both to `cuts` and return 1, or return 0 if there is none. No byte is visited twice."""
    address = address_of(data)
    first = next_cut(table, address, len(data), UTF8, _MARGIN)
    if first == len(data):
        return 0
    last = len(data) - _MARGIN - 1
    while last > first and next_cut(table, address, last + _MARGIN + 1, UTF8, last) != last:
        last -= 1
    cuts[0], cuts[1] = first, last
    return 1
