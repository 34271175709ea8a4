"""Write the documents of one tokenizer's shards as shards of another."""

import hashlib
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jittok.corpora.encoding import Encoded
from jittok.errors import InvalidValueError
from jittok.shards.documents import decoded_batches, open_documents
from jittok.shards.folder import folder_path
from jittok.shards.job import Job
from jittok.shards.layouts import Layout
from jittok.shards.manifest import NAME, Input, storable
from jittok.shards.opening import Shards, open_shards
from jittok.shards.options import checked_options
from jittok.shards.rows import row_rule
from jittok.shards.running import recipe_for, run
from jittok.shards.stored_files import check_content
from jittok.tokenizer import Tokenizer

_UNIT_TOKENS = 1 << 23


class _Unit(NamedTuple):
    split: str
    documents: range
    size: int
    checks: range
    """The shards whose checksums this unit verifies."""


def retokenize(
    source_tok: Tokenizer,
    target_tok: Tokenizer,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    threads: int | None = None,
    executor: Any = None,
    progress: bool = True,
    **options: Any,
) -> Shards:
    """Documents keep their order and their splits. `format` and `shard_tokens` default to the source's."""
    train = open_documents(source_tok, source, "train")
    manifest, folder = train._manifest, folder_path(out)
    for name in (name for name in ("val_fraction", "shuffle") if options.get(name)):
        raise InvalidValueError(f"retokenize keeps the order and the splits, so it takes no {name}.")
    inherited = {"format": manifest.options.format, "shard_tokens": manifest.options.shard_tokens}
    checked = checked_options(target_tok, **inherited | options)
    splits = {"train": train}
    if "val" in manifest.splits:
        splits["val"] = open_documents(source_tok, source, "val")
    described = (path := train._folder / NAME).read_bytes()
    origin = Input(storable(str(path)), len(described), hashlib.sha256(described).hexdigest())
    recipe = recipe_for(target_tok, checked, [origin])
    encode = partial(_encode, source_tok, target_tok, splits, checked.add_special_tokens)
    first_val_document = len(train) if "val" in splits else None
    job = Job(folder, checked, Layout.of(recipe), row_rule(target_tok, checked), encode, first_val_document)
    units = [unit for shards in splits.values() for unit in _units(shards)]
    run(job, recipe, units, lambda: None, threads=threads, executor=executor, progress=progress)
    return open_shards(folder)


def _units(shards: Shards) -> Iterator[_Unit]:
    """Runs of documents of about `_UNIT_TOKENS` ids."""
    first = start = checked = 0
    while first < len(shards):
        stop = bisect_right(range(len(shards)), start + _UNIT_TOKENS, first + 1, key=shards._mark)
        end = shards._span(stop - 1)[1] + (not shards._layout.eot_leads)
        reached = bisect_left(shards._token_offsets, end)
        size = (end - start) * shards._layout.dtype.itemsize
        yield _Unit(shards._split, range(first, stop), size, range(checked, reached))
        first, start, checked = stop, end, reached


def _encode(
    source_tok: Tokenizer,
    target_tok: Tokenizer,
    splits: dict[str, Shards],
    templated: bool,
    unit: _Unit,
    threads: int,
) -> Iterator[Encoded]:
    shards = splits[unit.split]
    for number in unit.checks:
        for file in shards._shards[number].files:
            check_content(shards._folder, file)
    no_ids, no_ends = np.empty(0, np.uint32), np.empty(0, np.int64)
    for texts in decoded_batches(source_tok, shards, unit.documents):
        if isinstance(texts, list):
            batch = target_tok.encode_batch(texts, add_special_tokens=templated, threads=threads)
            yield Encoded(batch.ids, batch.offsets[1:], [], 0)
        else:
            for ids in target_tok.encode_stream(texts, add_special_tokens=templated, threads=threads):
                yield Encoded(ids, no_ends, [], 0)
            yield Encoded(no_ids, np.zeros(1, np.int64), [], 0)
    shards._map.cache_clear()  # Or the pages of all shards would count as this process's memory.
    yield Encoded(no_ids, no_ends, [], unit.size)
