"""A BPE `Spec` with more tokens, whose ids follow all the old ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jittok.decoding.byte_table import vocab_size
from jittok.encoding.encoder import Encoder
from jittok.encoding.inputs import locate_text
from jittok.encoding.pieces import split
from jittok.errors import UnsupportedError
from jittok.spec.models import CONTROL, NORMAL, Bpe, SentencePiece
from jittok.spec.tokenizer import Spec
from jittok.spec.vocabulary import Vocabulary


class Growth(NamedTuple):
    tokens: list[str]
    merges: list[tuple[int, int, int]]


def grown(spec: Spec, growth: Growth) -> Spec:
    model, count, first = spec.model, len(growth.tokens), vocab_size(spec)
    if isinstance(model, SentencePiece):
        lowest = min(float(model.scores.min()), 0.0)
        step = max(1.0, 4 * float(np.spacing(np.float32(count - lowest))))  # Scores must differ in float32.
        model = _with_pieces(model, (lowest - step * np.arange(1, count + 1)).tolist(), NORMAL)
    elif isinstance(model, Bpe) and model.merges is not None:
        merges = np.array(growth.merges, np.int32).reshape(-1, 3)
        model = replace(model, merges=np.concatenate([model.merges, merges]))
    new = {token: token_id for token_id, token in enumerate(growth.tokens, first)}
    return replace(spec, vocabulary=Vocabulary.from_mapping(spec.vocabulary.to_mapping() | new), model=model)


def with_added_tokens_inside(encoder: Encoder) -> Spec:
    """Put the added tokens in the vocabulary, where no merge makes them, so that later ids can follow.

    tokenizers numbers those outside it from its size on, and sentencepiece allows no holes among its ids.
    """
    spec, model = encoder.plan.spec, encoder.plan.spec.model
    if isinstance(model, Bpe) and model.merges is None:
        return spec
    ids = spec.vocabulary.to_mapping()
    old_count, used = len(ids), set(ids.values())
    looks_up_pieces = isinstance(model, Bpe) and model.ignore_merges
    for token in spec.added_tokens:
        if token.id in used or token.content in ids or len(token.content) == 1:
            continue
        if not (looks_up_pieces and len(split(encoder, locate_text(token.content))) == 1):
            ids[token.content] = token.id
            used.add(token.id)
    if isinstance(model, SentencePiece):
        for hole in sorted(set(range(vocab_size(spec))) - used)[:1]:
            raise UnsupportedError(
                f"A SentencePiece model needs a piece for every id before the new ones, and {hole} has none. "
                "Extend the model first, and add tokens to it afterwards."
            )
        model = _with_pieces(model, [0.0] * (len(ids) - old_count), CONTROL)
    return replace(spec, vocabulary=Vocabulary.from_mapping(ids), model=model)


def _with_pieces(model: SentencePiece, scores: list[float], kind: int) -> SentencePiece:
    return replace(
        model,
        scores=np.concatenate([model.scores, np.array(scores, np.float32)]),
        kinds=np.concatenate([model.kinds, np.full(len(scores), kind, np.uint8)]),
    )
