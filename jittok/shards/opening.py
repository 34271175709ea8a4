"""`open_shards`: the documents of a folder of shards, read through memory maps."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, SupportsIndex

import msgspec
import numpy as np

from jittok.errors import InvalidTypeError, InvalidValueError, NoSuchRowError
from jittok.shards.folder import folder_path
from jittok.shards.layouts import Ids, Layout, id_type
from jittok.shards.manifest import NAME, Manifest, Shard, read_manifest
from jittok.shards.stored_files import check_size, damaged

_OPEN_FILES = 128
"""Each map holds a file descriptor."""


def open_shards(out: str | os.PathLike[str], *, split: str = "train") -> "Shards":
    """Open a split, "train" or "val", of a folder that `write_shards` made."""
    folder = folder_path(out)
    return Shards(folder, read_manifest(folder), split)


class Shards:
    """`shards[i]` is the ids of document i without the end-of-text id, or row i of the `contexts` layout.

    The arrays are read-only, and have the layout's id type. A pickle holds the path, not the ids.

    >>> _ = Path("a.txt").write_text("Hello world")
    >>> _ = jittok.write_shards(jittok.load(), "a.txt", "out")
    >>> jittok.open_shards("out")[0].tolist()
    [15496, 995]
    """

    def __init__(self, folder: Path, manifest: Manifest, split: str) -> None:
        self._reader = SplitReader(folder, manifest, split)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The content of `manifest.json`."""
        manifest: dict[str, Any] = msgspec.to_builtins(self._reader.manifest)
        return manifest

    def __len__(self) -> int:
        """The number of documents, or of rows."""
        return len(self._reader)

    def __getitem__(self, index: SupportsIndex) -> Ids:
        """The ids of one document, or one row."""
        if not isinstance(index, SupportsIndex):
            raise InvalidTypeError(f"Shards are indexed by an integer, not {type(index).__name__}.")
        item = operator.index(index)
        if not -len(self) <= item < len(self):
            raise NoSuchRowError(f"There is no item {item:,} in shards that have {len(self):,}.")
        reader = self._reader
        views = list(reader.views(*reader.span(item % len(self))))
        ids = views[0] if len(views) == 1 else np.concatenate([np.empty(0, reader.layout.dtype), *views])
        ids.flags.writeable = False
        return ids

    def __iter__(self) -> Iterator[Ids]:
        """Each document or row in turn."""
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Shards, (self._reader.folder, self._reader.manifest, self._reader.split)

    def __repr__(self) -> str:
        items = "rows" if self._reader.layout.format == "contexts" else "documents"
        return f"<Shards {self._reader.split!r} of {str(self._reader.folder)!r} with {len(self):,} {items}>"


class SplitReader:
    """Where the items of one split lie in its files. Making one checks the manifest."""

    def __init__(self, folder: Path, manifest: Manifest, split: str) -> None:
        if split not in list(manifest.splits):
            raise InvalidValueError(
                f"{folder} has no split {split!r}, only {' and '.join(map(repr, manifest.splits))}. "
                'Shards that are written with a val_fraction have "val".'
            )
        self.folder, self.manifest, self.split = folder, manifest, split
        self.layout, self.shards = Layout.of(manifest), manifest.splits[split].shards
        self._item_offsets = [0, *accumulate(shard.items for shard in self.shards)]
        self.token_offsets = [0, *accumulate(shard.tokens for shard in self.shards)]
        self._map = lru_cache(_OPEN_FILES)(lambda name: np.asarray(np.memmap(folder / name, np.uint8, "r")))
        self._check()

    def __len__(self) -> int:
        return self._item_offsets[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return SplitReader, (self.folder, self.manifest, self.split)

    def close_files(self) -> None:
        self._map.cache_clear()

    def span(self, item: int) -> tuple[int, int]:
        """Where an item's ids lie among those of the whole split."""
        if context := self.manifest.options.context:
            return item * context, (item + 1) * context
        before = item if self.layout.eot_leads else item - 1
        start, end = self.mark(before) + 1, self.mark(before + 1)
        if not 0 <= start <= end <= self.token_offsets[-1]:
            shard = self.shards[bisect_right(self._item_offsets, item) - 1]
            raise damaged(self.folder / shard.files[0].name, f"document {item:,} has an impossible place")
        return start, end

    def mark(self, document: int) -> int:
        if not 0 <= document < len(self):
            return -1 if document < 0 else self.token_offsets[-1]
        number = bisect_right(self._item_offsets, document) - 1
        local = document - self._item_offsets[number]
        mark = self.layout.marks(self._map(self.shards[number].files[0].name), local, local + 1)[0]
        return self.token_offsets[number] + int(mark)

    def views(self, start: int, end: int) -> Iterator[Ids]:
        """The split's ids from `start` to `end`, as a view of each shard that has some."""
        while start < end:
            number = bisect_right(self.token_offsets, start) - 1
            shard, offset, dtype = self.shards[number], self.token_offsets[number], self.layout.dtype
            ids = self._map(shard.data.name)[-shard.tokens * dtype.itemsize :].view(dtype)
            yield ids[start - offset : end - offset]
            start = self.token_offsets[number + 1]

    def _check(self) -> None:
        """The manifest agrees with itself and with the files' sizes. Checksums are `verify_shards`' job."""
        manifest, layout, context = self.manifest, self.layout, self.manifest.options.context
        split = manifest.splits[self.split]
        sound = (
            manifest.dtype == id_type(layout.format, manifest.tokenizer.vocab_size)
            and (layout.format == "contexts") == (context is not None)
            and split.tokens == self.token_offsets[-1]
            and (context is not None or split.documents == len(self))
        )
        if not (sound and all(map(self._adds_up, self.shards))):
            raise damaged(self.folder / NAME, "its counts and sizes do not agree")
        for shard in self.shards:
            for file in shard.files:
                check_size(self.folder, file)

    def _adds_up(self, shard: Shard) -> bool:
        layout, context = self.layout, self.manifest.options.context
        if shard.data.size != len(layout.header(0)) + shard.tokens * layout.dtype.itemsize:
            return False
        if context:
            return shard.tokens == shard.items * context
        return shard.index is not None and shard.index.size == layout.index_size(shard.items)
