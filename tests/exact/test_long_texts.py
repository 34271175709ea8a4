"""Long pieces, and long documents that are cut into blocks and shared among threads."""

import string

import pytest
from tokenizers import AddedToken, pre_tokenizers

from tests.support.agreement import assert_equal_ids, assert_same_ids
from tests.support.small import byte_level_bpe, load_both
from tests.support.texts import ALPHABETS, EVERY_ITEM, random_text, sample
from tests.support.vocabularies import reference, tokenizer

RUNS = {
    "one-letter": "a",
    "spaces": " ",
    "newlines": "\n",
    "digits": string.digits,
    "random-letters": string.ascii_lowercase,
    "punctuation": "-=.",
    "han": [chr(point) for point in range(0x4E00, 0x5200)],
    "emoji": "\U0001f600\U0001f680",
}


def check_document(tok, expected, text, *, specials=False):
    ids = expected.encode(text, specials=specials)
    allowed = "all" if specials else ()
    assert_equal_ids(tok.encode(text, allowed_special=allowed), ids)
    assert tok.count(text, allowed_special=allowed) == len(ids)
    for threads, document in [(1, text), (3, text), (2, text.encode())]:
        batch = tok.encode_batch(["", document, "x"], allowed_special=allowed, threads=threads)
        assert_equal_ids(batch[1].tolist(), ids, f"{threads} threads")
        assert [batch[0].tolist(), batch[2].tolist()] == [expected.encode(""), expected.encode("x")]


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["embedded", "o200k_base", "llama3.json"])
@pytest.mark.parametrize("run", RUNS)
def test_pieces_of_many_lengths(name, run):
    lengths = [*range(1, 140), 255, 256, 257, 1023, 1025, 4097, 70_000]
    texts = [random_text(RUNS[run], length, seed=length) for length in lengths]
    assert_same_ids(tokenizer(name), reference(name), texts)


@pytest.mark.parametrize("run", ["one-letter", "spaces", "random-letters"])
@pytest.mark.parametrize("length", [900_000, pytest.param(10_000_000, marks=pytest.mark.slow)])
def test_one_piece_longer_than_a_block(gpt2, run, length):
    assert_same_ids(gpt2, reference("embedded"), [random_text(RUNS[run], length)])


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base", "llama3", "kimi_k2"])
def test_a_long_document_of_awkward_places_to_cut(name):
    special = next(iter(reference(name).special_tokens))
    alphabet = [*EVERY_ITEM, *ALPHABETS["whitespace"], *ALPHABETS["punctuation"], " word", ".\n/", special]
    check_document(tokenizer(name), reference(name), random_text(alphabet, 900_000), specials=True)


def test_a_long_document_of_code(gpt2):
    check_document(gpt2, reference("embedded"), "".join(sample("code", 500)))


def test_a_long_document_gets_its_template_once():
    name = "FacebookAI/roberta-base"
    text = random_text([" information", " <mask>", "\n \n", " ", "</s>"], 250_000)
    check_document(tokenizer(name), reference(name), text, specials=True)


def test_a_long_document_with_surrogate_pairs(gpt2):
    text = random_text(["\ud83d" + "\ude00", "\ud83d" + "\ude00", "\ud83d", " ", "a"], 400_000)
    assert_same_ids(gpt2, reference("embedded"), [text], threads=2)


@pytest.mark.kernels
@pytest.mark.parametrize("feature", ["prefix-space", "no-split", "token-with-spaces", "stripping-token"])
def test_a_cut_respects_every_stage(tmp_path, feature):
    merges = [("b", "\u0120"), ("\u0120", "a"), ("a", "b"), ("\u010a", "a"), ("\u0120", "\u0120")]
    built = byte_level_bpe(merges, add_prefix_space=feature == "prefix-space")
    if feature == "no-split":
        built.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    elif feature == "token-with-spaces":
        built.add_tokens(["ab ab\nab", "b ab"])
    elif feature == "stripping-token":
        built.add_tokens([AddedToken("ab", lstrip=True, rstrip=True)])
    text = random_text(["ab", " ab", "\nab", "  ", "abababab"], 350_000)
    check_document(*load_both(built, tmp_path), text)


@pytest.mark.kernels
def test_many_tiny_documents(gpt2):
    texts = ["", "a", " ", "\n\n", "'s", "\u4e2d", ""]
    rows = [reference("embedded").encode(text) for text in texts]
    batch = gpt2.encode_batch(texts * 60_000, threads=2)
    assert_equal_ids(batch.lengths.tolist(), [len(row) for row in rows] * 60_000)
    assert_equal_ids(batch.ids.tolist(), [token_id for row in rows for token_id in row] * 60_000)
