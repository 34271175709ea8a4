"""Real text in many scripts, and Python's standard library."""

import numpy as np
import pytest

from tests.support.agreement import assert_equal_ids, assert_same_ids
from tests.support.texts import CORPORA, documents, sample
from tests.support.vocabularies import SAMPLED, VOCABULARIES, reference, tokenizer

pytestmark = pytest.mark.parametrize("corpus", CORPORA)


def check_documents(name, texts):
    tok, expected = tokenizer(name), reference(name)
    batch = assert_same_ids(tok, expected, texts)
    assert np.array_equal(tok.count_batch(texts), batch.lengths)
    decoded = tok.decode_batch(batch)
    assert [row for row, ids in enumerate(batch) if decoded[row] != expected.decode(ids.tolist())] == []


@pytest.mark.parametrize("name", SAMPLED)
def test_a_sample(name, corpus):
    check_documents(name, sample(corpus))


@pytest.mark.slow
@pytest.mark.parametrize("name", VOCABULARIES)
def test_the_whole_corpus(name, corpus):
    check_documents(name, documents(corpus))


def test_gpt2_gives_the_whole_corpus_back(gpt2, corpus):
    texts = documents(corpus)
    decoded = gpt2.decode_batch(gpt2.encode_batch(texts))
    assert [row for row, pair in enumerate(zip(decoded, texts, strict=True)) if pair[0] != pair[1]] == []


def test_llama3_gives_the_same_ids_from_its_rank_file_and_its_tokenizer_json(corpus):
    texts = sample(corpus, 500)
    from_ranks = tokenizer("llama3").encode_batch(texts)
    from_json = tokenizer("llama3.json").encode_batch(texts, add_special_tokens=False)
    assert_equal_ids(from_ranks.ids.tolist(), from_json.ids.tolist())
    assert np.array_equal(from_ranks.offsets, from_json.offsets)
