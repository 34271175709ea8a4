"""Turn files, folders, globs and URLs into a list of files in a stable order, and open one."""

import glob
import os
import re
import stat
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from jittok.corpora.reading import is_http
from jittok.errors import InvalidTypeError, InvalidValueError, JittokError, MissingFileError, StorageError

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

STANDARD_INPUT = "-"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::.*://)")
_STAMP_KEYS = (
    *("ETag", "etag", "Content-MD5", "Digest", "blob_id", "generation", "CRC"),
    *("Last-Modified", "LastModified", "last_modified", "mtime", "updated", "modify", "created"),
)
_HTTP_PATIENCE_SECONDS = 300


class InputFile(NamedTuple):
    url: str
    """An absolute local path, a URL, or "-"."""
    size: int
    """0 where it is not known, as for a pipe."""
    stamp: str
    """It changes when the file does."""

    @property
    def name(self) -> str:
        return "standard input" if self.url == STANDARD_INPUT else self.url

    @property
    def can_seek(self) -> bool:
        """Many web servers ignore a request for a range."""
        return self.size > 0 and not is_http(self.url)


def list_files(paths: Paths, exclude: Paths = ()) -> list[InputFile]:
    """Paths keep their order, and the files of each are sorted. Folders in `exclude` are not entered."""
    left_out = [_canonical(os.fsdecode(folder)) for folder in _each(exclude)]
    files = []
    hidden: list[str] = []
    for path in _each(paths):
        name = os.fsdecode(path)
        if path == STANDARD_INPUT:
            files.append(InputFile(STANDARD_INPUT, 0, ""))
            continue
        with naming_failures(name):
            found = list((_remote if _URL.match(name) else _local)(name, left_out, hidden))
        if not found and left_out and _canonical(name).startswith(tuple(left_out)):
            raise InvalidValueError(
                f"{name} lies in the output folder. Choose another folder for the output."
            )
        if not found:
            raise MissingFileError(f"No file was found at {name!r}. Give a file, a folder, a glob or a URL.")
        files += sorted(found, key=lambda file: _order(file.url))
    if hidden:
        more = f" and {len(hidden) - 1:,} more" if len(hidden) > 1 else ""
        warnings.warn(f"Hidden, and so left out: {min(hidden)!r}{more}. Name one to read it.", stacklevel=2)
    return files


@contextmanager
def opened(file: InputFile) -> Iterator[IO[bytes]]:
    if file.url == STANDARD_INPUT:
        if not hasattr(sys.stdin, "buffer"):
            raise StorageError("Standard input is closed, or gives no bytes. Name a file.")
        yield sys.stdin.buffer
        return
    is_remote = _URL.match(file.url)
    with naming_failures(file.url):
        if is_remote:
            system, path = _file_system(file.url)
            stream = system.open(path, "rb", **({"block_size": 0} if is_http(file.url) else {}))
            if "memory" in system.protocol:  # It gives every reader the same object, and so one position.
                from io import BytesIO

                stream = BytesIO(stream.getvalue())
        else:
            stream = open(file.url, "rb")  # noqa: PTH123, SIM115
    with stream:
        if file.size and not is_remote and _described(file.url, os.fstat(stream.fileno())) != file:
            raise StorageError(
                f"{file.url} has changed since the job began. Run it again once it is complete."
            )
        yield stream


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Each of fsspec's back ends has exceptions of its own."""
    try:
        yield
    except (JittokError, MemoryError):
        raise
    except FileNotFoundError as error:
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise MissingFileError(f"{error.filename or name} was not found{cause}.") from error
    except Exception as error:
        raise StorageError(f"{name} cannot be read: {str(error) or type(error).__name__}") from error


def _each(paths: Any) -> list[Any]:
    is_many = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | Mapping)
    listed = list(paths) if is_many and not hasattr(paths, "read") else [paths]
    for path in listed:
        if not isinstance(path, str | os.PathLike):
            raise InvalidTypeError(f"Each path must be a str or a Path, not {type(path).__name__}.")
    return sorted(listed, key=_order) if isinstance(paths, Set) else listed


def _order(path: Path) -> str:
    """The same on every system, though a slash sorts before the digits and a backslash after the capitals."""
    return os.fsdecode(path).replace(os.sep, "/")


def _canonical(folder: str) -> str:
    if _URL.match(folder):
        system, path = _file_system(folder)
        return str(path if "file" in system.protocol else system.unstrip_protocol(path)).rstrip("/") + "/"
    return os.path.realpath(os.path.expanduser(folder)).rstrip(os.sep) + os.sep


