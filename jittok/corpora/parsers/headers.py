"""Find the header of a CSV or TSV file among its first rows, and the delimiter that goes with it."""

import importlib.util
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice, product
from typing import Any, NamedTuple

from jittok.corpora.parsers.fields import field_advice, keyword
from jittok.corpora.reading import Reading

_DELIMITERS = ",;\t|"
_ROWS_ABOVE = 30
_ROWS_BELOW = 5
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEP_LINE = re.compile(rb'[\r\n]*"?(?i:sep)=([^"\r\n])"?[,;\t ]*(?:\r\n?|\n|\Z)')
_PLAIN_LINE = re.compile(rb"([\w,;|\t.-]+)[\r\n]")
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*")


class Dialect(NamedTuple):
    delimiter: str
    has_quotes: bool
    is_spaced: bool = False
    """A space follows each delimiter, and belongs to no cell."""

    def reader(self, lines: Iterator[str], strict: bool) -> Any:
        quoting = csv_module().QUOTE_MINIMAL if self.has_quotes else csv_module().QUOTE_NONE
        return csv_module().reader(
            lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=self.is_spaced, strict=strict
        )


class Row(NamedTuple):
    line: int
    cells: list[str]
    follows_blank: bool


class Header(NamedTuple):
    dialect: Dialect
    line: int
    columns: list[int]
    """Those that have the field's name. A file that can be read has one."""


class RepeatedHeader:
    """Where tables were joined, as by `cat`, the header comes again: with any BOM, and in any order."""

    def __init__(self, names: list[str], column: int) -> None:
        bare = list(map(_bare, names))
        self._name = bare[column]
        # With one column, a row that spells the name may as well be a document.
        self._names = sorted(bare) if len(names) > 1 and bare.count(self._name) == 1 else []
        forms = ("{}", "\ufeff{}", '\ufeff"{}"')
        self.spellings = {
            form.format(each) for name in names for each in (name, name.strip()) for form in forms
        }
        """A row whose text is none of these, and starts with no space, needs no closer look."""
        self.longest = max(map(len, self.spellings))

    def column_in(self, cells: list[str]) -> int | None:
        """Where the field is from this row on, if it is the header."""
        if _bare(cells[-1]) not in self._names:
            return None
        bare = list(map(_bare, cells))
        return bare.index(self._name) if sorted(bare) == self._names else None


def find_header(head: bytes, field: str, usual: str, reading: Reading) -> Header | None:
    """The first row wins over later ones, and the format's usual delimiter over the others."""
    if found := _PLAIN_LINE.match(head):  # The usual case, which many small files must not pay more for.
        delimiter = reading.delimiter or usual
        names = found[1].decode().split(delimiter)
        if len(names) > 1 and names.count(field) == 1:
            return Header(Dialect(delimiter, reading.quoting is not False), 1, [names.index(field)])
    dialects = _dialects(head, usual, reading)
    for most_above, dialect in product((0, _ROWS_ABOVE), dialects):
        rows = _rows(head, dialect)
        above: list[Row] = []
        for row in islice(rows, most_above + 1):
            if not (columns := _columns(row.cells, field)):
                above.append(row)
                continue
            if not above and len(row.cells) > 1 and not row.cells[columns[0]].startswith(" "):
                return Header(dialect, row.line, columns)
            below = list(islice(rows, _ROWS_BELOW))
            if len(row.cells) == 1 and _starts_with_header(below, field):
                return Header(dialect, below[0].line, _columns(below[0].cells, field))
            if not above or _are_titles(above, row, below):
                return Header(dialect._replace(is_spaced=_is_spaced(row, columns, below)), row.line, columns)
            break
    return None


def _starts_with_header(rows: list[Row], field: str) -> bool:
    """A title can be the very name of the field."""
    widths = {len(row.cells) for row in rows}
    return len(rows) > 1 and len(widths) == 1 and widths != {1} and field in rows[0].cells


def first_rows(head: bytes, usual: str, reading: Reading) -> tuple[Dialect, list[Row]]:
    """With the delimiter that parts them best, from the one most like a header."""

    def table(dialect: Dialect) -> tuple[Dialect, list[Row]]:
        rows = list(islice(_rows(head, dialect), _ROWS_ABOVE))
        for index, row in enumerate(rows[:-1]):
            if index and _are_titles(rows[:index], row, rows[index + 1 : index + 2]):
                return dialect, rows[index:]
        return dialect, rows

    tables = map(table, _dialects(head, usual, reading))
    return max(tables, key=lambda each: sum(len(row.cells) for row in each[1][:1]))


