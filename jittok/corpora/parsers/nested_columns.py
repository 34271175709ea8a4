"""The rows of an Arrow column of lists and structs, as the JSON that they were made from."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa


def plain_values(column: Any) -> list[Any]:
    """Arrow gives each struct the keys of all the others, as nulls. A template must not see them."""
    return list(map(_converter(column.type), column.to_pylist()))


def _converter(kind: Any) -> Callable[[Any], Any]:
    convert: Callable[[Any], Any]
    if getattr(kind, "extension_name", None) == "arrow.json":
        convert = _parsed
    elif pa.types.is_struct(kind):
        fields = {field.name: _converter(field.type) for field in kind}

        def convert(struct: Any, /) -> Any:
            return {name: fields[name](value) for name, value in struct.items() if value is not None}
    elif pa.types.is_map(kind):
        of_value = _converter(kind.item_type)

        def convert(pairs: Any, /) -> Any:
            return {key: of_value(value) for key, value in pairs}
    elif hasattr(kind, "value_field"):
        of_item = _converter(kind.value_type)

        def convert(items: Any, /) -> Any:
            return list(map(of_item, items))
    else:
        return lambda value: value
    return lambda value: None if value is None else convert(value)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
