"""What a thread or a worker needs to know to do any part of a job."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jittok.corpora.encoding import Encoded
from jittok.kernels.training_ids import RowRule
from jittok.shards.layouts import Layout
from jittok.shards.manifest import WORK_FOLDER, Options
from jittok.shards.pieces import Framed, Piece, framed
from jittok.shards.sampling import draws


@dataclass(frozen=True)
class Job:
    out: Path
    options: Options
    layout: Layout
    row_rule: RowRule | None
    encode: Callable[[Any, int], Iterator[Encoded]] | None
    """From a unit and a number of threads. It holds the tokenizer, and is None once all is encoded."""
    first_val_document: int | None = None
    """Set where the documents come already split, with the validation split last."""

    @property
    def work(self) -> Path:
        return self.out / WORK_FOLDER

    @property
    def splits(self) -> list[str]:
        has_val = self.options.val_fraction or self.first_val_document is not None
        return ["train", "val"] if has_val else ["train"]

    def frames(self, unit: Any, threads: int) -> Iterator[Framed]:
        assert self.encode is not None
        return framed(self.encode(unit, threads), self.layout, self.options.eot_id)

    def runs(self, piece: Piece, marks_before: int) -> Iterator[tuple[str, int, Piece]]:
        """The stretches of a piece that go to one split, each with its split and its start in the piece."""
        leads = self.layout.eot_leads
        edges = np.concatenate([[0], piece.marks + (not leads), [len(piece.ids)]])
        first = marks_before - leads  # The document of the ids before the first edge.
        stop = first + len(edges) - 1
        fates = np.zeros(stop - first, np.int8)  # An index into `splits`, or -1 to drop the document.
        if self.first_val_document is not None:
            fates[max(self.first_val_document - first, 0) :] = 1
        elif self.options.val_fraction:
            fates[draws(self.options.seed, first, stop) < self.options.val_fraction] = 1
        if self.layout.format == "megatron":
            before = -1 if piece.follows_mark else -2
            fates[:-1][np.diff(piece.marks, prepend=before) == 1] = -1
        changes = np.flatnonzero(np.diff(fates, prepend=-2, append=-2))
        cuts, splits = edges[changes].tolist(), self.splits
        for fate, start, end in zip(fates[changes[:-1]].tolist(), cuts, cuts[1:], strict=False):
            if fate >= 0 and start < end:
                yield splits[fate], start, piece.cut(start, end)
