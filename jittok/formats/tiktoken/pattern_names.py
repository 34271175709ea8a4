"""The names that may stand for a split pattern, such as `"cl100k_base"`."""

import re

from jittok.errors import InvalidValueError
from jittok.formats.tiktoken.known_ranks import BY_SHA256, OPENAI, TEKKEN_PATTERN
from jittok.spec.pre_tokenizers import GPT2_PATTERN
from jittok.warning import warn

PATTERNS = {
    "gpt2": GPT2_PATTERN,
    **{encoding.name: encoding.pattern for encoding in [*OPENAI.values(), *BY_SHA256.values()]},
    "tekken": TEKKEN_PATTERN,
}
_MEANT = {"p50k": "p50k_base", "r50k": "r50k_base", "gpt4": "cl100k_base", "gpt4o": "o200k_base"}
"""Words for which the nearest spelling is no name, or another tokenizer's."""
_LIKE_A_NAME = re.compile(r"\s*[A-Za-z][\w./ -]+\s*", re.ASCII)


def pattern_of(given: str) -> str:
    """A word that is no name stays a regular expression, with a warning. A misspelled name is an error."""
    if given in PATTERNS:
        return PATTERNS[given]
    if _LIKE_A_NAME.fullmatch(given):
        from difflib import get_close_matches

        problem = f"pattern={given!r:.80} is not one of the known names, which are {', '.join(PATTERNS)}."
        word = given.strip().lower()
        meant = _MEANT.get(word.replace("-", ""))
        for close in [meant] if meant else get_close_matches(word, PATTERNS, 1, 0.65):
            raise InvalidValueError(f"{problem} Did you mean {close!r}? A literal word goes in (?:...).")
        warn(
            f"{problem} It is taken as a regular expression, which matches only that word. If that is meant, "
            "put it in (?:...)."
        )
    return given
