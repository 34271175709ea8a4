"""The rules that turn one piece of text into ids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Bpe:
    """Byte-pair encoding: merge the adjacent pair of lowest rank, leftmost first, until none is left."""

    merges: NDArray[np.int32] | None
    """Rows of (left id, right id, merged id), by rank, with no pair twice. None is tiktoken's rule: any
    two tokens that spell a token merge, and the rank is that token's id."""

    ignore_merges: bool = False
    """Whether a piece that is a token becomes that token, whatever merging would make of it."""


Model = Bpe
