"""How each library loads a vocabulary, and its fastest call for each job. A new peer is one entry here."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benches.inputs import Vocabulary
from benches.race import Contender
from benches.settings import OPTIONS, THREADS

Call = Callable[[Any, Any], Any]


class Library(NamedTuple):
    """No call adds a template's tokens."""

    module: str
    kinds: set[str]  # the values of `Vocabulary.kind` that it takes
    load: Callable[[Any, Vocabulary], Any]  # (module, vocabulary) -> tokenizer
    encode: Call  # str -> list of ids
    batch: Call  # list of str -> the library's cheapest form of all their ids
    rows: Callable[[Any], Any] = list  # that form -> ids for each text, off the clock
    decode: Call = lambda tok, ids: tok.decode(ids)
    loop: Call | None = None  # a rival to `batch` on one thread: a call for each text, giving arrays


def _cut(ids: Any, offsets: Any) -> list[Any]:
    return np.split(ids, np.asarray(offsets[1:-1], np.int64))


def _load_tiktoken(tiktoken: Any, vocabulary: Vocabulary) -> Any:
    ranks, pattern = vocabulary.ranks_and_pattern
    return tiktoken.Encoding("bench", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


def _tiktoken_batch(tok: Any, texts: list[str]) -> list[Any]:
    # Its own batch call builds lists; this builds arrays, on the same kind of pool.
    encode = partial(tok.encode_to_numpy, disallowed_special=())
    if THREADS == 1:
        return list(map(encode, texts))
    with ThreadPoolExecutor(THREADS or None) as pool:
        return list(pool.map(encode, texts))


def _load_tokenizers(tokenizers: Any, vocabulary: Vocabulary) -> Any:
    tokenizers.set_max_threads(THREADS or None)
    return tokenizers.Tokenizer.from_file(vocabulary.json).compile()


def _load_gigatoken(gigatoken: Any, vocabulary: Vocabulary) -> Any:
    import_module("awkward")  # or its first batch call would, on the clock
    if vocabulary.kind == "sentencepiece":
        return gigatoken.Tokenizer.from_sentencepiece(vocabulary.path).backend
    return gigatoken.Tokenizer(vocabulary.json).backend


BYTE_LEVEL = {"ranks", "bytelevel"}
JSON = BYTE_LEVEL | {"wordpiece", "json"}
# gigatoken, nanotoken and pyrwkv-tokenizer are called below their Python wrappers.
LIBRARIES = {
    "jittok": Library(
        "jittok",
        JSON | {"sentencepiece", "rwkv"},
        load=lambda m, v: m.load(v.path, **({"pattern": OPTIONS.pattern} if OPTIONS.pattern else {})),
        encode=lambda tok, text: tok.encode(text, add_special_tokens=False),
        batch=lambda tok, texts: tok.encode_batch(texts, add_special_tokens=False, threads=THREADS or None),
        decode=lambda tok, ids: tok.decode(ids, skip_special_tokens=True),
    ),
    "gigatoken": Library(
        "gigatoken",
        BYTE_LEVEL | {"json", "sentencepiece"},
        load=_load_gigatoken,
        encode=lambda tok, text: tok.encode(text).tolist(),
        batch=lambda tok, texts: tok.encode_batch(texts, parallel=THREADS != 1),
        rows=lambda ragged: _cut(ragged.layout.content.data, ragged.layout.offsets.data),
        decode=lambda tok, ids: tok.decode(ids).decode(errors="replace"),
        loop=lambda tok, texts: list(map(tok.encode, texts)),
    ),
    "fastokens": Library(
        "fastokens",
        BYTE_LEVEL | {"json"},
        load=lambda m, v: m.Tokenizer.from_file(v.json),
        encode=lambda tok, text: tok.encode(text).ids,
        batch=lambda tok, texts: tok.encode_batch_flat(texts),
        rows=lambda flat: _cut(np.frombuffer(flat[0], "<u4"), np.frombuffer(flat[1], "<u8")),
    ),
    "tokie": Library(
        "tokie",
        JSON,
        load=lambda m, v: m.Tokenizer.from_json(v.json),
        encode=lambda tok, text: tok.encode(text, False).ids,
        batch=lambda tok, texts: tok.encode_batch_flat(texts, False),
        rows=lambda flat: _cut(flat[0], [0, *np.cumsum(flat[1]).tolist()]),
    ),
    "tokenizers": Library(
        "tokenizers",
        JSON,
        load=_load_tokenizers,
        encode=lambda tok, text: tok.encode(text, add_special_tokens=False).ids,
        batch=lambda tok, texts: tok.encode_batch(texts, add_special_tokens=False),
        rows=lambda encodings: [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings],
    ),
    "tiktoken": Library(
        "tiktoken",
        BYTE_LEVEL,
        load=_load_tiktoken,
        encode=lambda tok, text: tok.encode_ordinary(text),
        batch=_tiktoken_batch,
    ),
    "nanotoken": Library(
        "nanotoken",
        {"wordpiece"},
        load=lambda m, v: m.Tokenizer(v.json).backend,
        encode=lambda tok, text: tok.encode(text, False).tolist(),
        batch=lambda tok, texts: tok.encode_batch(texts, add_special_tokens=False, parallel=THREADS != 1),
        rows=lambda flat: _cut(*flat),
        decode=lambda tok, ids: tok.decode(ids, True),
        loop=lambda tok, texts: [tok.encode(text, False) for text in texts],
    ),
    "pyrwkv-tokenizer": Library(
        "pyrwkv_tokenizer",
        {"rwkv"},
        load=lambda m, v: m.WorldTokenizer(str(v.path)),
        encode=lambda tok, text: tok.encode(text),
        batch=lambda tok, texts: tok.encode_batch(texts),
    ),
    "rwkv": Library(
        "rwkv.rwkv_tokenizer",
        {"rwkv"},
        load=lambda m, v: m.TRIE_TOKENIZER(str(v.path)),
        encode=lambda tok, text: tok.encode(text),
        batch=lambda tok, texts: list(map(tok.encode, texts)),
    ),
    "sentencepiece": Library(
        "sentencepiece",
        {"sentencepiece"},
        load=lambda m, v: m.SentencePieceProcessor(model_file=str(v.path)),
        encode=lambda tok, text: tok.encode(text),
        batch=lambda tok, texts: tok.encode(texts, num_threads=THREADS or -1),
    ),
}


def loader(name: str, vocabulary: Vocabulary) -> Callable[[], Any]:
    return partial(LIBRARIES[name].load, import_module(LIBRARIES[name].module), vocabulary)


def contenders(vocabulary: Vocabulary, job: str, peers: list[str] | None = None) -> dict[str, Contender]:
    """jittok and the `peers` (or all) that take this vocabulary, for "encode", "batch" or "decode"."""
    wanted = {"jittok"} | set(LIBRARIES if peers is None else peers) & set(OPTIONS.peers or LIBRARIES)
    chosen = {}
    for name, library in LIBRARIES.items():
        if name in wanted and vocabulary.kind in library.kinds:
            contender = Contender(loader(name, vocabulary), getattr(library, job))
            chosen[name] = contender._replace(read=library.rows) if job == "batch" else contender
            if job == "batch" and library.loop and THREADS == 1:
                chosen[f"{name}-loop"] = contender._replace(call=library.loop)
    return chosen
