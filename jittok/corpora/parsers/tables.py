"""Read columns of a Parquet or Arrow file, leaving their strings where pyarrow puts them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from operator import add
from typing import IO, Any, TypeVar

import numpy as np

from jittok.corpora import records
from jittok.corpora.bundles import FileRange
from jittok.corpora.records import FIELD_ADVICE, Item, Records, Skipped, Source
from jittok.corpora.sources.blocks import DamageError
from jittok.corpora.sources.files import InputFile, opened
from jittok.encoding.inputs import ROWS_AT_ONCE
from jittok.errors import InvalidTypeError, InvalidValueError, StorageError, UnsupportedError

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    raise UnsupportedError("Parquet and Arrow files need pyarrow: pip install 'jittok[arrow]'.") from None

from jittok.encoding.columns.arrow import locate_arrow

_FIRST_BATCH_ROWS = 8
_BUFFER_BYTES = 1 << 20
_FAILURES = (pa.ArrowException, OSError, UnicodeDecodeError)

Parsed = TypeVar("Parsed")
OfBatch = Callable[[Source, Any, str, int], Iterator[Parsed]]
"""It gets a record batch, the name of the main column, and the number of the first row."""


class _NoColumnError(DamageError):
    pass


def row_group_sizes(file: InputFile) -> list[int]:
    """There are none in a damaged file, which is reported when its turn comes."""
    with opened(file) as stream, suppress(*_FAILURES):
        metadata = pq.read_metadata(stream)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        return [
            sum(group.column(i).total_compressed_size for i in range(group.num_columns)) for group in groups
        ]
    return []


def read_table(
    source: Source,
    stream: IO[bytes],
    file_range: FileRange,
    kind: str,
    fields: list[str],
    of_batch: OfBatch[Parsed],
) -> Iterator[Parsed | Skipped]:
    """The first of `fields` must be a column. The others are read if they are."""
    if kind == "parquet":
        return _parquet(source, stream, fields, file_range, of_batch)
    loss = "the file cannot be read as Arrow from here on"
    return _rows(source, _batches(stream, fields[0]), fields[0], 1, loss, of_batch)


def _parquet(
    source: Source, stream: IO[bytes], fields: list[str], file_range: FileRange, of_batch: OfBatch[Parsed]
) -> Iterator[Parsed | Skipped]:
    """A damaged row group does not harm the next."""
    field, start, stop = fields[0], file_range.start, file_range.stop
    try:
        file = pq.ParquetFile(
            stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        counts = [file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)]
        _check_column(file.schema_arrow, field)
    except (*_FAILURES, DamageError) as error:
        if start == 0:
            yield _failure(source, 1, error, "the file cannot be read as Parquet")
        return
    present = [name for name in dict.fromkeys(fields) if name in file.schema_arrow.names]
    end = sum(counts[:start])
    for index in range(len(counts))[start:stop]:
        first, end = end, end + counts[index]
        batches, loss = _row_group(file, index, present), f"the rows from here to {end} cannot be read"
        yield from _rows(source, batches, field, first + 1, loss, of_batch)


def _row_group(file: Any, index: int, fields: list[str]) -> Iterator[Any]:
    """The size of a batch follows that of the rows, which the metadata of a dictionary does not give."""
    for batch in file.iter_batches(_FIRST_BATCH_ROWS, [index], fields, use_threads=False):
        fitting = len(batch) * records.BLOCK_BYTES // max(batch.nbytes, 1)
        file.reader.set_batch_size(max(1, min(fitting, 8 * len(batch), ROWS_AT_ONCE)))
        yield batch


def _batches(stream: IO[bytes], field: str) -> Iterator[Any]:
    has_index = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if has_index else pa.ipc.open_stream(stream)
    _check_column(reader.schema, field)
    yield from map(reader.get_batch, range(reader.num_record_batches)) if has_index else reader


def _check_column(schema: Any, field: str) -> None:
    if schema.names.count(field) != 1:
        raise _NoColumnError(f"the file needs one column {field!r}, and has {schema.names!r:.200}")


def texts_of_batch(source: Source, batch: Any, field: str, row: int) -> Iterator[Item]:
    for located in locate_arrow(batch.column(field)):
        nulls = set() if located.nulls is None else set((located.nulls - located.first_row).tolist())
        blocks = (np.cumsum(located.parts[:, 1]) - located.parts[:, 1]) // records.BLOCK_BYTES
        cuts = {0, len(blocks), *(np.flatnonzero(np.diff(blocks)) + 1).tolist()}
        for start, end in pairwise(sorted(cuts | nulls | {null + 1 for null in nulls})):
            if start in nulls:
                yield source.bad(row + start, f"{field!r} is null, not a string")
            else:
                yield Records(source, located.parts[start:end], located, partial(add, row + start))
        row += len(blocks)


def _rows(
    source: Source, batches: Iterator[Any], field: str, row: int, loss: str, of_batch: OfBatch[Parsed]
) -> Iterator[Parsed | Skipped]:
    try:
        for batch in batches:
            yield from of_batch(source, batch, field, row)
            row += len(batch)
    except InvalidTypeError:
        kind = batch.column(field).type
        yield source.bad(row, f"{loss}: {field!r} holds {kind!s:.80}, not strings", FIELD_ADVICE)
    except (*_FAILURES, InvalidValueError, DamageError) as error:
        yield _failure(source, row, error, loss)


def _failure(source: Source, row: int, error: Exception, loss: str) -> Skipped:
    """pyarrow raises `OSError` for damage too, but then without a number."""
    if isinstance(error, MemoryError | ConnectionError | TimeoutError) or getattr(error, "errno", None):
        raise StorageError(f"{source.name} cannot be read: {error}") from error
    if isinstance(error, _NoColumnError):
        return source.bad(row, str(error), FIELD_ADVICE)
    details = " ".join(str(error).split())
    return source.bad(row, str(error) if isinstance(error, DamageError) else f"{loss} ({details!r:.200})")
