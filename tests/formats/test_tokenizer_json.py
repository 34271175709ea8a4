"""tokenizer.json, against what tokenizers makes of the same file."""

import json
import random

import numpy as np
import pytest
from tokenizers import Tokenizer

from jittok.errors import FormatError, UnsupportedError
from jittok.formats import sources
from jittok.formats.checks import check
from jittok.formats.token_lookup import find_ids
from jittok.spec.pre_tokenizers import ByteLevel, Digits, Pattern, Split
from jittok.spec.tokenizer import Trim
from tests.formats.samples import (
    PATTERN,
    VOCAB,
    added_ids,
    document,
    read_document,
    roles,
    spelled_merges,
    write_json,
)
from tests.support.data import data_file, hub_file


def assert_agrees(spec, reference):
    saved = json.loads(reference.to_str())
    assert spec.vocabulary.to_mapping() == saved["model"]["vocab"]
    assert spelled_merges(spec) == saved["model"]["merges"]
    assert spec.model.ignore_merges == saved["model"]["ignore_merges"]
    tokens = sorted(spec.added_tokens, key=lambda token: token.id)
    assert [vars(token) for token in tokens] == [t | {"verbatim": False} for t in saved["added_tokens"]]
    texts = {"A": reference.token_to_id("a"), "B": reference.token_to_id("b")}
    for slots, encoding in [
        (spec.template.single, reference.encode("a")),
        (spec.template.pair, reference.encode("a", "b")),
    ]:
        assert [texts.get(slot.content, slot.content) for slot in slots] == encoding.ids
        assert [slot.type_id for slot in slots] == encoding.type_ids


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai/whisper-tiny",
        "vocab/llama3",
        "vocab/deepseek_v4",
    ],
)
def test_published_file(name):
    path = (
        data_file(f"{name}/tokenizer.json") if name.startswith("vocab/") else hub_file(name, "tokenizer.json")
    )
    assert_agrees(sources.read(path).spec, Tokenizer.from_file(str(path)))


def test_embedded_gpt2_is_its_makers():
    spec = check(sources.read(None).spec, "gpt2")
    assert_agrees(spec, Tokenizer.from_file(str(hub_file("openai-community/gpt2", "tokenizer.json"))))
    assert roles(spec) == (50256, 50256, None)


def test_components(tmp_path):
    spec = read_document(tmp_path, document())
    assert_agrees(spec, Tokenizer.from_str(json.dumps(document())))
    assert spec.pre_tokenizers == (
        Split(Pattern(PATTERN, "oniguruma")),
        Digits(True),
        ByteLevel(False, False),
    )
    assert spec.template.trims == (Trim(add_prefix_space=True),)


def test_string_pattern_is_escaped(tmp_path):
    value = document()
    value["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"String": "a.[\\ $"}
    assert read_document(tmp_path, value).pre_tokenizers[0].pattern.source == r"a\.\[\\ \$"


@pytest.mark.parametrize("seed", range(20))
def test_repeated_merges_and_added_tokens_with_wrong_ids(tmp_path, seed):
    generator, value = random.Random(seed), document()
    merges = generator.choices(value["model"]["merges"], k=generator.randrange(12))
    value["model"]["merges"] = ["#version: 0.2", *map(" ".join, merges)] if seed % 2 else merges
    value["post_processor"] = None
    value["added_tokens"] = [
        {
            "id": generator.randrange(400),
            "content": content,
            "special": content == "<a>",
            "single_word": False,
        }
        | {option: generator.random() < 0.5 for option in ("lstrip", "rstrip", "normalized")}
        for content in generator.choices(["<a>", "<b>", "<c>", "he", "", "<|endoftext|>"], k=7)
    ]
    assert_agrees(read_document(tmp_path, value), Tokenizer.from_str(json.dumps(value)))


def test_lookup_agrees_with_a_dict():
    generator = random.Random(0)
    text = "".join(generator.choices("ab\0é😀", k=5000))
    starts = np.array([generator.randrange(4990) for _ in range(20000)])
    ends = starts + np.array([generator.randrange(8) for _ in starts])
    pieces = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    ids = {piece: index for index, piece in enumerate(pieces[:3000])}
    assert find_ids(text, starts, ends, ids).tolist() == [ids.get(piece, -1) for piece in pieces]


def test_roles_come_from_the_first_file_that_mentions_them(tmp_path):
    assert roles(read_document(tmp_path, document())) == (None, None, None)
    write_json(tmp_path, {"bos_token_id": 1, "eos_token_id": [2, 3], "pad_token_id": -1}, "config.json")
    assert roles(sources.read(tmp_path / "tokenizer.json").spec) == (1, 2, None)
    write_json(tmp_path, {"eos_token": {"content": "<s>"}, "pad_token": "he"}, "special_tokens_map.json")
    write_json(tmp_path, {"bos_token": None, "pad_token": "ll"}, "tokenizer_config.json")
    spec = sources.read(tmp_path / "tokenizer.json").spec
    assert roles(spec) == (None, added_ids(spec)["<s>"], VOCAB["ll"])


def test_another_programs_config_is_ignored(tmp_path):
    (tmp_path / "config.json").write_text("// not JSON")
    assert roles(read_document(tmp_path, document())) == (None, None, None)


def nested(depth):
    return {"type": "Sequence", "decoders": [nested(depth - 1)] if depth else []}


@pytest.mark.parametrize(
    ("place", "replacement", "error", "message"),
    [
        (["normalizer"], {"type": "Rot13"}, UnsupportedError, "normalizer 'Rot13'"),
        (
            ["pre_tokenizer", "pretokenizers", 1],
            {"type": "Odd"},
            UnsupportedError,
            r"pretokenizers\[1\].*'Odd'",
        ),
        (["post_processor"], {"type": "Odd"}, UnsupportedError, "post-processor 'Odd'"),
        (["decoder"], {"type": "Odd"}, UnsupportedError, "decoder 'Odd'"),
        (["model", "type"], "Odd", UnsupportedError, "model 'Odd'"),
        (["model", "dropout"], 0.1, UnsupportedError, "dropout"),
        (["version"], "2.0", UnsupportedError, "'2.0'"),
        (["decoder"], nested(30), FormatError, "nested"),
        (["model", "merges", 2], ["x", "yz"], FormatError, r"merges\[2\].*'yz'"),
        (["model", "merges", 2], ["x", "y"], FormatError, r"merges\[2\].*'xy'"),
        (["model", "merges", 2], ["x"], FormatError, r"merges\[2\]"),
        (["model", "merges"], ["h e", "h e l"], FormatError, r"merges\[1\]"),
        (["model", "vocab", "new"], 3, FormatError, "both have id 3"),
        (["model", "vocab", "new"], True, FormatError, "vocab.new: expected an integer"),
        (["model", "vocab", "new"], -1, FormatError, "id -1"),
        (["model", "vocab", "\ud800"], 300, FormatError, "surrogate"),
        (["post_processor", "processors", 1, "special_tokens", "<s>", "ids"], [999], FormatError, "id 999"),
        (["post_processor", "processors", 1, "single"], [], FormatError, "exactly once"),
    ],
)
def test_refusal_names_the_place(tmp_path, place, replacement, error, message):
    value = parent = document()
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = replacement
    with pytest.raises(error, match=f"tokenizer.json'.*{message}"):
        read_document(tmp_path, value)
