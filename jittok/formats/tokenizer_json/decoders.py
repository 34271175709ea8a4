"""The `decoder` of a `tokenizer.json`."""

from collections.abc import Callable

from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_character, read_count, read_pattern, read_steps
from jittok.formats.tokenizer_json.pre_tokenizers import read_metaspace
from jittok.spec.decoders import (
    BpeDecoder,
    ByteFallbackDecoder,
    ByteLevelDecoder,
    CtcDecoder,
    Decoder,
    FuseDecoder,
    MetaspaceDecoder,
    ReplaceDecoder,
    StripDecoder,
    WordPieceDecoder,
)


def read(node: Node) -> tuple[Decoder, ...] | None:
    return None if node.value is None else read_steps(node, "decoders", _READERS, _IMPLIED)


def _metaspace(node: Node) -> MetaspaceDecoder:
    step = read_metaspace(node)
    return MetaspaceDecoder(step.replacement, step.prepend_scheme)


def _ctc(node: Node) -> CtcDecoder:
    return CtcDecoder(
        node["pad_token"].to(str), node["word_delimiter_token"].to(str), node["cleanup"].to(bool)
    )


def _strip(node: Node) -> StripDecoder:
    return StripDecoder(read_character(node["content"]), read_count(node["start"]), read_count(node["stop"]))


_READERS: dict[str, Callable[[Node], Decoder]] = {
    "BPEDecoder": lambda node: BpeDecoder(node["suffix"].to(str)),
    "ByteFallback": lambda _: ByteFallbackDecoder(),
    "ByteLevel": lambda _: ByteLevelDecoder(),
    "CTC": _ctc,
    "Fuse": lambda _: FuseDecoder(),
    "Metaspace": _metaspace,
    "Replace": lambda node: ReplaceDecoder(read_pattern(node["pattern"]), node["content"].to(str)),
    "Strip": _strip,
    "WordPiece": lambda node: WordPieceDecoder(node["prefix"].to(str), node["cleanup"].to(bool)),
}
_IMPLIED = {
    "suffix": "BPEDecoder",
    "prefix": "WordPiece",
    "pad_token": "CTC",
    "pattern": "Replace",
    "start": "Strip",
}
