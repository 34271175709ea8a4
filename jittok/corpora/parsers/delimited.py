"""Read one column of a CSV or TSV file."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from jittok.corpora import records
from jittok.corpora.parsers.headers import (
    Dialect,
    Header,
    RepeatedHeader,
    csv_module,
    find_header,
    first_rows,
    header_advice,
)
from jittok.corpora.parsers.heads import HEAD_BYTES
from jittok.corpora.parsers.quoting_habit import EITHER_QUOTES, PLAIN_QUOTES, QuoteJudge
from jittok.corpora.parsers.stray_quotes import RowShape, row_shape
from jittok.corpora.reading import Reading
from jittok.corpora.records import SKIP_ADVICE, Item, Skipped, Source, listed
from jittok.corpora.sources.blocks import DamageError, peeked

_NAMES = {",": "commas", "\t": "tabs", ";": "semicolons"}
_BACKSLASHES = (
    "A backslash does not escape a quote here. Save the table with doubled quotes, or as JSON Lines."
)

_INSIDE_QUOTES = re.compile(rb'(?:[^"]++|"")*+')
"""Such a chunk goes to the `csv` module in one piece, so that a cell of countless lines is soon refused."""
_NO_ROW = 1 << 62
_NUMBER_BYTES = 32

_Cells = Iterator[tuple[int, bytes] | Skipped]


class _TooLongError(DamageError):
    pass


class _Lines:
    """The file's lines for the `csv` module. It keeps those of the row that is being read."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.row_start = 1
        """The reader sets it before each row."""
        self.joined = 0
        """How many more lines have been given than the reader has counted."""
        self.before = 0
        """The number of lines before the latest batch."""
        self.unread = _whole_lines(blocks)
        self._batch: list[bytes] = []
        self._earlier: list[bytes] = []

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(
            map(str, batch, repeat("utf-8"), repeat("surrogateescape")) for batch in self._batches()
        )

    def row(self, last_line: int) -> list[bytes]:
        """In pieces, each of whole lines."""
        start = self.row_start - 1 - self.before
        return [*(self._earlier if start < 0 else ()), *self._batch[max(start, 0) : last_line - self.before]]

    def start_after(self, line: int) -> str:
        """The first characters of the next line."""
        if line - self.before < len(self._batch):
            start = self._batch[line - self.before][:_NUMBER_BYTES]
        else:
            start, self.unread = peeked(self.unread, _NUMBER_BYTES)
        return start.decode(errors="replace")

    def _batches(self) -> Iterator[list[bytes]]:
        given = 0
        while True:
            start = self.row_start - 1 - self.before
            self._earlier = [*(self._earlier if start < 0 else ()), b"".join(self._batch[max(start, 0) :])]
            self._batch, self.before = [], given
            if sum(map(len, self._earlier)) > records.LONGEST_RECORD:
                raise _TooLongError(records.TOO_LONG)
            if (chunk := next(self.unread, None)) is None:
                return
            if self.row_start <= given and _INSIDE_QUOTES.fullmatch(chunk):
                count = chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")
                self._batch, given, self.joined = [chunk], given + count, self.joined + count - 1
            else:
                self._batch = chunk.splitlines(keepends=True)
                given += len(self._batch)
            yield self._batch


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Some at a time. A CR at the end of a block waits for its LF."""
    held: list[bytes] = []
    for block in filter(None, blocks):
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        size = sum(map(len, held))
        if size + len(block) > records.LONGEST_RECORD < size + len(block.splitlines()[0]):
            raise DamageError(records.TOO_LONG)
        if end:
            chunk, held = b"".join([*held, memoryview(block)[:end]]), []
            yield chunk
        held.append(block[end:])
    if any(held):
        yield b"".join([*held, b"\n"])


def delimited(source: Source, blocks: Iterable[bytes], reading: Reading, usual: str) -> Iterator[Item]:
    """`usual` is the delimiter of the file's format."""
    head, blocks = peeked(blocks, HEAD_BYTES)
    header = find_header(head, reading.field, usual, reading)
    if header and len(header.columns) == 1:
        return listed(source, _cells(source, head, blocks, header, reading.quoting is None))
    return _without_column(source, head, blocks, reading, usual)


def _without_column(
    source: Source, head: bytes, blocks: Iterable[bytes], reading: Reading, usual: str
) -> Iterator[Skipped]:
    dialect, rows = first_rows(head, usual, reading)
    if not rows:
        try:
            if sum(map(len, blocks)) > len(head):
                yield source.bad(1, "the file has no header near its start", "")
        except DamageError as error:
            yield source.bad(1, str(error), "")
        return
    line, names, _ = rows[0]
    cells = _cells(source, b"", blocks, Header(dialect, line, [0]), checks_quotes=False)
    first = next(cells, None)
    if isinstance(first, Skipped) and first.line == line:
        yield first
    elif isinstance(fault := source.decoded("".join(names).encode(errors="surrogateescape"), line), Skipped):
        yield fault
    else:
        reason = f"the header needs one column {reading.field!r}, and has {names!r:.200}"
        yield source.bad(line, reason, header_advice(head, rows, usual, reading))
    yield from source.also_lost(sum(getattr(each, "lost", 1) for each in chain([first], cells)) - 1)


