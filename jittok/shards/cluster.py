"""Run a job on a Dask cluster whose workers share the output folder.

Where a shard starts depends on all the text before it, so there are three rounds of tasks: stage the ids of
each unit, find the shards' starts, and write each shard. A task may run twice, even at once: it writes under
a name of its own, renames, and leaves a receipt, which a later run takes in place of the work.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec

from jittok.errors import StorageError
from jittok.shards.job import Job
from jittok.shards.manifest import Shard, SkippedRecord, Split
from jittok.shards.rows import RowCutter
from jittok.shards.split_writer import SplitWriter, WriterState, publish
from jittok.shards.staging import Part, StagedStream, stage
from jittok.shards.stored_files import check_size
from jittok.storage import replacing

Receipt = TypeVar("Receipt")

_RETRIES = 2


def run_on_cluster(
    job: Job,
    units: Sequence[Any],
    threads: int,
    advance: Callable[[int], object],
    *,
    client: Any,
    digest: str,
) -> tuple[dict[str, Split], list[SkippedRecord]]:
    # Tasks can outlive their driver. Those of another job, in a folder emptied since, find no such place.
    folder = job.work / digest
    folder.mkdir(exist_ok=True)
    for abandoned in folder.glob(".*.part"):
        abandoned.unlink(missing_ok=True)
    futures: list[Any] = []

    def submit(task: Callable[..., Any], *arguments: Any) -> Any:
        futures.append(client.submit(task, *arguments, pure=False, retries=_RETRIES, priority=-len(futures)))
        return futures[-1]

    def share(value: object) -> Any:
        """The result of a task reaches each worker once. Scattered data would die with the workers."""
        return submit(pickle.loads, pickle.dumps(value))

    try:
        encoding_job = share(job)
        staged = [submit(_stage, encoding_job, folder, *each, threads) for each in enumerate(units)]
        parts = []
        for unit, future in zip(units, staged, strict=True):
            parts.append(future.result())
            advance(unit.size)
        # Dask drops idle copies between rounds, and would send the tokenizer again if it were in the job.
        shared_job, stream = share(replace(job, encode=None)), share(StagedStream(folder, parts))
        plan = submit(_plan, shared_job, stream).result()
        written = {
            split: [submit(_assemble, shared_job, stream, folder, split, *each) for each in enumerate(starts)]
            for split, (_, starts) in plan.items()
        }
        splits = {}
        for split, (documents, _) in plan.items():
            shards = [future.result() for future in written[split]]
            splits[split] = Split(documents, sum(shard.tokens for shard in shards), shards)
    finally:
        for future in futures:
            future.release()
    return splits, [record for part in parts for record in part.skipped]


def _once(receipt: Path, kind: type[Receipt], work: Callable[[], Receipt]) -> Receipt:
    if not receipt.parent.is_dir():
        raise StorageError(
            f"A worker cannot see {receipt.parent}. Put the output on a file system that all workers mount "
            "at the same path."
        )
    if receipt.exists():
        return msgspec.json.decode(receipt.read_bytes(), type=kind)
    result = work()
    with replacing(receipt) as file:
        file.write(msgspec.json.encode(result))
    return result


def _stage(job: Job, folder: Path, number: int, unit: Any, threads: int) -> Part:
    return _once(folder / f"{number}.json", Part, partial(stage, job.frames(unit, threads), folder, number))


def _plan(job: Job, stream: StagedStream) -> dict[str, tuple[int, list[int]]]:
    """For each split, its number of documents and the position in the stream at which each shard starts."""
    find_starts = _starts_of_rows if job.row_rule else _starts_of_documents
    wanted = {split: deque(find_starts(job, stream, split)) for split in job.splits}
    tokens, documents = dict.fromkeys(wanted, 0), dict.fromkeys(wanted, 0)
    starts: dict[str, list[int]] = {split: [] for split in wanted}
    for split, position, run in stream.runs(job):
        while wanted[split] and wanted[split][0] < tokens[split] + len(run.ids):
            starts[split].append(position + wanted[split].popleft() - tokens[split])
        tokens[split] += len(run.ids)
        documents[split] += len(run.marks)
    return {split: (documents[split], starts[split]) for split in wanted}


def _starts_of_documents(job: Job, stream: StagedStream, split: str) -> Iterator[int]:
    """Counted in the split's own ids. The last may be the end of the split."""
    yield (start := 0)
    tokens = 0
    for run in (run for its_split, _, run in stream.runs(job) if its_split == split):
        for end in job.layout.shard_ends(tokens - start, len(run.ids), run.marks):
            yield (start := tokens + end)
        tokens += len(run.ids)


def _starts_of_rows(job: Job, stream: StagedStream, split: str) -> Iterator[int]:
    assert job.row_rule is not None
    cutter, rows, shard_rows = RowCutter(job.row_rule), 0, job.layout.shard_tokens // job.row_rule.context
    for run in (run for its_split, _, run in stream.runs(job) if its_split == split):
        for starts, _ in cutter.spans(run.ids):
            yield from (cutter.position + starts[-rows % shard_rows :: shard_rows]).tolist()
            rows += len(starts)
    if rows % shard_rows == 0:
        yield cutter.position


def _assemble(job: Job, stream: StagedStream, folder: Path, split: str, number: int, position: int) -> Shard:
    def write() -> Shard:
        with (
            TemporaryDirectory(dir=folder) as drafts,
            closing(SplitWriter(job, split, Path(drafts), WriterState(number))) as writer,
        ):
            runs = (run for its_split, _, run in stream.runs(job, position) if its_split == split)
            shard = next(chain(chain.from_iterable(map(writer.add, runs)), writer.finish()))
            publish(shard, Path(drafts), job.out)
        return shard

    shard = _once(folder / f"{split}_{number}.json", Shard, write)
    for file in shard.files:
        check_size(job.out, file)
    return shard
