"""The options of `load` that stand in for what a rank file does not hold."""

from collections.abc import Mapping
from typing import NamedTuple

from jittok.errors import InvalidValueError


class Overrides(NamedTuple):
    """What the caller gave in place of a known file's own pattern and special tokens."""

    pattern: str | None = None
    special_tokens: Mapping[str, int] | None = None

    def refuse(self, name: str) -> None:
        """Raise if any was given, for a source that is not a rank file."""
        if self != Overrides():
            raise InvalidValueError(
                f"pattern= and special_tokens= are for rank files, and {name} is not one. Leave them out."
            )
