"""`prune` keeps the tokens of its texts, and encodes any other."""

import numpy as np
import pytest
import tokenizers

import jittok
from tests.editing.saved import SEEN, UNSEEN, assert_survives_saving, with_slow
from tests.support.references import TiktokenReference, read_ranks
from tests.support.vocabularies import reference, tokenizer

NO_JSON = {"t5.model", "rwkv_world", "nerdstash_v2.model", "gemma.model"}


@pytest.mark.parametrize(
    "name",
    with_slow(
        ["embedded", "llama2.json", "llama2.model", "bert_uncased"],
        [
            "cl100k_base",
            "llama3.json",
            "clip.json",
            "FacebookAI/roberta-base",
            "google-t5/t5-small",
            *sorted(NO_JSON),
        ],
    ),
)
def test_the_texts_keep_their_tokens(name, tmp_path):
    tok = tokenizer(name)
    small, old_ids = tok.prune(iter(SEEN))
    assert small.vocab_size == len(old_ids) < tok.vocab_size
    assert (np.diff(old_ids) > 0).all()
    assert [small.id_to_token(n) for n in range(len(old_ids))] == [tok.id_to_token(n) for n in old_ids]
    for text in SEEN:
        assert old_ids[small.encode(text)].tolist() == reference(name).encode(text)
        matched = small.encode(text, allowed_special="all")
        assert old_ids[matched].tolist() == reference(name).encode(text, specials=True)
    for text in UNSEEN:
        assert small.decode(small.encode(text)) == tok.decode(tok.encode(text))
    assert {token: old_ids[n] for token, n in small.special_tokens.items()} == tok.special_tokens
    for role in ("bos_id", "eos_id", "pad_id"):
        new = getattr(small, role)
        assert (None if new is None else old_ids[new]) == getattr(tok, role)
    assert_survives_saving(small, tmp_path, as_json=name not in NO_JSON)


def test_only_the_merges_on_the_way_are_kept():
    merges = [("a", "b"), ("b", "c"), ("a", "bc"), ("ab", "c"), ("c", "c")]
    vocab = {token: n for n, token in enumerate(["a", "b", "c", "ab", "bc", "abc", "cc"])}
    tok = jittok.load(tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges)))
    assert list(tok.prune(["abc"])[0].get_vocab()) == ["a", "b", "c", "ab", "abc"]
    assert list(tok.prune([])[0].get_vocab()) == ["a", "b", "c"]


def test_a_repeated_unigram_spelling_and_the_lowest_score():
    pieces = [
        ("<unk>", 0.0),
        ("a", -5.0),
        ("ab", -1.0),
        ("b", -5.0),
        ("ab", -2.0),
        ("ba", -1.0),
        ("zz", -50.0),
    ]
    built = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    small, old_ids = jittok.load(built).prune(["ab?"])
    assert old_ids.tolist() == [0, 1, 3, 4, 6]
    assert old_ids[small.encode("ab?")].tolist() == built.encode("ab?").ids


def test_an_unknown_word_that_shorter_matches_would_spell_is_refused():
    vocab = {token: n for n, token in enumerate(["[UNK]", "a", "x", "##b", "ab", "##bc"])}
    tok = jittok.load(tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token="[UNK]")))
    with pytest.raises(jittok.JittokError, match="unknown words"):
        tok.prune(["abc", "xbc"])


def test_tiktoken_reads_the_pruned_ranks(tmp_path):
    small, _ = tokenizer("embedded").prune(SEEN)
    small.save(tmp_path / "small.tiktoken")
    pattern = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    saved = TiktokenReference(read_ranks(tmp_path / "small.tiktoken"), pattern, small.special_tokens)
    assert [saved.encode(text) for text in UNSEEN] == small.encode_batch(UNSEEN).tolist()


def test_a_bare_string_is_refused():
    with pytest.raises(TypeError):
        tokenizer("embedded").prune("text")
