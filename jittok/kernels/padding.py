"""Write the rows of a model's 2-D inputs, as runs of one value or of copied values."""

from jittok.kernels.jit import I64, U32, kernel
from jittok.kernels.jit.primitives import copy


@kernel
def fill_runs(values: I64, texts: I64, first_lengths: I64, second_lengths: I64, width: int, out: I64) -> int:
    """Give each slot of each row its value, in an array of zeros.

    `texts` says what a slot is: 0 or 1 for that text, -1 for one token, and -2 for the padding.
    """
    tokens = 0
    for slot in range(len(texts)):
        tokens += texts[slot] == -1
    at = 0
    for row in range(len(first_lengths)):
        first, second = first_lengths[row], second_lengths[row]
        for slot in range(len(texts)):
            text, value = texts[slot], values[slot]
            length = first if text == 0 else second if text == 1 else 1
            if text == -2:
                length = width - tokens - first - second
            if value:
                for cell in range(at, at + length):
                    out[cell] = value
            at += length
    return at


@kernel
def copy_id_runs(ids: U32, starts: I64, lengths: I64, targets: I64, out: I64) -> int:
    for run in range(len(starts)):
        start, target = starts[run], targets[run]
        for index in range(lengths[run]):
            out[target + index] = ids[start + index]
    return 0


@kernel
def copy_runs(source: I64, starts: I64, lengths: I64, targets: I64, out: I64) -> int:
    for run in range(len(starts)):
        copy(out, targets[run], source, starts[run], lengths[run])
    return 0
