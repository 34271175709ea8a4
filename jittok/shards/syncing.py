"""Put files, and the names that folders have for them, on the device, so that they outlast a power cut."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from jittok.storage import replacing

_CANNOT_SYNC = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS}
"""What a file system answers that has no such call. Any other error means that data may be lost."""
_OPENS_FOLDERS = os.name != "nt"


def sync(file: IO[bytes]) -> None:
    file.flush()
    _sync(file.fileno())


def sync_file(path: Path) -> None:
    with path.open("r+b") as file:  # Windows syncs only what is open for writing.
        sync(file)


def sync_folder(folder: Path) -> None:
    """Windows cannot open a folder. There, to sync a file under its new name is what records the name."""
    if _OPENS_FOLDERS:
        with suppress(PermissionError):  # A folder above ours may be closed to listing.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def replacing_durably(path: Path) -> Iterator[BinaryIO]:
    with replacing(path) as file:
        yield file
        sync(file)
    sync_folder(path.parent)


def append_durably(path: Path, line: bytes) -> None:
    with path.open("ab") as file:
        file.write(line + b"\n")
        sync(file)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise
    if sys.platform == "darwin":  # Its fsync stops at the drive's own cache.
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
