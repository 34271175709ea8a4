"""`jittok.train`."""

from collections.abc import Iterable
from typing import Literal

from jittok.errors import InvalidTypeError
from jittok.formats.sources import Loaded
from jittok.methods.files import Paths
from jittok.pipeline.inputs import text_groups
from jittok.pipeline.threads import thread_count
from jittok.progress import progress as progress_bar
from jittok.spec.pre_tokenizers import GPT2_PATTERN
from jittok.tokenizer import Tokenizer
from jittok.training import byte_level
from jittok.training.counting import count_pieces, stages_of
from jittok.training.learner import MOST_IDS, checked_size, warn_of_shortfall


def train(
    texts: Iterable[str | bytes] | None = None,
    *,
    files: Paths | None = None,
    vocab_size: int,
    pattern: str = GPT2_PATTERN,
    special_tokens: Iterable[str] = (),
    separator: str | None = None,
    field: str = "text",
    encoding: str = "utf-8",
    on_error: Literal["raise", "skip"] = "raise",
    input_format: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Tokenizer:
    """Learn byte-level BPE from `texts`, or from `files`, which are read as `encode_files` reads them.

    Ids 0 to 255 are the bytes, the merges follow, and `special_tokens` take the last of the `vocab_size` ids.
    The most frequent pair merges first; of equals, the one with the lowest left id, then right id.
    `pattern` is read as tiktoken reads it. Text that cannot fill `vocab_size` gives a warning and fewer ids.

    >>> jittok.train(["low lower lowest"], vocab_size=258).encode("slow")
    [115, 257]
    """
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
        from jittok.corpus.reading import Reading
        from jittok.training.reading import count_in_files

        reading = Reading(separator, field, encoding, on_error, input_format)
        pieces = count_in_files(encoder, files, reading, threads, progress)
    elif (separator, field, encoding, on_error, input_format) != (None, "text", "utf-8", "raise", None):
        raise InvalidTypeError(
            "separator, field, encoding, on_error and input_format go with files=, not texts."
        )
    else:
        with progress_bar(None, "Counting", enabled=progress) as advance:
            pieces = count_pieces(stages_of(encoder.plan), text_groups(texts), threads, advance)  # type: ignore[arg-type]
    merges = byte_level.learn(pieces, vocab_size - given, progress)
    warn_of_shortfall("vocab_size", vocab_size, given + len(merges), stacklevel=2)
    return Tokenizer(Loaded(byte_level.spec_of(merges, pattern, names), "trained", known=False))
