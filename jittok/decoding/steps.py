"""The decoders of tokenizers, step by step in plain Python.

Tables are folded from these, and a chain that cannot be folded runs here. Unless `repairs` is set, a byte of
broken UTF-8 travels through the steps as Python's surrogate escape.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from jittok.patterns.parser import parse
from jittok.patterns.search import Search
from jittok.spec import decoders
from jittok.spec.byte_alphabet import CODE_POINTS
from jittok.spec.decoders import Decoder
from jittok.spec.pre_tokenizers import Pattern

TokenStep = (
    decoders.WordPieceDecoder
    | decoders.MetaspaceDecoder
    | decoders.BpeDecoder
    | decoders.ReplaceDecoder
    | decoders.StripDecoder
)
"""The steps that make one token of each, knowing only whether it is the first or the last."""

_BYTE_TOKEN = r"<0x([0-9A-Fa-f+][0-9A-Fa-f])>"  # Rust's integers may start with a plus sign.
_BYTES = {chr(code_point): byte for byte, code_point in enumerate(CODE_POINTS.tolist())}
CLEANUP = (
    *((" " + mark, mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((" " + ending, ending) for ending in ("'s", "'ve", "'re")),
)


def decode_tokens(steps: Sequence[Decoder] | None, tokens: list[str], repairs: bool) -> bytes:
    for step in steps or ():
        tokens = run_step(step, tokens, repairs)
    return _raw((" " if steps is None else "").join(tokens))


def bytes_in_middle(steps: Sequence[Decoder], token: str) -> bytes:
    """What a token adds to a text that goes on at both sides of it."""
    joined = False
    for step in steps:
        if isinstance(step, decoders.RestartingDecoder):
            token = token.replace(step.replacement, " ")
        elif not isinstance(step, TokenStep):
            token = "".join(run_step(step, [token], repairs=False))
            joined |= isinstance(step, decoders.FuseDecoder | decoders.ByteLevelDecoder)
        elif not (joined and (isinstance(step, decoders.StripDecoder) or step == decoders.TRIM)):
            [token] = respell(step, [token], first=joined, last=joined)
    return _raw(token)


def byte_of(token: str) -> int | None:
    """The byte that a token such as `<0x41>` stands for."""
    match = re.fullmatch(_BYTE_TOKEN, token) if token.startswith("<0x") else None
    return int(match[1], 16) if match else None


def respell(step: TokenStep, tokens: list[str], *, first: bool, last: bool) -> list[str]:
    """What each of the tokens would become at one kind of place in a text."""
    match step:
        case decoders.WordPieceDecoder(prefix, cleanup):
            if not first:
                tokens = [
                    token[len(prefix) :] if token.startswith(prefix) else " " + token for token in tokens
                ]
            return _cleaned(tokens) if cleanup else tokens
        case decoders.MetaspaceDecoder(replacement, scheme):
            return _replaced(tokens, replacement, "" if first and scheme != "never" else " ")
        case decoders.BpeDecoder(suffix):
            return _replaced(tokens, suffix, "" if last else " ")
        case decoders.StripDecoder():
            return [_stripped(token, step) for token in tokens]
        case decoders.ReplaceDecoder(pattern, content):
            if isinstance(pattern, str):
                return [token and token.replace(pattern, content) for token in tokens]
            if step == decoders.TRIM:
                return [token.strip() for token in tokens]
            search = _search(pattern)
            return [token and content.join(_gaps(search, token)) for token in tokens]


def run_step(step: Decoder, tokens: list[str], repairs: bool) -> list[str]:
    if isinstance(step, TokenStep):
        if len(tokens) == 1:
            return respell(step, tokens, first=True, last=True)
        return [
            *respell(step, tokens[:1], first=True, last=False),
            *respell(step, tokens[1:-1], first=False, last=False),
            *respell(step, tokens[1:][-1:], first=False, last=True),
        ]
    match step:
        case decoders.FuseDecoder():
            return ["".join(tokens)]
        case decoders.ByteLevelDecoder():
            data = b"".join(map(unspelled, tokens))
            return [data.decode(errors="replace" if repairs else "surrogateescape")]
        case decoders.ByteFallbackDecoder():
            return list(_with_runs_decoded(tokens, repairs))
        case decoders.RestartingDecoder():
            return restarted(step, tokens, at_start=True)[0]
        case decoders.CtcDecoder(pad_token, delimiter, cleanup):
            tokens = _replaced([token for token, _ in groupby(tokens)], pad_token, "")
            return list(filter(None, _replaced(_cleaned(tokens), delimiter, " ") if cleanup else tokens))
    raise AssertionError(f"{type(step).__name__} must be the only decoder of its Spec")


def restarted(
    step: decoders.RestartingDecoder, tokens: list[str], *, at_start: bool
) -> tuple[list[str], bool]:
    """The decoded tokens, and whether the next one would be at a start."""
    after, texts = set(step.after), []
    for token in tokens:
        text = token.removeprefix(step.replacement) if at_start else token
        texts.append(text.replace(step.replacement, " "))
        at_start = token in after or (at_start and not text)
    return texts, at_start


def _with_runs_decoded(tokens: list[str], repairs: bool) -> Iterator[str]:
    for is_text, group in groupby(tokens, lambda token: byte_of(token) is None):
        if is_text:
            yield from group
            continue
        run = bytes(int(token[3:5], 16) for token in group)
        try:
            yield run.decode(errors="strict" if repairs else "surrogateescape")
        except UnicodeDecodeError:
            yield from "\ufffd" * len(run)


def _replaced(tokens: list[str], old: str, new: str) -> list[str]:
    return [token.replace(old, new) for token in tokens]


def _cleaned(tokens: list[str]) -> list[str]:
    for old, new in CLEANUP:
        tokens = _replaced(tokens, old, new)
    return tokens


def _stripped(token: str, step: decoders.StripDecoder) -> str:
    """Where the two ends meet, tokenizers panics. Here nothing is left."""
    start = min(step.start, len(token) - len(token.lstrip(step.content)))
    return token[start : max(len(token) - step.stop, len(token.rstrip(step.content)))]


@lru_cache(maxsize=64)
def _search(pattern: Pattern) -> Search:
    return Search(parse(pattern))


def _gaps(search: Search, token: str) -> Iterator[str]:
    code_points = np.frombuffer(token.encode("utf-32-le", "surrogatepass"), np.uint32)
    position = 0
    for start, end in search.matches(search.classified(code_points)):
        yield token[position:start]
        position = end
    yield token[position:]


def unspelled(token: str) -> bytes:
    try:
        return bytes(map(_BYTES.__getitem__, token))
    except KeyError:
        return _raw(token)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
