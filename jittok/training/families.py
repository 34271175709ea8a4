"""The pipeline that each family of models gets when there is no tokenizer to take one from."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from jittok.formats.tiktoken import ranks
from jittok.formats.tiktoken.known_ranks import Overrides
from jittok.formats.vocab_txt import bert_template
from jittok.spec.decoders import (
    ByteFallbackDecoder,
    Decoder,
    FuseDecoder,
    ReplaceDecoder,
    StripDecoder,
    WordPieceDecoder,
)
from jittok.spec.models import Bpe, Unigram, WordPiece
from jittok.spec.normalizers import Prepend, Replace
from jittok.spec.pre_tokenizers import GPT2_PATTERN, BertPreTokenizer, ByteLevel, Pattern, Split
from jittok.spec.roles import with_role_ids
from jittok.spec.tokenizer import AddedToken, Spec
from jittok.spec.vocabulary import Vocabulary
from jittok.training.outline import BYTE_VOCABULARY, NAME, NO_MERGES, SPACE, Learnable, Outline

_WORDS_AND_RUNS = Split(Pattern(f"{SPACE}?[^{SPACE}]+|{SPACE}+(?![^{SPACE}])", "oniguruma"))
"""A word takes one space with it, and the rest of a run of spaces is a piece of its own."""
_ROLE_NAMES = {
    "bos": ("<s>", "<bos>", "[BOS]", "<|startoftext|>", "<|begin_of_text|>"),
    "eos": ("</s>", "<eos>", "[EOS]", "<|endoftext|>", "<|end_of_text|>"),
    "pad": ("<pad>", "[PAD]", "<|pad|>"),
    "unk": ("<unk>", "[UNK]"),
    "mask": ("<mask>", "[MASK]"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
}


@lru_cache(maxsize=4)
def byte_level(pattern: str, special_tokens: tuple[str, ...]) -> Outline:
    special_ids = {name: token_id for token_id, name in enumerate(special_tokens, 256)}
    spec = ranks.build(BYTE_VOCABULARY, NAME, None, Overrides(pattern, special_ids))
    if pattern == GPT2_PATTERN:  # Other programs know GPT-2's split by this form.
        spec = replace(spec, pre_tokenizers=(ByteLevel(),))
    return Outline(spec, Bpe(NO_MERGES))


@lru_cache(maxsize=4)
def character_level(family: str, special_tokens: tuple[str, ...]) -> Outline:
    usual = "[UNK]" if family == "wordpiece" else "<unk>"
    unknown = next((name for name in (usual, *_ROLE_NAMES["unk"]) if name in special_tokens), usual)
    names = special_tokens if unknown in special_tokens else (unknown, *special_tokens)
    ids = {name: token_id for token_id, name in enumerate(names)}
    model: Learnable
    if family == "wordpiece":
        model = WordPiece(ids[unknown], "##", 100)
    elif family == "unigram":
        model = Unigram(np.zeros(len(ids)), ids[unknown], byte_fallback=True)
    else:
        model = Bpe(NO_MERGES, unk_id=ids[unknown], fuse_unk=True, byte_fallback=True)
    added = tuple(AddedToken(name, token_id) for name, token_id in ids.items())
    spec = Spec(Vocabulary.from_mapping(ids), model, added_tokens=added)
    if family == "wordpiece":
        spec = replace(spec, pre_tokenizers=(BertPreTokenizer(),), decoders=(WordPieceDecoder("##", True),))
    else:
        normalizers, decoders = (Prepend(SPACE), Replace(" ", SPACE)), space_decoders(True, True)
        spec = replace(spec, normalizers=normalizers, pre_tokenizers=(_WORDS_AND_RUNS,), decoders=decoders)
    roles = {role: ids[name] for role, known in _ROLE_NAMES.items() for name in known[::-1] if name in ids}
    if "[CLS]" in ids and "[SEP]" in ids:
        spec = replace(spec, template=bert_template(ids["[CLS]"], ids["[SEP]"]))
    return Outline(with_role_ids(spec, roles | {"unk": ids[unknown]}), model)


def space_decoders(falls_back: bool, drops_first_space: bool) -> tuple[Decoder, ...]:
    steps: tuple[Decoder, ...] = (
        ReplaceDecoder(SPACE, " "),
        *(ByteFallbackDecoder(),) * falls_back,
        FuseDecoder(),
    )
    return steps + (StripDecoder(" ", 1, 0),) * drops_first_space
