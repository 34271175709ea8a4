"""Encode units on threads, in order and in bounded memory, and stop at a bad record or leave it out."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from jittok.batch import TokenBatch
from jittok.corpora import records
from jittok.corpora.files import InputFile, Paths, list_files
from jittok.corpora.jobs import NO_ENDS, NO_IDS, Done, Job, Stretch, jobs_of, run_job
from jittok.corpora.readers import Tally, read
from jittok.corpora.reading import Reading
from jittok.corpora.records import Fragment, Item, Records, Skipped
from jittok.corpora.units import Portion, Unit, plan_units
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options, Results
from jittok.encoding.threads import in_order, thread_count
from jittok.errors import StorageError
from jittok.kernels.jit import I64, U32
from jittok.progress import progress

__all__ = ["Encoded", "Skipped", "count_files", "documents", "encode_files", "encode_unit"]

_MOST_NAMED = 10


class Encoded(NamedTuple):
    ids: U32
    ends: I64
    """Where documents end in `ids`. What follows the last goes on in the next `Encoded`."""
    skipped: list[Skipped]
    bytes_read: int
    """Over a unit, these add up to its size."""


class _Step(NamedTuple):
    done: Done
    bytes_read: int
    is_open: bool = False
    """A long document goes on in the next step."""


def encode_unit(
    encoder: Encoder,
    unit: Unit,
    reading: Reading,
    *,
    add_special_tokens: bool,
    allowed_special: str | Collection[str] = (),
    threads: int | None,
) -> Iterator[Encoded]:
    options = encoder.options(add_special_tokens, allowed_special)
    for done, bytes_read, _ in _steps(encoder, unit.portions, reading, options, threads):
        yield Encoded(done.ids, done.ends, done.skipped, bytes_read)


def encode_files(
    encoder: Encoder, paths: Paths, reading: Reading, options: Options, threads: int | None, shows_bar: bool
) -> TokenBatch:
    results = Results()
    for done in _through_files(encoder, paths, reading, options, threads, shows_bar):
        results.offsets.extend(done.ends + results.ids.size)
        results.ids.extend(done.ids)
    return results.batch()


def count_files(
    encoder: Encoder, paths: Paths, reading: Reading, options: Options, threads: int | None, shows_bar: bool
) -> int:
    total = 0
    for done in _through_files(encoder, paths, reading, options, threads, shows_bar):
        total += done.id_count
    return total


def documents(
    files: Iterable[InputFile], reading: Reading, on_skip: Callable[[Skipped], object] | None = None
) -> Iterator[str]:
    """Each document, whole. Those that are left out go to `on_skip`, or else into a warning at the end."""
    skipped: list[Skipped] = []
    for text in _texts(read(_portions(files, reading), reading, Tally())):
        if isinstance(text, str):
            yield text
        elif reading.on_error == "raise":
            raise text.error()
        else:
            (on_skip or skipped.append)(text)
    _warn(skipped, stacklevel=3)


def _texts(items: Iterable[Item]) -> Iterator[str | Skipped]:
    held: list[Fragment] = []
    for item in items:
        if isinstance(item, Records):
            yield from map(item.text, range(len(item.parts)))
        elif isinstance(item, Skipped):
            held = []
            yield item
        else:
            held.append(item)
            if item.is_last:
                line, data, held = held[0].line, b"".join(fragment.data for fragment in held), []
                yield item.source.decoded(data, line)


def _portions(files: Iterable[InputFile], reading: Reading) -> Iterator[Portion]:
    """Text needs no byte ranges here. Parquet's progress is counted by its runs of row groups."""
    for file in files:
        if reading.format_of(file.url) == "parquet":
            yield from chain.from_iterable(unit.portions for unit in plan_units([file], reading))
        else:
            yield Portion(file, file.size)


def _through_files(
    encoder: Encoder, paths: Paths, reading: Reading, options: Options, threads: int | None, shows_bar: bool
) -> Iterator[Done]:
    files = list_files(paths)
    skipped: list[Skipped] = []
    with progress(sum(file.size for file in files) or None, "Encoding", enabled=shows_bar) as advance:
        for step in _steps(encoder, _portions(files, reading), reading, options, threads):
            skipped += step.done.skipped
            advance(step.bytes_read)
            yield step.done
    _warn(skipped, stacklevel=5)


def _warn(skipped: list[Skipped], stacklevel: int) -> None:
    if skipped:
        named = "".join(f"\n  {record}" for record in skipped[:_MOST_NAMED])
        more = f"\n  and {len(skipped) - _MOST_NAMED:,} more" if len(skipped) > _MOST_NAMED else ""
        warnings.warn(f"Bad records left out: {len(skipped):,}{named}{more}", stacklevel=stacklevel)


def _steps(
    encoder: Encoder, portions: Iterable[Portion], reading: Reading, options: Options, threads: int | None
) -> Iterator[_Step]:
    """The caller's thread reads and parses, while the others encode."""
    threads, tally = thread_count(threads), Tally()

    def work(entry: tuple[Job, int]) -> _Step:
        job, bytes_read = entry
        is_open = isinstance(job, Stretch) and not job.section.is_last
        return _Step(run_job(job, encoder, options), bytes_read, is_open)

    with closing(read(portions, reading, tally)) as items:
        jobs = ((job, tally.take()) for job in jobs_of(items, encoder, options))
        first_jobs = list(islice(jobs, 2 if threads > 1 else 0))
        is_shared = len(first_jobs) == 2
        jobs_in_all = chain(iter(first_jobs), jobs)
        del first_jobs
        steps = in_order(work, jobs_in_all, threads) if is_shared else map(work, jobs_in_all)
        for step in steps:
            if reading.on_error == "skip":
                yield from _all_or_nothing(step, steps) if step.is_open else [step]
            elif step.done.skipped:
                raise step.done.skipped[0].error()
            else:
                yield step


def _all_or_nothing(step: _Step, steps: Iterator[_Step]) -> Iterator[_Step]:
    """Keep a long document's ids in a temporary file, until all of it has proved good."""
    from tempfile import SpooledTemporaryFile

    skipped: list[Skipped] = []
    id_count = 0
    with SpooledTemporaryFile(8 * records.BLOCK_BYTES) as kept:
        while True:
            skipped = skipped or step.done.skipped
            id_count += step.done.id_count
            try:
                kept.write(b"" if skipped else step.done.ids.data)
            except OSError as error:
                raise StorageError(f"A long document needs room in TMPDIR, and has none: {error}") from None
            yield _Step(Done(NO_IDS, NO_ENDS, []), step.bytes_read)
            if not step.is_open:
                break
            step = next(steps)
        if skipped:
            yield _Step(Done(NO_IDS, NO_ENDS, skipped), 0)
            return
        kept.seek(0)
        for data in iter(partial(kept.read, 4 * records.BLOCK_BYTES), b""):
            yield _Step(Done(np.frombuffer(bytearray(data), np.uint32), NO_ENDS, []), 0)
    yield _Step(Done(NO_IDS, np.zeros(1, np.int64), [], id_count), 0)
