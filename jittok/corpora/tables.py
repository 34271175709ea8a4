"""Read one column of a Parquet or Arrow file, leaving its strings where pyarrow puts them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from operator import add
from typing import IO, Any

import numpy as np

from jittok.corpora import records
from jittok.corpora.blocks import DamageError
from jittok.corpora.files import InputFile, opened
from jittok.corpora.records import FIELD_ADVICE, Item, Records, Skipped, Source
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


def parquet(source: Source, stream: IO[bytes], field: str, start: int, stop: int | None) -> Iterator[Item]:
    """A damaged row group does not harm the next."""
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
    end = sum(counts[:start])
    for index in range(len(counts))[start:stop]:
        first, end = end, end + counts[index]
        columns = _row_group(file, index, field)
        yield from _rows(source, columns, field, first + 1, f"the rows from here to {end} cannot be read")


def arrow(source: Source, stream: IO[bytes], field: str) -> Iterator[Item]:
    return _rows(source, _batches(stream, field), field, 1, "the file cannot be read as Arrow from here on")


def _row_group(file: Any, index: int, field: str) -> Iterator[Any]:
    """The size of a batch follows that of the rows, which the metadata of a dictionary does not give."""
    for batch in file.iter_batches(_FIRST_BATCH_ROWS, [index], [field], use_threads=False):
        fitting = len(batch) * records.BLOCK_BYTES // max(batch.nbytes, 1)
        file.reader.set_batch_size(max(1, min(fitting, 8 * len(batch), ROWS_AT_ONCE)))
        yield batch.column(field)


def _batches(stream: IO[bytes], field: str) -> Iterator[Any]:
    has_index = stream.read(6) == b"ARROW1"
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if has_index else pa.ipc.open_stream(stream)
    _check_column(reader.schema, field)
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if has_index else reader:
        yield batch.column(field)


def _check_column(schema: Any, field: str) -> None:
    if schema.names.count(field) != 1:
        raise _NoColumnError(f"the file needs one column {field!r}, and has {schema.names!r:.200}")


def _rows(source: Source, columns: Iterator[Any], field: str, row: int, loss: str) -> Iterator[Item]:
    try:
        for column in columns:
            for located in locate_arrow(column):
                nulls = set() if located.nulls is None else set((located.nulls - located.first_row).tolist())
                blocks = (np.cumsum(located.parts[:, 1]) - located.parts[:, 1]) // records.BLOCK_BYTES
                cuts = {0, len(blocks), *(np.flatnonzero(np.diff(blocks)) + 1).tolist()}
                for start, end in pairwise(sorted(cuts | nulls | {null + 1 for null in nulls})):
                    if start in nulls:
                        yield source.bad(row + start, f"{field!r} is null, not a string")
                    else:
                        yield Records(source, located.parts[start:end], located, partial(add, row + start))
                row += len(blocks)
    except InvalidTypeError:
        yield source.bad(row, f"{loss}: {field!r} holds {column.type!s:.80}, not strings", FIELD_ADVICE)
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
