"""Tell whose column a batch is, and read it in the way that copies least.

No library is imported to recognise its column: whoever has one has imported it.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from jittok.errors import InvalidTypeError
from jittok.pipeline.inputs import GROUP_ROWS, Group, gathered, list_groups

_GROUP_BYTES = 1 << 25
"""How much of an array of fixed width becomes Python strings at a time."""


def column_groups(texts: Any) -> Iterator[Group] | None:
    """None if the texts are not a column."""
    if isinstance(texts, np.ndarray):
        return _numpy_groups(texts)
    if _is_one_of(texts, "pandas", "Series", "Index", "api.extensions.ExtensionArray"):
        return _pandas_groups(texts)
    if _is_one_of(texts, "datasets.arrow_dataset", "Column"):
        return _datasets_groups(texts)
    if _is_one_of(texts, "datasets.iterable_dataset", "IterableColumn"):
        return _object_groups(texts)
    # polars would export the addresses of Python objects as if they were bytes.
    if _is_one_of(texts, "polars", "Series") and (
        texts.dtype == sys.modules["polars"].Object or not find_spec("pyarrow")
    ):
        return _object_groups(texts)
    if hasattr(type(texts), "__arrow_c_stream__") or hasattr(type(texts), "__arrow_c_array__"):
        return _arrow_groups(texts)
    return None


def _is_one_of(value: object, module: str, *paths: str) -> bool:
    for path in paths:
        found: Any = sys.modules.get(module)
        for name in path.split("."):
            found = getattr(found, name, None)
        if isinstance(found, type) and isinstance(value, found):
            return True
    return False


def _is_null(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def _object_groups(texts: Iterable[Any]) -> Iterator[Group]:
    return list_groups(gathered(iter(texts)), _is_null)


def _numpy_groups(array: Any) -> Iterator[Group]:
    if array.ndim != 1:
        raise InvalidTypeError(f"texts must be flat, not of shape {array.shape}. Pass one column.")
    step = min(_GROUP_BYTES // max(array.itemsize, 1) + 1, GROUP_ROWS)
    missing = getattr(array.dtype, "na_object", None)
    return list_groups(
        (array[start : start + step].tolist() for start in range(0, len(array), step)),
        lambda value: value is missing or _is_null(value),
    )


def _pandas_groups(column: Any) -> Iterator[Group]:
    pandas = sys.modules["pandas"]
    values = getattr(column, "array", column) if not isinstance(column, pandas.MultiIndex) else column
    stored = values.categories.values if isinstance(values, pandas.Categorical) else values
    if isinstance(stored, pandas.arrays.ArrowExtensionArray):
        import pyarrow as pa

        return _arrow_groups(pa.array(values))
    return _numpy_groups(np.asarray(values, object))


def _datasets_groups(column: Any) -> Iterator[Group]:
    """A nested column, or one under a transform, has other values than its dataset's table."""
    source = column.source
    if _is_one_of(source, "datasets", "Dataset") and source.format["type"] != "custom":
        return _arrow_groups(source.with_format("arrow")[column.column_name])
    return _object_groups(column)


def _arrow_groups(column: Any) -> Iterator[Group]:
    if not find_spec("pyarrow"):
        raise InvalidTypeError(
            f"Reading a {type(column).__name__} needs pyarrow. Install jittok[arrow], or pass a list."
        )
    from jittok.pipeline.columns.arrow import arrow_groups

    return arrow_groups(column)
