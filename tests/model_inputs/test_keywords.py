"""The spellings that a call accepts, and what it refuses."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tokenizers import processors

import jittok
from tests.support.small import byte_level_bpe
from tests.support.vocabularies import reference, tokenizer

BERT = "google-bert/bert-base-uncased"
TEXTS = ["one fish two fish red fish blue fish", "old fish"]


@pytest.fixture
def bert():
    return tokenizer(BERT)


def padded(texts, width, name=BERT):
    return [(reference(name).encode(text) + [0] * width)[:width] for text in texts]


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"padding": True, "truncation": True},
        {"max_length": 10**30},
        {"max_length": np.int32(10), "truncation": False, "padding": "max_length"},
    ],
    ids=str,
)
def test_nothing_is_cut(bert, keywords):
    arrays = bert(TEXTS, **keywords)
    assert list(arrays) == ["input_ids", "attention_mask", "token_type_ids"]
    assert arrays["input_ids"].tolist() == padded(TEXTS, 10)


@pytest.mark.parametrize("convert", [tuple, iter, np.array, pd.Series, pa.array])
def test_any_batch_of_texts(bert, convert):
    assert bert(convert(TEXTS))["input_ids"].tolist() == padded(TEXTS, 10)


def test_one_text_is_one_row(bert, gpt2):
    assert bert("a", b"b c")["input_ids"].tolist() == [reference(BERT).tokenizer.encode("a", "b c").ids]
    assert gpt2("a b", padding=False)["input_ids"].tolist() == [reference("embedded").encode("a b")]


def test_no_rows_and_no_tokens(bert, gpt2):
    assert bert([], [])["input_ids"].shape == (0, 0)
    assert bert([], max_length=8, padding="max_length", stride=2)["attention_mask"].shape == (0, 8)
    assert gpt2(["", ""])["input_ids"].shape == (2, 0)


def test_a_stride_turns_overflow_on(bert):
    arrays = bert(TEXTS, max_length=7, stride=2)
    windows = ["one fish two fish red", "fish red fish blue fish", "old fish"]
    assert arrays["input_ids"].tolist() == padded(windows, 7)
    assert arrays["overflow_to_sample_mapping"].tolist() == [0, 0, 1]


def test_room_for_the_template_alone(bert):
    assert bert(TEXTS, max_length=2)["input_ids"].tolist() == padded(["", ""], 2)


def test_special_tokens_are_text_unless_allowed(bert):
    for allowed in ((), "all"):
        expected = reference(BERT).encode("a [MASK]", specials=bool(allowed))
        assert bert("a [MASK]", allowed_special=allowed)["input_ids"].tolist() == [expected]


@pytest.mark.parametrize(
    "name", ["cl100k_base", "t5.model", pytest.param("rwkv_world", marks=pytest.mark.slow)]
)
def test_formats_with_no_template(name):
    first, second = (reference(name).encode(text) for text in TEXTS)
    arrays = tokenizer(name)(*TEXTS)
    assert arrays["input_ids"].tolist() == [first + second]
    assert arrays["token_type_ids"].tolist() == [[0] * len(first) + [1] * len(second)]


def test_padding_needs_a_pad_token(gpt2):
    with pytest.raises(ValueError, match="Pass pad_id"):
        gpt2(TEXTS)
    assert gpt2(TEXTS, pad_id=0)["input_ids"].tolist() == padded(TEXTS, 8, "embedded")


def with_pair_template(pair):
    built = byte_level_bpe()
    built.post_processor = processors.TemplateProcessing("$A", pair, [("<s>", 1), ("</s>", 2)])
    return jittok.load(built)


def test_a_template_that_repeats_a_text():
    with pytest.raises(jittok.JittokError, match="exactly once"):
        with_pair_template("$A $B $A")("a", "b")


def test_the_template_of_roberta_has_type_0_in_every_window():
    arrays = with_pair_template("<s> $A </s> </s> $B </s>")("a", "bcde", max_length=7, stride=1)
    assert arrays["token_type_ids"].tolist() == [[0] * 7] * 3


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"max_length": 5, "truncation": False}, ValueError, "Row 0 has 10 tokens"),
        ({"max_length": 5, "truncation": "only_second"}, ValueError, "no pairs"),
        ({"max_length": 8, "truncation": "only_second", "pairs": TEXTS}, ValueError, "In row 0"),
        ({"max_length": 1}, ValueError, "template alone takes 2"),
        ({"max_length": 2, "return_overflowing_tokens": True}, ValueError, "room for 0 tokens"),
        ({"max_length": 5, "stride": 3}, ValueError, "lower stride"),
        ({"max_length": -1}, ValueError, "max_length"),
        ({"max_length": 8.0}, TypeError, "max_length"),
        ({"stride": True}, TypeError, "stride"),
        ({"padding": False}, ValueError, "encode_batch"),
        ({"return_tensors": "tf"}, ValueError, "'np', 'pt'"),
        ({"padding": 16}, ValueError, "max_length"),
        ({"padding": "max_length", "max_length": 10**30}, ValueError, "GiB"),
        ({"pad_to_multiple_of": 2**40}, ValueError, "GiB"),
        ({"pad_to_multiple_of": 0}, ValueError, "pad_to_multiple_of"),
        ({"pad_id": 30522}, ValueError, "pad_id"),
        ({"pad_id": "[PAD]"}, TypeError, "pad_id"),
        ({"padding_side": "top"}, ValueError, "padding_side"),
        ({"truncation": ["only_first"]}, ValueError, "truncation"),
        ({"pairs": "one"}, ValueError, "2 texts and 1 pairs"),
        ({"pairs": ["a", None]}, TypeError, "In pairs: .* row 1"),
        ({"pairs": pa.array(["a", None])}, ValueError, "row 1 is null"),
    ],
)
def test_refusals(bert, keywords, error, message):
    with pytest.raises(error, match=message) as caught:
        bert(TEXTS, **keywords)
    assert isinstance(caught.value, jittok.JittokError)


def test_too_many_windows(bert):
    with pytest.raises(ValueError, match="GiB"):
        bert("a " * 200_000, "b " * 200_000, max_length=1003, stride=499)


@pytest.mark.parametrize(
    ("taken", "refused"),
    [
        ({"stride": 1}, {"stride": True}),
        ({"max_length": 16}, {"max_length": 16.0}),
        ({"pad_id": 0}, {"pad_id": False}),
        ({"padding": True}, {"padding": 1}),
    ],
)
def test_a_value_is_refused_after_an_equal_one_was_taken(bert, taken, refused):
    bert(TEXTS, **taken)
    with pytest.raises(jittok.JittokError, match=next(iter(refused))):
        bert(TEXTS, **refused)


def test_a_flag_that_has_no_hash(bert):
    arrays = bert("a", return_special_tokens_mask=np.array(True))
    assert arrays["special_tokens_mask"].tolist() == [[1, 0, 1]]


def test_large_arrays_from_several_threads_hold_the_rows_of_small_ones(bert):
    keywords = {"max_length": 64, "padding": "max_length", "return_sequence_ids": True}
    small = bert(TEXTS, TEXTS[::-1], **keywords)
    with ThreadPoolExecutor(3) as pool:
        for large in pool.map(lambda _: bert(TEXTS * 600, TEXTS[::-1] * 600, **keywords), range(6)):
            assert all(np.array_equal(large[name], np.tile(small[name], (600, 1))) for name in small)
