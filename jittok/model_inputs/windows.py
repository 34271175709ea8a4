"""Which tokens of each text go into each row, by the rules of tokenizers."""

from typing import NamedTuple

import numpy as np

from jittok.errors import InvalidValueError
from jittok.kernels.jit import I64
from jittok.model_inputs.settings import Truncation


class Windows(NamedTuple):
    """An entry for each row of the output. The lists have an array for the first text and for the second."""

    samples: I64
    """The row of the input."""
    numbers: list[I64]
    """0 for the window that truncation keeps, and from 1 for those that overflow."""
    starts: list[I64]
    """Counted in tokens from the start of the text."""
    lengths: list[I64]


def kept_lengths(lengths: list[I64], template_size: int, is_pair: bool, truncation: Truncation) -> list[I64]:
    """How many tokens of each text fit in a row."""
    first, second = lengths
    max_length, strategy = truncation.max_length, truncation.strategy
    budget = max_length - template_size
    if budget < 0:
        raise InvalidValueError(
            f"max_length is {max_length}, and the template alone takes {template_size} tokens. "
            "Raise it, or pass add_special_tokens=False."
        )
    too_long = first + second > budget
    if not too_long.any():
        return lengths
    if strategy == "longest_first" or (strategy and budget == 0):
        # The shorter text gets up to half. Of two equal texts, the second gets the odd token.
        shorter = np.minimum(np.minimum(first, second), budget // 2)
        share = np.where(first > second, budget - shorter, shorter)
        return [np.where(too_long, share, first), np.where(too_long, budget - share, second)]
    if strategy is None or (strategy == "only_second" and not is_pair):
        row = too_long.argmax()
        cause = 'truncation="only_second" has no pairs to cut' if strategy else "truncation is off"
        raise InvalidValueError(
            f"Row {row} has {first[row] + second[row] + template_size} tokens, max_length is {max_length}, "
            f"and {cause}. Raise max_length, or pass truncation=True."
        )
    whole = second if strategy == "only_first" else first
    if (no_room := too_long & (whole >= budget)).any():
        row = no_room.argmax()
        raise InvalidValueError(
            f'In row {row}, the text that truncation="{strategy}" leaves whole takes '
            f"{whole[row] + template_size} tokens with the template, so none of the other fits in "
            f'max_length={max_length}. Raise it, or pass truncation="longest_first".'
        )
    if strategy == "only_first":
        return [np.minimum(first, budget - second), second]
    return [first, np.minimum(second, budget - first)]


def window_counts(lengths: I64, kept: I64, truncation: Truncation) -> I64:
    """How many windows each text needs."""
    if not truncation.overflows:
        return np.ones_like(lengths)
    steps = kept - truncation.stride
    if (stuck := (kept < lengths) & (steps <= 0)).any():
        row = stuck.argmax()
        raise InvalidValueError(
            f"In row {row}, a window has room for {kept[row]} tokens of its text, and must have more than "
            f"stride={truncation.stride} to move on. Raise max_length, or lower stride."
        )
    return 1 - (kept - lengths) // np.maximum(steps, 1)


def windows(
    lengths: list[I64], kept: list[I64], counts: list[I64], leading: int, truncation: Truncation
) -> Windows:
    """Every window of one text with every window of the other. `leading` is first in the template."""
    totals = counts[0] * counts[1]
    samples = np.repeat(np.arange(len(totals)), totals)
    if len(samples) == len(totals):
        zeros = np.zeros_like(samples)
        starts = [length - size for length, size in zip(lengths, kept, strict=True)]
        return Windows(samples, [zeros, zeros], starts if truncation.cuts_left else [zeros, zeros], kept)

    # The order of tokenizers: (0, 0), then each (i, j) with i > 0, and last each (0, j) with j > 0.
    place = np.arange(len(samples)) - (np.cumsum(totals) - totals)[samples]
    inner, total = counts[1 - leading][samples], totals[samples]
    cell = np.where(place > total - inner, place - (total - inner), (place + inner - 1) * (place > 0))
    numbers = list(np.divmod(cell, inner))[:: -1 if leading else 1]
    found = Windows(samples, numbers, [], [])
    for text in range(2):
        length, size = lengths[text][samples], kept[text][samples]
        skipped = numbers[text] * (size - truncation.stride)
        size = np.minimum(size, length - skipped)
        found.starts.append(length - skipped - size if truncation.cuts_left else skipped)
        found.lengths.append(size)
    return found
