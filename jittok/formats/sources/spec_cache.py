"""The Specs of large files, kept on disk as `.jittok` so that a later process does not parse them again.

An entry's name is a digest of all that went into it, so it cannot be stale. Entries can be deleted at any
time, and one that is damaged fails its checksum and is made again.
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from jittok.errors import JittokError
from jittok.formats import native
from jittok.spec.tokenizer import Spec
from jittok.storage import cache_folder, replacing

FEWEST_BYTES = 1 << 17
"""A smaller file parses in about the time that it takes to look for its entry."""
MOST_FILES = 32

Reading = tuple[Spec, str | None]
"""A Spec, and the name of its encoding if it is a known rank file."""


def get(inputs: Iterable[bytes], read: Callable[[], Reading]) -> Reading:
    """What `read` returns, which must depend on nothing but `inputs` and jittok's own code."""
    folder, key = cache_folder("specs"), _digest([_code_digest(), *inputs]).hex()[:40]
    with suppress(OSError, JittokError):
        for path in folder.glob(f"{key}-*.jittok"):
            spec = native.unpack(path.read_bytes(), path.name)
            with suppress(OSError):
                os.utime(path)  # the entry that was used longest ago goes first
            return spec, path.stem.partition("-")[2] or None
    spec, encoding_name = read()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(folder / f"{key}-{encoding_name or ''}.jittok") as draft:
            draft.write(native.dumps(spec))
        for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime_ns)[:-MOST_FILES]:
            old.unlink()
    return spec, encoding_name


def _digest(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(b"%d:" % len(part))
        digest.update(part)
    return digest.digest()


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parents[2]
    folders = ("formats", "spec")
    paths = (path for folder in folders for path in sorted((package / folder).rglob("*.py")))
    return _digest(path.read_bytes() for path in paths)
