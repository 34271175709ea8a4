"""Unigram training the slow, obvious way: list every substring, and every way to cut a word."""

import math
from collections import Counter, defaultdict

LONGEST = 16


def naive_substrings(words, short):
    """`words` maps strings to their counts, and so does the result, in lexicographic order."""
    counts, followers = Counter(), defaultdict(set)
    for word, count in words.items():
        for start in range(len(word)):
            for end in range(start + 1, min(start + LONGEST, len(word)) + 1):
                counts[word[start:end]] += count
                followers[word[start:end]].add(word[end : end + 1])

    def is_seed(text):
        can_stop = len(text) == LONGEST or len(followers[text]) > 1 or "" in followers[text]
        return len(text) <= short or (counts[text] > 1 and can_stop)

    return {text: counts[text] for text in sorted(counts) if is_seed(text)}


def cuts(word, tokens):
    """Every way to spell a word, those that start with longer tokens first."""
    if not word:
        yield []
    for end in range(len(word), 0, -1):
        if word[:end] in tokens:
            yield from ([word[:end], *rest] for rest in cuts(word[end:], tokens))


def naive_uses(words, probabilities):
    uses = dict.fromkeys(probabilities, 0.0)
    for word, count in words.items():
        ways = [(way, math.prod(map(probabilities.get, way))) for way in cuts(word, probabilities)]
        total = sum(probability for _, probability in ways)
        for way, probability in ways:
            for token in way:
                uses[token] += count * probability / total
    return uses


def naive_replacement(token, probabilities):
    if len(token) == 1:
        return 1.0
    others = [way for way in cuts(token, probabilities) if way != [token]]
    best = max(others, key=lambda way: math.prod(map(probabilities.get, way)))
    return math.prod(probabilities[part] + probabilities[token] for part in best)


def naive_unigram(words, size):
    """Tokens and their log probabilities, for words that have more than `size` seeds."""

    def probabilities_of(uses):
        weights = {token: n - 0.5 if n > 1 else max(n * n / 2, 1e-3) for token, n in uses.items()}
        return {token: weight / sum(weights.values()) for token, weight in weights.items()}

    def estimated(uses):
        return naive_uses(words, probabilities_of(uses))

    def best(uses, merits, count):
        kept = sorted(uses, key=lambda token: (len(token) > 1, -merits[token], token))[:count]
        return {token: uses[token] for token in kept}

    uses = {text: count * len(text) for text, count in naive_substrings(words, 1).items()}
    uses = estimated(best(uses, uses, 4 * size))
    while len(uses) > size:
        uses = estimated(uses)
        odds = {token: probability / 128 for token, probability in probabilities_of(uses).items()}
        losses = {
            token: n * math.log(odds[token] / naive_replacement(token, odds)) for token, n in uses.items()
        }
        uses = best(uses, losses, max(size, min(len(uses) * 3 // 4, sum(n >= 0.5 for n in uses.values()))))
    uses = {token: max(n, 0.5) for token, n in estimated(estimated(uses)).items()}
    return {token: math.log(n / sum(uses.values())) for token, n in uses.items()}
