"""BPE in plain Python, against a scan of every pair."""

import itertools
import random

from jittok import reference


def scanned(symbols, ranks):
    symbols = list(symbols)
    while found := [
        (ranks[a + b], n) for n, (a, b) in enumerate(itertools.pairwise(symbols)) if a + b in ranks
    ]:
        place = min(found)[1]
        symbols[place] += symbols.pop(place + 1)
    return symbols


def test_merging_with_tied_ranks():
    rng = random.Random(0)
    for _ in range(1000):
        ranks = {"".join(rng.choices("ab", k=rng.randint(2, 5))): rng.randrange(6) for _ in range(15)}
        text = "".join(rng.choices("ab", k=rng.randrange(12)))

        def rank_of(left, right, ranks=ranks):
            return ranks.get(left + right)

        expected = scanned(text, ranks)
        assert reference.merge(text, rank_of)[0] == expected
        halves = scanned(text, {token: rank for token, rank in ranks.items() if token != text})
        is_made = len(expected) == 1 < len(text)
        assert reference.last_pair(text, rank_of) == (tuple(halves) if is_made else None)
