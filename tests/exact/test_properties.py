"""Seeded random strings and ids, for every real vocabulary."""

import random

import pytest

from tests.support.agreement import assert_same_ids
from tests.support.texts import ALPHABETS, EVERY_ITEM, random_texts
from tests.support.vocabularies import SAMPLED, reference, tokenizer

pytestmark = [pytest.mark.kernels, pytest.mark.parametrize("name", SAMPLED)]


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("count", [400, pytest.param(20_000, marks=pytest.mark.slow)])
def test_awkward_strings(name, alphabet, count):
    short = random_texts(ALPHABETS[alphabet], count)
    wider_than_a_vector = random_texts(ALPHABETS[alphabet], count // 20, longest=400, seed=1)
    assert_same_ids(tokenizer(name), reference(name), short + wider_than_a_vector)


def test_single_calls_on_mixed_strings(name):
    tok, expected = tokenizer(name), reference(name)
    for text in random_texts(EVERY_ITEM, 300, longest=60):
        ids = expected.encode(text)
        assert tok.encode(text) == ids, ascii(text)
        assert tok.encode(text.encode()) == ids, ascii(text)
        assert tok.count(text) == len(ids), ascii(text)


@pytest.mark.parametrize("specials", [False, True], ids=["as-text", "matched"])
@pytest.mark.parametrize("template", [False, True], ids=["bare", "template"])
def test_special_tokens_whole_and_broken(name, specials, template):
    names = sorted(reference(name).special_tokens)
    whole = random.Random(0).sample(names, min(len(names), 6))
    broken = [part for token in whole for part in (token[:-1], token[1:])]
    alphabet = [*whole, *whole, *broken, *" \n\t\u3000a1'<|", "  ", "'s", "<|0.00|>", "<|29.98|>"]
    texts = random_texts(alphabet, 200, longest=10)
    assert_same_ids(tokenizer(name), reference(name), texts, specials=specials, template=template)


def test_surrogates_are_joined_or_replaced(name):
    tok, expected = tokenizer(name), reference(name)
    texts = random_texts(["\ud83d", "\ude00", "\ud800", "\udfff", *"a \xe9\u4e2d\U0001f600"], 100, longest=50)
    texts += ["a" * length + "\ud83d" + "\ude00" for length in range(70)]
    texts += ["a\ud83d", "\ude00b"]  # neighbours in a batch do not make a pair
    batch = assert_same_ids(tok, expected, texts)
    assert [tok.encode(text) for text in texts] == batch.tolist()


def test_tokens_encoded_as_text(name):
    """Not every token is its own encoding, which a cache filled from the vocabulary can get wrong."""
    expected = reference(name)
    texts = [expected.decode([token_id]) for token_id in expected.token_ids[::23]]
    assert_same_ids(tokenizer(name), expected, texts)


@pytest.mark.parametrize("skip", [False, True], ids=["keep-specials", "skip-specials"])
def test_random_ids_decode_alike(name, skip):
    tok, expected, rng = tokenizer(name), reference(name), random.Random(0)
    # The lowest ids are mostly single bytes, which make broken UTF-8.
    pools = [expected.token_ids, expected.token_ids[:400], list(expected.special_tokens.values())]
    pools = [pool for pool in pools if pool]
    rows = [[rng.choice(rng.choice(pools)) for _ in range(rng.randrange(12))] for _ in range(300)]
    rows.append(expected.token_ids)
    decoded = tok.decode_batch(rows, skip_special_tokens=skip)
    for ids, from_batch in zip(rows, decoded, strict=True):
        text = expected.decode(ids, skip_specials=skip)
        if not text == from_batch == tok.decode(ids, skip_special_tokens=skip):
            pytest.fail(f"{ids[:20]} should give {text[:200]!a}; the batch has {from_batch[:200]!a}")


def test_special_tokens_have_the_ids_of_the_reference(name):
    assert reference(name).special_tokens.items() <= dict(tokenizer(name).special_tokens).items()
