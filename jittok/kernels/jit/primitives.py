"""What kernels need and Python cannot say: wide loads, vector compares, bit tricks and raw addresses.

These are declarations. `lowering` and `vector_lowering` have the instructions, in portable LLVM.
Indices and counts are in elements of the array that they follow.
"""

from jittok.kernels.jit.calls import Step, primitive
from jittok.kernels.jit.frames import I64, U8, U16, U32, AnyArray

KEY_FACTORS = (0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3)


@primitive
def load_word(array: AnyArray, index: int) -> int:
    """The eight bytes at `index`, as a little-endian integer."""


@primitive
def store_word(array: AnyArray, index: int, word: int) -> None:
    """Write eight bytes at `index`."""


@primitive
def copy(target: AnyArray, at: int, source: AnyArray, start: int, count: int) -> None:
    """Copy `count` elements between arrays of one type. A constant count becomes a few vector moves."""


@primitive
def prefetch(array: AnyArray, index: int) -> None:
    """Start to bring an element into the processor's cache."""


@primitive
def bytes_between(array: U8, index: int, low: int, high: int) -> int:
    """A mask of the 64 bytes from `index` on: bit i is set if `low <= array[index + i] <= high`."""


@primitive
def differing_bytes(array: U8, index: int, other: U8, other_index: int) -> int:
    """A mask of the places among the next 64 at which two arrays differ."""


@primitive
def narrow_32(target: U8, at: int, units: AnyArray, start: int) -> int:
    """Write the low bytes of 32 code units, and return a mask of the units that are not ASCII."""


@primitive
def allowed_pairs(array: U8, index: int, ranges: U32) -> int:
    """A mask of the 64 bytes from `index` on: bit i is set if byte i may follow byte i - 1. Bit 0 never is.

    `ranges` has eight rows: the lowest byte of a range, the highest less the lowest, the bits that its bytes
    have on the left of a pair, and those on the right. A pair needs a bit in common. Later rows win.
    Each of those bytes is stored four times, which makes it cheaper to spread over a vector.
    """


@primitive
def can_pack_bytes() -> bool:
    """Whether the processor packs chosen bytes in one instruction. If not, the next two work but are slow."""


@primitive
def pack_positions(target: U32, at: int, base: int, mask: int) -> None:
    """Write 32 entries, which start with `base` plus the position of each of the mask's lowest set bits."""


@primitive
def pack_utf8(target: U8, at: int, units: AnyArray, start: int) -> int:
    """Write 64 bytes that start with the UTF-8 of 16 code units. Return its length, or 0 for a surrogate."""


@primitive
def hash_four(keys: I64, at: int, data: U8, starts: U32, ends: U32, first: int, shift: int) -> None:
    """For four ranges of `data` from `first` on, write a key and a bucket each.

    A key is the range's first 16 bytes, inverted and padded with zeros. The keys take eight words. The next
    eight hold, at every other one, `low * KEY_FACTORS[0] + high * KEY_FACTORS[1] >> shift & -16`.
    """


@primitive
def probe_four(target: U32, at: int, entries: U32, keys: I64, first: int) -> int:
    """Look up what `hash_four` wrote at `first`, in buckets of two entries, each a key and four values.

    Write 16 entries that start with the values found that are not negative. Bits 0 to 15 of the result say
    which those are, four to a key. Bit `16 + 4 * k` is set if key k is absent or its first value is below -1.
    """


@primitive
def minimum_of_64(array: U32, index: int) -> int:
    """The least of the 64 elements from `index` on."""


@primitive
def trailing_zeros(mask: int) -> int:
    """The position of the lowest set bit, or 64."""


@primitive
def leading_zeros(mask: int) -> int:
    """63 less the position of the highest set bit, or 64."""


@primitive
def population(mask: int) -> int:
    """The number of set bits."""


@primitive
def without_lowest(mask: int) -> int:
    """`mask & (mask - 1)`, which as signed arithmetic would be undefined for the top bit."""


@primitive
def shift_right(mask: int, count: int) -> int:
    """`mask >> count` with zeros coming in from the left."""


@primitive
def high_product(left: int, right: int) -> int:
    """The upper half of the unsigned 128-bit product. `high_product(hash, n)` is in `range(n)`."""


@primitive
def choose(condition: bool, if_true: int, if_false: int) -> int:
    """A conditional that stays free of branches, for a condition that cannot be predicted."""


@primitive
def rarely(condition: bool) -> bool:
    """The condition, with a hint to keep registers and straight-line code for the other case."""


@primitive
def address_of(array: AnyArray) -> int:
    """The address of the first element."""


@primitive
def u8_at(address: int, length: int) -> U8:
    """Someone else's memory, as an array."""


@primitive
def u16_at(address: int, length: int) -> U16:
    """Someone else's memory, as an array."""


@primitive
def u32_at(address: int, length: int) -> U32:
    """Someone else's memory, as an array."""


@primitive
def i64_at(address: int, length: int) -> I64:
    """Someone else's memory, as an array."""


@primitive
def run(step: Step | int) -> int:
    """Run a bound kernel, and return its result."""
