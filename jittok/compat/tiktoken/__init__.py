"""The interface of tiktoken 0.14, with its defaults and its exception types."""

from jittok.compat.tiktoken import core, load, model, registry
from jittok.compat.tiktoken.core import Encoding
from jittok.compat.tiktoken.model import encoding_for_model, encoding_name_for_model
from jittok.compat.tiktoken.registry import get_encoding, list_encoding_names

__version__ = "0.14.0"
"""The release of tiktoken that this stands in for."""

__all__ = [
    "Encoding",
    "core",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
    "load",
    "model",
    "registry",
]
