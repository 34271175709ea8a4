"""SentencePiece's `.model` file."""

from typing import Any, Literal

import numpy as np

from jittok.errors import FormatError, UnsupportedError
from jittok.formats.checks import check
from jittok.formats.configuration import Configuration
from jittok.formats.files import quoted
from jittok.formats.sentencepiece.schema import model_class
from jittok.spec.decoders import SentencePieceDecoder
from jittok.spec.models import BYTE, CONTROL, NORMAL, USER_DEFINED, SentencePiece
from jittok.spec.normalizers import SentencePieceNormalizer
from jittok.spec.tokenizer import AddedToken, Spec
from jittok.spec.vocabulary import Vocabulary

_ALGORITHMS: dict[int, Literal["unigram", "bpe", "word", "char"]] = {
    1: "unigram",
    2: "bpe",
    3: "word",
    4: "char",
}


def recognises(data: bytes) -> bool:
    """Whether it starts with a piece: field 1, a size, and inside it field 1 with a size that fits."""
    return len(data) > 3 and data[0] == data[2] == 0x0A and 2 <= data[1] - data[3] <= 9


def read(data: bytes, name: str, configuration: Configuration) -> Spec:
    file = _parse(data, name)
    trainer = file.trainer_spec
    if trainer.model_type not in _ALGORITHMS:
        raise UnsupportedError(
            f"{name}, at trainer_spec: jittok does not support model_type {trainer.model_type}."
        )
    entries = [(piece.piece, piece.score, piece.type) for piece in file.pieces]
    spellings, scores, kinds = zip(*entries, strict=True) if entries else ((), (), ())
    for id_, kind in enumerate(kinds):
        if not NORMAL <= kind <= BYTE:
            raise UnsupportedError(f"{name}, piece {id_}: jittok does not support the type {kind}.")
    pieces = [spelling.decode(errors="replace") for spelling in spellings]  # `check` reports broken ones
    controls = {pieces[id_]: id_ for id_, kind in enumerate(kinds) if kind == CONTROL and pieces[id_]}
    protected = tuple(piece for piece, kind in zip(pieces, kinds, strict=True) if kind == USER_DEFINED)
    normalizer = _normalizer(file.normalizer_spec, trainer.treat_whitespace_as_suffix, protected)
    decoder = SentencePieceDecoder(
        _text(trainer, "unk_surface", name),
        normalizer.add_dummy_prefix,
        normalizer.remove_extra_whitespaces,
        normalizer.treat_whitespace_as_suffix,
        _normalizer(file.denormalizer_spec, False, ())
        if file.denormalizer_spec.precompiled_charsmap
        else None,
    )
    spec = Spec(
        Vocabulary(
            np.frombuffer(b"".join(spellings), np.uint8),
            np.cumsum([0, *map(len, spellings)], dtype=np.int64),
            np.arange(len(spellings), dtype=np.int64),
        ),
        SentencePiece(
            _ALGORITHMS[trainer.model_type],
            np.array(scores, np.float32),
            np.array(kinds, np.uint8),
            trainer.byte_fallback,
        ),
        normalizers=(normalizer,),
        added_tokens=tuple(AddedToken(piece, id_, verbatim=True) for piece, id_ in controls.items()),
        decoders=(decoder,),
        bos_id=controls.get(_text(trainer, "bos_piece", name) or "<s>"),
        eos_id=controls.get(_text(trainer, "eos_piece", name) or "</s>"),
        pad_id=controls.get(_text(trainer, "pad_piece", name) or "<pad>"),
    )
    return check(configuration.with_roles(spec, {piece: id_ for id_, piece in enumerate(pieces)}), name)


def _parse(data: bytes, name: str) -> Any:
    from google.protobuf.message import DecodeError

    file = model_class()()
    try:
        file.ParseFromString(data)
    except DecodeError:  # the pieces before the damage are kept
        raise FormatError(
            f"{name}, near piece {len(file.pieces)}: this SentencePiece model of {len(data)} bytes is "
            "truncated or damaged. Download or copy it again."
        ) from None
    for part in ("trainer_spec", "normalizer_spec"):  # they come last, and a cut before them still parses
        if not file.HasField(part):
            raise FormatError(
                f"{name} looks truncated: it has {len(file.pieces)} pieces and no {part}. "
                "Download or copy it again."
            )
    return file


def _text(trainer: Any, field: str, name: str) -> str:
    value: bytes = getattr(trainer, field)
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise FormatError(f"{name}, at trainer_spec.{field}: {quoted(value)} is not UTF-8.") from None


def _normalizer(message: Any, as_suffix: bool, protected: tuple[str, ...]) -> SentencePieceNormalizer:
    return SentencePieceNormalizer(
        np.frombuffer(message.precompiled_charsmap, np.uint8),
        message.add_dummy_prefix,
        message.remove_extra_whitespaces,
        message.escape_whitespaces,
        as_suffix,
        protected,
    )
