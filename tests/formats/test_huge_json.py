"""JSON with millions of values: wrong ones are refused in little memory, and right ones are let through."""

import json
import random
import tracemalloc

import pytest

import jittok
from jittok.errors import FormatError
from jittok.formats import json_excess, json_nodes

BPE = '{"model":{"type":"BPE","vocab":{"a":0},"merges":[%s]}}'


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(json_excess, "_UNSCANNED_VALUES", 1000)
    monkeypatch.setattr(json_excess, "_MOST_OTHER_TOKENS", 1000)


def test_millions_of_empty_merges(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(BPE % ("[]," * 1_100_000 + "[]"))
    with pytest.raises(
        FormatError, match=r"model.merges\[0\]: expected a pair of strings, found a list of 0"
    ):
        jittok.load(path)


@pytest.mark.parametrize(
    ("document", "element", "message"),
    [
        (BPE, "[]", r"merges\[0\]: expected a pair of strings, found a list of 0"),
        (BPE[:-3], "[]", r"merges\[0\]: expected a pair"),
        (BPE % ('["a","a"],' * 2500 + "%s"), '["ab"]', r"merges\[2500\]: expected a pair .* a list of 1"),
        (BPE % '"a a",%s', "{}", r"merges\[1\]: expected a string, found an object"),
        (BPE % "[%s]", "1.5", r"merges\[0\]: expected a pair of strings, found a huge"),
        ('{"model":{"vocab":[%s]}}', "[[]]", r"vocab\[0\]: expected a token and a finite score"),
        ('{"model":{"vocab":{%s}}}', '"a":[]', "at model.vocab: far more values"),
        ('{"added_tokens":[%s],"model":{}}', '{"a":0}', r"added_tokens\[0\]: expected an added token"),
        ('{"model":{},"normalizer":[%s]}', '["a","b"]', "at normalizer: far more values"),
        ('{"\\u001b":[%s]}', "{}", "far more values"),
        ("{%s}", '"a":{}', "far more values"),
    ],
)
def test_wrong_containers_are_refused_in_little_memory(small_limits, document, element, message):
    data = (document % ",".join([element] * 300_000)).encode()
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=message):
            json_nodes.parse(data, "a file")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(data)


@pytest.mark.parametrize("style", [{"indent": 2}, {"separators": (",", ":"), "ensure_ascii": False}])
def test_right_containers_of_any_size_are_parsed(small_limits, style):
    rng = random.Random(0)
    tokens = ["".join(rng.choices('a"\\[]{},: \n\xe9', k=8)) for _ in range(3000)]
    ids = {token: index for index, token in enumerate(tokens)}
    added = [{"id": 1, "content": token, "special": True} for token in tokens]
    for document in [
        ids,
        {"added_tokens": added, "model": {"vocab": ids, "merges": [[token, token] for token in tokens]}},
        {"model": {"merges": tokens, "vocab": ids}},
        {"model": {"vocab": [[token, -1e-7] for token in tokens]}},
        {"vocab": [{"rank": 0, "token_bytes": "AA==", "token_str": token or None} for token in tokens]},
        {"added_tokens_decoder": dict(zip(tokens, added, strict=True)), "additional_special_tokens": tokens},
    ]:
        assert json_nodes.parse(json.dumps(document, **style).encode(), "a file").value == document


def test_running_out_of_memory_names_the_file(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    path = tmp_path / "tokenizer.json"
    path.write_text(BPE % "")
    monkeypatch.setattr(json, "loads", fail)
    with pytest.raises(jittok.JittokError, match=r"tokenizer.json.* memory") as caught:
        jittok.load(path)
    assert isinstance(caught.value, MemoryError)
