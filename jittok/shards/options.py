"""Check the options that say how shards are written, and fill in the defaults that the tokenizer gives."""

from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.shards.layouts import id_type
from jittok.shards.manifest import Format, Options
from jittok.tokenizer import Tokenizer

SHARD_TOKENS = 100_000_000
_CONTEXT = 2048
_LONGEST_CONTEXT = 1 << 24


def checked_options(
    tok: Tokenizer,
    *,
    format: Any = "raw",  # noqa: A002
    shard_tokens: Any = SHARD_TOKENS,
    eot_id: Any = None,
    add_special_tokens: Any = False,
    val_fraction: Any = 0.0,
    shuffle: Any = False,
    seed: Any = 0,
    context: Any = None,
    stride: Any = None,
    boundary_id: Any = "newline",
    pad_id: Any = None,
) -> Options:
    if not isinstance(tok, Tokenizer):
        raise InvalidTypeError(f"tok must be a tokenizer from jittok.load, not {type(tok).__name__}.")
    if format not in get_args(Format):
        raise InvalidValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}.")
    dtype = id_type(format, tok.vocab_size)

    def fitting(name: str, token_id: object) -> int:
        return _integer(name, token_id, 0, int(np.iinfo(dtype).max), f" to fit this layout's {dtype}")

    if eot_id is None and tok.eos_id is None:
        raise InvalidValueError(
            f"{tok!r} has no end-of-text token. Pass eot_id, the id to put between documents."
        )
    eot_id = fitting("eot_id", tok.eos_id if eot_id is None else eot_id)
    shard_tokens = _integer("shard_tokens", shard_tokens, 1, (1 << 31) - 1 if format == "llmc" else 1 << 62)
    if not isinstance(val_fraction, Real) or isinstance(val_fraction, bool):
        raise InvalidTypeError(f"val_fraction must be a number, not {type(val_fraction).__name__}.")
    if not 0 <= float(val_fraction) < 1:
        raise InvalidValueError(f"val_fraction must be at least 0 and less than 1, not {val_fraction}.")
    seed = _integer("seed", seed, 0, (1 << 63) - 1)
    by_newline = isinstance(boundary_id, str) and boundary_id == "newline"
    if format == "contexts":
        context = _integer("context", _CONTEXT if context is None else context, 1, _LONGEST_CONTEXT)
        stride = _integer("stride", context if stride is None else stride, 1, context)
        boundary_id = tok.token_to_id(b"\n") if by_newline else boundary_id
        boundary_id = None if boundary_id is None else fitting("boundary_id", boundary_id)
        pad_id = fitting("pad_id", next(each for each in (pad_id, tok.pad_id, eot_id) if each is not None))
    else:
        boundary_id = None if by_newline else boundary_id
        given = {"context": context, "stride": stride, "boundary_id": boundary_id, "pad_id": pad_id}
        for name in (name for name, value in given.items() if value is not None):
            raise InvalidValueError(f'{name} applies only to format="contexts", and format is "{format}".')
    sampling = float(val_fraction), bool(shuffle), seed
    rows = context, stride, boundary_id, pad_id
    return Options(format, shard_tokens, eot_id, bool(add_special_tokens), *sampling, *rows)


def _integer(name: str, value: object, lowest: int, highest: int, why: str = "") -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise InvalidTypeError(f"{name} must be an integer, not {type(value).__name__}.")
    if not lowest <= int(value) <= highest:
        raise InvalidValueError(f"{name} must be from {lowest} to {highest:,}{why}, not {int(value):,}.")
    return int(value)
