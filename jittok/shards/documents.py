"""Turn the documents of shards back into text."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from jittok.errors import InvalidValueError, UnsupportedError
from jittok.formats.native import fingerprint
from jittok.shards.layouts import Ids
from jittok.shards.opening import Shards, open_shards
from jittok.tokenizer import Tokenizer, engine_of

_BATCH_TOKENS = 1 << 20
_BATCH_DOCUMENTS = 1 << 14


def open_documents(tok: Tokenizer, out: str | os.PathLike[str], split: str) -> Shards:
    shards = open_shards(out, split=split)
    manifest = shards._manifest
    if manifest.options.format == "contexts":
        raise UnsupportedError(
            f"{out} has the contexts layout, whose rows repeat text and have no index of documents. "
            "Start from the corpus, or from shards of another format."
        )
    if manifest.tokenizer.fingerprint != fingerprint(engine_of(tok).spec):
        raise InvalidValueError(
            f"{out} was not written with {tok!r}, but with one of {manifest.tokenizer.vocab_size:,} ids "
            f"whose fingerprint begins {manifest.tokenizer.fingerprint[:12]}. Name that tokenizer."
        )
    return shards


def decoded_batches(tok: Tokenizer, shards: Shards, documents: range) -> Iterator[list[str] | Iterator[str]]:
    """Lists of whole documents, and for each long document an iterator over parts of its text."""
    lead, trail = _template_sizes(tok) if shards._manifest.options.add_special_tokens else (0, 0)
    batch: list[Ids] = []
    tokens = 0
    for document in documents:
        start, end = shards._span(document)
        start, end = start + lead, end - trail
        if batch and (tokens + end - start > _BATCH_TOKENS or len(batch) == _BATCH_DOCUMENTS):
            yield tok.decode_batch(batch)
            batch, tokens = [], 0
        if end - start > _BATCH_TOKENS:
            yield _decoded_parts(tok, shards._stretch(start, end))
        else:  # A copy, since a view would keep its shard's file open.
            batch.append(np.concatenate([np.empty(0, shards._layout.dtype), *shards._stretch(start, end)]))
            tokens += end - start
    if batch:
        yield tok.decode_batch(batch)


def _decoded_parts(tok: Tokenizer, stretch: Iterable[Ids]) -> Iterator[str]:
    decoder = tok.decoder()
    for ids in stretch:
        for start in range(0, len(ids), _BATCH_TOKENS):
            yield decoder.push(ids[start : start + _BATCH_TOKENS])
    yield decoder.flush()


def _template_sizes(tok: Tokenizer) -> tuple[int, int]:
    """How many ids the template puts before a text and after it."""
    template, bare, whole = tok.encode(""), tok.encode("a", add_special_tokens=False), tok.encode("a")
    for lead in range(len(template) + 1):
        if whole == template[:lead] + bare + template[lead:]:
            return lead, len(template) - lead
    raise UnsupportedError(f"The template of {tok!r} cannot be taken off its documents.")
