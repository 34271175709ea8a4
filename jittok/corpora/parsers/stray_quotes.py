"""Tell a quoted cell of several lines from rows that a stray quote has swallowed."""

import re
from functools import lru_cache

from jittok.corpora.parsers.headers import Dialect, is_number

_LINE_END = re.compile(r"\r\n?|\n")
_MOST_LINES = 200
_PROSE = re.compile(r'^[\s#]|["“”、。;{}*=]')
_QUOTED_WORD = re.compile(r'"\w')
_ROW_NUMBER = re.compile(r"[0-9]{1,18}")
_THOUSANDS = re.compile(r"\d,\d{3}\b")


@lru_cache(64)
def row_shape(dialect: Dialect, width: int) -> "RowShape":
    return RowShape(dialect, width)


class RowShape:
    def __init__(self, dialect: Dialect, width: int) -> None:
        self._delimiter, self.width = dialect.delimiter, width
        is_punctuation = dialect.delimiter != "\t" and not dialect.is_spaced
        # In prose a space or a closing quote follows a comma, and in a row none does.
        prose = r"(?![ '’”»]|\"(?: |$))" + "(?!$)" * (width == 2)
        self._split = re.compile(re.escape(dialect.delimiter) + prose * is_punctuation).split

    def rows_in(self, data: bytes) -> int:
        """How many of the lines could be rows."""
        delimiter, least = self._delimiter.encode(), self.width - 1
        lines = (line for line in data.splitlines() if line.count(delimiter) >= least and line.strip())
        return sum(len(self._split(line.decode(errors="replace"))) > least for line in lines)

    def swallows_rows(self, cells: list[str]) -> bool:
        """Whether the row, with its quotes as plain text, would be several whose other cells are alike."""
        for column, cell in enumerate(cells if self.width > 1 else ()):
            end = cell.rfind("\n")
            end = cell.rfind("\r") if end < 0 else end
            if end < 0 or len(self._split(cell[end + 1 :], self.width)) != column + 1:
                continue
            opening = _LINE_END.split(cell, 1)[0]
            if len(self._split(opening, self.width)) == self.width - column and self._are_rows(cells, column):
                return True
        return False

    def could_be_rows(self, cells: list[str]) -> bool:
        """Whether each line has the header's number of cells, whatever they hold. Indentation is none."""
        first, *later = self._plain_lines(cells)
        rows = [self._split(line) for line in later]
        return (
            bool(rows)
            and not any(map(_QUOTED_WORD.search, cells))
            and first.count(self._delimiter) == self.width - 1
            and all(len(row) == self.width and row[0] for row in rows)
        )

    def counts_on(self, cells: list[str]) -> bool:
        """Whether the lines are numbered as rows are, from the row's own number on."""
        if self.width == 1 or not _ROW_NUMBER.fullmatch(cells[0]):
            return False
        lines = self._plain_lines(cells)
        return len(lines) > 1 and all(
            line.startswith(f"{number}{self._delimiter}") for number, line in enumerate(lines, int(cells[0]))
        )

    def precedes(self, cells: list[str], next_line: str) -> bool:
        """Whether the next row has the next number, so that no row can lie between them."""
        is_numbered = self.width > 1 and _ROW_NUMBER.fullmatch(cells[0])
        return bool(is_numbered) and next_line.startswith(f"{int(cells[0]) + 1}{self._delimiter}")

    def _plain_lines(self, cells: list[str]) -> list[str]:
        lines = _LINE_END.split(self._delimiter.join(cells), _MOST_LINES)[:_MOST_LINES]
        return [lines[0], *filter(None, lines[1:])]

    def fills_lines(self, names: list[str]) -> bool:
        """The same for a header, whose cells are like no row's."""
        lines = _LINE_END.split(self._delimiter.join(names))
        return len(lines) > 1 < self.width and all(len(self._split(line)) == self.width for line in lines)

    def _are_rows(self, cells: list[str], column: int) -> bool:
        cell = cells[column]
        if _QUOTED_WORD.search(cell):  # Its quote was doubled, so the writer knew of quoting.
            return False
        lines = _LINE_END.split(cell, _MOST_LINES)
        lines[-1] = lines[-1][max(lines[-1].rfind("\n"), lines[-1].rfind("\r")) + 1 :]
        first, *between, last = map(self._split, lines)
        rows = [cells[:column] + first, *(row for row in between if row != [""]), last + cells[column + 1 :]]
        fitting = [row for row in rows if len(row) == self.width]
        look = _sort
        if self.width == 2:  # Prose often has one comma on a line, and code one tab.
            if self._delimiter == "," and 2 * len(_THOUSANDS.findall(cell)) >= len(fitting):
                return False
            if len(fitting) == 2 and self._delimiter != "\t":
                look = _spelling
            elif _sort_of_words(cells[1 - column]) != "sentence":
                look = _sort_of_words
        own = [(index, look(other)) for index, other in enumerate(cells) if index != column]

        def is_alike(row: list[str]) -> bool:
            return 3 * sum(look(row[index]) == sort for index, sort in own) >= 2 * len(own)

        return 3 * len(fitting) >= 2 * len(rows) and 3 * sum(map(is_alike, fitting)) >= 2 * len(fitting)


def _sort(cell: str) -> str:
    return "number" if is_number(cell) else "text" if cell.strip() else "empty"


def _sort_of_words(cell: str) -> str:
    return "sentence" if len(cell.split()) > 3 or _PROSE.search(cell) else _sort(cell)


def _spelling(cell: str) -> str:
    if re.search(r"\d", cell):
        return "number" if is_number(cell) else "code" if re.fullmatch(r"[!-~]+", cell) else "text"
    return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cell))
