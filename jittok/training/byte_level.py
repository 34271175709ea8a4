"""Byte-level BPE from nothing: the tokenizer that training starts with, and the one that it ends with."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from jittok.encoding.encoder import Encoder
from jittok.encoding.inputs import locate_text
from jittok.encoding.pieces import split
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.formats.overrides import Overrides
from jittok.formats.tiktoken import ranks
from jittok.kernels.jit import I64
from jittok.progress import progress
from jittok.spec.byte_alphabet import CODE_POINTS
from jittok.spec.models import Bpe
from jittok.spec.pre_tokenizers import GPT2_PATTERN, ByteLevel
from jittok.spec.tokenizer import Spec
from jittok.stages.plan import Plan
from jittok.training.learner import Learner
from jittok.training.tally import Rows

BYTES = 256
_NAME = "The trained tokenizer"
_ALL_SORTS = "It's 12345 Words,\tand_more...\r\n\n  (caf\u00e9 e\u0301) \u4e2d\u6587\u3002 \U0001f642 "


def checked_names(special_tokens: object) -> tuple[str, ...]:
    if isinstance(special_tokens, str | Mapping) or not isinstance(special_tokens, Iterable):
        raise InvalidTypeError(
            f"special_tokens must be a list of strings, not {type(special_tokens).__name__}. "
            "They get the last ids, in their order."
        )
    names: dict[str, None] = {}
    for name in special_tokens:
        if not isinstance(name, str):
            raise InvalidTypeError(f"Each special token must be a str, not {type(name).__name__}.")
        if name in names:
            raise InvalidValueError(f"The special token {name!r:.60} is listed twice.")
        if len(name) == 1 and ord(name) in CODE_POINTS.tolist():
            raise InvalidValueError(
                f"The special token {name!r} is how a byte is spelled. Use a longer name."
            )
        names[name] = None
    return tuple(sorted(names) if isinstance(special_tokens, set | frozenset) else names)


@lru_cache(maxsize=4)
def untrained(pattern: str, special_tokens: tuple[str, ...]) -> Encoder:
    return Encoder(Plan(spec_of(np.empty((0, 3), np.int64), pattern, special_tokens)))


def warn_of_gaps(encoder: Encoder) -> None:
    if lost := set(_ALL_SORTS).difference(*split(encoder, locate_text(_ALL_SORTS))):
        warnings.warn(
            f"The pattern leaves text such as {min(lost)!r} unmatched, and the tokenizer will drop it, as "
            r"tiktoken does. To keep everything, end the pattern with |[\s\S].",
            stacklevel=3,
        )


def learn(pieces: Rows, count: int, shows_bar: bool) -> I64:
    data, offsets = pieces.strings()
    learner = Learner(data.astype(np.uint32), offsets, pieces.counts, BYTES, count)
    with progress(count, "Merging", " merges", shows_bar) as advance:
        while learned := learner.merge(count):
            advance(learned)
    return learner.merges()


def spec_of(merges: I64, pattern: str, special_tokens: tuple[str, ...]) -> Spec:
    tokens = [bytes([byte]) for byte in range(BYTES)]
    for left, right, _ in merges.tolist():
        tokens.append(tokens[left] + tokens[right])
    special_ids = {name: token_id for token_id, name in enumerate(special_tokens, len(tokens))}
    vocabulary = ranks.byte_vocabulary(tokens, range(len(tokens)), _NAME)
    spec = ranks.build(vocabulary, _NAME, None, Overrides(pattern, special_ids))
    spec = replace(spec, model=Bpe(merges.astype(np.int32)))
    # Other programs know GPT-2's split by this form.
    return replace(spec, pre_tokenizers=(ByteLevel(),)) if pattern == GPT2_PATTERN else spec
