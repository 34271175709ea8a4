"""Count the pieces of the documents in files."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from jittok.corpora.encoding import documents
from jittok.corpora.files import Paths, list_files
from jittok.corpora.jobs import Job, Stretch, jobs_of
from jittok.corpora.readers import Tally, read
from jittok.corpora.reading import Reading
from jittok.corpora.records import Records, Skipped
from jittok.corpora.units import plan_units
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
    portions = (portion for unit in plan_units(files, reading) for portion in unit.portions)
    tally, options = Tally(), Options(encoder.front("all"), templated=False, keeps_ids=False)
    with (
        progress(sum(file.size for file in files) or None, "Counting", enabled=shows_bar) as advance,
        closing(read(portions, reading, tally)) as items,
    ):
        located = _located(jobs_of(items, encoder, options))
        return count_pieces(stages, located, threads, lambda units: advance(tally.take()), _fault)


def _located(jobs: Iterable[Job]) -> Iterator[Located]:
    """The owner of each is its job."""
    for job in jobs:
        if isinstance(job, Stretch):
            yield job.section.located()._replace(owner=job)
            continue
        items = [job] if isinstance(job, Skipped) else job
        parts = [item.parts for item in items if isinstance(item, Records) and len(item.parts)]
        if any(isinstance(item, Skipped) for item in items):
            raise next(_bad_records(items)).error()
        if parts:
            yield Located(np.concatenate(parts), 0, job)


def _fault(located: Located) -> Exception | None:
    bad = next(_bad_records(located.owner), None)
    return bad.error() if bad else None


def _bad_records(job: object) -> Iterator[Skipped]:
    texts: list[object] = []
    if isinstance(job, Stretch):
        texts.append(job.source.decoded(job.section.seam.tobytes() + job.section.body.tobytes(), job.line))
    elif isinstance(job, list):
        for item in job:
            texts += map(item.text, range(len(item.parts))) if isinstance(item, Records) else [item]
    return (text for text in texts if isinstance(text, Skipped))
