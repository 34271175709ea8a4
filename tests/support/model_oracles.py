"""Each model in its slowest and most obvious form. They return tokens' spellings, and None for unknown."""

import itertools


def longest_matches(tokens, word, prefix=""):
    found = []
    while word:
        lead = prefix if found else ""
        length = max((n for n in range(1, len(word) + 1) if lead + word[:n] in tokens), default=0)
        if not length:
            return [None]
        found.append(lead + word[:length])
        word = word[length:]
    return found


def whole_word(tokens, word):
    return [word if word in tokens else None]


def merged_characters(merges, word):
    """Every character must be a token."""
    parts = list(word)
    while ranked := [(merges.index(p), n) for n, p in enumerate(itertools.pairwise(parts)) if p in merges]:
        _, place = min(ranked)
        parts[place : place + 2] = [parts[place] + parts[place + 1]]
    return parts


def best_total(scores, word):
    """The score of the best of all segmentations. Every character must be a token."""
    heads = [word[:n] for n in range(1, len(word) + 1) if word[:n] in scores]
    return max((scores[head] + best_total(scores, word[len(head) :]) for head in heads), default=0)
