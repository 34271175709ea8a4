"""Files to training shards with GPT-2: speed against the engine and the usual tools, and peak memory."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import jittok
from benches import inputs
from benches.race import Contender, Work
from benches.reference import Judge
from benches.report import Row
from benches.settings import FOLDER, OPTIONS, REFERENCE_FOLDER, THREADS, capped

END_OF_TEXT = 50256
SEPARATOR = inputs.SEPARATOR.encode()
CORPUS = inputs.corpus_names("prose")[0]
THREAD_COUNTS = [pytest.param(count, marks=pytest.mark.threads(count), id=f"{count}t") for count in (1, 2)]
PEER_MEGABYTES = {"datatrove": 12, "nanogpt": 40}
"""As much as each peer does in a few seconds."""

pytestmark = pytest.mark.skipif(bool(OPTIONS.tokenizer), reason="the shard cells use GPT-2")


def documents_of(corpus):
    return [text for text in inputs.corpus(corpus) if text and SEPARATOR not in text]


def expected_ids(documents):
    """What the `raw` layout holds: each document's ids, then the end-of-text id."""
    batch = jittok.load().encode_batch(documents)
    Judge(inputs.vocabulary("gpt2"), documents, list(batch))
    return with_ends(batch)


def with_ends(batch):
    return np.insert(batch.ids.astype(np.uint16), batch.offsets[1:], END_OF_TEXT)


def written_ids(out):
    return np.concatenate([np.fromfile(path, np.uint16) for path in sorted(Path(out).glob("*.bin"))])


def sharding(source, **options):
    def call(tok, out):
        jittok.write_shards(tok, source, out, threads=THREADS, progress=False, **options)
        return out

    return Contender(jittok.load, call, written_ids)


def into_new_folders(scratch, documents):
    expected = expected_ids(documents)
    return Work(
        lambda: [tempfile.mkdtemp(dir=scratch)],
        lambda ids: np.array_equal(ids, expected),
        sum(map(len, documents)),
        len(expected),
    )


@pytest.mark.parametrize("threads", THREAD_COUNTS)
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "multilingual"))
def bench_shards_text(race, scratch, corpus, threads):
    """The peer is jittok's own `encode_buffer`, on bytes that are in memory. The target is 0.8."""
    documents, source = documents_of(corpus), scratch / "corpus.txt"
    source.write_bytes(SEPARATOR.join(documents))
    data, offsets = b"".join(documents), np.cumsum([0, *map(len, documents)])
    engine = Contender(
        jittok.load, lambda tok, _: tok.encode_buffer(data, offsets, threads=threads), with_ends
    )
    field = {"jittok": sharding(source, separator=inputs.SEPARATOR), "encode_buffer": engine}
    race.run(field, into_new_folders(scratch, documents), passes=2)


def write_records(folder, kind, documents):
    folder.mkdir()
    texts = inputs.as_strings(documents)
    if kind == "parquet":
        table = pa.table({"id": list(map(str, range(len(texts)))), "text": texts})
        pq.write_table(table, folder / "corpus.parquet", row_group_size=1000)
    else:
        rows = (json.dumps({"id": str(n), "text": text}, ensure_ascii=False) for n, text in enumerate(texts))
        (folder / "corpus.jsonl").write_text("\n".join(rows) + "\n", encoding="utf-8")


