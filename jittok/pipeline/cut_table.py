"""Ask the stages of a pipeline where text may be cut, and put their answers into a table."""

import string
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jittok.kernels.cuts import (
    APOSTROPHE,
    ASCII_GROUPS,
    DIGIT,
    LAST_CODE_POINT,
    LETTER,
    NEWLINE,
    PUNCTUATION,
    SPACE,
    WIDE_PUNCTUATION,
    CutTable,
)
from jittok.kernels.jit import I32
from jittok.pipeline.stage import Cuts, Stage

_ASCII_MEMBERS = {
    LETTER: string.ascii_letters,
    DIGIT: string.digits,
    SPACE: " ",
    NEWLINE: "\n\r",
    APOSTROPHE: "'",
    PUNCTUATION: string.punctuation.replace("'", ""),
}
_WIDE_CANDIDATES = (
    "\u201c\u201d\u2014\u3001\u3002\u300a\u300b\u300c\u300d\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
)
"""Quotes, the dash and the commonest marks of Chinese and Japanese, whose text has no spaces to cut at."""
_TYPICAL_IDEOGRAPH = "\u7684"


def cut_table(stages: Sequence[Stage]) -> CutTable:
    wide = _code_points(_WIDE_CANDIDATES)
    members = {group: _code_points(characters) for group, characters in _ASCII_MEMBERS.items()}
    members[WIDE_PUNCTUATION] = wide[_are_safe(stages, _code_points(_TYPICAL_IDEOGRAPH), wide)[0]]

    precedes, groups = np.zeros((2, LAST_CODE_POINT + 1), np.uint8)
    for group, rights in members.items():
        groups[rights] = 1 << group
        lefts = np.r_[:128] if group in (LETTER, DIGIT) else np.r_[:0xD800, 0xE000:LAST_CODE_POINT]
        for some_rights in np.array_split(rights, len(rights) // 4 + 1):  # Each round leaves fewer to ask.
            lefts = lefts[_are_safe(stages, lefts.astype(np.int32), some_rights).all(axis=1)]
        precedes[lefts] |= 1 << group

    ascii_pairs = np.zeros((ASCII_GROUPS, ASCII_GROUPS), np.int64)
    for left in range(ASCII_GROUPS):
        followers = np.bitwise_and.reduce(precedes[members[left]])
        ascii_pairs[:, left] = -(int(followers) >> np.arange(ASCII_GROUPS) & 1)
    return CutTable(precedes, groups, ascii_pairs.ravel())


def finds_words(table: CutTable) -> bool:
    """Whether the cuts come often enough in ordinary text for what lies between them to be worth caching."""
    pairs = table.ascii_pairs.reshape(ASCII_GROUPS, ASCII_GROUPS)
    return bool(pairs[SPACE, LETTER] or pairs[LETTER, SPACE])


def _code_points(characters: str) -> I32:
    return np.array([ord(character) for character in characters], np.int32)


def _are_safe(stages: Sequence[Stage], lefts: I32, rights: I32) -> NDArray[np.bool_]:
    """A row for each left character, and a column for each right one."""
    left, right = np.repeat(lefts, len(rights)), np.tile(rights, len(lefts))
    cuts = Cuts(left, right, undecided=np.ones(len(left), np.bool_), safe=np.zeros(len(left), np.bool_))
    for stage in stages:
        if cuts.undecided.any():
            cuts = stage.judge(cuts)
    return cuts.verdicts().reshape(len(lefts), len(rights))
