"""A quick test of whether a conversation's text could spell a special token in the template's output.

A template may join, cut and change the case of what it is given, so the test asks for far less than a whole
token. A wrong yes costs only a slower run.
"""

from collections.abc import Collection


class Suspicion:
    def __init__(self, tokens: Collection[str], literals: Collection[str], may_be_normalized: bool) -> None:
        """`tokens` are those that must stay text, and `literals` are the template's own strings."""
        signs = {frozenset(each for each in token if not each.isalnum()) for token in tokens}
        self._signs = [each for each in signs if not any(other < each for other in signs)]
        self._only_ascii = may_be_normalized
        self._longest = max(map(len, tokens), default=0)
        self._firsts = {token[0] for token in tokens}

        # A token may also be part the template's and part a message's.
        starts = {token[:size] for token in tokens for size in range(1, len(token))}
        ends = {token[size:] for token in tokens for size in range(1, len(token))}
        sizes = range(1, self._longest)
        opened = {literal[-size:] for literal in literals for size in sizes} & starts
        rests = {token[len(start) :] for start in opened for token in tokens if token.startswith(start)}
        self._rests = {rest[:size].lower() for rest in rests for size in (1, 2, 3)}
        self._short_rests = tuple(rest.lower() for rest in rests if len(rest) < 3)
        self._closes = any(literal[:size] in ends for literal in literals for size in sizes)

    def is_raised_by(self, texts: list[str]) -> bool:
        joined = "".join(texts)
        for signs in self._signs:
            if all(sign in joined for sign in signs):
                return True
        if self._only_ascii and not joined.isascii():
            return True
        if self._rests:
            for text in texts:
                head = text.lstrip()[:3].lower()
                if head in self._rests or head.startswith(self._short_rests):
                    return True
        firsts = [first for first in self._firsts if first in joined] if self._closes else ()
        return any(first in text.rstrip()[-self._longest :] for first in firsts for text in texts)
