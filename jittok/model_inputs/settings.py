"""The keywords of a call for model inputs, checked and given one spelling."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from jittok.errors import InvalidValueError, checked_integer

_ENDLESS = 1 << 48
"""No row is this long. transformers says "no limit" with 10**30, which an int64 cannot hold."""
_STRATEGIES: dict[Any, str | None] = {
    True: "longest_first",
    False: None,
    None: None,
    "do_not_truncate": None,
    **{name: name for name in ("longest_first", "only_first", "only_second")},
}
_PADDINGS = {
    True: "longest",
    False: None,
    None: None,
    "do_not_pad": None,
    "longest": "longest",
    "max_length": "max_length",
}
_IS_LEFT = {"right": False, "left": True}


class Truncation(NamedTuple):
    max_length: int
    strategy: str | None
    cuts_left: bool
    stride: int
    overflows: bool


class Padding(NamedTuple):
    strategy: str | None
    pads_left: bool
    multiple: int
    pad_id: int | None


class Extras(NamedTuple):
    """Which of the optional arrays are wanted."""

    offset_mapping: bool
    special_tokens_mask: bool
    word_ids: bool
    sequence_ids: bool


class Settings(NamedTuple):
    truncation: Truncation
    padding: Padding
    extras: Extras
    templated: bool


def checked_settings(own_pad_id: int | None, vocab_size: int, *keywords: Any) -> Settings:
    """`keywords` are those of `Tokenizer.__call__` in its order, up to `add_special_tokens`."""
    max_length, truncation, cut_side, padding, pad_side, multiple, pad_id, stride, overflows = keywords[:9]
    *extras, templated = map(bool, keywords[9:])
    pad_id = own_pad_id if pad_id is None else pad_id
    return Settings(
        _truncation(max_length, truncation, cut_side, stride, overflows),
        _padding(padding, pad_side, multiple, max_length, pad_id, vocab_size),
        Extras(*extras),
        templated,
    )


def _truncation(max_length: Any, strategy: Any, side: Any, stride: Any, overflows: Any) -> Truncation:
    stride = _size("stride", stride, 0)
    return Truncation(
        _ENDLESS if max_length is None else _size("max_length", max_length, 0),
        _choice("truncation", strategy, _STRATEGIES),
        _choice("truncation_side", side, _IS_LEFT),
        stride,
        stride > 0 if overflows is None else bool(overflows),
    )


def _padding(
    strategy: Any, side: Any, multiple: Any, max_length: Any, pad_id: Any, vocab_size: int
) -> Padding:
    padding = Padding(
        _choice("padding", strategy, _PADDINGS),
        _choice("padding_side", side, _IS_LEFT),
        1 if multiple is None else _size("pad_to_multiple_of", multiple, 1),
        None if pad_id is None else _size("pad_id", pad_id, 0),
    )
    if padding.strategy == "max_length" and max_length is None:
        raise InvalidValueError('padding="max_length" needs the length. Pass max_length.')
    if padding.pad_id is not None and padding.pad_id >= vocab_size:
        raise InvalidValueError(f"pad_id is past the vocabulary, whose last id is {vocab_size - 1}.")
    return padding


def _size(name: str, value: Any, least: int) -> int:
    if (number := checked_integer(name, value)) < least:
        raise InvalidValueError(f"{name} must be at least {least}, not {max(number, -_ENDLESS)}.")
    return min(number, _ENDLESS)


def _choice(name: str, value: Any, meanings: dict[Any, Any]) -> Any:
    if isinstance(value, str | bool | np.bool_ | None) and value in meanings:
        return meanings[value]
    hint = " For a length, pass max_length too." if isinstance(value, Integral) and True in meanings else ""
    raise InvalidValueError(
        f"{name} must be one of {', '.join(map(repr, meanings))}, not {value!r:.40}.{hint}"
    )
