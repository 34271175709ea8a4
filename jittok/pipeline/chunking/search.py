"""Check the arguments that chunks and truncation share, and run their kernels on a borrowed workspace."""

from collections.abc import Iterator
from struct import Struct
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.block import DONE, FULL
from jittok.kernels.boundaries import CHARACTER, CODE_POINT, LINE, PARAGRAPH, SENTENCE, TRIMS, WORD
from jittok.kernels.chunking import (
    CHUNK_COUNT,
    CHUNK_WORDS,
    KINDS,
    LAST_END,
    NOTHING_FITS,
    find_chunks,
    find_truncation,
)
from jittok.kernels.encode import OUTPUT_FULL
from jittok.kernels.jit import cpython
from jittok.kernels.parts import FORM, PART_WORDS, UCS4, UTF8, locate_texts
from jittok.kernels.slices import BLOCK_ROWS, MAX_TOKENS, SLICE_UNITS, Meter
from jittok.kernels.unknown import NO_UNKNOWN_TOKEN
from jittok.pipeline.buffers import CAPACITY
from jittok.pipeline.chunking.characters import new_source
from jittok.pipeline.encoder import Encoder
from jittok.pipeline.inputs import single_group
from jittok.pipeline.tasks import LONGEST_STRETCH, Options
from jittok.pipeline.workspace import Workspace

_KINDS = {
    name: sum(kind + 1 << 3 * rank for rank, kind in enumerate([*kinds, CHARACTER, CODE_POINT]))
    for name, kinds in {
        "paragraph": [PARAGRAPH, SENTENCE, LINE, WORD],
        "sentence": [SENTENCE, LINE, WORD],
        "line": [LINE, SENTENCE, WORD],
        "word": [WORD],
        "char": [],
    }.items()
}
_ID_ROOM, _CHUNK_ROOM, _MARK_ROOM = 1 << 17, 1 << 10, 1 << 13
_LARGEST_BUDGET = 1 << 48
_LARGEST_CAPACITY = 1 << 31
_MOST_SEARCHES = 8
_TEXT_WORDS, _JOB_WORDS = Struct(f"{TRIMS + 1}q"), Struct(f"{KINDS + 1}q")


class Search:
    """A kernel bound to a workspace. Binding costs more than a page of text does, so it is kept."""

    def __init__(
        self, encoder: Encoder, workspace: Workspace, options: Options, way: int, capacity: int, id_room: int
    ) -> None:
        program = workspace.program(options.front, capacity)
        self.meter = Meter(
            program.step,
            workspace.pipeline(program, options.templated),
            encoder.plan.text_cuts(options.front),
            np.zeros(SLICE_UNITS + 1, np.int64),
            np.empty(2 * _MARK_ROOM, np.int64),
            np.empty(BLOCK_ROWS, np.int64),
            np.empty(id_room, np.uint32),
        )
        self.source = new_source(options.front.allowed)
        job, found = np.zeros(KINDS + 1, np.int64), np.empty(CHUNK_WORDS * _CHUNK_ROOM, np.int64)
        self.job, self.found, self.state = job.data, found.data, self.meter.state.data  # Quicker to index.
        kernel = find_truncation if way else find_chunks
        self.step = kernel.bind(self.meter, self.source, job, found)
        self._texts: list[str] = []
        self._part = np.empty(PART_WORDS, np.int64)
        self._locate = locate_texts.bind(id(self._texts), cpython.objects(), self._part)

    def locate(self, text: str) -> tuple[int, int, int]:
        self._texts[:] = [text]
        self._locate()
        self._texts.clear()
        address, length, flags = self._part.tolist()
        return address, length, flags & FORM


_searches: WeakKeyDictionary[Workspace, dict[tuple[frozenset[str], bool, bool], Search]] = WeakKeyDictionary()