def _local(name: str, left_out: list[str], hidden: list[str]) -> Iterator[InputFile]:
    name = name if os.path.lexists(name) else os.path.expanduser(name)
    is_literal = os.path.lexists(name)
    matches = [name] if is_literal else glob.glob(name, recursive=True)  # noqa: PTH207
    seen: set[str] = set()  # `**` matches a folder and also what it holds.
    for match in matches:
        # `abspath` alone would take "link/.." for the folder that holds the link.
        path = os.path.realpath(match) if ".." in match else os.path.abspath(match)  # noqa: PTH100
        status = os.stat(path)  # noqa: PTH116
        if stat.S_ISDIR(status.st_mode):
            found: Iterable[InputFile] = _walk(path, left_out, hidden, ())
        elif is_literal or not (left_out and os.path.realpath(path).startswith(tuple(left_out))):
            found = [_described(path, status)]
        else:
            continue
        for file in found:
            if file.url not in seen:
                seen.add(file.url)
                yield file


def _walk(
    folder: str, left_out: list[str], hidden: list[str], ancestors: tuple[str, ...]
) -> Iterator[InputFile]:
    real = os.path.realpath(folder) + os.sep
    if real in ancestors or real.startswith(tuple(left_out)):  # An ancestor's files are listed already.
        return
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if _is_hidden(entry.name):
            hidden.append(entry.path)
            continue
        status = os.stat(entry.path)  # noqa: PTH116 (on Windows, `entry.stat` can be out of date)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, left_out, hidden, (*ancestors, real))
        elif stat.S_ISREG(status.st_mode):
            yield _described(entry.path, status)
        else:
            raise InvalidValueError(f"{entry.path} is not a regular file. Choose the files with a glob.")


def _is_hidden(name: str) -> bool:
    """Nobody means .git or .DS_Store as documents, nor what Spark and Dask write beside a table's parts."""
    return name.startswith(".") or name in ("_SUCCESS", "_metadata", "_common_metadata")


def _described(path: str, status: os.stat_result) -> InputFile:
    return InputFile(path, status.st_size if stat.S_ISREG(status.st_mode) else 0, str(status.st_mtime_ns))


def _remote(url: str, left_out: list[str], hidden: list[str]) -> Iterator[InputFile]:
    system, path = _file_system(url)
    if is_http(url):
        if url.endswith("/"):
            raise InvalidValueError(f"{url} is a folder, which HTTP cannot list. Give each file's URL.")
        yield _from_info(url, system.info(path))
        return
    if "file" in system.protocol:
        yield from _local(path, left_out, hidden)
        return
    system.invalidate_cache()
    is_glob = glob.has_magic(path) and not system.exists(path)
    infos: dict[str, Any] = {}
    for match, info in (system.glob(path, detail=True) if is_glob else {path: system.info(path)}).items():
        below = system.find(match, detail=True) if info["type"] == "directory" else {match: info}
        unseen = {name for name in below if any(map(_is_hidden, name.removeprefix(match).split("/")))}
        hidden += unseen
        infos.update({name: found for name, found in below.items() if name not in unseen})
    head, chained, tail = url.partition("::")
    for name, info in infos.items():
        if not chained:
            authority = _authority(url, system)
            full = authority + name if authority else system.unstrip_protocol(name)
        else:
            full = f"{head.partition('://')[0]}://{name}::{tail}" if "://" in head else url
        if not full.startswith(tuple(left_out)):
            yield _from_info(full, info)


def _authority(url: str, system: Any) -> str:
    """The `sftp://user@host` of a URL, which is not part of the paths that its file system lists."""
    return "/".join(url.split("/")[:3]) if "host" in system.storage_options else ""


def _from_info(url: str, info: dict[str, Any]) -> InputFile:
    stamps = (info[key] for key in _STAMP_KEYS if info.get(key))
    # A listing and a look at one file may give the same moment in different types.
    stamp = " ".join(str(value.timestamp() if hasattr(value, "timestamp") else value) for value in stamps)
    return InputFile(url, info.get("size") or 0, stamp)


def _file_system(url: str) -> tuple[Any, str]:
    from fsspec.core import url_to_fs

    options = {}
    with naming_failures(url):
        if is_http(url):
            from aiohttp import ClientTimeout  # Its default gives a whole download five minutes.

            patience = ClientTimeout(sock_connect=_HTTP_PATIENCE_SECONDS, sock_read=_HTTP_PATIENCE_SECONDS)
            options["client_kwargs"] = {"timeout": patience}
        system, path = url_to_fs(url, **options)
    return system, path
