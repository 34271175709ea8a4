"""Where the template, the texts and the padding lie in the rows of the output."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jittok.errors import UnsupportedError
from jittok.kernels.jit import I64
from jittok.kernels.padding import copy_id_runs, copy_runs, fill_runs
from jittok.spec.tokenizer import Slot, Template

TOKEN, _PADDING = -1, -2


def template_slots(template: Template, is_pair: bool, templated: bool) -> list[Slot]:
    slots = template.pair if is_pair else template.single
    texts = [slot for slot in slots if text_of(slot) != TOKEN]
    if is_pair and sorted(map(text_of, texts)) != [0, 1]:
        raise UnsupportedError(
            "This tokenizer's template for a pair does not hold each text exactly once. "
            "Join the two texts yourself, and pass no pairs."
        )
    return list(slots) if templated else texts


def text_of(slot: Slot) -> int:
    """0 or 1 for a text, and `TOKEN` for one of the template's own."""
    return "AB".index(slot.content) if isinstance(slot.content, str) else TOKEN


class Layout:
    """Rows of `width` cells, none of which is shorter than its template and its `lengths` together."""

    def __init__(self, slots: list[Slot], lengths: list[I64], width: int, pads_left: bool) -> None:
        self._slots, self._lengths, self._width, self._pads_left = slots, lengths, width, pads_left
        texts = [text_of(slot) for slot in slots]
        self._texts = self._padded(texts, _PADDING)
        self.shape = len(lengths[0]), width
        at = np.arange(len(lengths[0])) * width
        if pads_left:
            at += width - texts.count(TOKEN) - lengths[0] - lengths[1]
        self._targets = {}
        tokens = 0
        for text in texts:
            if text == TOKEN:
                tokens += 1
            else:
                self._targets[text] = at + tokens
                at += lengths[text]

    def filled(self, value_of: Callable[[Slot], int], padding: int) -> I64:
        """An array in which each cell has the value of its slot."""
        out = np.zeros(self.shape, np.int64)
        values = self._padded(list(map(value_of, self._slots)), padding)
        fill_runs(values, self._texts, self._lengths[0], self._lengths[1], self._width, out.ravel())
        return out

    def place(self, text: int, source: Any, starts: I64, out: I64) -> None:
        """Copy into each row's slot for a text what `source` holds for its tokens, from `starts` on."""
        runs = [starts, self._lengths[text], self._targets[text]]
        if source.dtype == np.uint32:
            copy_id_runs(source, runs[0], runs[1], runs[2], out.ravel())
        else:
            copy_token_runs(source, runs, out)

    def _padded(self, values: list[int], padding: int) -> I64:
        return np.array([padding, *values] if self._pads_left else [*values, padding], np.int64)


def copy_token_runs(source: Any, runs: list[I64], out: I64) -> None:
    """`runs` has starts, lengths and targets, in tokens. A token has one number in `source`, or a span."""
    starts, lengths, targets = (array * source.ndim for array in runs)
    copy_runs(source.astype(np.int64, copy=False).ravel(), starts, lengths, targets, out.ravel())
