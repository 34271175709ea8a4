"""Run a job on this machine: threads encode units ahead, and the caller's thread writes them in order."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import repeat
from typing import Any

from jittok.encoding.threads import in_order
from jittok.shards.job import Job
from jittok.shards.journal import Checkpoint, Journal
from jittok.shards.manifest import Shard, SkippedRecord, Split
from jittok.shards.pieces import Framed
from jittok.shards.split_writer import SplitWriter, WriterState, publish
from jittok.shards.stored_files import check_size

_Frames = Generator[Framed, None, None]

_AHEAD_BYTES = 40 << 20
"""Of ids that a unit may hold before its turn. An ordinary unit fits."""
_LARGE_UNIT_BYTES = 64 << 20


def run_locally(
    job: Job, units: Sequence[Any], threads: int, advance: Callable[[int], object]
) -> tuple[dict[str, Split], list[SkippedRecord]]:
    journal = Journal(job.work / "journal")
    for _, shard in journal.shards:
        publish(shard, job.work, job.out)
        for file in shard.files:
            check_size(job.out, file)
    first, written, marks = journal.last.unit, journal.last.unit_tokens, journal.last.marks
    advance(sum(unit.size for unit in units[:first]))
    with ExitStack() as stack:
        writers = {}
        for split in job.splits:
            writer = SplitWriter(job, split, job.work, journal.last.writers.get(split, WriterState()))
            writers[split] = stack.enter_context(closing(writer))

        def commit(unit: int, tokens: int, shards: list[tuple[str, Shard]], skipped: list[Any]) -> None:
            states = {split: writer.state() for split, writer in writers.items()}
            journal.record(Checkpoint(unit, tokens, marks, states, shards, skipped))
            for _, shard in shards:
                publish(shard, job.work, job.out)

        encoded_units = stack.enter_context(closing(_encoded_ahead(job, units[first:], threads)))
        for number, frames in enumerate(encoded_units, first):
            tokens, skipped = 0, []
            for whole, newly_skipped, bytes_read in frames:
                piece = whole.cut(written - tokens, len(whole.ids)) if written > tokens else whole
                runs = job.runs(piece, marks)
                shards = [(split, shard) for split, _, run in runs for shard in writers[split].add(run)]
                tokens, marks = tokens + len(whole.ids), marks + len(piece.marks)
                skipped += newly_skipped
                if shards:
                    commit(number, tokens, shards, [])
                advance(bytes_read)
            written = 0
            commit(number + 1, 0, [], skipped)
        last_shards = [(split, shard) for split, writer in writers.items() for shard in writer.finish()]
        commit(len(units), 0, last_shards, [])
    splits = {}
    for split, writer in writers.items():
        own = [shard for its_split, shard in journal.shards if its_split == split]
        splits[split] = Split(writer.documents, sum(shard.tokens for shard in own), own)
    return splits, journal.skipped


def _encoded_ahead(job: Job, units: Sequence[Any], threads: int) -> Generator[_Frames, None, None]:
    """A unit has one thread, unless it is large or is among the last, which would leave threads idle."""
    last_round = len(units) % threads

    def start(number: int) -> _Frames:
        if units[number].size > _LARGE_UNIT_BYTES:  # It waits for its turn, and holds nothing until then.
            return _continued([], job.frames(units[number], threads))
        share = -(-threads // last_round) if number >= len(units) - last_round else 1
        frames = job.frames(units[number], share)
        if number == 0 and threads > 1:  # It is its turn already, so the caller writes it as it comes.
            return _continued([], frames)
        ready, size = [], 0
        for frame in frames:
            ready.append(frame)
            size += frame.piece.ids.nbytes + frame.piece.marks.nbytes
            if size > _AHEAD_BYTES:
                return _continued(ready, frames)
        return _continued(ready, None)

    yield from in_order(start, range(len(units)), threads)


def _continued(ready: list[Framed], rest: Iterator[Framed] | None) -> _Frames:
    while ready:
        yield ready.pop(0)
    if rest is not None:  # A thread of its own goes on encoding while the caller writes.
        for frame in in_order(lambda _: next(rest, None), repeat(None), 1):
            if frame is None:
                return
            yield frame
