"""tokenizers 0.23.3 as a peer, for the spans and model inputs that later versions lack."""

import sys
from functools import cache
from importlib import import_module
from typing import Any
from unittest import mock

from benches.inputs import Vocabulary
from benches.settings import REFERENCE_FOLDER, REFERENCE_TOKENIZERS

NAME = REFERENCE_TOKENIZERS.replace("==", " ")


def load(vocabulary: Vocabulary) -> Any:
    """Its `Tokenizer`, with no padding or truncation, and special tokens' names as plain text."""
    tok = _module().Tokenizer.from_file(str(vocabulary.json))
    tok.no_padding()
    tok.no_truncation()
    tok.encode_special_tokens = True
    return tok


def decode_stream() -> Any:
    return _module().decoders.DecodeStream(skip_special_tokens=True)


@cache
def _module() -> Any:
    """The newer peer has the same name, so it is out of `sys.modules` while this one is imported."""
    newer = _take_modules()
    try:
        with mock.patch.object(sys, "path", [str(REFERENCE_FOLDER), *sys.path]):
            module = import_module("tokenizers")
    finally:
        _take_modules()
        sys.modules.update(newer)
    assert f"tokenizers {module.__version__}" == NAME, f"{REFERENCE_FOLDER} does not hold {NAME}"
    return module


def _take_modules() -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "tokenizers"}
