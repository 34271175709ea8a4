"""Encode one text a block at a time, holding back only what follows the last safe cut."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.encoding.inputs import Located
from jittok.encoding.tasks import LONGEST_PART
from jittok.encoding.threads import thread_count
from jittok.errors import InvalidValueError
from jittok.kernels.jit import U8, U32
from jittok.kernels.text.cuts import CutTable
from jittok.kernels.text.outer_cuts import find_outer_cuts
from jittok.kernels.text.parts import FIRST, LAST, UTF8
from jittok.streams.reading import Block, utf8_blocks


class Section(NamedTuple):
    """The bytes between two safe cuts. They are in two parts, so that a block need not be copied."""

    byte_start: int
    seam: U8
    """What was held back, and the new block up to its first cut."""
    body: U8
    """The block from there to its last cut."""
    is_last: bool

    def located(self) -> Located:
        """Errors are placed from the start of a row, so a later section starts with an empty part."""
        seam, body = self.seam, self.body
        parts = [(seam.ctypes.data, 0, UTF8 | FIRST)] if self.byte_start else []
        parts.append((seam.ctypes.data, len(seam), UTF8 if self.byte_start else UTF8 | FIRST))
        parts.append((body.ctypes.data, len(body), UTF8 | LAST))
        return Located(np.array(parts, np.int64), 0, self)


def encode_stream(encoder: Encoder, source: Any, options: Options, threads: int | None) -> Iterator[U32]:
    """There is always at least one array, so that `np.concatenate` takes them."""
    return _arrays(encoder, utf8_blocks(source), options, thread_count(threads))


def sections(blocks: Iterable[Block], table: CutTable) -> Iterator[Section]:
    held, byte_start = bytearray(), 0
    cuts = np.zeros(2, np.int64)
    for block in blocks:
        data = np.frombuffer(block, np.uint8)
        has_cut = find_outer_cuts(table, data, cuts)
        first, last = cuts.tolist() if has_cut else (len(block), len(block))
        if len(held) + first > LONGEST_PART:
            raise InvalidValueError(
                f"The stream has too long a stretch with no safe cut, from byte {byte_start} on. "
                f"The limit is {LONGEST_PART:,} bytes. Divide the text."
            )
        held += block[:first]
        if has_cut:
            yield Section(byte_start, np.frombuffer(held, np.uint8), data[first:last], is_last=False)
            held, byte_start = bytearray(block[last:]), byte_start + len(held) + last - first
    rest = np.frombuffer(held, np.uint8)
    yield Section(byte_start, rest, rest[:0], is_last=True)


def _arrays(encoder: Encoder, blocks: Iterable[Block], options: Options, threads: int) -> Iterator[U32]:
    plan, plain = encoder.plan, options._replace(templated=False)
    for section in sections(blocks, plan.text_cuts(options.front)):
        try:
            ids = encoder.encode([section.located()], plain, threads).ids.finish()
        except InvalidValueError as error:
            raise _not_utf8(section) or error from None
        if options.templated and section.byte_start == 0 and len(plan.prefix):
            ids = np.concatenate([plan.prefix, ids])
        if options.templated and section.is_last and len(plan.suffix):
            ids = np.concatenate([ids, plan.suffix])
        if len(ids) or section.is_last:
            yield ids


def _not_utf8(section: Section) -> InvalidValueError | None:
    try:
        (section.seam.tobytes() + section.body.tobytes()).decode()
    except UnicodeDecodeError as error:
        return InvalidValueError(
            f"The stream is not UTF-8 at byte {section.byte_start + error.start}. "
            "Open it as text, with its own encoding or with errors='replace'."
        )
    return None
