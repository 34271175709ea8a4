"""Compiled tables on disk, so that a later process reads them and builds nothing.

These files belong to one version of jittok, and can be deleted at any time. One that cannot be read is
built again, and the archive's checksums catch one that is damaged.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jittok.formats.native import fingerprint
from jittok.kernels.jit.frames import DTYPES, fields, is_record
from jittok.spec.tokenizer import Spec
from jittok.stages.arrays import Record, frozen
from jittok.storage import cache_folder, replacing

_FEWEST_TOKENS = 20_000
"""A smaller vocabulary compiles in a few milliseconds, and experiments make them by the thousand."""
_MOST_FILES = 128


class TableStore:
    """The compiled tables of one `Spec`."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def get(self, name: str, kind: type[Record], build: Callable[[], Record]) -> Record:
        """A NamedTuple of read-only arrays and integers: the stored one, or else what `build` returns."""
        if len(self._spec.vocabulary.ids) < _FEWEST_TOKENS:
            return frozen(build())
        path = cache_folder("tables") / f"{self._key}-{name}.npz"
        # A damaged archive raises whatever zipfile, struct or NumPy's header parser happens to meet first.
        with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
            return frozen(_assemble(kind, (archive[entry] for entry in archive.files)))
        record = frozen(build())
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as draft:
                np.savez(draft, *_leaves(record))
            for old in sorted(path.parent.glob("*.npz"), key=lambda file: file.stat().st_mtime)[
                :-_MOST_FILES
            ]:
                old.unlink()
        return record

    @cached_property
    def _key(self) -> str:
        return hashlib.sha256(_package_digest() + fingerprint(self._spec).encode()).hexdigest()[:32]


def _leaves(record: tuple[Any, ...]) -> Iterator[Any]:
    for value in record:
        yield from _leaves(value) if isinstance(value, tuple) else [value]


def _assemble(kind: Any, leaves: Iterator[Any]) -> Any:
    if is_record(kind):
        return kind(*(_assemble(field, leaves) for field in fields(kind).values()))
    return next(leaves) if kind in DTYPES else next(leaves).item()


@cache
def _package_digest() -> bytes:
    package = Path(__file__).parents[1]
    folders = ("kernels", "patterns", "decoding", "editing", "spans", "spec", "stages", "unicode")
    found = (path for folder in folders for path in (package / folder).rglob("[!.]*"))
    paths = sorted(path for path in found if path.parent.name != "__pycache__" and path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()
