"""A null is encoded as an empty text. Here it then loses what the template gave it."""

from collections.abc import Iterable, Iterator

import numpy as np

from jittok.batch import TokenBatch
from jittok.kernels.jit import I64
from jittok.pipeline.inputs import Group


def noting_nulls(groups: Iterable[Group], nulls: list[I64]) -> Iterator[Group]:
    """The same groups. The rows that are null in each are appended to `nulls` as it passes."""
    for group in groups:
        if group.nulls is not None and len(group.nulls):
            nulls.append(group.nulls)
        yield group


def with_nulls(batch: TokenBatch, nulls: list[I64]) -> TokenBatch:
    is_null = np.zeros(len(batch), np.bool_)
    is_null[np.concatenate(nulls)] = True
    ids, offsets, spans, lengths = batch.ids, batch.offsets, batch.spans, batch.lengths
    if lengths[is_null].any():
        kept = np.repeat(~is_null, lengths)
        ids, spans = ids[kept], None if spans is None else spans.compress(kept, axis=0)
        offsets = np.concatenate([[0], np.cumsum(lengths * ~is_null)])
    return TokenBatch(ids, offsets, spans, is_null)
