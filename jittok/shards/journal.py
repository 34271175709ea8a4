"""The record of how far a job on one machine has come: a line of JSON for each checkpoint."""

from pathlib import Path

import msgspec
from msgspec import Struct

from jittok.shards.manifest import Shard, SkippedRecord
from jittok.shards.split_writer import WriterState
from jittok.shards.stored_files import damaged


class Checkpoint(Struct):
    """A place in the stream. Drafts are written before it is recorded, and shards are published after."""

    unit: int = 0
    unit_tokens: int = 0
    """How many of that unit's ids are written."""
    marks: int = 0
    """How many the stream has before this place."""
    writers: dict[str, WriterState] = {}
    shards: list[tuple[str, Shard]] = []
    """With their splits. A line has only those that are new, as it has of `skipped`."""
    skipped: list[SkippedRecord] = []


class Journal:
    def __init__(self, path: Path) -> None:
        """Read what an earlier run recorded, and cut off a line that it left unfinished."""
        self._path = path
        self.last = Checkpoint()
        self.shards: list[tuple[str, Shard]] = []
        self.skipped: list[SkippedRecord] = []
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
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(checkpoint) + b"\n")
        self._note(checkpoint)

    def _note(self, checkpoint: Checkpoint) -> None:
        self.last = checkpoint
        self.shards += checkpoint.shards
        self.skipped += checkpoint.skipped
