"""One call for each text, and no text twice, as in a server or a data loader."""

import zlib
from functools import partial

import numpy as np
import pytest

from benches import inputs, old_tokenizers
from benches.libraries import contenders, loader
from benches.race import Contender
from benches.reference import Judge
from benches.settings import OPTIONS, capped

SIZES = {"200B": 200, "4KB": 4_000, "100KB": 100_000, "1MB": 1_000_000}
MEGABYTES_A_ROUND, SENTENCES_A_ROUND = 4, 3_000
SHARES = OPTIONS.rounds + 1
AS_ARRAY = {
    "jittok": lambda tok, text: tok.encode_to_numpy(text, add_special_tokens=False, threads=1),
    "gigatoken": lambda tok, text: tok.encode(text),
}


def checksum(ids):
    return zlib.crc32(np.ascontiguousarray(ids, np.uint32))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("method", ["encode", "encode_to_numpy"])
@pytest.mark.parametrize("name", inputs.tokenizer_names("llama3", "gpt2"))
def bench_request(race, name, method, size):
    vocabulary = inputs.vocabulary(name)
    texts = inputs.slices(SIZES[size], capped(MEGABYTES_A_ROUND) * SHARES, SHARES)
    rows = list(loader("jittok", vocabulary)().encode_batch(texts, add_special_tokens=False))
    Judge(vocabulary, texts, rows)
    if method == "encode":
        field = contenders(vocabulary, "encode", ["fastokens", "gigatoken"])
    else:
        field = contenders(vocabulary, "encode", ["gigatoken"])
        field = {key: entry._replace(call=AS_ARRAY[key]) for key, entry in field.items()}
    field = {key: entry._replace(read=checksum) for key, entry in field.items()}
    byte_count = sum(map(len, texts)) // len(texts) if SIZES[size] > 1000 else 0
    race.serve(field, texts, list(map(checksum, rows)), bytes.decode, byte_count)


def _our_inputs(arrays):
    return [arrays[key][0].tolist() for key in ("input_ids", "attention_mask", "token_type_ids")]


def _their_inputs(encoding):
    return [encoding.ids, encoding.attention_mask, encoding.type_ids]


def _their_ids(tok, text):
    return tok.encode(text).ids


def _their_spans(tok, text):
    encoding = tok.encode(text)
    return encoding.ids, encoding.offsets


# For each method, jittok's call and how to read its result, and then the peer's.
METHODS = {
    "encode_to_numpy": ((lambda tok, text: tok.encode_to_numpy(text), np.ndarray.tolist), (_their_ids,)),
    "encode_batch": (
        (lambda tok, text: tok.encode_batch([text]), lambda batch: batch.ids.tolist()),
        (_their_ids,),
    ),
    "count_batch": (
        (lambda tok, text: tok.count_batch([text]), np.ndarray.item),
        (lambda tok, text: len(tok.encode(text)),),
    ),
    "spans": (
        (
            lambda tok, text: tok.encode_batch([text], spans="char"),
            lambda batch: (batch.ids.tolist(), list(map(tuple, batch.spans.tolist()))),
        ),
        (_their_spans,),
    ),
    "call": (
        (lambda tok, text: tok(text), _our_inputs),
        (lambda tok, text: _their_inputs(tok.encode(text)),),
    ),
    "call_pair": (
        (lambda tok, pair: tok(*pair), _our_inputs),
        (lambda tok, pair: _their_inputs(tok.encode(*pair)),),
    ),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", inputs.tokenizer_names("llama3", "bert"))
def bench_new_sentence(race, name, method):
    """Both sides apply the template. The peer makes its call for one text, and gives lists."""
    vocabulary = inputs.vocabulary(name)
    if vocabulary.kind in ("rwkv", "sentencepiece"):
        pytest.skip("the reference needs a tokenizer.json")
    ours, theirs = METHODS[method]
    peer = Contender(partial(old_tokenizers.load, vocabulary), *theirs)
    sentences, count = inputs.corpus("sentences"), SENTENCES_A_ROUND * SHARES
    requests, fresh = sentences[:count], bytes.decode
    if method == "call_pair":
        requests, fresh = list(zip(sentences[::2], sentences[1::2], strict=False))[:count], inputs.as_strings
    reference = peer.load()
    expected = [peer.call(reference, fresh(request)) for request in requests]
    field = {"jittok": Contender(loader("jittok", vocabulary), *ours), old_tokenizers.NAME: peer}
    race.serve(field, requests, expected, fresh)
