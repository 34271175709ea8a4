"""The `normalizer` of a `tokenizer.json`."""

from binascii import a2b_base64
from collections.abc import Callable

import numpy as np

from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_pattern, read_steps
from jittok.spec.normalizers import (
    BertNormalizer,
    ByteLevelNormalizer,
    Lowercase,
    Nmt,
    Normalizer,
    Precompiled,
    Prepend,
    Replace,
    Strip,
    StripAccents,
    UnicodeForm,
)


def read(node: Node) -> tuple[Normalizer, ...]:
    return read_steps(node, "normalizers", _READERS, _IMPLIED)


def _bert(node: Node) -> BertNormalizer:
    lowercase = node["lowercase"].to(bool)
    strip_accents = node["strip_accents"].to(bool, lowercase)
    return BertNormalizer(
        node["clean_text"].to(bool), node["handle_chinese_chars"].to(bool), strip_accents, lowercase
    )


def _precompiled(node: Node) -> Precompiled:
    field = node["precompiled_charsmap"]
    text = field.to(str)
    try:
        data = a2b_base64(text + "=" * (-len(text) % 4), strict_mode=True)
    except ValueError as error:
        raise field.damaged(f"the character map is not base64 ({error})") from None
    return Precompiled(np.frombuffer(data, np.uint8))


_READERS: dict[str, Callable[[Node], Normalizer]] = {
    "Bert": _bert,
    "BertNormalizer": _bert,
    "ByteLevel": lambda _: ByteLevelNormalizer(),
    "Lowercase": lambda _: Lowercase(),
    "NFC": lambda _: UnicodeForm("NFC"),
    "NFD": lambda _: UnicodeForm("NFD"),
    "NFKC": lambda _: UnicodeForm("NFKC"),
    "NFKD": lambda _: UnicodeForm("NFKD"),
    "Nmt": lambda _: Nmt(),
    "Precompiled": _precompiled,
    "Prepend": lambda node: Prepend(node["prepend"].to(str)),
    "Replace": lambda node: Replace(read_pattern(node["pattern"]), node["content"].to(str)),
    "Strip": lambda node: Strip(node["strip_left"].to(bool), node["strip_right"].to(bool)),
    "StripAccents": lambda _: StripAccents(),
}
_IMPLIED = {
    "clean_text": "BertNormalizer",
    "strip_left": "Strip",
    "normalizers": "Sequence",
    "precompiled_charsmap": "Precompiled",
    "pattern": "Replace",
    "prepend": "Prepend",
}