def checked_text(text: str | bytes) -> str:
    if isinstance(text, str):
        return text
    single_group(text)  # It refuses what is no text.
    try:
        return bytes(text).decode()
    except UnicodeDecodeError as error:
        raise InvalidValueError(
            f"The text is not UTF-8 at byte {error.start}. "
            "Decode it with its own encoding, or with errors='replace', and pass the str."
        ) from None


def checked_count(name: str, value: Any, least: int) -> int:
    if type(value) is not int and not isinstance(value, np.integer):
        raise InvalidTypeError(f"{name} must be a whole number of tokens, not {value!r:.40}.")
    if value < least:
        raise InvalidValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def run_search(
    encoder: Encoder, options: Options, text: str, budget: int, boundary: str, overlap: int = 0, way: int = 0
) -> Iterator[Search]:
    """Find chunks, or with a `way` a truncation. Each time that there are results, yield what holds them."""
    if not isinstance(boundary, str) or boundary not in _KINDS:
        raise InvalidValueError(
            f"boundary must be one of {', '.join(map(repr, _KINDS))}, not {boundary!r:.40}."
        )
    job: Any = (0, 0, 0, min(overlap, _LARGEST_BUDGET), way, _KINDS[boundary])
    capacity, id_room = CAPACITY, _ID_ROOM

    with encoder.workspace() as workspace:
        kept = _searches.get(workspace) or _searches.setdefault(workspace, {})
        key = options.front.allowed, options.templated, not way
        if key not in kept:
            if len(kept) >= _MOST_SEARCHES:
                kept.clear()
            kept[key] = Search(encoder, workspace, options, way, capacity, id_room)
        search = kept[key]
        address, length, form = search.locate(text)
        if address == 0 or form == UTF8:  # Its characters cannot be read where they lie.
            units = np.frombuffer(str.encode(text, "utf-32-le", "surrogatepass"), "<u4").astype(np.uint32)
            address, length, form = units.ctypes.data, len(units), UCS4
        while True:
            _TEXT_WORDS.pack_into(search.source.text.data, 0, address, length, form, 0, not way)
            search.state[MAX_TOKENS] = min(budget, _LARGEST_BUDGET)
            _JOB_WORDS.pack_into(search.job, 0, *job)
            status = search.step()
            job = search.job
            if status == DONE or job[CHUNK_COUNT]:
                yield search
            if status == DONE:
                return
            if status == NOTHING_FITS:
                place = (
                    (0 if way > 0 else length - 1) if way else search.found[CHUNK_WORDS * job[CHUNK_COUNT]]
                )
                raise _nothing_fits(search, text, place, budget)
            if status == NO_UNKNOWN_TOKEN:
                raise InvalidValueError(
                    f"The text from position {job[LAST_END]} on holds something that has no token, and the "
                    "vocabulary has no unknown token. Add one to the tokenizer, or filter the text."
                )
            if status == FULL:
                capacity = _larger_capacity(search, capacity)
            elif status == OUTPUT_FULL and not job[CHUNK_COUNT]:
                id_room *= 4
            else:
                continue
            search = Search(encoder, workspace, options, way, capacity, id_room)


def _larger_capacity(search: Search, capacity: int) -> int:
    if capacity == _LARGEST_CAPACITY:
        raise InvalidValueError(
            f"The text has too long a stretch with no safe cut, after position {search.job[LAST_END]}. "
            f"The limit is {LONGEST_STRETCH:,} characters, and 2 GiB once normalized. Divide the text."
        )
    return min(max(2 * capacity, 2 * search.state[SLICE_UNITS]), _LARGEST_CAPACITY)


def _nothing_fits(search: Search, text: str, place: int, budget: int) -> InvalidValueError:
    template = len(search.meter.pipeline.prefix) + len(search.meter.pipeline.suffix)
    what = f"the character {text[place]!r} at position {place}" if text else "an empty text"
    remedy = f", or pass add_special_tokens=False: the template takes {template}" if template else ""
    return InvalidValueError(f"max_tokens={budget} is too small for {what}. Raise it{remedy}.")
