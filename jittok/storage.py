"""The caches on disk, and how a file is written so that it appears whole or not at all."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_CHECKSUM_BYTES = 4


class DiskCache(NamedTuple):
    """A folder of entries, any of which can be deleted at any time.

    An entry's name holds a digest of all that went into it, so it cannot be stale, and it ends with a
    checksum of its name and its content. One that cannot be read is a miss. If the folder cannot be
    written, every process builds in memory.
    """

    folder: str
    most_entries: int
    """Beyond this many, the entry that was used longest ago goes first."""
    is_private: bool = True
    """If not, other users may read it, as when an image is built by one user and run by another."""

    def read(self, name: str) -> memoryview | None:
        path = cache_folder(self.folder) / name
        try:
            stored = np.fromfile(path, np.uint8).data  # NumPy asks for huge pages, which large tables want.
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] != _checksum(name, [content]):
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def write(self, name: str, *contents: bytes | memoryview) -> None:
        folder = cache_folder(self.folder)
        with suppress(OSError):
            folder.mkdir(mode=0o700 if self.is_private else 0o755, parents=True, exist_ok=True)
            with replacing(folder / name) as file:
                file.writelines([*contents, _checksum(name, contents)])
            paths = list(folder.iterdir())
            if len(paths) > self.most_entries:
                for old in sorted(paths, key=lambda path: path.stat().st_mtime_ns)[: -self.most_entries]:
                    old.unlink()


def _checksum(name: str, contents: Iterable[bytes | memoryview]) -> bytes:
    checksum = zlib.crc32(name.encode())
    for content in contents:
        checksum = zlib.crc32(content, checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES)


def digest(inputs: Iterable[bytes]) -> bytes:
    hasher = hashlib.sha256()
    for each in inputs:
        hasher.update(b"%d:" % len(each))
        hasher.update(each)
    return hasher.digest()


@cache
def package_digest(*names: str) -> bytes:
    """A digest of these files of the package, and of the code and data in these folders."""
    return digest(content for name in names for content in _contents(str(Path(__file__).parent / name)))


def _contents(path: str) -> Iterator[bytes]:
    """By plain strings, since pathlib takes 10 ms of every start to walk these folders."""
    if not os.path.isdir(path):  # noqa: PTH112
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            yield file.read()
        return
    for name in sorted(os.listdir(path)):  # noqa: PTH208
        if name != "__pycache__" and not name.startswith("."):
            yield from _contents(f"{path}/{name}")


def cache_folder(part: str) -> Path:
    """The user's folder for one kind of cached file. It may not exist, and may not be writable."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(root, "jittok", part)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
