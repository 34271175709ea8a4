"""The tables by which the kernels tell the ends of sentences, lines, words and characters."""

from functools import cache

import numpy as np

from jittok.kernels.chunking import boundaries
from jittok.kernels.jit import U16
from jittok.unicode.classes import ranges
from jittok.unicode.graphemes import cluster_moves
from jittok.unicode.normalization import values

_ABBREVIATIONS = "Mr Mrs Ms Dr Prof St Mt Jr Sr Gen Capt Col Lt Sgt Rev Fig Eq Vol vs cf al pp approx"
_BY_PROPERTY = {
    boundaries.SPACE: ["White_Space"],
    boundaries.TERMINAL: ["Sentence_Terminal"],
    boundaries.CLOSER: ["Pe", "Pf"],
    boundaries.OPENER: ["Ps", "Pi"],
    boundaries.PUNCTUATION: ["P"],
    boundaries.LOWER: ["Ll"],
    boundaries.UNSPACED: ["Han", "Hiragana", "Katakana"],
    boundaries.FLAG_HALF: ["Regional_Indicator"],
}
_LISTED = {
    boundaries.LINE_BREAK: "\n\v\f\r\x85\u2028\u2029",
    boundaries.TERMINAL: "\u2026",
    boundaries.CLOSER: "\"'*_",
    boundaries.WIDE: "\u3001\u3002\uff01\uff0c\uff0e\uff1a\uff1b\uff1f\uff61\uff64",
}


def new_source(special_tokens: frozenset[str]) -> boundaries.Source:
    abbreviations = [int.from_bytes(word.encode(), "little") for word in _ABBREVIATIONS.split()]
    spelled = [code for token in special_tokens for code in (*map(ord, token), -1)]
    return boundaries.Source(
        np.zeros(boundaries.TRIMS + 1, np.int64),
        _classes(),
        cluster_moves().ravel(),
        np.array(abbreviations, np.int64),
        np.array([-1, *spelled], np.int32),
    )


@cache
def _classes() -> U16:
    classes = values("graphemes").astype(np.uint16)
    for bit, names in _BY_PROPERTY.items():
        for start, end in np.concatenate([ranges(name) for name in names]).tolist():
            classes[start:end] |= bit
    for bit, characters in _LISTED.items():
        classes[list(map(ord, characters))] |= bit
    return classes
