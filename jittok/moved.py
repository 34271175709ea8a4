"""The names that pickles of earlier releases hold, and where each has gone.

`pickle` imports a name's module and takes the name from it, so the old modules are made up on request.
"""

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from jittok.stages.plan import Plan
from jittok.tokenizer import engine_of

_MOVED = {
    "loading.load": "api",
    "learning.train": "api",
    "lab.comparing.compare": "api",
    "lab.comparing.*": "comparing.comparison",
    "lab.measuring.*": "comparing.measuring",
    "lab.profiling.*": "comparing.profiling",
    "lab.derivations.*": "views.derivations",
    "lab.explaining.*": "views.explaining",
    "lab.listings.*": "views.listings",
    "lab.showing.*": "views.showing",
    "lab.tracing.*": "views.tracing",
    "pipeline.chunking.chunks.Chunk": "chunking.chunks",
    "pipeline.encoder.CacheInfo": "encoding.word_cache",
    "pipeline.stepwise_decoder.*": "decoding.stepwise",
    "pipeline.streams.decoder_stages.*": "streams.decoder_stages",
    "pipeline.streams.decoding.*": "streams.decoding",
    "tables.decoder_pieces.*": "decoding.sentencepiece",
}
_GONE = (
    "lab learning loading pipeline tables kernels.byte_bpe kernels.character_bpe kernels.character_map "
    "kernels.charsmap kernels.cuts kernels.greedy kernels.pair_table kernels.split kernels.token_table "
    "kernels.trie kernels.unicode_forms kernels.unigram kernels.words"
)
"""Any other class from these was a compiled table inside an explanation, and is built again."""


def install() -> None:
    sys.meta_path.append(_OldModules())


class _OldModules:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_gone = any(f"{name}.".startswith(f"jittok.{old}.") for old in _GONE.split())
        return ModuleSpec(name, self, is_package=True) if is_gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_found, module.__name__.removeprefix("jittok."))


@cache
def _found(module: str, name: str) -> Any:
    place = _MOVED.get(f"{module}.{name}") or _MOVED.get(f"{module}.*")
    found = getattr(import_module(f"jittok.{place}"), name, None) if place else None
    if found is None and not name.lstrip("_")[:1].isupper():
        raise AttributeError(f"jittok.{module}.{name} is no longer there.")
    if name in ("Shown", "Found", "Frequencies", "Explanation", "Tracer"):
        return type(name, (found,), {"__setstate__": _migrate})  # type: ignore[arg-type]
    return found or _Dropped


def _migrate(view: Any, state: dict[str, Any]) -> None:
    """A view held its tokenizer where it now holds the engine, and a tracer held all its stages."""
    view.__class__ = type(view).__base__
    if "_plan" in state:
        view.__init__(Plan(state["_plan"].spec))
    else:
        vars(view).update(state, _engine=engine_of(state["_tok"]))


class _Dropped:
    def __new__(cls, *_: object) -> "_Dropped":
        return super().__new__(cls)
