"""What the checks of a `Spec` share: their error, and the tests of an array and of a string."""

from typing import Any

from numpy.typing import NDArray

from jittok.formats.files import quoted
from jittok.formats.json_nodes import is_encodable

TOKEN_BYTE_LIMIT = 1 << 16
"""The most bytes in a token, and in any string that a component holds."""
COUNT_LIMIT = (1 << 31) - 1
"""The largest length or count in a component."""


class InvariantError(Exception):
    """What is wrong with a Spec, without the name of its file."""


def check_array(array: NDArray[Any], what: str, dtype: type, row: tuple[int, ...] = ()) -> None:
    if array.dtype != dtype or array.ndim == 0 or array.shape[1:] != row or not array.flags.c_contiguous:
        raise InvariantError(f"{what} cannot be an array of {array.dtype} with shape {array.shape}")


def check_text(text: str, what: str) -> None:
    if not is_encodable(text):
        raise InvariantError(f"{what} {quoted(text)} holds a lone surrogate")
    if len(text.encode()) > TOKEN_BYTE_LIMIT:
        raise InvariantError(f"{what} {quoted(text)} is longer than the limit of {TOKEN_BYTE_LIMIT} bytes")


def check_count(count: int, what: str, least: int = 0) -> None:
    if not least <= count <= COUNT_LIMIT:
        raise InvariantError(f"{what} is {quoted(count)}, and must be from {least} to {COUNT_LIMIT}")
