"""Seeded draws for the shuffle and the validation split.

They are SplitMix64, written out because NumPy does not promise the same stream in every release, and because
a worker must draw for the millionth document without drawing for those before it.
"""

import numpy as np
from numpy.typing import NDArray

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def draws(seed: int, start: int, stop: int) -> NDArray[np.float64]:
    """A number in [0, 1) for each place from `start` to `stop`."""
    state = np.arange(start + 1, stop + 1, dtype=np.uint64) * _GAMMA + np.uint64(seed)
    state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((state ^ state >> 31) >> 11) * 2.0**-53)


def shuffled_order(seed: int, count: int) -> list[int]:
    order: list[int] = draws(seed | 1 << 63, 0, count).argsort(kind="stable").tolist()
    return order