def peer_process(name, source, kind, stack):
    """A new process for each round, like jittok's newly loaded tokenizer. Starting it is off the clock."""
    command = [
        sys.executable,
        "-m",
        "benches.shard_peers",
        name,
        inputs.vocabulary("gpt2").json,
        str(THREADS),
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [REFERENCE_FOLDER, FOLDER.parent]))}

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))
        assert process.stdout.readline() == "ready\n", "it did not start"
        return process

    def call(process, out):
        print(json.dumps([str(source), kind, out]), file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n", "it did not finish"
        return out

    return Contender(start, call, written_ids)


@pytest.mark.parametrize("threads", THREAD_COUNTS)
@pytest.mark.parametrize("peer", [peer for peer in PEER_MEGABYTES if peer in (OPTIONS.peers or [peer])])
@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def bench_shards_records(race, scratch, kind, peer, threads):
    """jittok writes the peer's layout. The target is 5."""
    documents, source = inputs.head(documents_of(CORPUS), capped(PEER_MEGABYTES[peer])), scratch / "corpus"
    write_records(source, kind, documents)
    with ExitStack() as stack:
        ours = sharding(source, format="megatron" if peer == "datatrove" else "raw")
        field = {"jittok": ours, peer: peer_process(peer, source, kind, stack)}
        race.run(field, into_new_folders(scratch, documents))


def measured(source, out, **options):
    command = [
        sys.executable,
        "-m",
        "benches.children.shard_memory",
        source,
        out,
        json.dumps(options | {"threads": THREADS}),
    ]
    return json.loads(subprocess.check_output(command))


def record_memory(race, scratch, source, byte_count, **options):
    """Return the folder of shards. A rehearsal compiles any missing kernel, whose memory would be counted."""
    measured(FOLDER / "sample/documents.txt", scratch / "rehearsal", **options)
    found = race.benchmark.pedantic(partial(measured, source, scratch / "out", **options))
    note = f"peak {found['peak'] / 1e6:,.0f} MB"
    race.record([Row(race.name, {"jittok": [found["seconds"]]}, byte_count, notes=[note])])
    return scratch / "out"


def assert_repeats(out, period, copies):
    """The shards hold `period` that many times. Returns the ids after those, without reading all at once."""
    held, seen = np.zeros(0, np.uint16), 0
    for path in sorted(out.glob("*.bin")):
        ids = np.memmap(path, np.uint16, "r")
        for start in range(0, len(ids), len(period)):
            held = np.concatenate([held, ids[start : start + len(period)]])
            if len(held) >= len(period):
                assert np.array_equal(held[: len(period)], period), "jittok differs from the reference"
                held, seen = held[len(period) :], seen + 1
    assert seen == copies
    return held.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.threads(2)
@pytest.mark.parametrize("copies", [20, 200], ids=lambda copies: f"{capped(30) * copies / 1e6:g}MB")
@pytest.mark.parametrize("shape", ["documents", "one_document"])
def bench_shards_memory(race, scratch, shape, copies):
    """The target is under 1,000 MB, and the same at both sizes."""
    documents = documents_of(CORPUS)
    documents = inputs.head(documents * (capped(30) // sum(map(len, documents)) + 1), capped(30))
    if shape == "documents":
        text, period, last = SEPARATOR.join(documents) + SEPARATOR, expected_ids(documents), []
    else:  # GPT-2 always cuts between a letter and a space, so each copy has the same ids.
        pieces = [b" " + document + b" end" for document in documents]
        batch = jittok.load().encode_batch(pieces)
        Judge(inputs.vocabulary("gpt2"), pieces, list(batch))
        text, period, last = b"".join(pieces), batch.ids, [END_OF_TEXT]
    if shutil.disk_usage(scratch).free < 3 * len(text) * copies:
        pytest.skip(f"needs {3 * len(text) * copies / 1e9:.0f} GB free in {scratch.parent}")
    source = scratch / "corpus.txt"
    with source.open("wb") as file:
        file.writelines([text] * copies)
    out = record_memory(race, scratch, source, len(text) * copies, separator=inputs.SEPARATOR)
    assert assert_repeats(out, period, copies) == last


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.threads(2)
def bench_shards_small_files(race, scratch):
    """100,000 files of a line or so each, a thousand to a folder."""
    lines = (line for document in documents_of(CORPUS) for line in document.splitlines() if line.strip())
    documents = list(islice(cycle(line.removeprefix("\ufeff".encode()) for line in lines), capped(10) // 100))
    for index, text in enumerate(documents):
        path = scratch / "corpus" / f"{index // 1000:03}" / f"{index:06}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    out = record_memory(race, scratch, scratch / "corpus", sum(map(len, documents)))
    assert np.array_equal(written_ids(out), expected_ids(documents)), "jittok differs from the reference"
