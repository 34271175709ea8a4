"""From texts and their pairs to the named arrays of a model's input."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jittok.encoding.driver import gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.encoding.inputs import Located, locate_batch
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.jit import I64, U32
from jittok.model_inputs.layout import TOKEN, Layout, copy_token_runs, template_slots, text_of
from jittok.model_inputs.settings import Padding, Truncation
from jittok.model_inputs.windows import Windows, kept_lengths, window_counts, windows
from jittok.spec.tokenizer import Slot, Spec

_WORDS_PER_WINDOW = 16
"""About what the arrays that describe a row take, beside the row itself."""


class Extras(NamedTuple):
    """Which of the optional arrays are wanted."""

    offset_mapping: bool
    special_tokens_mask: bool
    word_ids: bool
    sequence_ids: bool


class _Encoded(NamedTuple):
    """The first or the second texts, without a template."""

    ids: U32
    offsets: I64
    spans: Any = None
    word_ids: Any = None


def model_inputs(
    encoder: Encoder,
    batches: list[Any],
    options: Options,
    truncation: Truncation,
    padding: Padding,
    extras: Extras,
    threads: int | None,
) -> dict[str, I64]:
    """`batches` has the texts, and their pairs if there are any."""
    is_pair = len(batches) == 2
    slots = template_slots(encoder.plan.spec.template, is_pair, options.templated)
    sides = _encoded_sides(encoder, batches, options, extras, threads)
    lengths = [np.diff(side.offsets) for side in sides]
    lengths += [] if is_pair else [np.zeros_like(lengths[0])]
    template_size = len(slots) - len(sides)
    kept = kept_lengths(lengths, template_size, is_pair, truncation)
    counts = [window_counts(length, size, truncation) for length, size in zip(lengths, kept, strict=True)]
    width = _width(kept[0] + kept[1] + template_size, truncation, padding)
    _check_size(counts, width, 3 + sum(extras) + extras.offset_mapping)

    leading = next(text for text in map(text_of, slots) if text != TOKEN)
    rows = windows(lengths, kept, counts, leading, truncation)
    pad_id = _pad_id(rows.lengths[0] + rows.lengths[1] + template_size, width, padding, encoder.plan.spec)
    layout = Layout(slots, rows.lengths, width, padding.pads_left)
    arrays = {
        "input_ids": layout.filled(lambda slot: 0 if isinstance(slot.content, str) else slot.content, pad_id),
        "attention_mask": layout.filled(lambda slot: 1, 0),
        "token_type_ids": _type_ids(layout, slots, rows),
    }
    if truncation.overflows:
        arrays["overflow_to_sample_mapping"] = rows.samples
    if extras.offset_mapping:
        arrays["offset_mapping"] = np.zeros((*layout.shape, 2), np.int64)
    if extras.special_tokens_mask:
        arrays["special_tokens_mask"] = layout.filled(lambda slot: text_of(slot) == TOKEN, 1)
    if extras.word_ids:
        arrays["word_ids"] = np.full(layout.shape, -1, np.int64)
    if extras.sequence_ids:
        arrays["sequence_ids"] = layout.filled(text_of, -1)
    for text, side in enumerate(sides):
        starts = side.offsets[rows.samples] + rows.starts[text]
        layout.place(text, side.ids, starts, arrays["input_ids"])
        if extras.word_ids:
            layout.place(text, side.word_ids, starts, arrays["word_ids"])
        if extras.offset_mapping:
            spans, starts = _trimmed_spans(encoder, side, starts, rows.lengths[text])
            layout.place(text, spans, starts, arrays["offset_mapping"])
    return arrays


def _encoded_sides(
    encoder: Encoder, batches: list[Any], options: Options, extras: Extras, threads: int | None
) -> list[_Encoded]:
    sides: list[_Encoded] = []
    for texts in batches:
        is_one = isinstance(texts, str | bytes | bytearray | memoryview)
        located = _without_nulls(locate_batch([texts] if is_one else texts))
        try:
            if extras.offset_mapping or extras.word_ids:
                from jittok.spans.span_job import SpanJob

                job = SpanJob(encoder, options._replace(templated=False), "char", for_windows=True)
                found = gather(encoder.workspaces, job, located, threads)
                spans = found.spans.used().reshape(-1, 2)
                sides.append(_Encoded(found.ids.used(), found.offsets.used(), spans, found.words.used()))
            else:
                results = encoder.encode(located, options._replace(templated=False), threads)
                sides.append(_Encoded(results.ids.used(), results.offsets.used()))
        except (InvalidTypeError, InvalidValueError) as error:
            if sides:
                error.args = (f"In pairs: {error}",)
            raise
    first, second = len(sides[0].offsets) - 1, len(sides[-1].offsets) - 1
    if first != second:
        raise InvalidValueError(f"There are {first} texts and {second} pairs. Pass one pair for each text.")
    return sides


def _without_nulls(located: Iterable[Located]) -> Iterator[Located]:
    for each in located:
        if each.nulls is not None and len(each.nulls):
            raise InvalidValueError(
                f"A model needs a text in each row, and row {each.nulls[0]} is null. Fill or drop the nulls."
            )
        yield each


def _width(sizes: I64, truncation: Truncation, padding: Padding) -> int:
    """`sizes` are those of the first windows, and no later one is longer."""
    width = truncation.max_length if padding.strategy == "max_length" else int(sizes.max(initial=0))
    return width + -width % padding.multiple if padding.strategy else width


def _pad_id(sizes: I64, width: int, padding: Padding, spec: Spec) -> int:
    shortest = sizes.min(initial=width)
    if shortest == width:
        return 0
    if padding.strategy is None:
        raise InvalidValueError(
            f"Rows of {shortest} and of {width} tokens make no 2-D array. "
            "Pass padding=True, or call encode_batch for rows of any length."
        )
    if padding.pad_id is not None:
        return padding.pad_id
    # A tokenizer.json by itself does not say which of its special tokens pads.
    usual = [token.id for token in spec.added_tokens if token.special and token.content in ("[PAD]", "<pad>")]
    if not usual:
        raise InvalidValueError(
            "The rows need padding, and this tokenizer has no pad token. "
            "Pass pad_id, such as pad_id=tok.eos_id or pad_id=0."
        )
    return usual[0]


def _check_size(counts: list[I64], width: int, array_count: int) -> None:
    rows = (counts[0].astype(np.float64) * counts[1]).sum()
    size = 8 * max(rows, 1) * (width * array_count + _WORDS_PER_WINDOW)
    if size > _memory_bytes():
        raise InvalidValueError(
            f"{rows:,.0f} rows of {width:,} tokens would take {size / 2**30:,.0f} GiB, more than the machine "
            "has. Pass fewer texts, or a smaller max_length, pad_to_multiple_of or stride."
        )


@cache
def _memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 36


def _type_ids(layout: Layout, slots: list[Slot], rows: Windows) -> I64:
    """tokenizers gives a window that overflowed its text's own number, whatever the template says.

    RoBERTa's template is the exception, and its models know no type but 0.
    """
    types = layout.filled(lambda slot: slot.type_id, 0)
    texts = [text_of(slot) for slot in slots]
    if texts == [TOKEN, 0, TOKEN, TOKEN, 1, TOKEN] and not any(slot.type_id for slot in slots):
        return types
    for text, slot in zip(texts, slots, strict=True):
        if text not in (TOKEN, slot.type_id) and rows.numbers[text].any():
            types[(layout.filled(text_of, TOKEN) == text) & (rows.numbers[text] > 0)[:, None]] = text
    return types


def _trimmed_spans(encoder: Encoder, side: _Encoded, starts: I64, lengths: I64) -> tuple[I64, I64]:
    """Spans, and where each window starts in them. A window's first token is trimmed as a text's first is."""
    if not encoder.plan.spec.template.trims:
        return side.spans, starts
    from jittok.spans.aligner import Aligner
    from jittok.spans.trimming import trim_spans

    offsets = np.concatenate([[0], np.cumsum(lengths)])
    ids, spans = np.empty(offsets[-1], np.int64), np.empty((offsets[-1], 2), np.int64)
    for source, out in ((side.ids, ids), (side.spans, spans)):
        copy_token_runs(source, [starts, lengths, offsets[:-1]], out)
    return trim_spans(encoder.derived(Aligner).trimming, ids.astype(np.uint32), offsets, spans), offsets[:-1]
