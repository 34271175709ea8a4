"""Bad arguments get an error that names the cause, and leave the tokenizer as it was."""

import random
from contextlib import contextmanager

import numpy as np
import pytest

import jittok
from tests.support.small import byte_ranks, load_both_from_ranks
from tests.support.vocabularies import reference

pytestmark = pytest.mark.kernels

NOT_UTF8 = {
    "continuation": b"\x80",
    "never-valid": b"\xff",
    "overlong-2": b"\xc0\xaf",
    "overlong-3": b"\xe0\x9f\xbf",
    "overlong-4": b"\xf0\x8f\xbf\xbf",
    "surrogate": b"\xed\xa0\x80",
    "past-unicode": b"\xf4\x90\x80\x80",
    "cut-short": b"\xf0\x9f\x98",
    "latin-1": b"\xe9 b",
}


@contextmanager
def refused(built_in, *named):
    """Expect an error that is jittok's and a `built_in`, and that has each of `named` as a whole word."""
    with pytest.raises(jittok.JittokError) as caught:
        yield
    assert isinstance(caught.value, built_in)
    for word in named:
        caught.match(rf"(?i)(?<!\w){word}(?!\w)")


@pytest.fixture(autouse=True)
def still_usable(gpt2):
    yield
    text = "Still h\xe9re, 123."
    ids = reference("embedded").encode(text)
    assert gpt2.encode(text) == ids
    assert gpt2.encode_batch([text, text]).tolist() == [ids, ids]
    assert gpt2.decode(ids) == text


@pytest.mark.parametrize("bad", [-1, -100, 50257, 2**31, 2**32 + 5, 2**63 + 5, 2**64 + 5, -(2**70)])
def test_an_id_out_of_range(gpt2, bad):
    for call in (gpt2.decode, gpt2.decode_bytes, lambda ids: gpt2.decode_batch([[1], ids])):
        with refused(ValueError, bad):
            call([11, bad, 12])
    for look_up in (gpt2.token_bytes, gpt2.id_to_token):
        with refused(ValueError, bad):
            look_up(bad)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [("i1", -1), ("i2", -20000), ("u2", 65535), ("u4", 2**32 - 1), ("i8", 2**32 + 5), ("u8", 2**64 - 1)],
)
def test_an_id_in_an_array_does_not_wrap_around(gpt2, dtype, bad):
    with refused(ValueError, bad):
        gpt2.decode(np.array([11, bad], dtype))
    with refused(ValueError, bad):
        gpt2.decode_batch(np.array([[11, 12], [11, bad]], dtype))


@pytest.mark.parametrize("skip", [False, True])
def test_an_id_in_a_hole_of_the_vocabulary(tmp_path, skip):
    tok, _ = load_both_from_ranks(byte_ranks(), tmp_path, special_tokens={"<end>": 300})
    with refused(ValueError, 277):
        tok.decode([97, 277], skip_special_tokens=skip)
    with refused(ValueError, 277):
        tok.token_bytes(277)
    assert tok.decode([97, 300]) == "a<end>"


@pytest.mark.parametrize(
    "ids", [[1.5], [1, None], ["1"], "text", None, np.array([1.0]), [[1], [2, 3]]], ids=repr
)
def test_ids_that_are_not_integers(gpt2, ids):
    with refused((TypeError, ValueError)):
        gpt2.decode(ids)


def test_ids_with_the_wrong_number_of_dimensions(gpt2):
    with refused((TypeError, ValueError)):
        gpt2.decode(np.ones((2, 2), np.int64))
    with refused((TypeError, ValueError)):
        gpt2.decode_batch([1, 2])


@pytest.mark.parametrize("kind", NOT_UTF8)
def test_bytes_that_are_not_utf8(gpt2, kind):
    bad = b"seventeen bytes: " + NOT_UTF8[kind]
    for call in (gpt2.encode, gpt2.encode_to_numpy, gpt2.count, gpt2.split):
        with refused(ValueError, "UTF-8", 17):
            call(bad)
    for call in (gpt2.encode_batch, gpt2.count_batch):
        with refused(ValueError, "UTF-8", "row 3", 17):
            call(["a", b"b", "", bad, "c"])
    with refused(ValueError, "UTF-8", "row 3", 17):
        gpt2.encode_buffer(b"abc" + bad, [0, 1, 2, 3, 3 + len(bad)])


