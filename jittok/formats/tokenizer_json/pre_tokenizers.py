"""The `pre_tokenizer` of a `tokenizer.json`."""

import re
from collections.abc import Callable

from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_steps
from jittok.spec.pre_tokenizers import Behavior, ByteLevel, Digits, Pattern, PreTokenizer, Split

_BEHAVIORS: dict[str, Behavior] = {
    "Removed": "removed",
    "Isolated": "isolated",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
    "Contiguous": "contiguous",
}


def read(node: Node) -> tuple[PreTokenizer, ...]:
    return read_steps(node, "pretokenizers", _READERS)


def read_pattern(node: Node) -> Pattern:
    if node["String"].value is not None:
        return Pattern(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", node["String"].to(str)), "oniguruma")
    return Pattern(node["Regex"].to(str), "oniguruma")


def _behavior(node: Node) -> Behavior:
    if node.to(str) not in _BEHAVIORS:
        raise node.unsupported(f"the behavior {quoted(node.value)}")
    return _BEHAVIORS[node.value]


_READERS: dict[str, Callable[[Node], PreTokenizer]] = {
    "ByteLevel": lambda node: ByteLevel(node["add_prefix_space"].to(bool), node["use_regex"].to(bool, True)),
    "Digits": lambda node: Digits(node["individual_digits"].to(bool)),
    "Split": lambda node: Split(
        read_pattern(node["pattern"]), _behavior(node["behavior"]), node["invert"].to(bool)
    ),
}
