"""A damaged file loads or raises a JittokError that names it, and does nothing else."""

import copy
import json
import random

import pytest

from jittok.errors import JittokError
from jittok.formats import native, sources
from tests.formats import families
from tests.formats.samples import PATTERN, document, rank_bytes, write_json, write_pair
from tests.formats.test_native import FIXTURE, header_of, with_header

ROUNDS = 200
VALUES = [
    None,
    True,
    -1,
    0,
    7,
    2**31,
    10**30,
    0.5,
    "",
    "A",
    "\ud800",
    "Sequence",
    [],
    [[]],
    [1],
    {},
    {"type": []},
]
SETTINGS = {
    "added_tokens_decoder": {"300": {"content": "<s>", "special": True}},
    "additional_special_tokens": ["he"],
    "add_bos_token": True,
    "bos_token": "<s>",
    "eos_token": {"content": "<|endoftext|>"},
    "tokenizer_class": "GPT2Tokenizer",
}


def mutate_bytes(data, generator):
    start = generator.randrange(len(data))
    end = generator.choice([start, start + 1, start + 1, start + generator.randrange(40), len(data)])
    noise = generator.choice(
        [b"", generator.randbytes(1), b" ", b"\n", b"=", b"9" * 9, data[start // 2 :][:9]]
    )
    return data[:start] + noise + data[end:]


def mutate_json(value, generator):
    value = parent = copy.deepcopy(value)
    while True:
        key = generator.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], dict | list)) or generator.random() < 0.15:
            break
        parent = parent[key]
    if generator.random() < 0.2:
        del parent[key]
    else:
        parent[key] = generator.choice(VALUES)
    return value


def assert_survives(path, mutate, source=None, least_refused=ROUNDS // 10, **options):
    generator, messages = random.Random(0), []
    for _ in range(ROUNDS):
        path.write_bytes(mutate(generator))
        try:
            data = native.dumps(sources.read(source or path, **options).spec)
        except JittokError as error:
            messages.append(str(error))
        else:
            assert native.dumps(native.loads(data, "copy")) == data
    assert len(messages) > least_refused
    assert [
        message for message in messages if path.parent.name not in message or not message.isprintable()
    ] == []


@pytest.mark.parametrize("name", ["ranks", "tokenizer.json", "vocab.json", "merges.txt", "x.jittok"])
def test_damaged_bytes(tmp_path, name):
    write_pair(tmp_path)
    write_json(tmp_path, document())
    (tmp_path / "ranks").write_bytes(rank_bytes())
    (tmp_path / "x.jittok").write_bytes(FIXTURE.read_bytes())
    data = (tmp_path / name).read_bytes()
    options = {"pattern": PATTERN} if name == "ranks" else {}
    assert_survives(tmp_path / name, lambda generator: mutate_bytes(data, generator), **options)


def test_damaged_tokenizer_json(tmp_path):
    value = document()
    assert_survives(tmp_path / "t.json", lambda generator: json.dumps(mutate_json(value, generator)).encode())


@pytest.mark.parametrize("name", families.FAMILIES)
def test_damaged_file_of_each_family(tmp_path, name):
    path, _ = families.FAMILIES[name](tmp_path)
    data = path.read_bytes()

    def mutate(generator):
        if path.suffix == ".json" and generator.random() < 0.7:
            return json.dumps(mutate_json(json.loads(data), generator)).encode()
        return mutate_bytes(data, generator)

    assert_survives(path, mutate, least_refused=0 if name == "vocab_txt" else ROUNDS // 10)


@pytest.mark.parametrize("name", ["sentencepiece_bpe", "sentencepiece_unigram", "unigram"])
def test_damaged_family_under_a_right_checksum(tmp_path, name):
    data = FIXTURE.with_name(f"{name}.jittok").read_bytes()
    header = header_of(data)
    assert_survives(
        tmp_path / "x.jittok", lambda generator: with_header(data, mutate_json(header, generator))
    )


def test_damaged_configuration(tmp_path):
    write_pair(tmp_path)
    path = tmp_path / "tokenizer_config.json"
    assert_survives(path, lambda generator: json.dumps(mutate_json(SETTINGS, generator)).encode(), tmp_path)


def test_damaged_jittok_under_a_right_checksum(tmp_path):
    data = FIXTURE.read_bytes()
    header = header_of(data)

    def mutate(generator):
        if generator.random() < 0.6:
            return with_header(data, mutate_json(header, generator))
        index = generator.randrange(len(data) // 3, len(data))
        return with_header(data[:index] + generator.randbytes(1) + data[index + 1 :], header)

    assert_survives(tmp_path / "x.jittok", mutate)
