"""Text that is read as it is encoded: streams and corpora."""

import os
from collections.abc import Iterable, Iterator
from typing import IO, Literal

import numpy as np
from numpy.typing import NDArray

from jittok.batch import TokenBatch
from jittok.methods.encoding import Allowed, Encoding

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Files(Encoding):
    def encode_stream(
        self,
        source: IO[str] | IO[bytes] | Iterable[str] | Iterable[bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> Iterator[NDArray[np.uint32]]:
        """Encode one text from a file, or from pieces cut anywhere. The arrays, joined, equal `encode`.

        >>> np.concatenate(list(jittok.load().encode_stream(["Hel", "lo wor", "ld"]))).tolist()
        [15496, 995]
        """
        from jittok.pipeline.streams.encoding import encode_stream

        options = self._options(add_special_tokens, allowed_special)
        return encode_stream(self._encoder, source, options, threads)

    def encode_files(
        self,
        paths: Paths,
        *,
        separator: str | None = None,
        field: str = "text",
        encoding: str = "utf-8",
        on_error: Literal["raise", "skip"] = "raise",
        input_format: str | None = None,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
        progress: bool = True,
    ) -> TokenBatch:
        """A row for each document in some files, folders, globs or URLs.

        A file's suffix tells its format. A text file is one document, or is cut at `separator`. In JSON
        Lines, Parquet, Arrow, CSV and TSV, each record's `field` is a document.
        """
        from jittok.corpus.encoding import encode_files
        from jittok.corpus.reading import Reading

        reading = Reading(separator, field, encoding, on_error, input_format)
        options = self._options(add_special_tokens, allowed_special)
        return encode_files(self._encoder, paths, reading, options, threads, progress)

    def count_files(
        self,
        paths: Paths,
        *,
        separator: str | None = None,
        field: str = "text",
        encoding: str = "utf-8",
        on_error: Literal["raise", "skip"] = "raise",
        input_format: str | None = None,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
        progress: bool = True,
    ) -> int:
        """`len(encode_files(paths).ids)`, in constant memory."""
        from jittok.corpus.encoding import count_files
        from jittok.corpus.reading import Reading

        reading = Reading(separator, field, encoding, on_error, input_format)
        options = self._options(add_special_tokens, allowed_special, keeps_ids=False)
        return count_files(self._encoder, paths, reading, options, threads, progress)
