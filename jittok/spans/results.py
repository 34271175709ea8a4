"""The ids, spans and word ids of some tasks."""

from typing import Self

import numpy as np

from jittok.batch import TokenBatch, unchecked_batch
from jittok.encoding.ids_job import Results
from jittok.memory import GrowingArray


class SpanResults(Results):
    def __init__(self, suffix_length: int) -> None:
        super().__init__()
        self._suffix_length = suffix_length
        self.spans, self.words = GrowingArray(np.int64), GrowingArray(np.int32)
        self.open_text = [0, 0, 0]
        """The units and the words of the unfinished text, and whether it has tokens."""

    def batch(self) -> TokenBatch:
        return unchecked_batch(self.ids.finish(), self.offsets.finish(), self.spans.finish().reshape(-1, 2))

    def absorb(self, later: Self) -> None:
        """A task counts from its own start, even if it goes on with a text."""
        units, words, has_tokens = self.open_text
        row_ends = later.offsets.used()[1:]
        continued = int(row_ends[0]) - self._suffix_length if len(row_ends) else later.id_count
        if units:
            later.spans.used()[: 2 * continued] += units
            later.words.used()[:continued] += words
        self.spans.extend(later.spans.used())
        self.words.extend(later.words.used())
        more_units, more_words, more_tokens = self.open_text = later.open_text
        if not len(row_ends):
            self.open_text = [units + more_units, words + more_words, has_tokens | more_tokens]
        later.spans.size, later.words.size, later.open_text = 0, 0, [0, 0, 0]
        super().absorb(later)
