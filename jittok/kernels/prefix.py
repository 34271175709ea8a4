"""Put a prefix before each segment that starts something."""

from jittok.kernels.block import DONE, FIRST_MARKER, FULL, ROW_END, Text, width_at
from jittok.kernels.hashing import same_bytes
from jittok.kernels.jit import U8, kernel
from jittok.kernels.jit.primitives import bytes_between, copy, trailing_zeros


@kernel
def add_prefix(prefix: U8, length: int, source: Text, target: Text) -> int:
    """An empty segment gets none, and nor does one that has it already. `prefix` is padded."""
    data = source.data
    start = at = 0
    while start < source.size[0]:
        marker = start
        while data[marker] < FIRST_MARKER:
            marker += trailing_zeros(bytes_between(data, marker, FIRST_MARKER, 0xFF))
        end = marker + width_at(data, marker)
        if at + end - start + length > target.capacity:
            return FULL
        copy(target.data, at, data, start, end - start)
        at += end - start
        starts = data[marker] != ROW_END and data[end] < FIRST_MARKER
        if starts and not same_bytes(data, end, prefix, 0, length):
            copy(target.data, at, prefix, 0, length)
            at += length
        start = end
    target.size[0] = at
    return DONE
