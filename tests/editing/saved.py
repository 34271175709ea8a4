"""Texts for the tests of edits, and the check that an edited tokenizer survives being saved."""

import pickle
from pathlib import Path

import pytest

import jittok
from tests.support.references import TokenizersReference

DOCUMENTS = (Path(__file__).parents[2] / "benches/sample/documents.txt").read_text().split("<|endoftext|>")
SEEN = [*DOCUMENTS[::2], "a<|endoftext|>b <s>c</s> [SEP]d"]
UNSEEN = [*DOCUMENTS[1::2], "Zażółć 🦀 ꙮ\t 2026-01-01      x", ""]


def with_slow(quick, slow):
    return [*quick, *(pytest.param(name, marks=pytest.mark.slow) for name in slow)]


def assert_survives_saving(tok, folder, texts=SEEN + UNSEEN, as_json=True):
    expected = tok.encode_batch(texts, allowed_special="all").tolist()
    tok.save(folder / "edited.jittok")
    for copy in (jittok.load(folder / "edited.jittok"), pickle.loads(pickle.dumps(tok))):
        assert copy.encode_batch(texts, allowed_special="all").tolist() == expected
    if as_json:
        tok.save(folder / "edited.json")
        saved = TokenizersReference(folder / "edited.json")
        assert [saved.encode(text, specials=True) for text in texts] == expected
        assert [saved.encode(text) for text in texts] == tok.encode_batch(texts).tolist()
