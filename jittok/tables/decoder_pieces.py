"""sentencepiece's decoder in plain Python: what each piece becomes, and the denormalizer after that."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from jittok.kernels.decode import IS_BYTE, STAYS_FIRST
from jittok.spec.decoders import SentencePieceDecoder
from jittok.spec.models import BYTE, CONTROL, NORMAL, UNKNOWN, SentencePiece
from jittok.spec.normalizers import SentencePieceNormalizer
from jittok.spec.tokenizer import Spec
from jittok.tables.decoder_tokens import Tokens

_SPACE = "\u2581"
_ESCAPED_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
_MOST_MATCHES = 32
"""sentencepiece looks at no more rules than this at one position."""


class Piece(NamedTuple):
    middle: bytes
    first: bytes
    flags: int = 0


def pieces(spec: Spec, decoder: SentencePieceDecoder, tokens: Tokens) -> list[Piece]:
    kinds = dict(enumerate(spec.model.kinds.tolist())) if isinstance(spec.model, SentencePiece) else {}
    for token in spec.added_tokens:
        kinds.setdefault(token.id, CONTROL if token.verbatim or token.special else NORMAL)
    return [
        _piece(decoder, text, kinds.get(token_id, NORMAL))
        for token_id, text in zip(tokens.ids.tolist(), tokens.texts(), strict=True)
    ]


def decode_pieces(decoder: SentencePieceDecoder, row: Iterable[Piece], repairs: bool) -> bytes:
    parts, begun = [], False
    for is_run, group in groupby(row, lambda piece: piece.flags & IS_BYTE):
        part = bytearray()
        for piece in group:
            part += piece.middle if begun else piece.first
            begun |= not piece.flags & STAYS_FIRST
        repaired = is_run and repairs
        parts.append(
            part.decode(errors="surrogateescape").translate(_ESCAPED_BYTES).encode() if repaired else part
        )
    text = b"".join(parts)
    return _denormalized(decoder.denormalizer, text) if decoder.denormalizer else text


def _piece(decoder: SentencePieceDecoder, text: str, kind: int) -> Piece:
    if kind == BYTE:
        byte = bytes.fromhex(text[3:5])
        return Piece(byte, byte, IS_BYTE)
    if kind == CONTROL:
        return Piece(text.encode(), text.encode())
    middle = (decoder.unk_surface if kind == UNKNOWN else text.replace(_SPACE, " ")).encode()
    strips = text.startswith(_SPACE) and (decoder.add_dummy_prefix or decoder.remove_extra_whitespaces)
    first = middle[1:] if strips and kind != UNKNOWN else middle
    stays_first = not first and (decoder.remove_extra_whitespaces or not strips)
    return Piece(middle, first, STAYS_FIRST * stays_first)


def _denormalized(rules: SentencePieceNormalizer, text: bytes) -> bytes:
    parts = list(_mapped(rules.charsmap.tobytes(), text))
    if not parts or (rules.remove_extra_whitespaces and set(parts) == {b" "}):
        return b""
    space = _SPACE.encode() if rules.escape_whitespaces else b" "
    dummy = space * rules.add_dummy_prefix
    result = bytearray(b"" if rules.treat_whitespace_as_suffix else dummy)
    after_space = True
    for part in parts:
        kept = part.lstrip(b" ") if after_space and rules.remove_extra_whitespaces else part
        result += kept.replace(b" ", space)
        after_space = kept.endswith(b" ") if kept else after_space
    while rules.remove_extra_whitespaces and result.endswith(space):
        del result[-len(space) :]
    return bytes(result) + dummy * rules.treat_whitespace_as_suffix


def _mapped(charsmap: bytes, text: bytes) -> Iterator[bytes]:
    """The replacement of each longest match in a character map, and each byte that no rule matches."""
    trie_end = 4 + int.from_bytes(charsmap[:4], "little")

    def unit_at(node: int) -> int:
        return int.from_bytes(charsmap[4 + 4 * node : min(8 + 4 * node, trie_end)], "little")

    def children_of(node: int) -> int:
        unit = unit_at(node)
        return node ^ unit >> 10 << (8 if unit & 0x200 else 0)

    start = 0
    while start < len(text):
        matches, children = [], children_of(0)
        for position in range(start, len(text)):
            node = children ^ text[position]
            if text[position] == 0 or unit_at(node) & 0x800000FF != text[position]:
                break
            children = children_of(node)
            if unit_at(node) & 0x100:
                matches.append((position + 1, trie_end + (unit_at(children) & 0x7FFFFFFF)))
        if matches:
            start, value = matches[:_MOST_MATCHES][-1]
            yield charsmap[value : charsmap.find(b"\0", value)]
        else:
            yield text[start : start + 1]
            start += 1
