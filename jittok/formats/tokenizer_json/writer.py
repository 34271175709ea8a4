"""Writing a `tokenizer.json` that tokenizers loads with the same ids."""

import json
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from jittok.errors import UnsupportedError
from jittok.formats.files import quoted
from jittok.formats.rank_merges import last_pairs
from jittok.formats.sentencepiece import as_merges
from jittok.formats.tokenizer_json import floats, oniguruma
from jittok.formats.tokenizer_json.step_writer import Component, component, post_processor, sequence
from jittok.spec import byte_alphabet
from jittok.spec.models import Bpe, Model, SentencePiece, Unigram, WordLevel, WordPiece
from jittok.spec.pre_tokenizers import GPT2_PATTERN, ByteLevel, Pattern, Split
from jittok.spec.tokenizer import AddedToken, Spec
from jittok.spec.vocabulary import Vocabulary

_json = partial(json.dumps, ensure_ascii=False)


def dumps(spec: Spec) -> bytes:
    if isinstance(spec.model, SentencePiece):
        spec = as_merges.convert(spec, spec.model)
    ids_by_token = spec.vocabulary.to_mapping()
    if isinstance(spec.model, Bpe) and spec.model.merges is None:
        spec = replace(spec, model=_with_merges(spec.model, ids_by_token))
    added = sorted(spec.added_tokens, key=lambda token: token.id)
    ids_by_token |= _pinned(spec, added, ids_by_token)
    tokens = _tokens_by_id(spec.vocabulary) | {token.id: token.content for token in added}
    decoder = None
    if spec.decoders is not None:
        decoder = sequence(list(map(component, spec.decoders)), "decoders") or {
            "type": "Sequence",
            "decoders": [],
        }
    members = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {key: value for key, value in asdict(token).items() if key != "verbatim"} for token in added
        ],
        "normalizer": sequence(list(map(component, spec.normalizers)), "normalizers"),
        "pre_tokenizer": sequence(list(map(component, spec.pre_tokenizers)), "pretokenizers"),
        "post_processor": post_processor(spec.template, tokens),
        "decoder": decoder,
    }
    lines = [f'  "{key}": {_json(value)}' for key, value in members.items()]
    model = _model(spec.model, spec.vocabulary, ids_by_token)
    return ("{\n" + ",\n".join([*lines, f'  "model": {model}']) + "\n}\n").encode()


def _tokens_by_id(vocabulary: Vocabulary) -> dict[int, str]:
    return dict(zip(vocabulary.ids.tolist(), vocabulary.tokens(), strict=True))


def _with_merges(model: Bpe, ids: dict[str, int]) -> Bpe:
    pairs = last_pairs(ids)
    for token in (token for token, pair in pairs.items() if not all(part in ids for part in pair)):
        raise UnsupportedError(f"{quoted(token)} is merged from a character that has no token")
    merges = [(ids[left], ids[right], ids[token]) for token, (left, right) in pairs.items()]
    all_merged = all(len(token) < 2 or token in pairs for token in ids)
    return replace(
        model,
        merges=np.array(merges, np.int32).reshape(-1, 3),
        ignore_merges=model.ignore_merges and not all_merged,
    )


def _pinned(spec: Spec, added: list[AddedToken], ids_by_token: dict[str, int]) -> dict[str, int]:
    """The added tokens that must join the vocabulary, as tokenizers numbers the others from its size on."""
    contents, size = _tokens_by_id(spec.vocabulary), len(spec.vocabulary.ids)
    for token in added:
        owner, own_id = (
            contents.setdefault(token.id, token.content),
            ids_by_token.get(token.content, token.id),
        )
        if owner != token.content or own_id != token.id:
            clash = (
                f"shares id {token.id} with {quoted(owner)}"
                if own_id == token.id
                else f"is also token {own_id}"
            )
            raise UnsupportedError(
                f"tokenizer.json cannot express the added token {quoted(token.content)}, which {clash}"
            )
    new = {token.content: token.id for token in added if token.content not in ids_by_token}
    if list(new.values()) == list(range(size, size + len(new))):
        return {}
    for content in new:
        if _model_could_give(spec, content):
            raise UnsupportedError(
                f"the added token {quoted(content)} can keep its id only inside the vocabulary, where "
                "ordinary text could turn into it"
            )
    return new


def _model_could_give(spec: Spec, content: str) -> bool:
    """Whether a token that no merge makes could still come out of the model."""
    model = spec.model
    if not isinstance(model, Bpe) or len(content) == 1:
        return True
    if model.continuing_subword_prefix or model.end_of_word_suffix:
        return True
    if model.byte_fallback and content.startswith("<0x"):
        return True
    if not model.ignore_merges:
        return False
    keeps_gaps = False
    match spec.pre_tokenizers:
        case (Split(pattern, "removed", True), ByteLevel(False, False)):
            pass
        case (Split(pattern, "isolated"), ByteLevel(False, False)):
            keeps_gaps = True
        case (ByteLevel(_, True),):
            pattern = Pattern(GPT2_PATTERN, "oniguruma")
        case _:
            return True
    spelled = np.frombuffer(content.encode(), np.uint8)
    (data, _), in_alphabet = byte_alphabet.unspell(spelled, np.array([0, len(spelled)]))
    text = data.tobytes().decode(errors="replace")
    return bool(in_alphabet[0]) and (
        oniguruma.may_match_whole(pattern, text) or (keeps_gaps and oniguruma.may_be_gap(pattern, text))
    )


def _model(model: Model, vocabulary: Vocabulary, ids_by_token: dict[str, int]) -> str:
    if isinstance(model, Unigram):
        return _unigram(model, vocabulary)
    if not isinstance(model, Bpe | WordPiece | WordLevel):
        raise UnsupportedError(f"tokenizer.json cannot express the model {type(model).__name__}")
    tokens = {id_: token for token, id_ in ids_by_token.items()}
    unk_token = None if model.unk_id is None else tokens[model.unk_id]
    members: Component
    if isinstance(model, Bpe):
        rows = [] if model.merges is None else model.merges.tolist()
        members = {
            "type": "BPE",
            "dropout": None,
            "unk_token": unk_token,
            "continuing_subword_prefix": model.continuing_subword_prefix or None,
            "end_of_word_suffix": model.end_of_word_suffix or None,
            "fuse_unk": model.fuse_unk,
            "byte_fallback": model.byte_fallback,
            "ignore_merges": model.ignore_merges,
            "vocab": ids_by_token,
            "merges": [(tokens[left], tokens[right]) for left, right, _ in rows],
        }
        return _json(members)
    if unk_token is None:  # the field is required, and a name without a token means that there is none
        unk_token = "[UNK]"
        while unk_token in ids_by_token:
            unk_token += "?"
    members = {"type": type(model).__name__, **asdict(model), "unk_token": unk_token, "vocab": ids_by_token}
    del members["unk_id"]
    return _json(members)


def _unigram(model: Unigram, vocabulary: Vocabulary) -> str:
    entries: list[str] = []
    for (id_, token), score in zip(_tokens_by_id(vocabulary).items(), model.scores.tolist(), strict=True):
        literal = floats.spell(score)
        if literal is None or id_ != len(entries):
            raise UnsupportedError(
                f"tokenizers cannot read back the id or the exact score of {quoted(token)}"
            )
        entries.append(f"[{_json(token)}, {literal}]")
    options = f'"unk_id": {_json(model.unk_id)}, "byte_fallback": {_json(model.byte_fallback)}'
    return f'{{"type": "Unigram", {options}, "vocab": [{", ".join(entries)}]}}'