def _cells(
    source: Source, head: bytes, blocks: Iterable[bytes], header: Header, checks_quotes: bool
) -> _Cells:
    dialect, (column,), lines = header.dialect, header.columns, _Lines(blocks)
    texts, blank = iter(lines), b" \r\n" + dialect.delimiter.encode()
    reader, above = dialect.reader(texts, strict=True), header.line - 1
    width, shape = 0, row_shape(dialect, 1)
    while True:
        try:
            if not width:
                lines.row_start = _NO_ROW  # What is above the header is not kept.
                for _ in islice(texts, above):
                    pass
                lines.row_start = header.line
                width = len(names := next(reader))
                shape = row_shape(dialect, width)
                judge = QuoteJudge(head, header, shape)
                repeated = RepeatedHeader(names, column)
                longest_name, spellings = repeated.longest, repeated.spellings
                if checks_quotes and reader.line_num > 1 and shape.fills_lines(names):
                    reason = (
                        "a quote opens in the header and closes on a later line, around what looks like rows"
                    )
                    yield source.bad(header.line, reason, EITHER_QUOTES)
                    return
            line = lines.row_start = above + reader.line_num + lines.joined + 1
            for cells in reader:
                last_line = above + reader.line_num + lines.joined
                if last_line > line:
                    if line <= lines.before and sum(map(len, lines.row(last_line))) > records.LONGEST_RECORD:
                        yield source.bad(line, records.TOO_LONG)
                    elif len(cells) != width:
                        yield _misfit(source, lines, last_line, cells, dialect, shape)
                    elif checks_quotes and judge.refuses(cells, line, last_line, lines.start_after):
                        reason = (
                            f"a quote opens here and closes on line {last_line}, around what looks like rows"
                        )
                        yield source.bad(line, reason, EITHER_QUOTES)._replace(
                            lost=_lost(lines, last_line, shape)
                        )
                    else:
                        yield line, cells[column].encode(errors="surrogateescape")
                elif (
                    len(cells) == width
                    and (text := cells[column])
                    and text[0] != " "
                    and (len(text) > longest_name or text not in spellings)
                ):
                    yield line, text.encode(errors="surrogateescape")
                elif len(cells) == width and (moved := repeated.column_in(cells)) is not None:
                    column = moved
                elif lines.row(line)[0].strip(blank):
                    if len(cells) == width:
                        yield line, cells[column].encode(errors="surrogateescape")
                    else:
                        yield _misfit(source, lines, line, cells, dialect, shape)
                line = lines.row_start = last_line + 1
            if checks_quotes:
                judge.warn(source.name)
            return
        except DamageError as error:  # Whether a later line is inside quotes cannot be known.
            yield from _ended(source, lines, error, shape)
            return
        except csv_module().Error as error:
            line, last_line = lines.row_start, above + reader.line_num + lines.joined
            if not width:
                yield source.bad(line, f"the header has broken quotes ({error})", PLAIN_QUOTES)
                return
            reason = f"{_row(line, last_line)} has broken quotes ({error})"
            if "end of data" in str(error):
                reason = f"a quote opens here and is never closed, so the row ends on line {last_line}"
            yield _broken_quote(source, lines, last_line, reason, shape)


def _misfit(
    source: Source,
    lines: _Lines,
    last_line: int,
    cells: list[str],
    dialect: Dialect,
    shape: RowShape,
) -> Skipped:
    line, delimiters = lines.row_start, _NAMES.get(dialect.delimiter, repr(dialect.delimiter))
    width = shape.width
    reason = f"{_row(line, last_line)} has {len(cells)} cells and the header {width}"
    first_line = lines.row(last_line)[0].splitlines()[0]
    if dialect.has_quotes and first_line.count(dialect.delimiter.encode()) == width - 1:
        return _broken_quote(source, lines, last_line, f"{reason}, because of a quote", shape)
    has_more = dialect.has_quotes and len(cells) > width
    return source.bad(line, reason + f"; quote cells that hold {delimiters}" * has_more)


def _broken_quote(source: Source, lines: _Lines, last_line: int, reason: str, shape: RowShape) -> Skipped:
    lost = _lost(lines, last_line, shape)
    advice = [_BACKSLASHES] * any(b'\\"' in piece for piece in lines.row(last_line))
    advice += [PLAIN_QUOTES, SKIP_ADVICE] if lost == 1 else [PLAIN_QUOTES]
    return source.bad(lines.row_start, reason, " ".join(advice))._replace(lost=lost)


def _ended(source: Source, lines: _Lines, error: DamageError, shape: RowShape) -> Iterator[Skipped]:
    line = lines.row_start if lines.row_start < _NO_ROW else lines.before + 1
    if not isinstance(error, _TooLongError):
        is_long = str(error) == records.TOO_LONG
        yield source.bad(
            line, f"{error}, so the rest of the file cannot be read", "" if is_long else SKIP_ADVICE
        )
        return
    reason = f"a quote opens here, and {error}, so the rest of the file cannot be read"
    yield source.bad(line, reason, PLAIN_QUOTES)
    lost = _lost(lines, lines.before, shape) - 1
    try:
        for chunk in lines.unread:
            lost += shape.rows_in(chunk)
    except DamageError:
        lost += 1
    yield from source.also_lost(lost)


def _lost(lines: _Lines, last_line: int, shape: RowShape) -> int:
    """The row itself, and those that its quote has swallowed."""
    first, *others = filter(None, lines.row(last_line))
    later = first[len(first.splitlines(keepends=True)[0]) :]
    return 1 + sum(map(shape.rows_in, [later, *others]))


def _row(line: int, last_line: int) -> str:
    return "the row" if last_line == line else f"the row that ends on line {last_line}"
