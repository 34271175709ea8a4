"""Notice that a backend has changed, within microseconds, and read it again."""

import warnings
from typing import Any, NamedTuple

from jittok.compat.transformers._framing import Framing, framing_of
from jittok.compat.transformers._pipeline import Pipeline
from jittok.errors import JittokError

_MODEL_SETTINGS = {
    "BPE": (
        "dropout",
        "unk_token",
        "continuing_subword_prefix",
        "end_of_word_suffix",
        "fuse_unk",
        "byte_fallback",
        "ignore_merges",
    ),
    "WordPiece": ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    "WordLevel": ("unk_token",),
    "Unigram": ("alpha", "nbest_size"),
}


class _Seen(NamedTuple):
    pipeline: Pipeline | None
    refusal: str | None
    next_id: int
    for_encoding: object
    for_decoding: object
    in_depth: object


class Follower:
    """The post-processor is followed apart from the rest, since some classes replace it in every call."""

    def __init__(self) -> None:
        self._seen: _Seen | None = None
        self._backend: Any = None
        self._is_in_doubt = self._has_warned = False

    def doubt(self) -> None:
        """The backend is in other hands, so the next call also makes the comparisons that take longer."""
        self._is_in_doubt = True

    def refusal(self, backend: Any) -> str | None:
        """Read the backend, and say why jittok cannot follow it."""
        return self._read(backend).refusal

    def adopt(self, backend: Any) -> None:
        """Follow the backend that was read, or a copy of it."""
        self._backend = backend

    def for_encoding(self, backend: Any) -> tuple[Pipeline, Framing] | None:
        seen = self._current(backend)
        if _for_encoding(backend, seen.next_id) != seen.for_encoding:
            seen = self._read(backend)
        if seen.pipeline is None:
            self._warn(seen.refusal)
            return None
        try:
            return seen.pipeline, framing_of(_state(backend.post_processor))
        except JittokError as error:
            self._warn(str(error))
            return None

    def for_decoding(self, backend: Any) -> Pipeline | None:
        seen = self._current(backend)
        if _for_decoding(backend, seen.next_id) != seen.for_decoding:
            seen = self._read(backend)
        if seen.pipeline is None:
            self._warn(seen.refusal)
        return seen.pipeline

    def _current(self, backend: Any) -> _Seen:
        seen = self._seen
        if seen is not None and backend is self._backend and not self._is_in_doubt:
            return seen
        if seen is None or backend is not self._backend or _in_depth(backend) != seen.in_depth:
            seen = self._read(backend)
        self._backend, self._is_in_doubt = backend, False
        return seen

    def _read(self, backend: Any) -> _Seen:
        try:
            pipeline, refusal = Pipeline(backend), None
        except JittokError as error:
            pipeline, refusal = None, str(error)
        next_id = pipeline.engine.lexicon.size if pipeline else 0
        marks = _for_encoding(backend, next_id), _for_decoding(backend, next_id), _in_depth(backend)
        self._seen = seen = _Seen(pipeline, refusal, next_id, *marks)
        return seen

    def _warn(self, reason: str | None) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"This tokenizer has changed, and no longer runs on jittok. {reason}", stacklevel=5)


def _for_encoding(backend: Any, next_id: int) -> object:
    model = backend.model
    return (
        [getattr(model, name, None) for name in _MODEL_SETTINGS.get(type(model).__name__, ())],
        _outline(backend.normalizer),
        _state(backend.pre_tokenizer),
        backend.get_vocab_size(False),
        backend.id_to_token(next_id),
    )


def _for_decoding(backend: Any, next_id: int) -> object:
    return _state(backend.decoder), backend.get_vocab_size(False), backend.id_to_token(next_id)


def _in_depth(backend: Any) -> object:
    added = {token_id: repr(token) for token_id, token in backend.get_added_tokens_decoder().items()}
    return added, _state(backend.normalizer)


def _outline(normalizer: Any) -> object:
    """Its state without any character map, which is a quarter of a megabyte."""
    kind = type(normalizer).__name__
    if kind == "Sequence":
        return [_outline(normalizer[index]) for index in range(len(normalizer))]
    return kind if kind == "Precompiled" else _state(normalizer)


def _state(component: Any) -> bytes:
    """The component as JSON."""
    try:
        return b"null" if component is None else bytes(component.__getstate__())
    except Exception:  # tokenizers raises the bare class, for a component written in Python
        return b"custom"
