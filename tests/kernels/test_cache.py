"""A word cache so small that it evicts, wraps and collides all the time, against the reference."""

import itertools
import random

import pytest

import jittok
from jittok.encoding import word_cache
from jittok.kernels.sequence import sequence
from jittok.kernels.status import DONE, FULL
from tests.support.texts import random_text
from tests.support.vocabularies import reference

pytestmark = pytest.mark.kernels

# Around the sizes at which a key, then its ids, leave the entry, and at which a word is not cached at all.
LENGTHS = [*range(1, 20), 31, 32, 33, 100, 254, 255, 256, 300]
WORDS = [
    " " + random_text(letters, length, seed=length)[:-1] + last
    for letters in ("e", "zqxj", "\u044f\u0436")
    for length in LENGTHS
    for last in "ab"
]


def texts_of(seed, count):
    """Each draws on a few words, so that they come again within a block and in later ones."""
    rng = random.Random(seed)
    return ["".join(rng.choices(rng.sample(WORDS, 6), k=rng.randint(0, 30))) for _ in range(count)]


@pytest.fixture(params=[(2, 4), (2, 128), (8, 512), (1024, 256)], ids="{0[0]} buckets, {0[1]} lanes".format)
def tok(request, monkeypatch):
    monkeypatch.setattr(word_cache, "CACHE_BUCKETS", request.param[0])
    monkeypatch.setattr(word_cache, "RING_LANES", request.param[1])
    return jittok.load()


def test_eviction_and_a_ring_that_wraps(tok):
    texts = texts_of(0, 150)
    expected = [reference("embedded").encode(text) for text in texts]
    for _ in range(2):
        assert tok.encode_batch(texts, threads=1).tolist() == expected
        assert [tok.encode(text) for text in texts] == expected
    info = tok.cache_info()
    assert info.hits > 0
    assert info.misses > 2 * len(WORDS)
    assert info.evictions > 0 or info.size >= len(WORDS)


def test_blocks_given_up_while_their_words_wait_for_the_model(tok, monkeypatch):
    model, outcomes = tok._encoder.plan.model, itertools.cycle([FULL, DONE, None, DONE, DONE])
    bind = model.bind

    def hindrance():
        if (outcome := next(outcomes)) is None:
            raise InterruptedError
        return outcome

    monkeypatch.setattr(model, "bind", lambda *arguments: sequence(hindrance, bind(*arguments)))
    interruptions = 0
    for seed in range(40):
        texts = texts_of(seed, 3)
        try:
            rows = tok.encode_batch(texts).tolist()
        except InterruptedError:
            interruptions += 1
        else:
            assert rows == [reference("embedded").encode(text) for text in texts]
    assert 0 < interruptions < 20
