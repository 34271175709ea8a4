"""Check what `jittok.train` is given, count its pieces, and learn a `Spec` from them."""

from collections.abc import Iterable
from typing import Any

from jittok.encoding.inputs import locate_batch
from jittok.encoding.threads import thread_count
from jittok.errors import InvalidTypeError
from jittok.progress import progress as progress_bar
from jittok.spec.tokenizer import Spec
from jittok.training import byte_level
from jittok.training.counting import count_pieces, stages_of
from jittok.training.learner import MOST_IDS, checked_size, warn_of_shortfall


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
    names, threads = byte_level.checked_names(special_tokens), thread_count(threads)
    given = byte_level.BYTES + len(names)
    vocab_size = checked_size("vocab_size", vocab_size, given, MOST_IDS, " (the bytes and special tokens)")
    encoder = byte_level.untrained(pattern, names)
    byte_level.warn_of_gaps(encoder)

    if files is not None:
        from jittok.corpora.reading import Reading
        from jittok.training.reading import count_in_files

        pieces = count_in_files(encoder, files, Reading(*reading), threads, progress)
    elif reading != (None, "text", "utf-8", "raise", None):
        raise InvalidTypeError(
            "separator, field, encoding, on_error and input_format go with files=, not texts."
        )
    else:
        with progress_bar(None, "Counting", enabled=progress) as advance:
            pieces = count_pieces(stages_of(encoder.plan), locate_batch(texts), threads, advance)  # type: ignore[arg-type]
    merges = byte_level.learn(pieces, vocab_size - given, progress)
    warn_of_shortfall("vocab_size", vocab_size, given + len(merges), stacklevel=3)
    return byte_level.spec_of(merges, pattern, names)
