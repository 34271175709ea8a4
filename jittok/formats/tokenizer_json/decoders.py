"""The `decoder` of a `tokenizer.json`."""

from collections.abc import Callable

from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_steps
from jittok.spec.decoders import ByteLevelDecoder, Decoder

_READERS: dict[str, Callable[[Node], Decoder]] = {"ByteLevel": lambda _: ByteLevelDecoder()}


def read(node: Node) -> tuple[Decoder, ...] | None:
    return None if node.value is None else read_steps(node, "decoders", _READERS)
