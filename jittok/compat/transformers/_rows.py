"""Cut and pad the texts of a call into rows, which may be ragged, and give them as lists or arrays."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from jittok.compat.transformers._framing import Frame
from jittok.compat.transformers._side import Side
from jittok.kernels.id_lists import as_list
from jittok.kernels.jit import I64
from jittok.kernels.model_inputs import windows
from jittok.kernels.model_inputs.rows import PADDING, TOKEN

_IDS_WORTH_A_KERNEL = 1 << 10


class Padding(NamedTuple):
    length: int | None
    """None is that of the longest row."""
    multiple: int
    side: str
    id: int
    token: str
    type_id: int


class Row(NamedTuple):
    sample: int
    place: int
    """0 for the window that truncation keeps, and then one for each that overflowed."""
    starts: tuple[int, int]
    """Of each text's window, among the ids of its side."""
    sizes: tuple[int, int]
    overflowed: tuple[int, int]


def cut_rows(sides: list[Side], cut: windows.Cut | None) -> list[Row] | None:
    """None if tokenizers fails on some text, or leaves nothing of it."""
    rows = []
    firsts = sides[0].offsets
    seconds = sides[1].offsets if len(sides) == 2 else [0] * len(firsts)
    for sample in range(len(firsts) - 1):
        starts = firsts[sample], seconds[sample]
        lengths = first, second = firsts[sample + 1] - starts[0], seconds[sample + 1] - starts[1]
        if cut is None or first + second <= cut.budget:
            rows.append(Row(sample, 0, starts, lengths, (0, 0)))
            continue
        first_kept, second_kept = windows.kept_lengths(cut, first, second)
        if first > first_kept <= cut.stride or second > second_kept <= cut.stride:
            return None
        counts = windows.window_count(cut, first, first_kept), windows.window_count(cut, second, second_kept)
        for place in range(counts[0] * counts[1]):
            numbers = windows.window_numbers(cut, *counts, place)
            one, other = (
                windows.window(cut, first, first_kept, numbers[0]),
                windows.window(cut, second, second_kept, numbers[1]),
            )
            rows.append(
                Row(sample, place, (starts[0] + one[0], starts[1] + other[0]), (one[1], other[1]), numbers)
            )
    return rows


class Table:
    """Each row is a run of cells for each slot of the frame, and one for the padding."""

    def __init__(self, sides: list[Side], rows: list[Row], frame: Frame, padding: Padding | None) -> None:
        self.sides, self.rows, self.frame, self.padding = sides, rows, frame, padding
        self.lengths = unpadded = [sum(row.sizes) + frame.size for row in rows]
        self.width = 0
        """What shorter rows are padded to."""
        if padding:
            width = max(unpadded) if padding.length is None else padding.length
            self.width = width = width + -width % padding.multiple
            self.lengths = [max(length, width) for length in unpadded]
        self._texts = texts = self._with_padding(frame.texts, PADDING)
        # `PADDING` and `TOKEN` are -2 and -1, and so index the last two sizes.
        self._sizes = [
            [sizes[text] for text in texts]
            for row, padded, length in zip(rows, self.lengths, unpadded, strict=True)
            for sizes in [(*row.sizes, padded - length, 1)]
        ]

    def input_ids(self, as_array: bool) -> Any:
        values = self._with_padding(self.frame.ids, self.padding.id if self.padding else 0)
        if as_array:
            array = self._plane([values], True)
            for side, start, size, cell in self._runs():
                array.ravel()[cell : cell + size] = self.sides[side].ids[start : start + size]
            return array
        lists = []
        for row, sizes in zip(self.rows, self._sizes, strict=True):
            ids: list[int] = []
            for text, value, size in zip(self._texts, values, sizes, strict=True):
                if text < 0:
                    ids += [value] * size
                    continue
                window = self.sides[text].ids[row.starts[text] : row.starts[text] + size]
                run = as_list(window) if size > _IDS_WORTH_A_KERNEL else window.tolist()
                run[:0] = ids  # Cheaper than to copy the run, which counts a reference to each id.
                ids = run
            lists.append(ids)
        return lists

    def token_type_ids(self, as_array: bool) -> Any:
        usual = self._with_padding(self.frame.types, self.padding.type_id if self.padding else 0)
        if len(self.rows) == self.rows[-1].sample + 1:
            return self._plane([usual], as_array)
        slots = list(zip(self._texts, usual, self._with_padding(self.frame.overflow_types, 0), strict=True))
        types = [
            [later if text >= 0 and row.overflowed[text] else first for text, first, later in slots]
            for row in self.rows
        ]
        return self._plane(types, as_array)

    def attention_mask(self, as_array: bool) -> Any:
        return self._plane([[int(text != PADDING) for text in self._texts]], as_array)

    def special_tokens_mask(self, as_array: bool) -> Any:
        return self._plane([[int(text in (TOKEN, PADDING)) for text in self._texts]], as_array)

    def spans(self) -> tuple[I64, list[tuple[int, int, int, int]]]:
        """The spans of all cells end to end, not trimmed, and the runs of them that are a text's."""
        spans, runs = np.zeros((sum(self.lengths), 2), np.int64), self._runs()
        for side, start, size, cell in runs:
            spans[cell : cell + size] = self.sides[side].spans[start : start + size]
        return spans, runs

    def _with_padding(self, values: list[int], pad: int) -> list[int]:
        if self.padding is None:
            return values
        return [pad, *values] if self.padding.side == "left" else [*values, pad]

    def _runs(self) -> list[tuple[int, int, int, int]]:
        """For each window: its side, its start there, its size, and its first cell among all."""
        runs, cell = [], 0
        for row, sizes in zip(self.rows, self._sizes, strict=True):
            for text, size in zip(self._texts, sizes, strict=True):
                if text >= 0:
                    runs.append((text, row.starts[text], size, cell))
                cell += size
        return runs

    def _plane(self, values: list[list[int]], as_array: bool) -> Any:
        """`values` has a value for each slot, in one list for all rows or in one for each."""
        if len(values) == 1 and len(set(values[0])) == 1:
            if as_array:
                return np.full((len(self.rows), self.lengths[0]), values[0][0], np.int64)
            return [values[0][:1] * length for length in self.lengths]
        values = values * (len(self.rows) // len(values))
        if as_array:
            cells = np.array(list(chain.from_iterable(values)), np.int64)
            return cells.repeat(list(chain.from_iterable(self._sizes))).reshape(len(self.rows), -1)
        lists = []
        for row_values, sizes in zip(values, self._sizes, strict=True):
            items: list[int] = []
            for value, size in zip(row_values, sizes, strict=True):
                items += [value] * size
            lists.append(items)
        return lists
