"""The stream of all documents with their end-of-text ids, a piece at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jittok.corpora.encoding import Encoded
from jittok.errors import InvalidValueError
from jittok.kernels.training_ids import insert_narrow, insert_wide
from jittok.shards.layouts import Ids, Layout, Marks
from jittok.shards.manifest import SkippedRecord, storable


class Piece(NamedTuple):
    """A stretch of the stream. It may start and end inside a document."""

    ids: Ids
    marks: Marks
    """Where in `ids` the documents' end-of-text ids are."""
    follows_mark: bool = True
    """Whether the id before the piece is at a mark, or there is none."""

    def cut(self, start: int, stop: int) -> "Piece":
        first, last = self.marks.searchsorted((start, stop))
        follows_mark = first > 0 and self.marks[first - 1] == start - 1 if start else self.follows_mark
        return Piece(self.ids[start:stop], self.marks[first:last] - start, bool(follows_mark))


class Framed(NamedTuple):
    piece: Piece
    skipped: list[SkippedRecord]
    bytes_read: int


def framed(unit: Iterable[Encoded], layout: Layout, eot_id: int) -> Iterator[Framed]:
    """Give each document of a unit its end-of-text id, and narrow the ids, in one copy."""
    in_document = False
    for encoded in unit:
        ids, places = encoded.ids, encoded.ends
        continued = in_document
        in_document = places[-1] < len(ids) if len(places) else continued or len(ids) > 0
        if layout.eot_leads:
            places = np.concatenate([[0], places])[int(continued) : len(places) + int(in_document)]
        out = np.empty(len(ids) + len(places), layout.dtype)
        if out.itemsize == 2:
            fits = insert_narrow(ids, places, eot_id, out) < 1 << 16
        else:
            insert_wide(ids, places, eot_id, out.view(np.uint32))
            fits = out.dtype.kind == "u" or out.min(initial=0) >= 0
        if not fits:
            raise InvalidValueError(
                f"The tokenizer gave the id {ids.max():,}, which does not fit this layout's {out.dtype.name}."
            )
        skipped = [
            SkippedRecord(storable(each.file), each.line, storable(each.reason)) for each in encoded.skipped
        ]
        yield Framed(Piece(out, places + np.arange(len(places)), not continued), skipped, encoded.bytes_read)
