"""Many small files in an archive, against the same files in a folder."""

import random
import tarfile
import zipfile

import numpy as np
import pytest

from benches import inputs
from benches.libraries import loader
from benches.race import Contender, Work
from benches.reference import Judge
from benches.settings import THREADS

FILES = 10_000
PLAIN = {"add_special_tokens": False, "threads": THREADS or None}


def pack(paths, archive):
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for path in paths:
                packed.write(path, path.name)
    else:
        with tarfile.open(archive, "w:gz" if archive.suffix == ".gz" else "w") as packed:
            for path in paths:
                packed.add(path, path.name)


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def bench_archive(race, tmp_path, kind):
    """The peer is jittok on the folder. The target is a third of its speed."""
    vocabulary, folder, archive = inputs.vocabulary("gpt2"), tmp_path / "files", tmp_path / f"files.{kind}"
    text = b" ".join(inputs.head(inputs.corpus("prose"), 200 * FILES)).decode(errors="ignore")
    step = max(1, len(text) // FILES)
    documents = [text[number * step : (number + 1) * step].encode() for number in range(FILES)]
    folder.mkdir()
    paths = [folder / f"{number:05}.txt" for number in range(FILES)]
    for path, document in zip(paths, documents, strict=True):
        path.write_bytes(document)
    pack(random.Random(0).sample(paths, FILES), archive)
    load = loader("jittok", vocabulary)
    expected = load().encode_batch(documents, **PLAIN)
    Judge(vocabulary, documents[:500], list(expected)[:500])

    def reading(path):
        return Contender(load, lambda tok, _: tok.encode_files(path, progress=False, **PLAIN).ids)

    field = {"jittok": reading(f"{kind[:3]}://**::{archive}"), "folder": reading(folder)}
    size = sum(map(len, documents))
    race.run(field, Work(lambda: [None], lambda ids: np.array_equal(ids, expected.ids), size, FILES, "files"))
