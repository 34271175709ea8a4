"""Packed rows against trl, and random windows against a bare memory map. Both read GPT-2's shards."""

import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import jittok
from benches import inputs
from benches.cells.bench_shards import CORPUS, END_OF_TEXT, SEPARATOR, documents_of, expected_ids
from benches.race import Contender, Work
from benches.settings import OPTIONS, capped

LENGTH, WINDOWS_A_ROUND = 2048, 50_000

pytestmark = pytest.mark.skipif(bool(OPTIONS.tokenizer), reason="these cells use GPT-2")


def short_documents():
    """Stretches of the corpus, which repeats as needed. Their sizes are log-normal, and at most 4 KB."""
    text = b" ".join(documents_of(CORPUS)).decode().encode("ascii", "ignore")
    text *= 8000 // len(text) + 1
    random = np.random.default_rng(0)
    sizes = random.lognormal(np.log(1000), 0.7, capped(100) // 1000).astype(int).clip(20, 4000)
    starts = random.integers(0, len(text) - 4000, len(sizes))
    return [text[start : start + size] for start, size in zip(starts, sizes, strict=True)]


@pytest.fixture(scope="module")
def stored():
    """The folder of one shard, and the ids that it should hold."""
    documents = short_documents()
    lengths = jittok.load().count_batch(documents)
    documents = [text for text, count in zip(documents, lengths, strict=True) if count < LENGTH]
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "corpus.txt"), Path(scratch, "out")
        source.write_bytes(SEPARATOR.join(documents))
        jittok.write_shards(jittok.load(), source, out, separator=inputs.SEPARATOR, progress=False)
        yield out, expected_ids(documents)


def sorted_documents(ids):
    """Padding is the end-of-text id too, and so looks like documents of one id."""
    ends = np.flatnonzero(ids == END_OF_TEXT) + 1
    narrow = ids.astype(np.uint16)
    return sorted(narrow[start:end].tobytes() for start, end in pairwise([0, *ends]) if end - start > 1)


@pytest.mark.usefixtures("transformers_and_trl")
@pytest.mark.parametrize("form", ["made", "read"])
def bench_packing(race, stored, form):
    """The target is 2. trl starts from a table in memory, and makes no padding, positions or labels."""
    import datasets
    from trl.data_utils import pack_dataset

    datasets.disable_progress_bars()
    folder, ids = stored
    offsets = np.concatenate([[0], np.flatnonzero(ids == END_OF_TEXT) + 1]).astype(np.int32)
    table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, ids.astype(np.int32))})
    expected, row_counts = sorted_documents(ids), {}

    def contender(name, load, pack):
        def call(source, _):
            data = pack(source)
            if form == "read":
                for _ in data:
                    pass
            return data

        def read(data):
            row_counts[name] = len(data)
            return sorted_documents(np.concatenate([row["input_ids"] for row in data]))

        return Contender(load, call, read)

    def trl(name, **options):
        dataset = datasets.Dataset(table, fingerprint="documents").with_format("numpy")
        return contender(name, lambda: dataset, partial(pack_dataset, seq_length=LENGTH, map_kwargs=options))

    ours = contender(
        "jittok", partial(jittok.open_shards, folder), partial(jittok.packed, length=LENGTH, seed=0)
    )
    field = {"jittok": ours, "trl": trl("trl"), "trl-one-batch": trl("trl-one-batch", batch_size=None)}
    [row] = race.run(field, Work(lambda: [None], expected.__eq__, 0, len(expected), "documents"))
    row.notes += [f"{name} pads {1 - len(ids) / count / LENGTH:.2%}" for name, count in row_counts.items()]
    race.record([row])
    assert row_counts["jittok"] == min(row_counts.values()), "jittok needs more rows than trl"


@pytest.mark.parametrize("seed", [None, 0], ids=["unseeded", "seeded"])
def bench_random_windows(race, stored, seed):
    """The target is 0.5. The peer is told where the windows are, which with a seed jittok has to work out."""
    folder, ids = stored
    data = jittok.windows(folder, LENGTH, seed=seed)
    starts = {ids[start : start + LENGTH].tobytes(): start for start in range(0, len(ids), LENGTH)}
    places = [starts[item["input_ids"].astype(np.uint16).tobytes()] for item in data]
    indices = np.random.default_rng(0).integers(0, len(data), WINDOWS_A_ROUND).tolist()
    requests = [(index, places[index]) for index in indices]
    assert len(set(places)) == len(ids) // LENGTH
    mapped = np.memmap(folder / "train_000000.bin", np.uint16, "r")

    def sliced(mapped, request):
        return mapped[request[1] : request[1] + LENGTH].astype(np.int64)

    field = {
        "jittok": Contender(lambda: data, lambda data, request: data[request[0]]["input_ids"]),
        "memmap": Contender(lambda: mapped, sliced),
    }
    race.run(
        field,
        Work(
            lambda: requests,
            lambda found: any(np.array_equal(found, sliced(ids, requests[end])) for end in (0, -1)),
        ),
    )
