"""GPT-2's pair of files."""

import shutil

import pytest

import jittok
from jittok.errors import FormatError, MissingFileError, UnsupportedError
from jittok.formats import sources
from jittok.formats.sources.folders import PAIRS
from tests.formats.samples import (
    MERGES,
    RESAVED,
    VOCAB,
    added_ids,
    fingerprint,
    roles,
    spelled_merges,
    write_json,
    write_pair,
)
from tests.support.agreement import assert_same_ids
from tests.support.data import hub_file
from tests.support.vocabularies import reference

END = VOCAB["<|endoftext|>"]


@pytest.mark.parametrize("header", ["", "#version: 0.2\n"])
@pytest.mark.parametrize("names", [*PAIRS, ("my-vocab.json", "my-merges.txt")])
def test_either_file_or_the_folder(tmp_path, names, header):
    for source in (*write_pair(tmp_path, names, header), tmp_path):
        spec = sources.read(source).spec
        assert spec.vocabulary.to_mapping() == VOCAB
        assert spelled_merges(spec) == list(map(list, MERGES))
        assert (added_ids(spec), roles(spec)) == ({"<|endoftext|>": END}, (END, END, None))


@pytest.mark.parametrize("repo", ["openai-community/gpt2", "FacebookAI/roberta-base", "openai/whisper-tiny"])
def test_published_pair_matches_its_tokenizer_json(repo):
    hub_file(repo, "vocab.json")
    pair, whole = (sources.read(hub_file(repo, name)).spec for name in ("merges.txt", "tokenizer.json"))
    assert spelled_merges(pair) == spelled_merges(whole)
    assert roles(pair) == roles(whole) or whole.eos_id is None


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tokenizer_config.json", {"tokenizer_class": "BartTokenizer"}),
        ("config.json", {"model_type": "roberta", "pad_token_id": 1}),
    ],
)
def test_robertas_pair_gets_its_template_and_special_tokens(tmp_path, name, settings):
    repo = "FacebookAI/roberta-base"
    for file in PAIRS[0]:
        shutil.copyfile(hub_file(repo, file), tmp_path / file)
    write_json(tmp_path, settings, name)
    spec = sources.read(tmp_path).spec
    assert spec.template == sources.read(hub_file(repo, "tokenizer.json")).spec.template
    assert roles(spec) == (0, 2, 1)
    texts = ["", "One<mask> two</s><pad><unk> <|endoftext|>"]
    assert_same_ids(jittok.load(tmp_path), reference(repo), texts, specials=True)


@pytest.mark.parametrize("change", RESAVED)
def test_resaved(tmp_path, change):
    paths = write_pair(tmp_path)
    expected = fingerprint(tmp_path)
    for path in paths:
        path.write_bytes(RESAVED[change](path.read_bytes()))
    assert [fingerprint(path) for path in paths] == [expected] * 2


def test_configuration(tmp_path):
    write_pair(tmp_path)
    listed = {"300": {"content": "<s>", "lstrip": True}, "301": {"content": "  ", "special": False}}
    settings = {
        "added_tokens_decoder": listed,
        "bos_token": "<s>",
        "add_bos_token": True,
        "add_prefix_space": True,
    }
    write_json(tmp_path, settings, "tokenizer_config.json")
    spec = sources.read(tmp_path).spec
    found = [(token.id, token.special, token.lstrip) for token in spec.added_tokens]
    assert found == [(END, True, False), (300, True, True), (301, False, False)]
    assert [slot.content for slot in spec.template.single] == [300, "A"]
    assert spec.pre_tokenizers[0].add_prefix_space


def test_a_class_that_splits_differently_is_refused(tmp_path):
    write_pair(tmp_path)
    write_json(tmp_path, {"tokenizer_class": "XLMTokenizer"}, "tokenizer_config.json")
    with pytest.raises(UnsupportedError, match="XLMTokenizer"):
        sources.read(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#version\nh e\n", "truncated.*'Ġt'"),
        ("#version\nh e\nĠ", "line 3"),
        ("h e\n\nq q\n", "line 3.*'qq'"),
    ],
)
def test_damaged_merges(tmp_path, text, message):
    write_pair(tmp_path)[1].write_bytes(text.encode())
    with pytest.raises(FormatError, match=f"merges.txt'.*{message}"):
        sources.read(tmp_path)


@pytest.mark.parametrize("kept", [0, 1])
def test_missing_partner(tmp_path, kept):
    paths = write_pair(tmp_path)
    paths[1 - kept].unlink()
    with pytest.raises(MissingFileError, match=paths[1 - kept].name):
        sources.read(paths[kept])
