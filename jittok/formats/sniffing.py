"""Telling a file's format from its content, and handing it to that format's reader."""

import codecs
from pathlib import Path

from jittok.errors import FormatError, InvalidValueError, UnsupportedError
from jittok.formats import native, ranks, vocab_merges
from jittok.formats.configuration import FILE_NAMES, Configuration
from jittok.formats.files import label, quoted, read_bytes
from jittok.formats.json_nodes import parse
from jittok.formats.ranks import Overrides
from jittok.formats.tokenizer_json import reader as tokenizer_json
from jittok.spec.tokenizer import Spec

_FORMATS = "jittok reads tokenizer.json, tiktoken rank files, vocab.json with merges.txt, and .jittok."
_ARCHIVES = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip", b"\x28\xb5\x2f\xfd": "zstd"}


def read_file(path: Path, overrides: Overrides) -> tuple[Spec, str | None]:
    """The file's Spec, and the name of its encoding if it is a known rank file."""
    data, name = read_bytes(path), label(path)
    # A first merge such as "a 1" is also a line of a rank file.
    is_merges = vocab_merges.recognises_merges(path, data)
    if ranks.recognises(data) and not (is_merges and b"= " not in data[:64]):
        return ranks.read(data, name, overrides, Configuration(path.parent))
    spec = vocab_merges.read_from_merges(path, data) if is_merges else _read_whole(path, data)
    if overrides != Overrides():
        raise InvalidValueError(
            f"pattern= and special_tokens= are for rank files, and {name} is not one. Leave them out."
        )
    return spec, None


def _read_whole(path: Path, data: bytes) -> Spec:
    name = label(path)
    if data.startswith(native.MAGIC[:4]):
        return native.loads(data, name)
    head = data[: 1 << 12].removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith(b"{"):
        return _read_json(path, data)
    if data[:1] == b"\n" and data[2:3] == b"\n" and b"\x15" in data[:64]:  # a protobuf list of scored pieces
        raise UnsupportedError(f"{name} is a SentencePiece model, which is not supported. {_FORMATS}")
    for magic, archive in _ARCHIVES.items():
        if data.startswith(magic):
            raise FormatError(f"{name} is compressed with {archive}. Unpack it first.")
    if head[:14].lower().startswith((b"<!doctype html", b"<html")):
        raise FormatError(f"{name} is a web page, not a tokenizer. Download the raw file.")
    raise FormatError(
        f"{name} is damaged or is not a tokenizer: it begins with {quoted(data[:24])}. {_FORMATS}"
    )


def _read_json(path: Path, data: bytes) -> Spec:
    root = parse(data, label(path))
    if tokenizer_json.recognises(root):
        return tokenizer_json.read(root, Configuration(path.parent))
    if vocab_merges.recognises_vocabulary(path, root) and path.name not in FILE_NAMES:
        return vocab_merges.read_from_vocabulary(path, root)
    keys = ", ".join(map(quoted, list(root.value)[:5])) or "none"
    advice = "Pass its folder." if path.name in FILE_NAMES else _FORMATS
    raise FormatError(f"{root.file} is JSON, but not a tokenizer: its first keys are {keys}. {advice}")