def header_advice(head: bytes, rows: list[Row], usual: str, reading: Reading) -> str:
    """Only what is seen to work."""
    names, *below = (row.cells for row in rows)
    beside = re.findall(rf'(?i)([^\w"])?[" ]*?{re.escape(reading.field)}"?([^\w"])?', "\n".join(names))
    for delimiter in dict.fromkeys([*chain.from_iterable(beside), *_DELIMITERS]):
        if delimiter not in "\r\n\0" and delimiter.isascii():
            other = Reading(delimiter=delimiter, quoting=reading.quoting)
            if find_header(head, reading.field, usual, other) and (delimiter != " " or len(names) == 1):
                return f"If {delimiter!r} parts its cells, pass {keyword('delimiter', delimiter)}."
    lengths: Counter[str] = Counter()
    for cells in [[""] * len(names), *below]:
        for name, cell in zip(names, cells, strict=False):
            lengths[name.strip()] += 0 if is_number(cell) else len(cell)
    longest = [name for name, _ in lengths.most_common(_ROWS_BELOW)]
    headers = {name: find_header(head, name, usual, reading) for name in longest}
    advice = field_advice(
        [name for name, header in headers.items() if header and len(header.columns) == 1][:1]
    )
    for row in (row for row in rows[1:] if _columns(row.cells, reading.field)):
        return f"If line {row.line} is the header, delete the lines above it. {advice}".rstrip()
    return advice


def _dialects(head: bytes, usual: str, reading: Reading) -> list[Dialect]:
    said = _SEP_LINE.match(head)
    named = reading.delimiter or (said and said[1].isascii() and said[1].decode())
    return [
        Dialect(each, reading.quoting is not False) for each in dict.fromkeys(named or usual + _DELIMITERS)
    ]


def _rows(head: bytes, dialect: Dialect) -> Iterator[Row]:
    """Those that are not blank, and not Excel's `sep=`."""
    said = _SEP_LINE.match(head)
    above = len(said[0].splitlines()) if said else 0
    lines = (
        found[0].decode(errors="surrogateescape") for found in _LINE.finditer(head, said.end() if said else 0)
    )
    reader, line, follows_blank = dialect.reader(lines, strict=False), 1, False
    with suppress(csv_module().Error):
        for cells in reader:
            if is_filled := any(cell.strip(" ") for cell in cells):
                yield Row(above + line, cells, follows_blank)
            line, follows_blank = reader.line_num + 1, not is_filled


def _columns(names: list[str], field: str) -> list[int]:
    folded = field.casefold()
    return (
        [index for index, name in enumerate(names) if name == field]
        or [index for index, name in enumerate(names) if name.rstrip().casefold() == folded]
        or [index for index, name in enumerate(names) if _bare(name) == _bare(field)]
    )


def _bare(name: str) -> str:
    return name.strip().strip("\"'\ufeff").strip().casefold()


def _are_titles(above: list[Row], header: Row, below: list[Row]) -> bool:
    """If not, the first row is a header without the field, and a cell under it happens to spell the name."""
    width = len(header.cells)
    if below and all(len(row.cells) != width for row in below):
        return False
    if width == 1:
        is_set_apart = header.follows_blank and bool(below) and not below[0].follows_blank
        return is_set_apart and all(len(row.cells) == 1 for row in above)
    if all(_filled(row) == 1 and (len(row.cells) < width or not row.cells[-1].strip()) for row in above):
        return _filled(header) > 1 or len(above[0].cells) < width
    if any(map(_NUMBER.fullmatch, header.cells)):
        return False
    if all(re.match(r"#+ \S", row.cells[0]) for row in above) and len(above) > 1:
        return True
    if header.follows_blank and below and not below[0].follows_blank and len(above[0].cells) != width:
        return True
    return all(
        _filled(row) < _filled(header) and (len(row.cells) < width or not row.cells[-1].strip())
        for row in above
    )


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _is_spaced(header: Row, columns: list[int], below: list[Row]) -> bool:
    """Where only the header has the spaces, a cell's first space is its own."""
    if not columns[0] or not all(name.startswith(" ") for name in header.cells[1:] if name):
        return False
    seconds = [row.cells[1] for row in below if len(row.cells) > 1]
    return 2 * sum(cell.startswith(" ") for cell in seconds) > len(seconds)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


@cache
def csv_module() -> Any:
    """An instance of our own, since the limit on a cell's size is a setting of the whole module."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(1 << 30)
    return module
