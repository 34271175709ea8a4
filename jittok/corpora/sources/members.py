"""List and open the members of a zip or tar file that can seek, from any thread."""

import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable
from functools import lru_cache, partial
from io import SEEK_CUR, SEEK_END, BufferedReader, BytesIO, RawIOBase
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, NamedTuple
from weakref import finalize

_READ_AT_ONCE = 1 << 16
_MOST_LINKS = 40
_MOST_COPIES = 4
_COPIED_AT_ONCE = 1 << 20


class Member(NamedTuple):
    size: int
    stamp: str
    place: Any


Index = dict[str, Member | None]
"""By name, without folders. None stands for a device, and for a link to no file of the archive."""


class ZipMembers:
    def __init__(self, stream: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(stream)
        self._copy_of = lru_cache(_MOST_COPIES)(partial(_Copy, self._zip))

    def index(self) -> Index:
        index: Index = {}
        links = {}
        for info in self._zip.infolist():
            if not info.filename.endswith(("/", "\\")):
                index[info.filename] = Member(info.file_size, str(info.CRC or ""), info.filename)
                if stat.S_ISLNK(info.external_attr >> 16) and info.file_size < _READ_AT_ONCE:
                    target = self._zip.read(info).decode(errors="replace")
                    links[info.filename] = posixpath.join(posixpath.dirname(info.filename), target)
        return _through_links(index, links)

    def open(self, place: Any, size: int) -> IO[bytes]:
        if size <= _READ_AT_ONCE:
            return BytesIO(self._zip.read(place))
        member, copy_of = self._zip.open(place), self._copy_of

        def read_at(position: int, count: int) -> bytes:
            if position == member.tell():  # Reading from start to end needs no copy.
                return member.read(count)
            return copy_of(place).read_at(position, count)

        return BufferedReader(_Stretch(read_at, 0, size))


class _Copy:
    """A zip's member, unpacked as far as was asked for. `zipfile` seeks by unpacking from the start."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._open = partial(archive.open, name)
        self._member: IO[bytes] | None = None
        self._file, self._lock = TemporaryFile(), Lock()  # noqa: SIM115
        finalize(self, self._file.close)

    def read_at(self, position: int, count: int) -> bytes:
        with self._lock:
            # After a failure it starts again, since past a wrong checksum a member only seems to have ended.
            member, self._member = self._member or self._open(), None
            end = self._file.seek(member.tell())
            while end < position + count and (data := member.read(_COPIED_AT_ONCE)):
                end += self._file.write(data)
            self._member = member
            self._file.seek(position)
            return self._file.read(count)


class TarMembers:
    """`tarfile` finds the members. Its own readers share one position, and so cannot serve threads."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, Lock()

    def index(self) -> Index:
        index: Index = {}
        links = {}
        with self._lock:
            infos = self._infos()
        for info in infos:
            name = re.sub("/+", "/", info.name) if "//" in info.name else info.name
            if info.isreg():
                place = info.offset_data if info.sparse is None else (info.offset,)
                index[name] = Member(info.size, str(info.mtime or ""), place)
            elif info.issym() or info.islnk():
                index[name] = Member(0, str(info.mtime or ""), None)
                links[name] = posixpath.join(posixpath.dirname(name) if info.issym() else "", info.linkname)
            elif not info.isdir():
                index[name] = None
        return _through_links(index, links)

    def open(self, place: Any, size: int) -> IO[bytes]:
        if isinstance(place, tuple):  # A file with holes, which only `tarfile` can put together.
            tar = tarfile.TarFile(fileobj=BufferedReader(_Stretch(self._read_at, place[0], 1 << 62)))
            return tarfile.ExFileObject(tar, next(iter(tar)))
        if size <= _READ_AT_ONCE:
            return BytesIO(self._read_at(place, size))
        return BufferedReader(_Stretch(self._read_at, place, size))

    def _read_at(self, position: int, count: int) -> bytes:
        with self._lock:
            self._stream.seek(position)
            return self._stream.read(count)

    def _infos(self) -> list[tarfile.TarInfo]:
        """`tarfile` takes a damaged header for the end, and also the end of the first of joined archives."""
        infos: list[tarfile.TarInfo] = []
        stream, start = self._stream, 0
        while True:
            stream.seek(start)
            try:
                tar = tarfile.TarFile(fileobj=stream)
            except tarfile.ReadError:
                if start:  # Whatever follows a proper end is no part of the archive.
                    return infos
                raise
            infos += tar.getmembers()
            stream.seek(start := tar.offset)
            while (block := stream.read(tarfile.BLOCKSIZE)) and not block.strip(b"\0"):
                start += len(block)
            if not block:
                return infos
            if start == tar.offset:
                raise tarfile.ReadError(f"the header at byte {start:,} is damaged or cut off")


class _Stretch(RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], start: int, size: int) -> None:
        self._read_at, self._start, self._size, self._position = read_at, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + {SEEK_CUR: self._position, SEEK_END: self._size}.get(whence, 0))
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position))
        data = self._read_at(self._start + self._position, count) if count else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _through_links(index: Index, links: dict[str, str]) -> Index:
    """A link to a file is that file, as it is in a folder."""
    names = {posixpath.normpath(name): name for name in index} if links else {}
    for name in links:
        target: str | None = name
        for _ in range(_MOST_LINKS):
            if target in links:
                target = names.get(posixpath.normpath(links[target]))
        link, found = index[name], None if target is None or target in links else index[target]
        index[name] = found._replace(stamp=link.stamp) if found and link else None
    return index
