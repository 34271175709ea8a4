"""The ids, spans and word ids of some tasks."""

import numpy as np

from jittok.kernels.jit import I32, I64, U32
from jittok.pipeline.growing import GrowingArray


class SpanResults:
    def __init__(self, keeps_words: bool) -> None:
        self._keeps_words = keeps_words
        self.ids, self.words = GrowingArray(np.uint32), GrowingArray(np.int32)
        self.spans, self.offsets = GrowingArray(np.int64), GrowingArray(np.int64)
        self.offsets.extend(np.zeros(1, np.int64))
        self.open_text = [0, 0, 0]
        """The units and the words of the unfinished text, and whether it has tokens."""

    def room(self, ids: int, rows: int) -> tuple[U32, I64, I32, I64]:
        return (
            self.ids.room(ids)[:ids],
            self.spans.room(2 * ids),
            self.words.room(ids * self._keeps_words),
            self.offsets.room(rows),
        )

    def advance(self, ids: int, rows: int, open_text: list[int]) -> None:
        """Take in what a kernel has written to `room`."""
        self.offsets.room(rows)[:rows] += self.ids.size
        self.offsets.size += rows
        self.ids.size += ids
        self.spans.size += 2 * ids
        self.words.size += ids * self._keeps_words
        self.open_text = open_text

    def absorb(self, other: "SpanResults", suffix: int) -> None:
        """Append the next task's results. `suffix` is the number of template tokens that end each row."""
        units, words, has_tokens = self.open_text
        row_ends = other.offsets.used()[1:]
        continued = int(row_ends[0]) - suffix if len(row_ends) else other.ids.size
        if units:
            other.spans.used()[: 2 * continued] += units
            other.words.used()[:continued] += words
        self.offsets.extend(row_ends + self.ids.size)
        self.ids.extend(other.ids.used())
        self.spans.extend(other.spans.used())
        self.words.extend(other.words.used())
        more_units, more_words, more_tokens = other.open_text
        self.open_text = (
            other.open_text
            if len(row_ends)
            else [units + more_units, words + more_words, has_tokens | more_tokens]
        )

    def restart(self, goes_on: bool) -> "SpanResults":
        """Empty them for another task, which counts from its own start even if it `goes_on` with a text."""
        self.ids.size = self.spans.size = self.words.size = 0
        self.offsets.size, self.open_text = 1, [0, 0, int(goes_on)]
        return self