def test_exactly_what_python_cannot_decode_is_refused(gpt2):
    rng = random.Random(0)
    parts = [bytes([byte]) for byte in b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5"]
    parts += [character.encode() for character in "\xe9\u4e2d\ud7ff\U0010ffff"] * 4
    for _ in range(2000):
        data = b"a" * rng.randrange(70) + b"".join(rng.choices(parts, k=rng.randint(1, 4)))
        if data.decode(errors="ignore").encode() == data:
            assert gpt2.decode_bytes(gpt2.encode(data)) == data
        else:
            with refused(ValueError, "UTF-8"):
                gpt2.encode(data)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_byte_deep_in_a_large_batch(gpt2, threads):
    texts = [b"some words " * 100] * 3000
    texts[2500] = b"word " * 400_000 + b"\xff"
    with refused(ValueError, "row 2,?500", "2,?000,?000"):
        gpt2.encode_batch(texts, threads=threads)


def test_an_offset_inside_a_character(gpt2):
    with refused(ValueError, "UTF-8", "row 0"):
        gpt2.encode_buffer("a\u4e2db".encode(), [0, 2, 5])


@pytest.mark.parametrize(
    "offsets",
    [
        [0, 4, 2, 6],
        [0, 7],
        [-1, 3],
        [],
        np.array([0, 2**63 + 1], "u8"),
        np.array([0, 4, 2], "u4"),
    ],
    ids=repr,
)
def test_offsets_out_of_order_or_past_the_buffer(gpt2, offsets):
    with refused(ValueError, "offsets?"):
        gpt2.encode_buffer(b"abcdef", offsets)


@pytest.mark.parametrize("offsets", [[0.0, 2.5], [0, 2**70], [[0, 1], [2, 3]], None, 3], ids=repr)
def test_offsets_of_the_wrong_type(gpt2, offsets):
    with refused((TypeError, ValueError), "offsets?"):
        gpt2.encode_buffer(b"abcdef", offsets)


@pytest.mark.parametrize("data", ["abcd", None, np.array([97, 98, 99, 356]), np.zeros(4)], ids=repr)
def test_a_buffer_that_does_not_hold_bytes(gpt2, data):
    with refused((TypeError, ValueError)):
        gpt2.encode_buffer(data, [0, 4])


@pytest.mark.parametrize("bad", [None, 7, float("nan"), ["nested"]], ids=repr)
def test_a_text_of_the_wrong_type(gpt2, bad):
    for call in (gpt2.encode, gpt2.encode_to_numpy, gpt2.count, gpt2.split):
        with refused(TypeError):
            call(bad)
    for call in (gpt2.encode_batch, gpt2.count_batch):
        with refused(TypeError, "row 2"):
            call(["a", b"b", bad])
        with refused(TypeError, "row 70,?000"):
            call(iter(["twenty bytes of text"] * 70_000 + [bad]))


@pytest.mark.parametrize("texts", ["a bare text", b"bare bytes", None, 7], ids=repr)
def test_something_that_is_not_a_batch(gpt2, texts):
    for call in (gpt2.encode_batch, gpt2.count_batch):
        with refused(TypeError):
            call(texts)


def test_an_error_in_the_callers_iterator_comes_through(gpt2):
    with pytest.raises(ZeroDivisionError):
        gpt2.encode_batch(str(1 / number) for number in (2, 1, 0))


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"], ids=repr)
def test_a_bad_number_of_threads(gpt2, threads):
    with refused((TypeError, ValueError), "threads"):
        gpt2.encode_batch(["a"], threads=threads)


@pytest.mark.parametrize("allowed", ["<|endoftext|>", [50256], 7], ids=repr)
def test_allowed_special_is_all_or_a_collection_of_strings(gpt2, allowed):
    with refused((TypeError, ValueError), "allowed_special"):
        gpt2.encode("a", allowed_special=allowed)
