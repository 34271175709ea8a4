"""Edits of small random BPE models, whose merges overlap far more than those of a real vocabulary."""

import random

import numpy as np
import pytest
import tokenizers

import jittok
from tests.editing.saved import assert_survives_saving


def random_model(generator, byte_level, ignore_merges):
    tokens, merges = list("abc"), []
    while len(merges) < 25:
        pair = generator.choice(tokens), generator.choice(tokens)
        if pair not in merges and len(token := "".join(pair)) < 6:
            merges.append(pair)
            tokens += [token] * (token not in tokens)
    vocab = {token: n for n, token in enumerate(tokens)}
    built = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, ignore_merges=ignore_merges))
    built.decoder = tokenizers.decoders.Fuse()
    if byte_level:
        built.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    return built


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 40))]
)
def test_edits_change_only_what_they_must(seed, tmp_path):
    generator = random.Random(seed)
    built = random_model(generator, byte_level=seed % 2, ignore_merges=seed % 4 > 1)
    texts = ["".join(generator.choices("abc", k=generator.randint(1, 12))) for _ in range(400)]
    expected, tok = [row.ids for row in built.encode_batch(texts)], jittok.load(built)

    small, old_ids = tok.prune(texts[:8])
    assert [old_ids[row].tolist() for row in small.encode_batch(texts[:8])] == expected[:8]
    assert small.decode_batch(small.encode_batch(texts)) == texts

    banned = generator.sample(range(3, tok.vocab_size), 2)
    edited = tok.without(banned)
    batch = edited.encode_batch(texts)
    assert not np.isin(batch.ids, banned).any()
    assert edited.decode_batch(batch) == texts
    for text, old, new in zip(texts, expected, batch.tolist(), strict=True):
        assert new == old or any(tok.id_to_token(token_id) in text for token_id in banned)
    assert_survives_saving(edited, tmp_path, texts)
