"""Arguments and surroundings that are legal, or nearly so, and rare."""

import copy
import sys

import numpy as np
import pyarrow as pa
import pytest

import jittok
from tests.support.small import byte_level_bpe, load_both
from tests.support.vocabularies import reference

TEXTS = ["One fish", "", "two fish, caf\xe9"]


def test_a_copy_is_the_same_tokenizer(gpt2):
    assert copy.copy(gpt2) is gpt2
    assert copy.deepcopy({"tokenizer": gpt2})["tokenizer"] is gpt2


def test_a_whole_table_is_not_a_batch(gpt2):
    with pytest.raises(jittok.JittokError, match="one of its columns"):
        gpt2.encode_batch(pa.table({"text": TEXTS}))


def test_an_arrow_column_of_ids_decodes(gpt2):
    column = gpt2.encode_batch(TEXTS).to_arrow()
    assert gpt2.decode_batch(column) == gpt2.decode_batch(pa.chunked_array([column])) == TEXTS


def test_an_id_may_be_an_array_of_no_dimensions(gpt2):
    ids = [np.array(token_id) for token_id in reference("embedded").encode("Hello world")]
    assert gpt2.decode(ids) == "Hello world"
    assert gpt2.id_to_token(ids[0]) == "Hello"


@pytest.mark.parametrize(
    "ids", [{1, 2}, {1: 2}, bytearray(b"ab"), np.array(1), np.array(1, object)], ids=repr
)
def test_what_is_no_sequence_of_ids(gpt2, ids):
    for call, argument in [(gpt2.decode, ids), (gpt2.decode_batch, ids), (gpt2.decode_batch, [ids])]:
        with pytest.raises(jittok.JittokError):
            call(argument)


@pytest.mark.parametrize(
    "index", [slice(0.5), slice(None, None, 0), "0", [0.0], np.array([[0, 1]])], ids=repr
)
def test_a_bad_index_of_a_batch(gpt2, index):
    with pytest.raises(jittok.JittokError):
        gpt2.encode_batch(TEXTS)[index]


def test_integers_past_any_machine_word(gpt2):
    with pytest.raises(jittok.JittokError, match="has no token"):
        gpt2.decode([10**5000])
    assert gpt2.decode_batch(gpt2.encode_batch(TEXTS)[:: 10**30]) == TEXTS[:1]


@pytest.mark.parametrize("gather", [list, iter])
def test_a_view_of_wide_items_is_no_text(gpt2, gather):
    with pytest.raises(jittok.JittokError, match="row 1 is memoryview"):
        gpt2.encode_batch(gather(["a", memoryview(np.array([97, 98]))]))


def test_allowed_special_as_an_iterator_or_an_array(gpt2):
    text = "long " * 10_000 + "<|endoftext|>"
    expected = reference("embedded").encode(text, specials=True)
    for convert in (iter, np.array):
        assert gpt2.encode(text, allowed_special=convert(["<|endoftext|>"])) == expected
    with pytest.raises(jittok.JittokError, match="allowed_special"):
        gpt2.encode(text, allowed_special=np.array("all"))


def test_added_tokens_are_found_by_their_bytes(tmp_path):
    built = byte_level_bpe()
    built.add_tokens(["two words", "caf\xe9"])
    tok, _ = load_both(built, tmp_path)
    for token in ("two words", "caf\xe9"):
        assert tok.token_to_id(token.encode()) == built.token_to_id(token)


def test_a_debugger_that_keeps_every_frame(gpt2):
    text, frames, previous = "Watched all the way. " * 1000, [], sys.getprofile()
    gpt2.count(text)
    sys.setprofile(lambda frame, *_: frames.append(frame))
    try:
        batch = gpt2.encode_batch([text] * 400, threads=1)
    finally:
        sys.setprofile(previous)
    assert np.array_equal(batch.ids, np.tile(reference("embedded").encode(text), 400))


@pytest.mark.kernels
@pytest.mark.parametrize("threads", [1, 2])
def test_more_ids_than_bytes(tmp_path, threads):
    from tokenizers.processors import TemplateProcessing

    built = byte_level_bpe(add_prefix_space=True)
    built.post_processor = TemplateProcessing("a " * 30 + "$A a", special_tokens=[("a", 64)])
    tok, _ = load_both(built, tmp_path)
    texts = ["", "x", "\U0001f600" * 9]
    expected = [built.encode(text).ids for text in texts]
    assert tok.encode_batch(texts * 9000, threads=threads).tolist() == expected * 9000


@pytest.mark.kernels
def test_a_million_empty_rows_from_a_generator(gpt2):
    batch = gpt2.encode_batch("" for _ in range(1_000_000))
    assert (len(batch), len(batch.ids)) == (1_000_000, 0)
