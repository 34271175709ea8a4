"""`info` and `convert`."""

import json
from pathlib import Path

from tests.support.references import TokenizersReference


def test_info(run):
    facts = json.loads(run("info", "--json").out)
    assert (facts["vocab_size"], facts["special_tokens"]) == (50257, {"<|endoftext|>": 50256})
    assert b"vocab size      50257\n" in run("info", "gpt2").out


def test_a_token_cannot_steer_the_terminal(run):
    out = run("info", "--special-token", "\x1b[2J\n=50300").out.decode()
    assert "\\x1b[2J\\n 50300" in out


def test_the_reference_reads_what_convert_writes(run):
    run("convert", "gpt2", "tokenizer.json")
    assert TokenizersReference("tokenizer.json").encode("Hello world") == [15496, 995]


def test_convert_refuses_an_unknown_suffix(refusal):
    assert ".jittok" in refusal("convert", "gpt2", "gpt2.xml")
    assert not Path("gpt2.xml").exists()
