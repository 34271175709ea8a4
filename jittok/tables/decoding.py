"""Compile the bytes that each id decodes to."""

import numpy as np

from jittok.kernels.decode import NO_TOKEN, WIDE_COPY, ByteTable
from jittok.spec.byte_alphabet import unspell
from jittok.spec.tokenizer import Spec
from jittok.tables.arrays import frozen, padded


def vocab_size(spec: Spec) -> int:
    return 1 + max([int(spec.vocabulary.ids.max(initial=-1)), *(token.id for token in spec.added_tokens)])


def byte_table(spec: Spec) -> ByteTable:
    """With no decoder, each token comes with the space that stands before it."""
    vocabulary = spec.vocabulary
    contents = [token.content.encode() for token in spec.added_tokens]
    data = np.concatenate([vocabulary.data, np.frombuffer(b"".join(contents), np.uint8)])
    offsets = np.concatenate(
        [vocabulary.offsets, len(vocabulary.data) + np.cumsum([*map(len, contents)], dtype=np.int64)]
    )
    if spec.decoders is None:
        data, offsets = np.insert(data, offsets[:-1], ord(" ")), offsets + np.arange(len(offsets))
    elif spec.decoders:
        (data, offsets), _ = unspell(data, offsets)

    decoded = offsets[:-1] << 32 | np.diff(offsets)
    places = np.full(vocab_size(spec), NO_TOKEN, np.int64)
    places[vocabulary.ids] = decoded[: len(vocabulary.ids)]
    verbatim = bytearray()
    for token, content, place in zip(
        spec.added_tokens, contents, decoded[len(vocabulary.ids) :], strict=True
    ):
        places[token.id] = len(data) + len(verbatim) << 32 | len(content) if token.verbatim else place
        verbatim += content
    return ByteTable(places, padded(np.concatenate([data, np.frombuffer(verbatim, np.uint8)]), WIDE_COPY))


def without_special_tokens(table: ByteTable, spec: Spec) -> ByteTable:
    places = table.places.copy()
    places[[token.id for token in spec.added_tokens if token.special]] = 0
    return frozen(table._replace(places=places))
