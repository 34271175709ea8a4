"""Read one column of a CSV or TSV file."""

import importlib.util
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from jittok.corpora import records
from jittok.corpora.parsers.json_lines import whole_lines
from jittok.corpora.records import FIELD_ADVICE, Item, Skipped, Source, listed
from jittok.corpora.sources.blocks import DamageError

_NAMES = {",": "commas", "\t": "tabs"}


def delimited(source: Source, blocks: Iterable[bytes], field: str, delimiter: str) -> Iterator[Item]:
    return listed(source, _cells(source, _rows(source, blocks, delimiter), field, _NAMES[delimiter]))


def _cells(
    source: Source, rows: Iterator[tuple[int, int, list[str]] | Skipped], field: str, delimiters: str
) -> Iterator[tuple[int, bytes] | Skipped]:
    first = next(rows, None)
    if first is None or isinstance(first, Skipped):
        yield from [first._replace(reason=f"{first.reason}, in the header")] if first else []
        return
    line, _, header = first
    columns = [index for index, name in enumerate(header) if name == field] or [
        index for index, name in enumerate(header) if name.rstrip().casefold() == field.casefold()
    ]
    if len(columns) != 1:
        names = source.decoded("".join(header).encode(errors="surrogateescape"), line)
        reason = (
            f"the header needs one column {field!r}, and has {header!r:.200} "
            f"(it is read from the first row, with {delimiters} between its names)"
        )
        yield names if isinstance(names, Skipped) else source.bad(line, reason, FIELD_ADVICE)
        return
    column = columns[0]
    for row in rows:
        if isinstance(row, Skipped):
            yield row
            continue
        line, last_line, cells = row
        if len(cells) == len(header):
            yield line, cells[column].encode(errors="surrogateescape")
        else:
            counts = f"has {len(cells)} cells and the header {len(header)}"
            yield source.bad(line, f"{_row(line, last_line)} {counts}; quote cells that hold {delimiters}")


def _rows(
    source: Source, blocks: Iterable[bytes], delimiter: str
) -> Iterator[tuple[int, int, list[str]] | Skipped]:
    """Each row that is not blank, after its first and last line."""
    size, last = 0, b""

    def lines() -> Iterator[str]:
        nonlocal size, last
        for entry in whole_lines(source, blocks):
            if isinstance(entry, Skipped):
                raise DamageError(entry.reason)
            for last in (entry[1] + b"\n").splitlines(keepends=True):
                size += len(last)
                if size > records.LONGEST_RECORD:
                    raise DamageError(records.TOO_LONG)
                yield last.decode(errors="surrogateescape")

    reader = _csv().reader(lines(), delimiter=delimiter, strict=True)
    while True:
        line, size = reader.line_num + 1, 0
        try:
            cells = next(reader, None)
        except DamageError as error:  # Whether a later line is inside quotes cannot be known.
            yield source.bad(line, f"{error}, so the rest of the file cannot be read")
            return
        except _csv().Error as error:
            yield source.bad(line, f"{_row(line, reader.line_num)} has broken quotes ({error})")
            continue
        if cells is None:
            return
        if reader.line_num > line or last.strip(b" \r\n" + delimiter.encode()):
            yield line, reader.line_num, cells


def _row(line: int, last_line: int) -> str:
    return "the row" if last_line == line else f"the row that ends on line {last_line}"


@cache
def _csv() -> Any:
    """An instance of our own, since the limit on a cell's size is a setting of the whole module."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(records.LONGEST_RECORD)
    return module
