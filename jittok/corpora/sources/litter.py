"""The names in a folder, a store or an archive that nobody means as documents."""

import os
from fnmatch import fnmatchcase

HADOOP_MARKER = "_$folder$"
_LITTER = frozenset(
    (
        "_SUCCESS",
        "_metadata",
        "_common_metadata",
        "__MACOSX",
        "Thumbs.db",
        "desktop.ini",
        "Desktop.ini",
        "Icon\r",
    )
)
"""What Spark and Dask write beside a table's parts, and what macOS and Windows leave behind."""


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _LITTER or name.endswith(HADOOP_MARKER)


def is_matched_litter(path: str, pattern: str) -> bool:
    """For a local glob, which matches no dot by itself. A folder called `_metadata` may hold documents."""
    if "__MACOSX" in path:
        return has_hidden_part(path, pattern)
    name = os.path.basename(path)  # noqa: PTH119
    return has_hidden_part(name, pattern) and not os.path.isdir(path)  # noqa: PTH112


def has_hidden_part(path: str, pattern: str) -> bool:
    """Whether a part of `path` is hidden, and the `pattern` that found it does not ask for such a name."""
    for part in path.replace(os.sep, "/").split("/"):
        if is_hidden(part) and part not in (".", ".."):
            asked = (each for each in pattern.replace(os.sep, "/").split("/") if each[:1] == part[0])
            if not any(each == part or fnmatchcase(part, each) for each in asked):
                return True
    return False
