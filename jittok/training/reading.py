"""Count the pieces of the documents in files."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np

from jittok.corpora.bundles import plan_bundles
from jittok.corpora.encoding import documents
from jittok.corpora.packing import CorpusTask, DocumentPart, tasks_of
from jittok.corpora.readers import Tally, read
from jittok.corpora.reading import Reading
from jittok.corpora.records import Records, Skipped
from jittok.corpora.skipping import warn_of_no_documents
from jittok.corpora.sources.files import Paths, list_files
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.encoding.inputs import Located, locate_batch
from jittok.progress import progress
from jittok.training.counting import count_pieces, stages_of
from jittok.training.tally import Rows


def count_in_files(encoder: Encoder, paths: Paths, reading: Reading, threads: int, shows_bar: bool) -> Rows:
    files, stages = list_files(paths), stages_of(encoder.plan)
    if reading.on_error == "skip":  # A count cannot be taken back, so each document is checked whole first.
        with progress(None, "Counting", enabled=shows_bar) as advance:
            return count_pieces(stages, locate_batch(documents(files, reading)), threads, advance)
    file_ranges = (file_range for bundle in plan_bundles(files, reading) for file_range in bundle.file_ranges)
    tally, options = Tally(), Options(encoder.front("all"), templated=False, keeps_ids=False)
    with (
        progress(sum(file.size for file in files) or None, "Counting", enabled=shows_bar) as advance,
        closing(read(file_ranges, reading, tally)) as items,
    ):
        located = _located(tasks_of(items, encoder, options))
        if not (first := list(islice(located, 1))) and files:
            warn_of_no_documents(0, [])
        return count_pieces(stages, chain(first, located), threads, lambda _: advance(tally.take()), _fault)


def _located(tasks: Iterable[CorpusTask]) -> Iterator[Located]:
    """The owner of each is its task."""
    for task in tasks:
        if isinstance(task, DocumentPart):
            yield task.part.located()._replace(owner=task)
            continue
        items = [task] if isinstance(task, Skipped) else task
        parts = [item.parts for item in items if isinstance(item, Records) and len(item.parts)]
        if any(isinstance(item, Skipped) for item in items):
            raise next(_bad_records(items)).error()
        if parts:
            yield Located(np.concatenate(parts), 0, task)


def _fault(located: Located) -> Exception | None:
    bad = next(_bad_records(located.owner), None)
    return bad.error() if bad else None


def _bad_records(task: object) -> Iterator[Skipped]:
    texts: list[object] = []
    if isinstance(task, DocumentPart):
        texts.append(task.source.decoded(task.part.tobytes(), task.line))
    elif isinstance(task, list):
        for item in task:
            texts += map(item.text, range(len(item.parts))) if isinstance(item, Records) else [item]
    return (text for text in texts if isinstance(text, Skipped))
