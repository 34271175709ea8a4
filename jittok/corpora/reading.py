"""The options that say how files are read, and what a file's name says about it."""

import codecs
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from jittok.errors import InvalidTypeError, InvalidValueError

FORMATS = ("text", "jsonl", "parquet", "arrow", "csv", "tsv")
LONGEST_SEPARATOR = 1024
_FORMAT_BY_SUFFIX = {
    **{name: name for name in FORMATS},
    **dict.fromkeys(("json", "ndjson", "jsonlines"), "jsonl"),
    **dict.fromkeys(("pq", "parq"), "parquet"),
    **dict.fromkeys(("feather", "ipc", "arrows"), "arrow"),
}
_COMPRESSION_BY_SUFFIX = {
    "gz": "gzip",
    "gzip": "gzip",
    "zst": "zstd",
    "zstd": "zstd",
    "xz": "xz",
    "bz2": "bz2",
}
_ARCHIVES = {"tar": "tar", "tgz": "tar", "zip": "zip"}


@dataclass(frozen=True)
class Reading:
    separator: str | None = None
    field: str = "text"
    encoding: str = "utf-8"
    on_error: str = "raise"
    input_format: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str) and not (value is None and name in ("separator", "input_format")):
                raise InvalidTypeError(f"{name} must be a str, not {type(value).__name__}.")
            if value and re.search("[\ud800-\udfff]", value):
                raise InvalidValueError(f"{name} is {value!r:.60}, which is not Unicode text.")
        if self.separator is not None and not 0 < len(self.separator) <= LONGEST_SEPARATOR:
            raise InvalidValueError(
                f"separator must have 1 to {LONGEST_SEPARATOR} characters, not {len(self.separator)}. "
                "Leave it out to read each file as one document."
            )
        if self.on_error not in ("raise", "skip"):
            raise InvalidValueError(f'on_error must be "raise" or "skip", not {self.on_error!r:.60}.')
        if self.input_format not in (None, *FORMATS):
            raise InvalidValueError(
                f"input_format must be one of {', '.join(FORMATS)}, not {self.input_format!r:.60}."
            )
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InvalidValueError(
                f"encoding is {self.encoding!r:.60}, which is no text encoding. Try utf-16 or cp1252."
            ) from None

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def format_of(self, url: str) -> str:
        suffixes = [suffix for suffix in _suffixes(url) if suffix not in _COMPRESSION_BY_SUFFIX]
        suffix = suffixes[-1] if suffixes else ""
        if suffix in _ARCHIVES and not self.input_format:  # A tar file of text would pass for text.
            raise InvalidValueError(
                f"{url} is an archive of files. Unpack it, or give '{_ARCHIVES[suffix]}://**::{url}'."
            )
        return self.input_format or _FORMAT_BY_SUFFIX.get(suffix, "text")


def compression_of(url: str) -> str | None:
    suffixes = _suffixes(url)
    if not suffixes or suffixes == ["parquet", "gzip"]:  # pandas names the codec of the pages so.
        return None
    return _COMPRESSION_BY_SUFFIX.get(suffixes[-1])


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


@lru_cache(16)
def _suffixes(url: str) -> list[str]:
    path = urlsplit(url).path if is_http(url) else url.partition("::")[0] if "://" in url else url
    return path.replace(os.sep, "/").rpartition("/")[2].lower().split(".")[1:][-2:]
