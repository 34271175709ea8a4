"""The steps that turn the spellings of tokens back into text."""

from dataclasses import dataclass

from jittok.spec.normalizers import SentencePieceNormalizer
from jittok.spec.pre_tokenizers import Pattern, PrependScheme


@dataclass(frozen=True)
class ByteLevelDecoder:
    """Join the bytes that the tokens spell in the byte alphabet."""


@dataclass(frozen=True)
class WordPieceDecoder:
    prefix: str
    cleanup: bool


@dataclass(frozen=True)
class MetaspaceDecoder:
    replacement: str
    prepend_scheme: PrependScheme


@dataclass(frozen=True)
class BpeDecoder:
    suffix: str


@dataclass(frozen=True)
class CtcDecoder:
    pad_token: str
    word_delimiter_token: str
    cleanup: bool


@dataclass(frozen=True)
class ReplaceDecoder:
    pattern: Pattern | str
    content: str


@dataclass(frozen=True)
class ByteFallbackDecoder:
    pass


@dataclass(frozen=True)
class FuseDecoder:
    pass


@dataclass(frozen=True)
class StripDecoder:
    content: str
    start: int
    stop: int


@dataclass(frozen=True)
class RestartingDecoder:
    """Turn `replacement` into spaces, but for the one that starts the text or follows one of `after`."""

    replacement: str
    after: tuple[str, ...]


TRIM = ReplaceDecoder(Pattern(r"\A[\s\x1c-\x1f]+|[\s\x1c-\x1f]+\z", "oniguruma"), "")
"""Python's `str.strip`."""


@dataclass(frozen=True, eq=False)
class SentencePieceDecoder:
    """Decode as sentencepiece does. It is the only decoder of its `Spec`, whose model has the kinds."""

    unk_surface: str
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    treat_whitespace_as_suffix: bool
    denormalizer: SentencePieceNormalizer | None = None


Decoder = (
    ByteLevelDecoder
    | WordPieceDecoder
    | MetaspaceDecoder
    | BpeDecoder
    | CtcDecoder
    | ReplaceDecoder
    | ByteFallbackDecoder
    | FuseDecoder
    | StripDecoder
    | RestartingDecoder
    | SentencePieceDecoder
)
