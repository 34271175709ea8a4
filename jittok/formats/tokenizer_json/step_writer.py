"""Normalizers, pre-tokenizers, decoders and templates, as `tokenizer.json` writes them."""

from binascii import b2a_base64
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from jittok.errors import UnsupportedError
from jittok.formats.tokenizer_json import oniguruma
from jittok.formats.tokenizer_json.pre_tokenizers import BEHAVIORS
from jittok.spec.decoders import ByteLevelDecoder, Decoder, MetaspaceDecoder, SentencePieceDecoder
from jittok.spec.normalizers import Normalizer, SentencePieceNormalizer, UnicodeForm
from jittok.spec.pre_tokenizers import ByteLevel, Pattern, PreTokenizer
from jittok.spec.tokenizer import Slot, Template

Component = dict[str, Any]

# Every other class is written under its name less "Decoder", and every other field under its own.
_TYPES = {"ByteLevelNormalizer": "ByteLevel", "BpeDecoder": "BPEDecoder", "CtcDecoder": "CTC"}
_FIELDS = {
    ("Strip", "left"): "strip_left",
    ("Strip", "right"): "strip_right",
    ("Prepend", "prefix"): "prepend",
    ("Precompiled", "charsmap"): "precompiled_charsmap",
}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, "use_regex": True}


def sequence(components: list[Component], members: str) -> Component | None:
    if len(components) > 1:
        return {"type": "Sequence", members: components}
    return components[0] if components else None


def component(step: Normalizer | PreTokenizer | Decoder) -> Component:
    name = type(step).__name__
    if isinstance(step, SentencePieceNormalizer | SentencePieceDecoder):
        raise UnsupportedError(f"tokenizer.json cannot express a {name}")
    if isinstance(step, UnicodeForm):
        return {"type": step.form}
    written: Component = {"type": _TYPES.get(name, name.removesuffix("Decoder"))}
    if isinstance(step, ByteLevel | ByteLevelDecoder):
        written |= _BYTE_LEVEL
    if isinstance(step, MetaspaceDecoder):
        written["split"] = True
    for field in fields(step):
        written[_FIELDS.get((name, field.name), field.name)] = _value(field.name, getattr(step, field.name))
    return written


def _value(field: str, value: Any) -> Any:
    if field == "pattern":
        return {"Regex": oniguruma.source_of(value)} if isinstance(value, Pattern) else {"String": value}
    if field == "behavior":
        return next(name for name, behavior in BEHAVIORS.items() if behavior == value)
    return b2a_base64(value.data, newline=False).decode() if isinstance(value, np.ndarray) else value


def post_processor(template: Template, tokens: Mapping[int, str]) -> Component | None:
    def piece(slot: Slot) -> Component:
        if isinstance(slot.content, str):
            return {"Sequence": {"id": slot.content, "type_id": slot.type_id}}
        return {"SpecialToken": {"id": tokens[slot.content], "type_id": slot.type_id}}

    steps: list[Component] = [
        _BYTE_LEVEL | {"add_prefix_space": trim.add_prefix_space} for trim in template.trims
    ]
    if replace(template, trims=()) != Template():
        ids = [slot.content for slot in template.single + template.pair if isinstance(slot.content, int)]
        named = {tokens[id_]: {"id": tokens[id_], "ids": [id_], "tokens": [tokens[id_]]} for id_ in ids}
        single, pair = list(map(piece, template.single)), list(map(piece, template.pair))
        steps.append({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": named})
    return sequence(steps, "processors")
