"""GPT-2's pair of files: `vocab.json` with `merges.txt`, first named `encoder.json` and `vocab.bpe`."""

import codecs
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jittok.errors import FormatError, MissingFileError
from jittok.formats import bpe_tables
from jittok.formats.checking import check
from jittok.formats.configuration import Configuration, added_token
from jittok.formats.files import decode, label, quoted, read_bytes
from jittok.formats.json_nodes import Node, parse
from jittok.spec import byte_alphabet
from jittok.spec.decoders import ByteLevelDecoder
from jittok.spec.models import Bpe
from jittok.spec.pre_tokenizers import ByteLevel
from jittok.spec.tokenizer import AddedToken, Slot, Spec, Template

PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))

_END_OF_TEXT = "<|endoftext|>"

# The files do not say how to split text. These classes of transformers do it as GPT-2 does.
_GPT2_CLASSES = re.compile(
    r"(GPT2|Roberta|Bart|Longformer|LED|Mvp|Deberta|CodeGen|Whisper|Blenderbot|PreTrained)Tokenizer(Fast)?"
)


def recognises_vocabulary(path: Path, root: Node) -> bool:
    """The usual name or mostly ids is enough, so that a bad id is reported as that."""
    values = list(root.value.values()) if isinstance(root.value, dict) else []
    return path.name in dict(PAIRS) or 2 * list(map(type, values)).count(int) > len(values)


def recognises_merges(path: Path, data: bytes) -> bool:
    head = data[: 1 << 12].removeprefix(codecs.BOM_UTF8)
    return head.startswith(b"#version") or (path.name.endswith(("merges.txt", ".bpe")) and b" " in head)


def read_from_vocabulary(path: Path, root: Node) -> Spec:
    partner = _partner(path, 1)
    return _read(root, read_bytes(partner), label(partner), Configuration(path.parent))


def read_from_merges(path: Path, data: bytes) -> Spec:
    partner = _partner(path, 0)
    return _read(parse(read_bytes(partner), label(partner)), data, label(path), Configuration(path.parent))


def _partner(path: Path, side: int) -> Path:
    """The other file of the pair: the vocabulary is side 0, and the merges side 1."""
    names = [
        path.name.removesuffix(pair[1 - side]) + pair[side]
        for pair in PAIRS
        if path.name.endswith(pair[1 - side])
    ] or [pair[side] for pair in PAIRS]
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    holds, needs = ("a vocabulary", "merges") if side else ("merges", "vocabulary")
    raise MissingFileError(
        f"{label(path)} holds only {holds}. Put its {needs} beside it, as {' or '.join(map(repr, names))}."
    )


def _read(root: Node, merges_data: bytes, merges_name: str, configuration: Configuration) -> Spec:
    vocabulary = bpe_tables.read_vocabulary(root)
    ids_by_token: dict[str, int] = root.value
    merges = _merges(decode(merges_data, merges_name), merges_name, ids_by_token)
    _check_is_byte_level(root, merges, configuration)
    spec = Spec(
        vocabulary,
        Bpe(merges),
        pre_tokenizers=(
            ByteLevel(add_prefix_space=configuration.tokenizer["add_prefix_space"].to(bool, False)),
        ),
        added_tokens=_added_tokens(ids_by_token, configuration),
        decoders=(ByteLevelDecoder(),),
    )
    spec = _with_roles(spec, ids_by_token, configuration)
    check(spec, root.file)
    _check_is_complete(spec, merges, ids_by_token, merges_name)
    return spec


def _merges(text: str, name: str, ids_by_token: dict[str, int]) -> NDArray[np.int32]:
    lines = {
        number: merge
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if (merge := line.strip(" \t\n")) and not line.startswith("#version")
    }

    def place(index: int) -> str:
        return f"{name}, line {list(lines)[index]}"

    return bpe_tables.read_merges(bpe_tables.split_merges(list(lines.values()), place), ids_by_token, place)


def _check_is_byte_level(root: Node, merges: NDArray[np.int32], configuration: Configuration) -> None:
    """Other tokenizers use the same two file names, and would silently get wrong ids here."""
    class_name = configuration.tokenizer["tokenizer_class"]
    if not _GPT2_CLASSES.fullmatch(class_name.to(str, "GPT2Tokenizer")):
        raise class_name.unsupported(f"{quoted(class_name.value)} from a pair of files; load tokenizer.json")
    if sum(token.endswith("</w>") for token in root.value) > len(root.value) // 10:
        raise root.unsupported("a vocabulary with the end-of-word suffix '</w>'")
    alphabet = set(map(chr, byte_alphabet.CODE_POINTS))
    merged_ids = set(merges[:, 2].tolist())
    for token, id_ in root.value.items():
        if id_ in merged_ids and not alphabet.issuperset(token):
            raise root.unsupported(f"character-level BPE: {quoted(token)} is not in GPT-2's byte alphabet")


def _check_is_complete(
    spec: Spec, merges: NDArray[np.int32], ids_by_token: dict[str, int], name: str
) -> None:
    """Merges cut at a line end leave a token that is two others joined, and that no merge makes."""
    made = {*merges[:, 2].tolist(), *(token.id for token in spec.added_tokens)}
    for token, id_ in ids_by_token.items():
        if id_ in made or len(token) > 256 or token[:1] + token[-1:] in ("<>", "[]"):
            continue
        if any(token[:cut] in ids_by_token and token[cut:] in ids_by_token for cut in range(1, len(token))):
            raise FormatError(
                f"{name} looks truncated: none of its {len(merges)} merges makes {quoted(token)}, id {id_} "
                "of the vocabulary. Download or copy both files again."
            )


def _added_tokens(ids_by_token: dict[str, int], configuration: Configuration) -> tuple[AddedToken, ...]:
    tokens = {token.content: token for token in configuration.listed_tokens() if token.content}
    named = [added_token(node, 0, special=True) for node in configuration.special_tokens()]
    for token in [*named, AddedToken(_END_OF_TEXT, 0)]:
        if token.content in tokens:
            tokens[token.content] = replace(tokens[token.content], special=True)
        elif token.content and token.content in ids_by_token:
            tokens[token.content] = replace(token, id=ids_by_token[token.content], special=True)
    return tuple(sorted(tokens.values(), key=lambda token: token.id))


def _with_roles(spec: Spec, ids_by_token: dict[str, int], configuration: Configuration) -> Spec:
    spec = configuration.with_roles(spec, ids_by_token)
    if spec.bos_id is None and spec.eos_id is None:
        spec = replace(spec, bos_id=ids_by_token.get(_END_OF_TEXT), eos_id=ids_by_token.get(_END_OF_TEXT))
    unlisted = {spec.bos_id, spec.eos_id, spec.pad_id} - {token.id for token in spec.added_tokens}
    by_id_only = [AddedToken(token, id_) for token, id_ in ids_by_token.items() if id_ in unlisted and token]
    spec = replace(spec, added_tokens=(*spec.added_tokens, *by_id_only))
    if spec.bos_id is not None and configuration.tokenizer["add_bos_token"].to(bool, False):
        single = (Slot(spec.bos_id), Slot("A"))
        spec = replace(spec, template=Template(single, (*single, Slot(spec.bos_id, 1), Slot("B", 1))))
    return spec
