"""tokenizers 0.23.3 as a peer, for the spans and model inputs that later versions lack."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from unittest import mock

from benches.inputs import Vocabulary
from benches.settings import REFERENCE_FOLDER, REFERENCE_TOKENIZERS

NAME = REFERENCE_TOKENIZERS.replace("==", " ")
_OWN_MODULES: dict[str, Any] = {}


def load(vocabulary: Vocabulary) -> Any:
    """Its `Tokenizer`, with no padding or truncation, and special tokens' names as plain text."""
    tok = _module().Tokenizer.from_file(str(vocabulary.json))
    tok.no_padding()
    tok.no_truncation()
    tok.encode_special_tokens = True
    return tok


def decode_stream() -> Any:
    return _module().decoders.DecodeStream(skip_special_tokens=True)


@contextmanager
def in_place() -> Iterator[None]:
    """The newer peer has the same name, so it is out of `sys.modules` while `tokenizers` means this one."""
    newer = _take_modules()
    sys.modules.update(_OWN_MODULES)
    try:
        with mock.patch.object(sys, "path", [str(REFERENCE_FOLDER), *sys.path]):
            yield
    finally:
        _OWN_MODULES.update(_take_modules())
        sys.modules.update(newer)


@cache
def _module() -> Any:
    with in_place():
        module = import_module("tokenizers")
    assert f"tokenizers {module.__version__}" == NAME, f"{REFERENCE_FOLDER} does not hold {NAME}"
    return module


def _take_modules() -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "tokenizers"}
