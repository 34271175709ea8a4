"""The one check that every `Spec` passes before it leaves `formats`. Kernels rely on what it establishes."""

import numpy as np
from numpy.typing import NDArray

from jittok.errors import FormatError
from jittok.formats.checks.invariants import TOKEN_BYTE_LIMIT, InvariantError, check_array
from jittok.formats.checks.models import check_model
from jittok.formats.checks.settings import check_settings
from jittok.formats.checks.steps import check_steps
from jittok.formats.files import quoted
from jittok.formats.json_nodes import is_encodable
from jittok.spec.models import Unigram
from jittok.spec.roles import stated_roles
from jittok.spec.tokenizer import AddedToken, Spec, Template
from jittok.spec.vocabulary import ID_LIMIT, Vocabulary

ADDED_BYTE_LIMIT = 1 << 23
"""The most bytes in all added tokens together."""
SLOT_LIMIT = 1024
HOLE_LIMIT = 1 << 20
"""The most ids without a token. Tables are indexed by id, so holes cost memory."""


def check(spec: Spec, name: str) -> Spec:
    """Return `spec` if it keeps every invariant, and otherwise raise an error that starts with `name`."""
    try:
        spellings = _check_vocabulary(spec.vocabulary, may_repeat=isinstance(spec.model, Unigram))
        _check_added_tokens(spec.added_tokens)
        has_token = _check_ids(spec)
        check_model(spec.model, spec.vocabulary, spellings)
        check_steps(spec)
        _check_template(spec.template, has_token)
        for role, id_ in stated_roles(spec).items():
            if id_ is not None:
                _check_id(id_, has_token, f"{role}_id")
        check_settings(spec.settings)
    except InvariantError as fault:
        raise FormatError(f"{name}: {fault}.") from None
    return spec


def _check_vocabulary(vocabulary: Vocabulary, *, may_repeat: bool) -> list[bytes]:
    data, offsets, ids = vocabulary.data, vocabulary.offsets, vocabulary.ids
    check_array(data, "the vocabulary's data", np.uint8)
    check_array(offsets, "the vocabulary's offsets", np.int64)
    check_array(ids, "the vocabulary's ids", np.int64)
    if len(ids) == 0:
        raise InvariantError("the vocabulary has no tokens")
    if len(offsets) != len(ids) + 1 or offsets[0] != 0 or offsets[-1] != len(data):
        raise InvariantError("the vocabulary's offsets do not fit its ids and its data")
    if (offsets[1:] < offsets[:-1]).any():
        raise InvariantError("the vocabulary's offsets are out of order")
    lengths = np.diff(offsets)
    if lengths.max() > TOKEN_BYTE_LIMIT:
        raise InvariantError(
            f"token {ids[lengths.argmax()]} is longer than the limit of {TOKEN_BYTE_LIMIT} bytes"
        )

    starts = offsets[:-1][lengths > 0]
    broken = starts[data[starts] & 0xC0 == 0x80].tolist()
    try:
        data.tobytes().decode()
    except UnicodeDecodeError as error:
        broken.append(error.start)
    if broken:
        raise InvariantError(f"token {ids[np.searchsorted(offsets, min(broken), 'right') - 1]} is not UTF-8")

    spellings = np.insert(data, offsets[1:-1], 0xFF).tobytes().split(b"\xff")  # UTF-8 never has 0xFF
    for row in np.flatnonzero(ids[1:] <= ids[:-1])[:1]:
        both = f"{quoted(spellings[row].decode())} and {quoted(spellings[row + 1].decode())}"
        raise InvariantError(
            f"{both} both have id {ids[row]}" if ids[row] == ids[row + 1] else f"{both} are not in id order"
        )
    if not may_repeat and len(set(spellings)) < len(spellings):
        first_ids: dict[bytes, int] = {}
        for spelling, id_ in zip(spellings, ids.tolist(), strict=True):
            if first_ids.setdefault(spelling, id_) != id_:
                raise InvariantError(
                    f"ids {first_ids[spelling]} and {id_} are both {quoted(spelling.decode())}"
                )
    return spellings


def _check_added_tokens(tokens: tuple[AddedToken, ...]) -> None:
    seen: set[str] = set()
    total_bytes = 0
    for token in tokens:
        if not token.content or not is_encodable(token.content):
            raise InvariantError(f"added token {quoted(token.content)} is empty or holds a lone surrogate")
        if token.content in seen:
            raise InvariantError(f"added token {quoted(token.content)} is listed twice")
        seen.add(token.content)
        size = len(token.content.encode())
        total_bytes += size
        if size > TOKEN_BYTE_LIMIT or total_bytes > ADDED_BYTE_LIMIT:
            raise InvariantError(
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
            raise InvariantError(f"id {quoted(id_)} is outside the range from 0 to {ID_LIMIT - 1}")
    has_token = np.zeros(max(bounds) + 1, np.bool_)
    has_token[ids] = has_token[added_ids] = True
    if len(has_token) - np.count_nonzero(has_token) > HOLE_LIMIT:
        raise InvariantError(f"id {max(bounds)} leaves more than {HOLE_LIMIT} lower ids without a token")
    return has_token


def _check_id(id_: int, has_token: NDArray[np.bool_], owner: str) -> None:
    if not (0 <= id_ < len(has_token) and has_token[id_]):
        raise InvariantError(f"{owner} names id {quoted(id_)}, which has no token")


def _check_template(template: Template, has_token: NDArray[np.bool_]) -> None:
    if [slot.content for slot in template.single if isinstance(slot.content, str)] != ["A"]:
        raise InvariantError("the template for a single text must hold that text exactly once, and no other")
    if max(len(template.single), len(template.pair)) > SLOT_LIMIT:
        raise InvariantError(f"a template is longer than the limit of {SLOT_LIMIT} places")
    for slot in template.single + template.pair:
        if not 0 <= slot.type_id < 1 << 31:
            raise InvariantError(
                f"the template has the type id {quoted(slot.type_id)}, which is out of range"
            )
        if not isinstance(slot.content, str):
            _check_id(slot.content, has_token, "the template")
