"""Each method of `Encoding` against tiktoken's: the same result, or the same type of exception."""

import copy
import inspect
import pickle
import random

import numpy as np
import pytest
import tiktoken as original

import jittok
from jittok.compat import tiktoken
from tests.support.small import byte_ranks
from tests.support.texts import EVERY_ITEM, random_texts
from tests.support.vocabularies import reference

END, PROMPT = "<|endoftext|>", "<|endofprompt|>"
TEXTS = random_texts([*EVERY_ITEM, *[END, PROMPT, "<|end", " word"] * 2], 120)
OPTIONS = [
    {},
    {"allowed_special": "all"},
    {"allowed_special": {END, "other"}},
    {"allowed_special": frozenset([END]), "disallowed_special": ()},
    {"disallowed_special": [PROMPT, "word"]},
    {"allowed_special": "all", "disallowed_special": {END}},
    {"allowed_special": [END]},
    {"allowed_special": END},
]
SMALL = {"pat_str": r"\S+|\s+", "mergeable_ranks": byte_ranks(b"ab", b"xyz"), "special_tokens": {"<s>": 258}}


@pytest.fixture(scope="module", params=["cl100k_base", pytest.param("r50k_base", marks=pytest.mark.slow)])
def pair(request):
    theirs = reference(request.param).encoding
    ours = tiktoken.Encoding(
        theirs.name,
        pat_str=theirs._pat_str,
        mergeable_ranks=theirs._mergeable_ranks,
        special_tokens=theirs._special_tokens,
    )
    return ours, theirs


def assert_same(pair, method, *arguments, view=lambda result: result, **options):
    ours, theirs = (getattr(side, method) for side in pair)
    try:
        expected = theirs(*arguments, **options)
    except Exception as error:
        with pytest.raises(type(error)):
            ours(*arguments, **options)
    else:
        found = ours(*arguments, **options)
        assert type(found).__name__ == type(expected).__name__
        assert view(found) == view(expected), (method, arguments, options)


@pytest.mark.parametrize("module", ["core", "load", "model", "registry"])
def test_every_public_function_has_the_same_parameters(module):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in found]

    ours, theirs = getattr(tiktoken, module), __import__(f"tiktoken.{module}", fromlist=["_"])
    for mine, other in [(ours, theirs), (tiktoken.Encoding, original.Encoding)]:
        for name, function in inspect.getmembers(other, inspect.isfunction):
            if not name.startswith("_") and function.__module__ == theirs.__name__:
                assert parameters(getattr(mine, name)) == parameters(function), name


def test_attributes(pair):
    ours, theirs = pair
    names = [name for name in dir(theirs) if not name.startswith("_") and not callable(getattr(theirs, name))]
    for name in [*names, "_pat_str", "_mergeable_ranks", "_special_tokens"]:
        assert getattr(ours, name) == getattr(theirs, name)
    assert (repr(ours), tiktoken.__version__) == (repr(theirs), original.__version__)
    assert_same(pair, "token_byte_values")


@pytest.mark.parametrize("options", OPTIONS)
def test_encoding(pair, options):
    for text in [*TEXTS, None, b"a", 3, "word " * 10_000 + END]:
        assert_same(pair, "encode", text, **options)
        assert_same(pair, "encode_to_numpy", text, view=lambda ids: (ids.dtype, ids.tolist()), **options)
    for texts in (TEXTS, ["a", "", "b\ud83d"], ["a", None]):
        assert_same(pair, "encode_batch", texts, num_threads=2, **options)


def test_ordinary_encoding(pair):
    for text in [*TEXTS, "\ud83d\ude00\ud83d", None, b"a"]:
        assert_same(pair, "encode_ordinary", text)
    for texts in (TEXTS, [], "abc", [1]):
        assert_same(pair, "encode_ordinary_batch", texts)
    assert_same(pair, "encode_ordinary_batch", ["a"], num_threads=0)


@pytest.mark.parametrize("count", [12, pytest.param(50, marks=pytest.mark.slow)])
def test_unstable_encoding(pair, count):
    def view(result):
        return result[0], sorted(result[1])

    for text in ["hello fanta", "", END, f"{END}\n\n", "a\n\t\t", "a\u3000\u3000", *TEXTS[:count]]:
        assert_same(pair, "encode_with_unstable", text, allowed_special="all", view=view)
    assert_same(pair, "encode_with_unstable", END)


def test_single_tokens(pair):
    for token in ["hello", b" world", END, END.encode(), b"\xff", "", "no such token", b"\xff\xfe\xfd", 3]:
        assert_same(pair, "encode_single_token", token)
    for text in filter(None, TEXTS):
        assert_same(pair, "_encode_single_piece", text.encode()[1:] or "a")
    for token in [0, 50256, 100256, 100257, 10**6, -1, 1 << 32, np.int64(5), "a", 1.0]:
        assert_same(pair, "decode_single_token_bytes", token)
        assert_same(pair, "is_special_token", token)


def test_decoding(pair):
    rng, theirs = random.Random(0), pair[1]
    rows = [theirs.encode(text, allowed_special="all") for text in TEXTS]
    rows += [rng.choices(range(400), k=5) for _ in range(50)]
    for row in [*rows, (1, 2), np.array([1, 2]), [100256], [10**6], [-100], [1 << 40], [1.0], None, 3, "ab"]:
        for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
            assert_same(pair, method, row)
        for errors in ("strict", "ignore", "no such handler"):
            assert_same(pair, "decode", row, errors)
    for batch in (rows, [], [[10**6]], [1]):
        assert_same(pair, "decode_batch", batch)
        assert_same(pair, "decode_batch", batch, errors="strict")
        assert_same(pair, "decode_bytes_batch", batch)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"explicit_n_vocab": 259},
        {"explicit_n_vocab": 258},
        {"special_tokens": {}},
        {"pat_str": "("},
        {"pat_str": None},
        {"mergeable_ranks": {}},
        {"mergeable_ranks": {"a": 0}},
    ],
)
def test_construction(change):
    def view(encoding):
        return encoding.n_vocab, encoding.encode("abab xyz<s>", allowed_special="all")

    assert_same((tiktoken, original), "Encoding", "small", view=view, **SMALL | change)


def test_pickles_and_copies():
    named, own = tiktoken.get_encoding("gpt2"), tiktoken.Encoding("gpt2", **SMALL)
    assert len(pickle.dumps(named)) < 200
    for encoding, ids in [(named, [397]), (own, [256])]:
        for other in (pickle.loads(pickle.dumps(encoding)), copy.deepcopy(encoding), jittok.load(encoding)):
            assert other.encode("ab") == ids
