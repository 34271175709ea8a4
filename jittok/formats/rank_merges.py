"""The list of merges that does what a rule of "merge whatever spells the best token" does.

Where some text has become two tokens, no merge crossed its ends, so the merges inside it were those of that
text alone. A token can therefore be made from only one pair, in any text: the last two halves when its own
symbols are merged. Those pairs, in the order of their tokens' ranks, give the same ids as the rule.
"""

from collections.abc import Mapping

from jittok.errors import UnsupportedError
from jittok.reference import last_pair

WORK_LIMIT = 1 << 28
"""The most that the squares of the tokens' lengths may sum to. Published vocabularies reach a tenth of it."""


def last_pairs(ranks: Mapping[str, float]) -> dict[str, tuple[str, str]]:
    """The pair that makes each token. Single characters, and tokens that no merging reaches, are left out."""
    if sum(len(token) ** 2 for token in ranks) > WORK_LIMIT:
        raise UnsupportedError("its tokens are too long to work out their merges")

    def rank_of(left: str, right: str) -> float | None:
        return ranks.get(left + right)

    return {token: pair for token in ranks if (pair := last_pair(token, rank_of))}
