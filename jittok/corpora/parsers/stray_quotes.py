"""Tell a quoted cell of several lines from rows that a stray quote has swallowed."""

import re
from functools import lru_cache

from jittok.corpora.parsers.headers import Dialect, is_number

_LINE_END = re.compile(r"\r\n?|\n")
_MOST_LINES = 200
_THOUSANDS = re.compile(r"\d,\d{3}\b")


@lru_cache(64)
def row_shape(dialect: Dialect, width: int) -> "RowShape":
    return RowShape(dialect, width)


class RowShape:
    def __init__(self, dialect: Dialect, width: int) -> None:
        self._delimiter, self._width = dialect.delimiter, width
        is_punctuation = dialect.delimiter != "\t" and not dialect.is_spaced
        # In prose a space follows a comma, and in a row none does.
        self._split = re.compile(re.escape(dialect.delimiter) + "(?! )" * is_punctuation).split

    def rows_in(self, data: bytes) -> int:
        """How many of the lines could be rows."""
        delimiter, least = self._delimiter.encode(), self._width - 1
        lines = (line for line in data.splitlines() if line.count(delimiter) >= least and line.strip())
        return sum(len(self._split(line.decode(errors="replace"))) > least for line in lines)

    def swallows_rows(self, cells: list[str]) -> bool:
        """Whether the row, with its quotes as plain text, would be several whose other cells are alike."""
        for column, cell in enumerate(cells if self._width > 1 else ()):
            end = cell.rfind("\n")
            end = cell.rfind("\r") if end < 0 else end
            if end < 0 or len(self._split(cell[end + 1 :], self._width)) != column + 1:
                continue
            opening = _LINE_END.split(cell, 1)[0]
            if len(self._split(opening, self._width)) == self._width - column and self._are_rows(
                cells, column
            ):
                return True
        return False

    def fills_lines(self, names: list[str]) -> bool:
        """The same for a header, whose cells are like no row's."""
        lines = _LINE_END.split(self._delimiter.join(names))
        return len(lines) > 1 < self._width and all(len(self._split(line)) == self._width for line in lines)

    def _are_rows(self, cells: list[str], column: int) -> bool:
        cell = cells[column]
        lines = _LINE_END.split(cell, _MOST_LINES)
        lines[-1] = lines[-1][max(lines[-1].rfind("\n"), lines[-1].rfind("\r")) + 1 :]
        first, *between, last = map(self._split, lines)
        rows = [cells[:column] + first, *(row for row in between if row != [""]), last + cells[column + 1 :]]
        # One comma in two lines proves little, so the cell beside it must be just like the row's own.
        is_slight = len(rows) == self._width == 2 and self._delimiter != "\t"
        if is_slight and _THOUSANDS.search(cell):
            return False
        look = _spelling if is_slight else _sort
        own = [(index, look(other)) for index, other in enumerate(cells) if index != column]
        alike = [
            len(row) == self._width
            and 3 * sum(look(row[index]) == sort for index, sort in own) >= 2 * len(own)
            for row in rows
        ]
        return 3 * sum(alike) > 2 * len(rows) or (
            len(rows) > 2 and alike[0] and alike[-1] and self._fit(rows)
        )

    def _fit(self, rows: list[list[str]]) -> bool:
        return 3 * sum(len(row) == self._width for row in rows) >= 2 * len(rows)


def _sort(cell: str) -> str:
    return "number" if is_number(cell) else "word" if cell.strip() else "empty"


def _spelling(cell: str) -> str:
    if re.search(r"\d", cell):
        return "number" if is_number(cell) else "phrase" if " " in cell.strip() else "code"
    return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cell))
