"""Byte-level BPE from nothing: check what `jittok.train` is given, count its pieces, and learn a `Spec`."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from jittok.encoding.encoder import Encoder
from jittok.encoding.inputs import locate_batch, locate_text
from jittok.encoding.pieces import split
from jittok.encoding.threads import thread_count
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.formats.tiktoken import ranks
from jittok.formats.tiktoken.known_ranks import Overrides
from jittok.kernels.jit import I64
from jittok.progress import progress as progress_bar
from jittok.spec.byte_alphabet import CODE_POINTS
from jittok.spec.models import Bpe
from jittok.spec.pre_tokenizers import GPT2_PATTERN, ByteLevel
from jittok.spec.tokenizer import Spec
from jittok.stages.plan import Plan
from jittok.training.counting import count_pieces, stages_of
from jittok.training.learner import MOST_IDS, Learner, checked_size, warn_of_shortfall
from jittok.training.tally import Rows

BYTES = 256
_NAME = "The trained tokenizer"
_ALL_SORTS = "It's 12345 Words,\tand_more...\r\n\n  (caf\u00e9 e\u0301) \u4e2d\u6587\u3002 \U0001f642 "


def trained(
    texts: Iterable[str | bytes] | None,
    files: Any,
    reading: tuple[Any, ...],
    vocab_size: int,
    pattern: str,
    special_tokens: Iterable[str],
    threads: int | None,
    progress: bool,
) -> Spec:
    """`reading` has the keywords that go with `files`, in the order of `Reading`'s fields."""
    if (texts is None) == (files is None):
        raise InvalidTypeError("train needs either texts or files=, and not both.")
    if isinstance(texts, str | bytes):
        raise InvalidTypeError(f"texts is one {type(texts).__name__}. Pass [text], or a path as files=.")
    if not isinstance(pattern, str):
        raise InvalidTypeError(f"pattern must be a str, not {type(pattern).__name__}.")
    names, threads = _checked_names(special_tokens), thread_count(threads)
    given = BYTES + len(names)
    vocab_size = checked_size("vocab_size", vocab_size, given, MOST_IDS, " (the bytes and special tokens)")
    encoder = untrained(pattern, names)
    _warn_of_gaps(encoder)

    if files is not None:
        from jittok.corpora.reading import Reading
        from jittok.training.reading import count_in_files

        pieces = count_in_files(encoder, files, Reading(*reading), threads, progress)
    elif reading != (None, "text", "utf-8", "raise", None, None, None, None):
        raise InvalidTypeError(
            "separator, field, encoding, on_error, input_format, delimiter, quoting and compression "
            "go with files=, not texts."
        )
    else:
        with progress_bar(None, "Counting", enabled=progress) as advance:
            pieces = count_pieces(stages_of(encoder.plan), locate_batch(texts), threads, advance)  # type: ignore[arg-type]
    merges = _learn(pieces, vocab_size - given, progress)
    warn_of_shortfall("vocab_size", vocab_size, given + len(merges), stacklevel=3)
    return _spec_of(merges, pattern, names)


def _checked_names(special_tokens: object) -> tuple[str, ...]:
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
    return Encoder(Plan(_spec_of(np.empty((0, 3), np.int64), pattern, special_tokens)))


def _warn_of_gaps(encoder: Encoder) -> None:
    if lost := set(_ALL_SORTS).difference(*split(encoder, locate_text(_ALL_SORTS))):
        warnings.warn(
            f"The pattern leaves text such as {min(lost)!r} unmatched, and the tokenizer will drop it, as "
            r"tiktoken does. To keep everything, end the pattern with |[\s\S].",
            stacklevel=4,
        )


def _learn(pieces: Rows, count: int, shows_bar: bool) -> I64:
    data, offsets = pieces.strings()
    learner = Learner(data.astype(np.uint32), offsets, pieces.counts, BYTES, count)
    with progress_bar(count, "Merging", " merges", shows_bar) as advance:
        while learned := learner.merge(count):
            advance(learned)
    return learner.merges()


def _spec_of(merges: I64, pattern: str, special_tokens: tuple[str, ...]) -> Spec:
    tokens = [bytes([byte]) for byte in range(BYTES)]
    for left, right, _ in merges.tolist():
        tokens.append(tokens[left] + tokens[right])
    special_ids = {name: token_id for token_id, name in enumerate(special_tokens, len(tokens))}
    vocabulary = ranks.byte_vocabulary(tokens, range(len(tokens)), _NAME)
    spec = ranks.build(vocabulary, _NAME, None, Overrides(pattern, special_ids))
    spec = replace(spec, model=Bpe(merges.astype(np.int32)))
    # Other programs know GPT-2's split by this form.
    return replace(spec, pre_tokenizers=(ByteLevel(),)) if pattern == GPT2_PATTERN else spec
