"""The stages that the pre-tokenizers of a `Spec` need."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, assert_never

from jittok.spec import pre_tokenizers
from jittok.spec.pre_tokenizers import GPT2_PATTERN, Behavior, Pattern, PreTokenizer, Split
from jittok.stages.normalizers.character_map import ByteSpelling
from jittok.stages.normalizers.choose import escaped, replacement
from jittok.stages.normalizers.prefix import Prefix
from jittok.stages.pre_tokenizers.split import Breaks, WholeSegments, digits_split, splitter
from jittok.stages.pre_tokenizers.split_runs import LengthSplitter, ScriptSplitter
from jittok.stages.stage import Rewriter, Splitter
from jittok.unicode.normalization import set_ranges


class _Splitting(NamedTuple):
    splitter: Splitter


def pre_tokenizer_stages(
    steps: Sequence[PreTokenizer], spells_bytes: bool
) -> tuple[list[Rewriter], Splitter]:
    """Without `spells_bytes`, `ByteLevel` leaves the bytes as they are, for a model that reads them."""
    stages = [stage for step in steps for stage in _stages(step, spells_bytes)]
    last = stages.pop() if stages and isinstance(stages[-1], _Splitting) else None
    rewriters = [Breaks(stage.splitter) if isinstance(stage, _Splitting) else stage for stage in stages]
    return rewriters, last.splitter if isinstance(last, _Splitting) else WholeSegments()


def _stages(step: PreTokenizer, spells_bytes: bool) -> Iterator[Rewriter | _Splitting]:
    match step:
        case Split():
            yield _Splitting(splitter(step))
        case pre_tokenizers.Digits():
            yield _Splitting(splitter(digits_split(step)))
        case pre_tokenizers.ByteLevel(add_prefix_space, use_regex):
            if add_prefix_space:
                yield Prefix(" ")
            if use_regex:
                yield _Splitting(splitter(Split(Pattern(GPT2_PATTERN, "oniguruma"))))
            if spells_bytes:
                yield ByteSpelling()
        case pre_tokenizers.Metaspace(symbol, prepend_scheme, split):
            yield replacement(" ", symbol)
            if prepend_scheme != "never":
                yield Prefix(symbol, first_only=prepend_scheme == "first")
            if split:
                yield _at(escaped(symbol), "merged_with_next")
        case pre_tokenizers.Whitespace():
            yield _keeping(r"\w+|[^\w\s]+")
        case pre_tokenizers.WhitespaceSplit():
            yield _keeping(r"\S+")
        case pre_tokenizers.BertPreTokenizer():
            yield _keeping(rf"[{_punctuation()}]|[^\s{_punctuation()}]+")
        case pre_tokenizers.Punctuation(behavior):
            yield _at(f"[{_punctuation()}]", behavior)
        case pre_tokenizers.CharDelimiterSplit(delimiter):
            yield _at(escaped(delimiter), "removed")
        case pre_tokenizers.UnicodeScripts():
            yield _Splitting(ScriptSplitter())
        case pre_tokenizers.FixedLength(length):
            yield _Splitting(LengthSplitter(length))
        case _:
            assert_never(step)


def _at(source: str, behavior: Behavior) -> _Splitting:
    return _Splitting(splitter(Split(Pattern(source, "oniguruma"), behavior)))


def _keeping(source: str) -> _Splitting:
    """The matches alone. tokenizers runs these patterns in Rust's engine, whose `\\w` is tiktoken's."""
    return _Splitting(splitter(Split(Pattern(source, "tiktoken"), "removed", invert=True)))


def _punctuation() -> str:
    ranges = set_ranges("punctuation").tolist()
    return "".join(f"{escaped(chr(start))}-{escaped(chr(end - 1))}" for start, end in ranges)
