"""The `pre_tokenizer` of a `tokenizer.json`."""

import re
from collections.abc import Callable
from typing import get_args

from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_character, read_count, read_pattern, read_steps
from jittok.spec.pre_tokenizers import (
    Behavior,
    BertPreTokenizer,
    ByteLevel,
    CharDelimiterSplit,
    Digits,
    FixedLength,
    Metaspace,
    Pattern,
    PrependScheme,
    PreTokenizer,
    Punctuation,
    Split,
    UnicodeScripts,
    Whitespace,
    WhitespaceSplit,
)

BEHAVIORS: dict[str, Behavior] = {
    "Removed": "removed",
    "Isolated": "isolated",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}


def read(node: Node) -> tuple[PreTokenizer, ...]:
    return read_steps(node, "pretokenizers", _READERS, {})


def read_metaspace(node: Node) -> Metaspace:
    """Older files have `add_prefix_space` in place of `prepend_scheme`, and no `split`."""
    adds_space = node["add_prefix_space"].to(bool, True)
    named = node["prepend_scheme"].to(str, "always" if adds_space else "never")
    schemes: dict[str, PrependScheme] = {scheme: scheme for scheme in get_args(PrependScheme)}
    if named not in schemes:
        raise node.unsupported(f"the prepend scheme {quoted(named)}")
    if not adds_space and named != "never":
        raise node.damaged(f"add_prefix_space is false, but prepend_scheme is {named!r}")
    return Metaspace(read_character(node["replacement"]), schemes[named], node["split"].to(bool, True))


def _split(node: Node) -> Split:
    pattern = read_pattern(node["pattern"])
    if isinstance(pattern, str):
        pattern = Pattern(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", pattern), "oniguruma")
    return Split(pattern, _behavior(node["behavior"]), node["invert"].to(bool))


def _behavior(node: Node, default: str | None = None) -> Behavior:
    name = node.to(str, default)
    if name not in BEHAVIORS:
        raise node.unsupported(f"the behavior {quoted(name)}")
    return BEHAVIORS[name]


_READERS: dict[str, Callable[[Node], PreTokenizer]] = {
    "BertPreTokenizer": lambda _: BertPreTokenizer(),
    "ByteLevel": lambda node: ByteLevel(node["add_prefix_space"].to(bool), node["use_regex"].to(bool, True)),
    "CharDelimiterSplit": lambda node: CharDelimiterSplit(read_character(node["delimiter"])),
    "Digits": lambda node: Digits(node["individual_digits"].to(bool)),
    "FixedLength": lambda node: FixedLength(read_count(node["length"], 5)),
    "Metaspace": read_metaspace,
    "Punctuation": lambda node: Punctuation(_behavior(node["behavior"], "Isolated")),
    "Split": _split,
    "UnicodeScripts": lambda _: UnicodeScripts(),
    "Whitespace": lambda _: Whitespace(),
    "WhitespaceSplit": lambda _: WhitespaceSplit(),
}
