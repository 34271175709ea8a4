"""Run a build on this machine: threads encode bundles ahead, and the caller writes them in order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from jittok.encoding.threads import in_order
from jittok.shards.manifest import Shard, SkippedRecord, Split
from jittok.shards.skipped import SkippedRecords
from jittok.shards.split_writer import SplitWriter, WriterState, publish
from jittok.shards.stored_files import check_size, damaged
from jittok.shards.stream import Build, Framed
from jittok.shards.syncing import append_durably, sync_folder

_AHEAD_BYTES = 40 << 20
"""Of ids that a bundle may hold before its turn. An ordinary bundle fits."""
_LARGE_BUNDLE_BYTES = 64 << 20
_THREADS_FOR_ONE_READER = 3
"""To read plain text and write its ids takes about a third as long as to encode it."""


class Checkpoint(Struct, rename={"bundle": "unit", "bundle_tokens": "unit_tokens"}):
    """A place in the stream. Drafts are written before it is recorded, and shards are published after."""

    bundle: int = 0
    bundle_tokens: int = 0
    """How many of that bundle's ids are written."""
    marks: int = 0
    """How many the stream has before this place."""
    writers: dict[str, WriterState] = {}
    shards: list[tuple[str, Shard]] = []
    """With their splits. A line has only those that are new, as it has of `skipped`."""
    skipped: list[SkippedRecord] = []
    skipped_count: int | None = None


class Journal:
    """How far a build on one machine has come: a line of JSON for each checkpoint."""

    def __init__(self, path: Path) -> None:
        """Read what an earlier run recorded, and cut off a line that it left unfinished."""
        self._path = path
        self.last = Checkpoint()
        self.shards: list[tuple[str, Shard]] = []
        self.skipped = SkippedRecords()
        with path.open("a+b") as file:
            file.seek(size := 0)
            for line in file:
                if line.endswith(b"\n"):
                    try:
                        self._note(msgspec.json.decode(line, type=Checkpoint))
                    except (msgspec.DecodeError, UnicodeDecodeError) as error:
                        raise damaged(path, str(error)) from None
                    size += len(line)
            file.truncate(size)

    def record(self, checkpoint: Checkpoint) -> None:
        sync_folder(self._path.parent)  # For the names of the drafts.
        append_durably(self._path, msgspec.json.encode(checkpoint))
        self._note(checkpoint)

    def _note(self, checkpoint: Checkpoint) -> None:
        self.last = checkpoint
        self.shards += checkpoint.shards
        self.skipped.add(SkippedRecords.stored(checkpoint.skipped, checkpoint.skipped_count))


_Frames = Generator[Framed, None, None]


def run_locally(
    build: Build, bundles: Iterable[Any], threads: int, advance: Callable[[int], object]
) -> tuple[dict[str, Split], SkippedRecords]:
    journal = Journal(build.work / "journal")
    for _, shard in journal.shards:
        publish(shard, build.work, build.out)
        for file in shard.files:
            check_size(build.out, file)
    first, written, marks = journal.last.bundle, journal.last.bundle_tokens, journal.last.marks
    rest = iter(bundles)
    for bundle in islice(rest, first):
        advance(bundle.size)
    if not isinstance(bundles, Sequence):
        encoded_bundles = _encoded_in_turn(build, rest, threads)
    elif build.is_plain_text and threads <= _THREADS_FOR_ONE_READER:
        encoded_bundles = _as_they_come(build, rest, threads)
    else:
        encoded_bundles = _encoded_ahead(build, list(rest), threads)
    with ExitStack() as stack:
        writers = {}
        for split in build.splits:
            writer = SplitWriter(build, split, build.work, journal.last.writers.get(split, WriterState()))
            writers[split] = stack.enter_context(closing(writer))

        def commit(
            bundle: int, tokens: int, shards: list[tuple[str, Shard]], skipped: SkippedRecords
        ) -> None:
            states = {split: writer.state() for split, writer in writers.items()}
            listed = skipped.listed[: journal.skipped.room]
            journal.record(Checkpoint(bundle, tokens, marks, states, shards, listed, skipped.count))
            for _, shard in shards:
                publish(shard, build.work, build.out)

        stack.enter_context(closing(encoded_bundles))
        for number, frames in enumerate(encoded_bundles, first):
            tokens, skipped = 0, SkippedRecords()
            for whole, newly_skipped, bytes_read in frames:
                marked = whole.cut(written - tokens, len(whole.ids)) if written > tokens else whole
                stretches = build.by_split(marked, marks)
                shards = [(split, shard) for split, _, own in stretches for shard in writers[split].add(own)]
                tokens, marks = tokens + len(whole.ids), marks + len(marked.marks)
                skipped.add(newly_skipped)
                if shards:
                    commit(number, tokens, shards, SkippedRecords())
                advance(bytes_read)
            written = 0
            commit(number + 1, 0, [], skipped)
        last_shards = [(split, shard) for split, writer in writers.items() for shard in writer.finish()]
        commit(journal.last.bundle, 0, last_shards, SkippedRecords())
    splits = {}
    for split, writer in writers.items():
        own = [shard for its_split, shard in journal.shards if its_split == split]
        splits[split] = Split(writer.documents, sum(shard.tokens for shard in own), own)
    return splits, journal.skipped


def _as_they_come(build: Build, bundles: Iterator[Any], threads: int) -> Generator[_Frames, None, None]:
    """Ids are written while they are in the processor's cache, and synced while the next are encoded.

    Every bundle has a frame. It ends once the next has its first, so the threads go on during its checkpoint.
    """
    frames = (
        (number, frame) for number, bundle in enumerate(bundles) for frame in build.frames(bundle, threads)
    )
    with closing(frames):
        for _, own in groupby(frames, itemgetter(0)):
            yield (frame for _, frame in own)


def _encoded_ahead(build: Build, bundles: Sequence[Any], threads: int) -> Generator[_Frames, None, None]:
    """A bundle has one thread, unless it is large or is among the last, which would leave threads idle."""
    last_round = len(bundles) % threads

    def start(number: int) -> _Frames:
        if bundles[number].size > _LARGE_BUNDLE_BYTES:  # It waits for its turn, and holds nothing until then.
            return _continued([], build.frames(bundles[number], threads))
        share = -(-threads // last_round) if number >= len(bundles) - last_round else 1
        frames = build.frames(bundles[number], share)
        if number == 0 and threads > 1:  # It is its turn already, so the caller writes it as it comes.
            return _continued([], frames)
        ready, size = [], 0
        for frame in frames:
            ready.append(frame)
            size += frame.marked.ids.nbytes + frame.marked.marks.nbytes
            if size > _AHEAD_BYTES:
                return _continued(ready, frames)
        return _continued(ready, None)

    yield from in_order(start, range(len(bundles)), threads)


def _encoded_in_turn(build: Build, bundles: Iterator[Any], threads: int) -> Generator[_Frames, None, None]:
    """For bundles that hold their text, so that few may wait. Only the caller's thread asks for the next."""
    yield from in_order(lambda bundle: _continued(list(build.frames(bundle, threads)), None), bundles, 1)


def _continued(ready: list[Framed], rest: Iterator[Framed] | None) -> _Frames:
    while ready:
        yield ready.pop(0)
    if rest is not None:  # A thread of its own goes on encoding while the caller writes.
        for frame in in_order(lambda _: next(rest, None), repeat(None), 1):
            if frame is None:
                return
            yield frame
