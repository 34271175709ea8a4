"""One set of keywords and a template, bound to the kernel that lays out rows, and its refusals in words."""

import os
from functools import cache
from typing import Any

import numpy as np

from jittok.errors import InvalidValueError, UnsupportedError
from jittok.kernels.jit import I64, cpython
from jittok.kernels.model_inputs import rows, windows
from jittok.kernels.model_inputs.rows import PADDING, TOKEN
from jittok.model_inputs.keywords import Keywords
from jittok.model_inputs.results import tensor_maker, untaken_names
from jittok.spec.tokenizer import Slot, Spec, Template

_STRATEGIES = {
    None: windows.UNCUT,
    "longest_first": windows.LONGEST_FIRST,
    "only_first": windows.ONLY_FIRST,
    "only_second": windows.ONLY_SECOND,
}


class Layout:
    def __init__(self, spec: Spec, keywords: Keywords, is_pair: bool) -> None:
        truncation, padding, extras = self._truncation, self._padding, self.extras = keywords[:3]
        slots = _template_slots(spec.template, is_pair, keywords.templated)
        texts = [_text_of(slot) for slot in slots]
        self._template_size = texts.count(TOKEN)
        if truncation.max_length < self._template_size:
            raise InvalidValueError(
                f"max_length is {truncation.max_length}, and the template alone takes {self._template_size} "
                "tokens. Raise it, or pass add_special_tokens=False."
            )
        pad_id = _usual_pad_id(spec) if padding.pad_id is None else padding.pad_id
        planes = _planes(slots, pad_id or 0, keywords)
        self.overflows = truncation.overflows
        self.needs_spans = extras.offset_mapping or extras.word_ids
        self.takes_words = keywords.takes_words
        self.to_tensor = tensor_maker() if keywords.gives_tensors else None
        self.drops_types = keywords.gives_types is False
        self.left_out = tuple(
            name for name in untaken_names(spec) if name != "token_type_ids" or keywords.gives_types is None
        )
        self.names = tuple(planes)
        """Of the arrays that `lay_out` gives. With `overflows` or `needs_spans`, the rows' places follow."""
        self._words_per_cell = len(planes) + 2 * extras.offset_mapping

        def padded(values: list[int], pad: int) -> list[int]:
            return [pad, *values] if padding.pads_left else [*values, pad]

        # tokenizers gives a window that overflowed its text's own number, whatever the template says.
        # RoBERTa's template is the exception, and its models know no type but 0.
        is_roberta = texts == [TOKEN, 0, TOKEN, TOKEN, 1, TOKEN] and not any(slot.type_id for slot in slots)
        form = rows.Form(
            slots=np.array(padded(texts, PADDING), np.int64),
            values=np.array([padded(*plane) for plane in planes.values()], np.int64).ravel(),
            template_size=self._template_size,
            retypes=not is_roberta,
            least_width=padding.least_width,
            multiple=padding.multiple if padding.strategy else 1,
            can_pad=padding.strategy is not None and pad_id is not None,
            has_places=self.overflows or self.needs_spans,
            words_per_cell=self._words_per_cell,
            most_words=_memory_bytes() // 8,
        )
        cut = windows.Cut(
            budget=truncation.max_length - self._template_size,
            strategy=_STRATEGIES[truncation.strategy],
            cuts_left=truncation.cuts_left,
            stride=truncation.stride,
            overflows=truncation.overflows,
            second_leads=is_pair and texts.index(1) < texts.index(0),
        )
        objects = cpython.objects()._replace(new_array=id(np.zeros))
        self.lay_out = cpython.builtin(rows.lay_out.bind(form, cut, objects, cpython.NO_ARGUMENT))

    def error(self, refusal: I64, sides: tuple[Any, ...]) -> InvalidValueError:
        reason, one, other = refusal.tolist()
        if reason == rows.TOO_LONG:
            message = self._too_long(one, [int(offsets[one + 1] - offsets[one]) for offsets in sides[1::2]])
        elif reason == rows.STUCK:
            message = (
                f"In row {one}, a window has room for {other} tokens of its text, and must have more than "
                f"stride={self._truncation.stride} to move on. Raise max_length, or lower stride."
            )
        elif reason == rows.TOO_LARGE:
            size = 8 * max(one, 1) * (other * self._words_per_cell + rows.WORDS_PER_PLACE)
            message = (
                f"{one:,} rows of {other:,} tokens would take {size / 2**30:,.0f} GiB, more than the machine "
                "has. Pass fewer texts, or a smaller max_length, pad_to_multiple_of or stride."
            )
        elif self._padding.strategy is None:
            message = (
                f"Rows of {one} and of {other} tokens make no 2-D array. "
                "Pass padding=True, or call encode_batch for rows of any length."
            )
        else:
            message = (
                "The rows need padding, and this tokenizer has no pad token. "
                "Pass pad_id, such as pad_id=tok.eos_id or pad_id=0."
            )
        return InvalidValueError(message)

    def _too_long(self, row: int, lengths: list[int]) -> str:
        max_length, strategy = self._truncation.max_length, self._truncation.strategy
        if strategy is None or len(lengths) == 1:
            cause = 'truncation="only_second" has no pairs to cut' if strategy else "truncation is off"
            return (
                f"Row {row} has {sum(lengths) + self._template_size} tokens, max_length is {max_length}, "
                f"and {cause}. Raise max_length, or pass truncation=True."
            )
        return (
            f'In row {row}, the text that truncation="{strategy}" leaves whole takes '
            f"{lengths[strategy == 'only_first'] + self._template_size} tokens with the template, so none of "
            f'the other fits in max_length={max_length}. Raise it, or pass truncation="longest_first".'
        )


def _template_slots(template: Template, is_pair: bool, templated: bool) -> list[Slot]:
    slots = template.pair if is_pair else template.single
    texts = [slot for slot in slots if _text_of(slot) != TOKEN]
    if is_pair and sorted(map(_text_of, texts)) != [0, 1]:
        raise UnsupportedError(
            "This tokenizer's template for a pair does not hold each text exactly once. "
            "Join the two texts yourself, and pass no pairs."
        )
    return list(slots) if templated else texts


def _text_of(slot: Slot) -> int:
    """0 or 1 for a text, and `TOKEN` for one of the template's own."""
    return "AB".index(slot.content) if isinstance(slot.content, str) else TOKEN


def _planes(slots: list[Slot], pad_id: int, keywords: Keywords) -> dict[str, tuple[list[int], int]]:
    """For each 2-D array, the value of each slot and of the padding. The first three are always there."""
    planes = {
        "input_ids": ([0 if isinstance(slot.content, str) else slot.content for slot in slots], pad_id),
        "attention_mask": ([1] * len(slots), 0),
        "token_type_ids": ([slot.type_id for slot in slots], 0),
    }
    if keywords.extras.special_tokens_mask:
        planes["special_tokens_mask"] = [_text_of(slot) == TOKEN for slot in slots], 1
    if keywords.extras.word_ids:
        planes["word_ids"] = [-1] * len(slots), -1
    if keywords.extras.sequence_ids:
        planes["sequence_ids"] = [_text_of(slot) for slot in slots], -1
    return planes


def _usual_pad_id(spec: Spec) -> int | None:
    """A tokenizer.json by itself does not say which of its special tokens pads."""
    usual = (token.id for token in spec.added_tokens if token.special and token.content in ("[PAD]", "<pad>"))
    return next(usual, None)


@cache
def _memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 36
