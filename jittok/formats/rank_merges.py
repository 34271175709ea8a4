"""The list of merges that does what a rule of "merge whatever spells the best token" does.

Where a stretch of text has become two tokens, no merge crossed its ends, so the merges inside it were those
of that stretch alone. A token can therefore be made from only one pair, in any text: the last two parts when
its own symbols are merged. Those pairs, in the order of their tokens' ranks, give the same ids as the rule.
"""

from collections.abc import Mapping
from math import inf

from jittok.errors import UnsupportedError

WORK_LIMIT = 1 << 28
"""The most that the squares of the tokens' lengths may sum to. Published vocabularies reach a tenth of it."""


def last_pairs(ranks: Mapping[str, float]) -> dict[str, tuple[str, str]]:
    """The pair that makes each token. Single characters, and tokens that no merging reaches, are left out."""
    if sum(len(token) ** 2 for token in ranks) > WORK_LIMIT:
        raise UnsupportedError("its tokens are too long to work out their merges")
    pairs = {}
    for token in ranks:
        parts = list(token)
        joined = [ranks.get(token[index : index + 2], inf) for index in range(len(token) - 1)]
        while len(parts) > 2 and (best := min(joined)) < inf:
            index = joined.index(best)
            parts[index] += parts.pop(index + 1)
            del joined[index]
            if index:
                joined[index - 1] = ranks.get(parts[index - 1] + parts[index], inf)
            if index < len(joined):
                joined[index] = ranks.get(parts[index] + parts[index + 1], inf)
        if len(parts) == 2:
            pairs[token] = parts[0], parts[1]
    return pairs
