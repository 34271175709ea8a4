"""The options that say how files are read, and the format that they and a file's name decide."""

import codecs
import dataclasses
import re
from dataclasses import dataclass
from typing import Any

from jittok.corpora.defaults import TEXT_FIELD, DefaultField
from jittok.corpora.sources.names import ARCHIVES, COMPRESSION_BY_SUFFIX, STANDARD_INPUT, named
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.terminal import terminal_text

FORMATS = ("text", "jsonl", "json", "parquet", "arrow", "csv", "tsv")
LONGEST_SEPARATOR = 1024
LATER_KEYWORDS = ("delimiter", "quoting", "compression")
"""The first release had none of these, so a manifest holds only those that are given."""
_COMPRESSION_BY_NAME = {
    **COMPRESSION_BY_SUFFIX,
    "zstandard": "zstd",
    "lzma": "xz",
    "bzip2": "bz2",
    **dict.fromkeys(("none", "uncompressed"), "none"),
    **dict.fromkeys(("infer", "auto", "detect")),
}
_QUOTING_BY_NAME = {
    **dict.fromkeys(("none", "false", "off", "no", "3"), False),
    **dict.fromkeys(("minimal", "all", "nonnumeric", "strings", "notnull", "true", "on", "yes"), True),
    **dict.fromkeys("01245", True),
}
"""The digits are the `csv` module's constants. All but QUOTE_NONE read a cell of text in the same way."""


@dataclass(frozen=True)
class Reading:
    separator: str | None = None
    field: str = TEXT_FIELD
    encoding: str = "utf-8"
    on_error: str = "raise"
    input_format: str | None = None
    delimiter: str | None = None
    quoting: bool | int | str | None = None
    """Once checked it is True, False, or None to let the file decide."""
    compression: str | None = None
    """Once checked it is "gzip", "zstd", "xz", "bz2", "none", or None to let the name decide."""
    field_is_given: bool = dataclasses.field(init=False, compare=False)

    def __post_init__(self) -> None:
        for name in (
            "separator",
            "field",
            "encoding",
            "on_error",
            "input_format",
            "delimiter",
            "compression",
        ):
            value = getattr(self, name)
            if not isinstance(value, str) and (
                value is not None or name in ("field", "encoding", "on_error")
            ):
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
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise InvalidValueError(
                f"delimiter must be one character, and no quote, line end or NUL, not {self.delimiter!r:.60}."
            )
        vars(self).update(
            field_is_given=not isinstance(self.field, DefaultField),
            field=str.__str__(self.field),
            quoting=_checked_quoting(self.quoting),
            compression=_checked_compression(self.compression),
        )

    def keywords(self) -> dict[str, Any]:
        """As a manifest stores them."""
        unsaid = {"field_is_given", *(name for name in LATER_KEYWORDS if getattr(self, name) is None)}
        return {name: value for name, value in vars(self).items() if name not in unsaid}

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def expects_records(self) -> bool:
        return self.field_is_given or self.delimiter is not None or self.quoting is not None

    def format_of(self, url: str) -> str:
        kind = named(url).format
        if kind in ARCHIVES and self.input_format != "text":  # A tar file of text would pass for text.
            raise archive_refusal(url, kind, self)
        if kind is None and not (self.delimiter is None and self.quoting is None):
            kind = "tsv" if self.delimiter == "\t" else "csv"
        return self.input_format or kind or "text"

    def compression_of(self, url: str) -> str | None:
        return None if self.compression == "none" else self.compression or named(url).compression


def archive_refusal(url: str, kind: str, reading: Reading) -> InvalidValueError:
    if url == STANDARD_INPUT:
        return InvalidValueError(
            f"Standard input is a {kind} archive of files. Unpack it, and give the folder."
        )
    url = terminal_text(url)
    unsaid = " with no compression= at all" if reading.compression not in (None, "none") else ""
    return InvalidValueError(
        f"{url} is an archive of files. Unpack it, or give '{kind}://**::{url}'{unsaid}."
    )


def _checked_quoting(quoting: object) -> bool | None:
    if quoting is None:
        return None
    if not isinstance(quoting, int | str):
        raise InvalidTypeError(
            f"quoting must be a bool, a str or a csv constant, not {type(quoting).__name__}."
        )
    if (name := str(quoting).lower().removeprefix("csv.").removeprefix("quote_")) not in _QUOTING_BY_NAME:
        raise InvalidValueError(f'quoting must be "minimal" or "none", not {quoting!r:.60}.')
    return _QUOTING_BY_NAME[name]


def _checked_compression(compression: str | None) -> str | None:
    if (
        name := "infer" if compression is None else compression.lower().lstrip(".")
    ) not in _COMPRESSION_BY_NAME:
        raise InvalidValueError(
            f"compression must be one of gzip, zstd, xz, bz2, none, not {compression!r:.60}."
        )
    return _COMPRESSION_BY_NAME[name]
