"""Random mixes of components, which the shipped vocabularies come nowhere near covering."""

import random

import pytest

import jittok
from tests.support import trained
from tests.support.agreement import assert_same_ids
from tests.support.references import SentencePieceReference, TokenizersReference

pytestmark = pytest.mark.kernels


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, slow))]


def assert_agrees(path, reference, seed):
    tok = jittok.load(path)
    texts = trained.texts_for(seed, 80)
    for specials in (False, True):
        batch = assert_same_ids(tok, reference, texts, specials=specials)
    rng = random.Random(seed)
    rows = batch.tolist() + [rng.choices(reference.token_ids, k=rng.randint(0, 6)) for _ in range(40)]
    for skip in (False, True):
        expected = [reference.decode(row, skip_specials=skip) for row in rows]
        assert tok.decode_batch(rows, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("seed", seeds(30, 600))
def test_trained_in_tokenizers(seed, tmp_path):
    path = trained.tokenizers_file(seed, tmp_path)
    if trained.is_refused(path):
        pytest.skip("the manual lists this mix as refused")
    assert_agrees(path, TokenizersReference(path), seed)


@pytest.mark.parametrize("seed", seeds(10, 150))
def test_trained_in_sentencepiece(seed, tmp_path):
    path = trained.sentencepiece_file(seed, tmp_path)
    assert_agrees(path, SentencePieceReference(path), seed)
