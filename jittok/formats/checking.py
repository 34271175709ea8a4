"""The one check that every `Spec` passes before it leaves `formats`. Kernels rely on what it establishes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from jittok.errors import FormatError
from jittok.formats.files import quoted
from jittok.formats.json_nodes import is_encodable
from jittok.formats.token_lookup import spans_equal
from jittok.spec.models import Bpe
from jittok.spec.pre_tokenizers import Split
from jittok.spec.tokenizer import AddedToken, Spec, Template
from jittok.spec.vocabulary import ID_LIMIT, Vocabulary

TOKEN_BYTE_LIMIT = 1 << 16
ADDED_BYTE_LIMIT = 1 << 23
"""The most bytes in all added tokens together."""
MERGED_BYTE_LIMIT = 1 << 26
"""The most bytes in the results of all merges together, which bounds the time to check them."""
STEP_LIMIT = 64
"""The most pre-tokenizers, decoders or trims."""
SLOT_LIMIT = 1024
HOLE_LIMIT = 1 << 20
"""The most ids without a token. Tables are indexed by id, so holes cost memory."""


class _InvariantError(Exception):
    """What is wrong with a Spec, without the name of its file."""


def check(spec: Spec, name: str) -> Spec:
    """Return `spec` if it keeps every invariant, and otherwise raise an error that starts with `name`."""
    try:
        spellings = _check_vocabulary(spec.vocabulary)
        _check_added_tokens(spec.added_tokens)
        has_token = _check_ids(spec)
        _check_bpe(spec.model, spec.vocabulary, spellings)
        _check_steps(spec)
        _check_template(spec.template, has_token)
        for role in ("bos_id", "eos_id", "pad_id"):
            if getattr(spec, role) is not None:
                _check_id(getattr(spec, role), has_token, role)
    except _InvariantError as fault:
        raise FormatError(f"{name}: {fault}.") from None
    return spec


def _check_array(array: NDArray[Any], what: str, dtype: type, row: tuple[int, ...] = ()) -> None:
    if array.dtype != dtype or array.ndim == 0 or array.shape[1:] != row or not array.flags.c_contiguous:
        raise _InvariantError(f"{what} cannot be an array of {array.dtype} with shape {array.shape}")


def _check_vocabulary(vocabulary: Vocabulary) -> list[bytes]:
    data, offsets, ids = vocabulary.data, vocabulary.offsets, vocabulary.ids
    _check_array(data, "the vocabulary's data", np.uint8)
    _check_array(offsets, "the vocabulary's offsets", np.int64)
    _check_array(ids, "the vocabulary's ids", np.int64)
    if len(ids) == 0:
        raise _InvariantError("the vocabulary has no tokens")
    if len(offsets) != len(ids) + 1 or offsets[0] != 0 or offsets[-1] != len(data):
        raise _InvariantError("the vocabulary's offsets do not fit its ids and its data")
    if (offsets[1:] < offsets[:-1]).any():
        raise _InvariantError("the vocabulary's offsets are out of order")
    lengths = np.diff(offsets)
    if lengths.max() > TOKEN_BYTE_LIMIT:
        raise _InvariantError(
            f"token {ids[lengths.argmax()]} is longer than the limit of {TOKEN_BYTE_LIMIT} bytes"
        )

    starts = offsets[:-1][lengths > 0]
    broken = starts[data[starts] & 0xC0 == 0x80].tolist()
    try:
        data.tobytes().decode()
    except UnicodeDecodeError as error:
        broken.append(error.start)
    if broken:
        raise _InvariantError(f"token {ids[np.searchsorted(offsets, min(broken), 'right') - 1]} is not UTF-8")

    spellings = np.insert(data, offsets[1:-1], 0xFF).tobytes().split(b"\xff")  # UTF-8 never has 0xFF
    for row in np.flatnonzero(ids[1:] <= ids[:-1])[:1]:
        both = f"{quoted(spellings[row].decode())} and {quoted(spellings[row + 1].decode())}"
        raise _InvariantError(
            f"{both} both have id {ids[row]}" if ids[row] == ids[row + 1] else f"{both} are not in id order"
        )
    if len(set(spellings)) < len(spellings):
        first_ids: dict[bytes, int] = {}
        for spelling, id_ in zip(spellings, ids.tolist(), strict=True):
            if first_ids.setdefault(spelling, id_) != id_:
                raise _InvariantError(
                    f"ids {first_ids[spelling]} and {id_} are both {quoted(spelling.decode())}"
                )
    return spellings


def _check_added_tokens(tokens: tuple[AddedToken, ...]) -> None:
    seen: set[str] = set()
    total_bytes = 0
    for token in tokens:
        if not token.content or not is_encodable(token.content):
            raise _InvariantError(f"added token {quoted(token.content)} is empty or holds a lone surrogate")
        if token.content in seen:
            raise _InvariantError(f"added token {quoted(token.content)} is listed twice")
        seen.add(token.content)
        size = len(token.content.encode())
        total_bytes += size
        if size > TOKEN_BYTE_LIMIT or total_bytes > ADDED_BYTE_LIMIT:
            raise _InvariantError(
                f"added token {quoted(token.content)} passes the limit of {TOKEN_BYTE_LIMIT} bytes for one "
                f"added token or {ADDED_BYTE_LIMIT} for all"
            )


def _check_ids(spec: Spec) -> NDArray[np.bool_]:
    """Check the range of the ids, and return which of them have a token."""
    ids = spec.vocabulary.ids
    added_ids = [token.id for token in spec.added_tokens]
    bounds = [int(ids[0]), int(ids[-1]), *added_ids]
    for id_ in (min(bounds), max(bounds)):
        if not 0 <= id_ < ID_LIMIT:
            raise _InvariantError(f"id {quoted(id_)} is outside the range from 0 to {ID_LIMIT - 1}")
    has_token = np.zeros(max(bounds) + 1, np.bool_)
    has_token[ids] = has_token[added_ids] = True
    if len(has_token) - np.count_nonzero(has_token) > HOLE_LIMIT:
        raise _InvariantError(f"id {max(bounds)} leaves more than {HOLE_LIMIT} lower ids without a token")
    return has_token


def _check_id(id_: int, has_token: NDArray[np.bool_], owner: str) -> None:
    if not (0 <= id_ < len(has_token) and has_token[id_]):
        raise _InvariantError(f"{owner} names id {quoted(id_)}, which has no token")


def _check_bpe(model: Bpe, vocabulary: Vocabulary, spellings: list[bytes]) -> None:
    merges, ids = model.merges, vocabulary.ids
    if merges is None:
        return
    _check_array(merges, "the merges", np.int32, (3,))
    if len(merges) >= ID_LIMIT:
        raise _InvariantError(f"there are more merges than the limit of {ID_LIMIT - 1}")
    rows_by_id = np.full(ids[-1] + 2, -1, np.int32)  # clipping sends every stray id to the last entry
    rows_by_id[ids] = np.arange(len(ids))
    rows = rows_by_id[np.clip(merges, -1, ids[-1] + 1)]
    for rank, column in np.argwhere(rows < 0)[:1]:
        raise _InvariantError(f"merge {rank} names id {merges[rank, column]}, which is not in the vocabulary")

    data, starts, lengths = vocabulary.data, vocabulary.offsets[rows].T, np.diff(vocabulary.offsets)[rows].T
    if lengths[2].sum() > MERGED_BYTE_LIMIT:
        raise _InvariantError(f"the merges spell more than the limit of {MERGED_BYTE_LIMIT} bytes")
    joins = lengths[0] + lengths[1] == lengths[2]
    joins &= spans_equal(data, starts[0], data, starts[2], lengths[0] * joins)
    joins &= spans_equal(data, starts[1], data, starts[2] + lengths[0], lengths[1] * joins)
    for rank in np.flatnonzero(~joins)[:1]:
        parts = [quoted(spellings[row].decode()) for row in rows[rank]]
        raise _InvariantError("merge {} joins {} and {} into {}".format(rank, *parts))

    pairs = np.sort(merges[:, 0].astype(np.int64) * ID_LIMIT + merges[:, 1])
    for pair in pairs[1:][pairs[1:] == pairs[:-1]][:1]:
        raise _InvariantError(f"ids {pair // ID_LIMIT} and {pair % ID_LIMIT} are merged twice")


def _check_steps(spec: Spec) -> None:
    stages = {"pre-tokenizers": spec.pre_tokenizers, "decoders": spec.decoders, "trims": spec.template.trims}
    for stage, steps in stages.items():
        if steps and len(steps) > STEP_LIMIT:
            raise _InvariantError(f"there are {len(steps)} {stage}, and the limit is {STEP_LIMIT}")
    for step in spec.pre_tokenizers:
        if isinstance(step, Split) and not is_encodable(step.pattern.source):
            raise _InvariantError(f"the pattern {quoted(step.pattern.source)} holds a lone surrogate")


def _check_template(template: Template, has_token: NDArray[np.bool_]) -> None:
    if [slot.content for slot in template.single if isinstance(slot.content, str)] != ["A"]:
        raise _InvariantError("the template for a single text must hold that text exactly once, and no other")
    if max(len(template.single), len(template.pair)) > SLOT_LIMIT:
        raise _InvariantError(f"a template is longer than the limit of {SLOT_LIMIT} places")
    for slot in template.single + template.pair:
        if not 0 <= slot.type_id < 1 << 31:
            raise _InvariantError(
                f"the template has the type id {quoted(slot.type_id)}, which is out of range"
            )
        if not isinstance(slot.content, str):
            _check_id(slot.content, has_token, "the template")
