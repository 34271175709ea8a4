"""BPE in plain Python, for what needs its steps or has no tables: explanations, edits and conversions."""

from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush
from itertools import pairwise
from typing import AnyStr, TypeVar

Rank = TypeVar("Rank", bound=float)


def merge(
    symbols: Sequence[AnyStr],
    rank_of: Callable[[AnyStr, AnyStr], Rank | None],
    made_by: Callable[[Rank], AnyStr] | None = None,
) -> tuple[list[AnyStr], list[tuple[Rank, int, AnyStr, AnyStr, AnyStr]]]:
    """Merge the pair of lowest rank, leftmost first, until none is left. It takes O(n log n).

    A pair becomes what it spells, unless `made_by` says what its rank makes. Return the tokens, and for
    each merge its rank, the symbol at which it starts, its two halves and its result.
    """
    tokens: list[AnyStr | None] = list(symbols)
    tokens.append(None)  # It stands after the last symbol and, at -1, before the first.
    after, before = list(range(1, len(tokens))), list(range(-1, len(tokens)))
    heap = [
        (rank, start, left, right)
        for start, (left, right) in enumerate(pairwise(symbols))
        if (rank := rank_of(left, right)) is not None
    ]
    heapify(heap)
    steps = []
    while heap:
        rank, start, left, right = heappop(heap)
        if tokens[start] != left or tokens[middle := after[start]] != right:
            continue
        token = made_by(rank) if made_by else left + right
        steps.append((rank, start, left, right, token))
        end = after[start] = after[middle]
        tokens[start], tokens[middle], before[end] = token, None, start
        if (other := tokens[before[start]]) is not None and (rank := rank_of(other, token)) is not None:
            heappush(heap, (rank, before[start], other, token))
        if (other := tokens[end]) is not None and (rank := rank_of(token, other)) is not None:
            heappush(heap, (rank, start, token, other))
    return [token for token in tokens if token is not None], steps


def last_pair(token: str, rank_of: Callable[[str, str], float | None]) -> tuple[str, str] | None:
    """The two halves whose merge completes a token, if its characters ever come to that."""
    tokens, steps = merge(token, rank_of)
    return steps[-1][2:4] if steps and len(tokens) == 1 else None
