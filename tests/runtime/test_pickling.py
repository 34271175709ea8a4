"""A pickled tokenizer gives the same ids, and its bytes can serve as a fingerprint."""

import copy
import pickle

import pytest

import jittok
from tests.support.agreement import assert_same_ids
from tests.support.data import hub_file
from tests.support.processes import run_python
from tests.support.small import byte_level_bpe, byte_ranks, load_both, load_both_from_ranks
from tests.support.texts import EVERY_ITEM, random_texts
from tests.support.vocabularies import reference, tokenizer

TEXTS = random_texts([*EVERY_ITEM, "<|endoftext|>", " <mask>", "<end>", "ab"], 200)


@pytest.mark.parametrize("name", ["embedded", "cl100k_base", "FacebookAI/roberta-base"])
def test_a_copy_gives_the_ids_of_the_reference(name):
    assert_same_ids(pickle.loads(pickle.dumps(tokenizer(name))), reference(name), TEXTS, specials=True)


def test_deepcopy(gpt2):
    assert_same_ids(copy.deepcopy(gpt2), reference("embedded"), TEXTS)


def test_a_pickle_does_not_need_the_users_file(tmp_path):
    loaded = [
        load_both_from_ranks(byte_ranks(b"ab"), tmp_path, special_tokens={"<end>": 300}),
        load_both(byte_level_bpe([("a", "b")]), tmp_path),
    ]
    pickles = [(pickle.dumps(tok), expected) for tok, expected in loaded]
    for path in tmp_path.iterdir():
        path.unlink()
    for pickled, expected in pickles:
        assert_same_ids(pickle.loads(pickled), expected, TEXTS, specials=True)


def test_the_embedded_vocabulary_pickles_small(gpt2):
    assert len(pickle.dumps(gpt2)) < 1000


def test_different_tokenizers_have_different_pickles(tmp_path):
    first, _ = load_both_from_ranks(byte_ranks(b"ab"), tmp_path)
    second, _ = load_both_from_ranks(byte_ranks(b"ba"), tmp_path)
    assert pickle.dumps(first) != pickle.dumps(second)


def test_use_does_not_change_the_pickle():
    tok = jittok.load()
    before = pickle.dumps(tok)
    tok.decode_batch(tok.encode_batch(TEXTS, allowed_special="all"))
    tok.get_vocab()
    assert pickle.dumps(tok) == before


def test_the_bytes_are_the_same_in_every_process():
    program = """
        import hashlib, pickle, sys
        import jittok

        for tok in (jittok.load(), jittok.load(sys.argv[1])):
            print(hashlib.sha256(pickle.dumps(tok)).hexdigest())
    """
    path = hub_file("FacebookAI/roberta-base", "tokenizer.json")
    first, second = (run_python(program, path, PYTHONHASHSEED=seed).stdout.split() for seed in (1, 2))
    assert first == second
    assert len(set(first)) == 2
