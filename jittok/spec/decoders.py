"""The steps that turn the spellings of tokens back into text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ByteLevelDecoder:
    """Join the bytes that the tokens spell in the byte alphabet."""


Decoder = ByteLevelDecoder
