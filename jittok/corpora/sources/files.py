"""Turn files, folders, globs and URLs into a list of files in a stable order."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from jittok.corpora.sources.failures import naming_failures
from jittok.corpora.sources.litter import is_hidden, is_matched_litter
from jittok.corpora.sources.names import STANDARD_INPUT, URL, split_caches
from jittok.corpora.sources.opening import InputFile, described, opened
from jittok.corpora.sources.remote import remote_files
from jittok.corpora.sources.saved_datasets import without_bookkeeping
from jittok.corpora.sources.stores import file_system
from jittok.errors import InvalidTypeError, InvalidValueError, MissingFileError
from jittok.terminal import terminal_text
from jittok.warning import warn

__all__ = ["STANDARD_INPUT", "InputFile", "Paths", "list_files", "naming_failures", "opened"]

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

_IN_ARCHIVE = re.compile(r"(zip|tar)(?:://(.*?))?::(.+)", re.DOTALL)


def list_files(paths: Paths, exclude: Paths = ()) -> list[InputFile]:
    """Paths keep their order, and the files of each are sorted. Folders in `exclude` are not entered."""
    left_out = [_canonical(os.fsdecode(folder)) for folder in _each(exclude)]
    files = []
    hidden: list[str] = []
    archives: dict[str, list[InputFile]] = {}
    for path in _each(paths):
        name = os.fsdecode(path)
        if path == STANDARD_INPUT:
            files.append(InputFile(STANDARD_INPUT, 0, ""))
            continue
        found = without_bookkeeping(_found(name, left_out, hidden, archives))
        if not found and left_out and "::" not in name and _canonical(name).startswith(tuple(left_out)):
            raise InvalidValueError(
                f"{terminal_text(name)} lies in the output folder. Choose another folder for the output."
            )
        if not found:
            raise MissingFileError(f"No file was found at {name!r}. Give a file, a folder, a glob or a URL.")
        files += found
    if hidden := list(set(hidden)):
        more = f" and {len(hidden) - 1:,} more" if len(hidden) > 1 else ""
        warn(f"Hidden, and so left out: {min(hidden)!r}{more}. Name one to read it.")
    return files


def _found(
    name: str, left_out: list[str], hidden: list[str], archives: dict[str, list[InputFile]]
) -> list[InputFile]:
    """`archives` remembers what was found after a `::`, since each member may be named on its own."""
    caches, target = split_caches(name)
    with naming_failures(name):
        if not URL.match(name):
            return _sorted(_local(name, left_out, hidden))
        if inside := _IN_ARCHIVE.fullmatch(target):
            from jittok.corpora.sources.archives import archive_of, archived_files

            kind, pattern, tail = inside.groups("")
            if tail not in archives:
                archives[tail] = _found(tail, left_out, hidden, archives)
            is_one = len(archives[tail]) == 1
            return [
                member
                for file in archives[tail]
                for member in _sorted(
                    archived_files(archive_of(kind, file), pattern, tail if is_one else file.url, hidden)
                )
            ]
        system, path = file_system(target)
        # A manifest knows a local file behind simplecache by its URL, and behind filecache by its path.
        if "file" in system.protocol and (not caches or caches.startswith("filecache")):
            return _sorted(_local(path, left_out, hidden))
        return _sorted(remote_files(name, left_out, hidden))


def _sorted(files: Iterable[InputFile]) -> list[InputFile]:
    return sorted(files, key=lambda file: _order(file.url))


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
    if URL.match(folder):
        system, path = file_system(folder)
        return str(path if "file" in system.protocol else system.unstrip_protocol(path)).rstrip("/") + "/"
    return os.path.realpath(os.path.expanduser(folder)).rstrip(os.sep) + os.sep


def _local(name: str, left_out: list[str], hidden: list[str]) -> Iterator[InputFile]:
    name = name if os.path.lexists(name) else os.path.expanduser(name)
    is_literal = os.path.lexists(name)
    matches = [name] if is_literal else glob.glob(name, recursive=True)  # noqa: PTH207
    seen: set[str] = set()  # `**` matches a folder and also what it holds.
    for match in matches:
        if not is_literal and is_matched_litter(match, name):
            hidden.append(os.path.abspath(match))  # noqa: PTH100
            continue
        # `abspath` alone would take "link/.." for the folder that holds the link.
        path = os.path.realpath(match) if ".." in match else os.path.abspath(match)  # noqa: PTH100
        status = os.stat(path)  # noqa: PTH116
        if stat.S_ISDIR(status.st_mode):
            found: Iterable[InputFile] = _walk(path, left_out, hidden, ())
        elif is_literal or not (left_out and os.path.realpath(path).startswith(tuple(left_out))):
            found = [described(path, status)]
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
        if is_hidden(entry.name):
            hidden.append(entry.path)
            continue
        status = os.stat(entry.path)  # noqa: PTH116 (on Windows, `entry.stat` can be out of date)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(entry.path, left_out, hidden, (*ancestors, real))
        elif stat.S_ISREG(status.st_mode):
            yield described(entry.path, status)
        else:
            raise InvalidValueError(
                f"{terminal_text(entry.path)} is not a regular file. Choose the files with a glob."
            )
