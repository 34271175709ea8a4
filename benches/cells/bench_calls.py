"""Single calls: a sentence, a paragraph, one large text, one huge piece, and decodes of each size."""

import random
import string
from functools import cache

import numpy as np
import pytest

from benches import inputs
from benches.libraries import contenders
from benches.race import Work
from benches.reference import ask
from benches.settings import FOLDER, capped

SENTENCE = "The quick brown fox jumps over the lazy dog."
SEVEN_BERT_IDS = [2829, 4419, 14523, 2058, 1996, 13971, 3899]
HUGE_PIECES = {
    "one_letter": lambda size: "a" * size,
    "spaces": lambda size: " " * size,
    "random_letters": lambda size: "".join(random.Random(0).choices(string.ascii_lowercase, k=size)),
}
SLICE_PEERS = ["tiktoken", "tokenizers"]


@cache
def _loaded(name, library):
    return contenders(inputs.vocabulary(name), "encode", [library])[library].load()


def warm(name, job, peers=None):
    """Contenders that are loaded once, as in a program that makes many small calls."""
    field = contenders(inputs.vocabulary(name), job, peers)
    return {key: entry._replace(load=lambda key=key: _loaded(name, key)) for key, entry in field.items()}


def encoding(name, text, calls=1):
    [ids], data = ask(inputs.vocabulary(name), "encode", [text]), text.encode()
    size = len(data) if len(data) > 1000 else 0  # a short call reads better as a time
    return Work(lambda: inputs.as_strings([data] * calls), lambda found: found == ids, size, len(ids))


def decoding(name, ids, calls):
    [text] = ask(inputs.vocabulary(name), "decode", [ids])
    size = len(text.encode()) if len(text) > 1000 else 0
    return Work(lambda: [ids] * calls, lambda found: found == text, size, len(ids))


@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2"))
def bench_sentence(race, name):
    race.run(warm(name, "encode"), encoding(name, SENTENCE, calls=20_000))


def bench_bert_decode_seven(race):
    race.run(warm("bert", "decode"), decoding("bert", SEVEN_BERT_IDS, calls=20_000))


def bench_rwkv_japanese(race):
    paragraph = (FOLDER / "sample/japanese.txt").read_text("utf-8").strip()
    race.run(warm("rwkv", "encode"), encoding("rwkv", paragraph, calls=2_000))


def long_text_slice(index):
    text = inputs.data_file("reference/long_text.txt").read_text("utf-8")
    return text[len(text) * index // 10 : len(text) * (index + 1) // 10]


@pytest.mark.parametrize("index", range(10))
@pytest.mark.parametrize("job", ["encode", "decode"])
def bench_llama3_slice(race, job, index):
    text = long_text_slice(index)
    [ids] = ask(inputs.vocabulary("llama3"), "encode", [text])
    work = encoding("llama3", text, calls=50) if job == "encode" else decoding("llama3", ids, calls=50)
    race.run(warm("llama3", job, SLICE_PEERS), work)
    assert not race.marks


@pytest.mark.parametrize("count", [1, 2, 3])
def bench_llama3_decode_few(race, count):
    ids = [791, 4062, 14198][:count]
    race.run(warm("llama3", "decode", SLICE_PEERS), decoding("llama3", ids, calls=20_000))
    assert not race.marks


@pytest.mark.parametrize("piece", HUGE_PIECES)
@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2"))
def bench_huge_piece(race, name, piece):
    field = contenders(inputs.vocabulary(name), "encode", ["tokenizers"])
    race.run(field, encoding(name, HUGE_PIECES[piece](capped(10))))


def _encode_whole_buffer(tok, data):
    return tok.encode_buffer(data, np.array([0, len(data)]), add_special_tokens=False, threads=1).ids


@pytest.mark.parametrize("job", ["encode", "encode_buffer", "decode", "decode_bytes"])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2"))
def bench_large_text(race, name, corpus, job):
    vocabulary = inputs.vocabulary(name)
    data = b"\n\n".join(inputs.head(inputs.corpus(corpus), capped(10)))
    if job == "encode":
        field = contenders(vocabulary, job, ["gigatoken", "fastokens", "tokenizers"])
        race.run(field, encoding(name, data.decode()))
        return
    [listed] = ask(vocabulary, "encode", [data.decode()])
    ids = np.array(listed, np.uint32)
    if job == "encode_buffer":
        calls = {"jittok": _encode_whole_buffer, "gigatoken": lambda tok, data: tok.encode(data)}
        work = Work(lambda: [data], lambda found: np.array_equal(found, ids), len(data), len(ids))
    else:
        [text] = ask(vocabulary, "decode", [listed])
        calls, expected = {}, text
        if job == "decode_bytes":
            calls = {
                "jittok": lambda tok, ids: tok.decode_bytes(ids),
                "gigatoken": lambda tok, ids: tok.decode(ids),
            }
            expected = text.encode()
        work = Work(lambda: [ids] * 3, lambda found: found == expected, len(data), len(ids))
    field = contenders(vocabulary, "decode", ["gigatoken"])
    race.run({key: entry._replace(call=calls.get(key, entry.call)) for key, entry in field.items()}, work)
