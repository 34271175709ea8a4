"""The known traps in cases.jsonl: model-written inputs, each with its reference's output."""

import json
from pathlib import Path

import pytest

from tests.support.vocabularies import reference, tokenizer

pytestmark = pytest.mark.kernels

LINES = (Path(__file__).parents[1] / "cases.jsonl").read_bytes().splitlines()
# The same vocabulary from another file has to pass the same cases.
TWINS = {
    "openai-community/gpt2": ["embedded", "r50k_base"],
    "llama3": ["llama3.json"],
    "google-bert/bert-base-uncased": ["google-bert/bert-base-uncased/vocab.txt"],
    "rwkv_world": ["rwkv_world.json"],
}
CASES = [
    pytest.param(name, case, id=f"{line}-{case['kind']}-{name}")
    for line, case in enumerate(map(json.loads, LINES), 1)
    for name in [case["vocab"], *TWINS.get(case["vocab"], [])]
]


def test_no_case_is_left_out():
    assert len({case.id.split("-")[0] for case in CASES}) == len(LINES) > 0


@pytest.mark.parametrize(("name", "case"), CASES)
def test_case(name, case):
    tok, expected = tokenizer(name), reference(name)
    text, ids, specials = case["text"], case["ids"], case["specials"]
    if case["op"] == "decode":
        assert expected.decode(ids) == text
        assert tok.decode(ids) == text
        assert tok.decode_batch([ids]) == [text]
    else:
        options = {"add_special_tokens": False, "allowed_special": "all" if specials else ()}
        assert expected.encode(text, specials=specials, template=False) == ids
        assert tok.encode(text, **options) == ids
        assert tok.encode_batch([text], **options).tolist() == [ids]
        assert tok.count(text, **options) == len(ids)
