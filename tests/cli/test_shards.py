"""`shard`, `unshard`, `retokenize` and `verify`."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.vocabularies import VOCABULARIES, reference

DOCUMENTS = ["Red fish.\r\n", "", 'A "blue"\nfish 🐟', "Old fish, new fish."]
TEXT = "".join(text + "<|endoftext|>" for text in DOCUMENTS).encode()
SHARD = ["shard", "corpus.txt", "--separator", "<|endoftext|>", "-o", "out"]
ROBERTA = "FacebookAI/roberta-base"


@pytest.fixture(autouse=True)
def _corpus(tmp_path):
    (tmp_path / "corpus.txt").write_bytes(TEXT)


def stored(folder):
    return [int(n) for path in sorted(Path(folder).glob("*.bin")) for n in np.fromfile(path, np.uint16)]


def expected(name, eot_id):
    return [n for text in DOCUMENTS for n in [*reference(name).encode(text, template=False), eot_id]]


def test_shard_verify_and_info_agree(run):
    ids = expected("embedded", 50256)
    written = json.loads(run(*SHARD, "--shard-tokens", 8, "--json").out)
    assert stored("out") == ids
    for facts in written, *(json.loads(run(command, "out", "--json").out) for command in ("verify", "info")):
        assert (facts["documents"], facts["tokens"]) == (len(DOCUMENTS), len(ids))
        assert facts["shards"] == len(list(Path("out").glob("*.bin"))) > 1


def test_shard_reads_standard_input(run):
    run("shard", "--separator", "<|endoftext|>", "-o", "out", stdin=TEXT)
    assert stored("out") == expected("embedded", 50256)


@pytest.mark.parametrize("layout", ["raw", "llmc"])
def test_unshard_gives_the_corpus_back(run, layout):
    run(*SHARD, "--format", layout)
    assert run("unshard", "out").out == TEXT
    lines = run("unshard", "out", "--json", "--field", "body").out.splitlines()
    assert list(map(json.loads, lines)) == [{"body": text} for text in DOCUMENTS]


@pytest.mark.parametrize("separator", ["blue", ".."])
def test_unshard_refuses_a_separator_that_would_move_a_boundary(run, refusal, separator):
    run(*SHARD)
    assert "--json" in refusal("unshard", "out", "--separator", separator)


def test_the_validation_split_has_the_other_documents(run):
    run(*SHARD, "--val-fraction", 0.5, "--seed", 3)
    lines = b"".join(run("unshard", "out", "--json", "--split", split).out for split in ("train", "val"))
    assert sorted(json.loads(line)["text"] for line in lines.splitlines()) == sorted(DOCUMENTS)


def test_contexts_with_no_boundary(run):
    run(*SHARD, "--format", "contexts", "--context", 64, "--boundary-id", "none", "--pad-id", 7)
    ids = expected("embedded", 50256)
    assert stored("out") == ids + [7] * (64 - len(ids))


def test_retokenize(run, refusal):
    run(*SHARD)
    run("retokenize", "out", "-o", "new", "--to", VOCABULARIES[ROBERTA].find_file(), "--eot-id", 2)
    assert stored("new") == expected(ROBERTA, 2)
    assert "not written with" in refusal("unshard", "new")


def test_verify_names_a_damaged_file(run, refusal):
    run(*SHARD)
    [path] = Path("out").glob("*.bin")
    path.write_bytes(path.read_bytes()[::-1])
    assert path.name in refusal("verify", "out")


def test_skipped_records_are_announced(run):
    Path("a.jsonl").write_text('{"text": 1}\n{"text": "fish"}\n')
    done = run("shard", "a.jsonl", "-o", "out", "--on-error", "skip", "--json")
    assert json.loads(done.out)["skipped"] == 1
    assert "left out: 1" in done.err


def test_messages_name_options_not_keywords(refusal):
    assert "--val-fraction must be" in refusal(*SHARD, "--val-fraction", 2)
    assert "--format contexts" in refusal(*SHARD, "--context", 8)


def test_piped_records_are_not_taken_for_text(refusal):
    assert "--input-format" in refusal("shard", "-o", "out", "--field", "body", stdin=b"{}", status=2)


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1", "127.0.0.1:port", "tls://127.0.0.1"])
def test_a_malformed_scheduler_address(refusal, address):
    assert address in refusal(*SHARD, "--scheduler", address)


@pytest.mark.slow
def test_a_scheduler_gives_the_same_shards(run):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run(*SHARD, "--scheduler", cluster.scheduler_address)
    assert stored("out") == expected("embedded", 50256)
