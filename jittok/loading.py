"""`jittok.load`."""

from collections.abc import Mapping

from jittok.formats.sources import read
from jittok.tokenizer import Tokenizer


def load(
    source: object = None,
    *,
    revision: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Load a tokenizer. With no source it is GPT-2, which needs no network.

    A `str` is tried as a file or folder, then as a known name such as `"cl100k_base"`, then as a Hugging
    Face repository, at `revision`. A `Path` never downloads. A file's format is told by its content.
    A live `tiktoken.Encoding`, `tokenizers.Tokenizer` or fast transformers tokenizer is copied as it is now.
    `pattern` and `special_tokens` are for a rank file that jittok does not recognise.

    >>> jittok.load().encode("Hello world")
    [15496, 995]
    """
    return Tokenizer(read(source, revision=revision, pattern=pattern, special_tokens=special_tokens))
