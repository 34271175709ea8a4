"""BPE training the slow, obvious way: count every pair again before each merge."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import regex

SAMPLE = (
    (Path(__file__).parents[2] / "benches/sample/documents.txt").read_text("utf-8").split("<|endoftext|>")
)


def naive_merges(pieces, first, count):
    """`pieces` maps tuples of symbols to their counts."""
    merges = []
    for symbol in range(first, first + count):
        counts = Counter()
        for piece, weight in pieces.items():
            for pair in pairwise(piece):
                counts[pair] += weight
        if not counts:
            break
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        pieces = {_merged(piece, best, symbol): weight for piece, weight in pieces.items()}
        merges.append([*best, symbol])
    return merges


def naive_tokens(texts, pattern, count):
    pieces = Counter(tuple(piece.encode()) for text in texts for piece in regex.findall(pattern, text))
    tokens = [bytes([byte]) for byte in range(256)]
    for left, right, _ in naive_merges(pieces, 256, count):
        tokens.append(tokens[left] + tokens[right])
    return tokens


def _merged(piece, pair, symbol):
    result = []
    for item in piece:
        if result and (result[-1], item) == pair:
            result[-1] = symbol
        else:
            result.append(item)
    return tuple(result)
