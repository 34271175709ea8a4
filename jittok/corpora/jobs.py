"""Pack what the readers yield into jobs of about a block each, and encode one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jittok.corpora import records
from jittok.corpora.records import Fragment, Item, Records, Skipped, Source
from jittok.encoding.driver import gather
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import IdsJob, Options, Results
from jittok.encoding.inputs import ROWS_AT_ONCE, Located
from jittok.errors import InvalidValueError
from jittok.kernels.jit import I64, U32
from jittok.kernels.text.separators import count_newlines
from jittok.streams.encoding import Section, sections

NO_IDS, NO_ENDS = np.empty(0, np.uint32), np.empty(0, np.int64)


class Stretch(NamedTuple):
    """The text between two safe cuts of a long document, and the line that it starts on."""

    source: Source
    section: Section
    line: int


Job = list[Records | Skipped] | Stretch | Skipped
"""Whole documents; or a stretch of a long one; or the fault that ends a long one."""


class Done(NamedTuple):
    ids: U32
    ends: I64
    skipped: list[Skipped]
    id_count: int = 0
    """It is set even where the ids are not kept."""


def jobs_of(items: Iterator[Item], encoder: Encoder, options: Options) -> Iterator[Job]:
    """There is always a last job, which comes after all has been read."""
    run: list[Records | Skipped] = []
    size = rows = 0
    for item in items:
        if not isinstance(item, Fragment):
            run.append(item)
            size += int(item.parts[:, 1].sum()) if isinstance(item, Records) else 0
            rows += len(item.parts) if isinstance(item, Records) else 1
        if run and (isinstance(item, Fragment) or 2 * size >= records.BLOCK_BYTES or rows >= ROWS_AT_ONCE):
            yield run
            run, size, rows = [], 0, 0
        if isinstance(item, Fragment):
            yield from _stretches(item, items, encoder, options)
    yield run


def run_job(job: Job, encoder: Encoder, options: Options) -> Done:
    if isinstance(job, Skipped):
        return Done(NO_IDS, NO_ENDS, [job])
    if isinstance(job, Stretch):
        return _encode_stretch(job, encoder, options)
    skipped = [item for item in job if isinstance(item, Skipped)]
    try:
        return _encode([item.parts for item in job if isinstance(item, Records)], skipped, encoder, options)
    except InvalidValueError:
        pass
    try:
        return _encode(*_sifted(job, None, options), encoder, options)
    except InvalidValueError:
        return _encode(*_sifted(job, encoder, options), encoder, options)


def _encode(parts: list[I64], skipped: list[Skipped], encoder: Encoder, options: Options) -> Done:
    if not parts:
        return Done(NO_IDS, NO_ENDS, skipped)
    results = _run(Located(np.concatenate(parts), 0, None), encoder, options)
    return Done(results.ids.finish(), results.offsets.finish()[1:], skipped, results.id_count)


def _run(located: Located, encoder: Encoder, options: Options) -> Results:
    """As one task, since the start of each waits for the GIL, which a parser holds for long."""
    job = IdsJob(encoder.plan, options)
    job.least_task_units = 2 * records.BLOCK_BYTES
    return gather(encoder.workspaces, job, [located], 1)


def _sifted(
    run: list[Records | Skipped], encoder: Encoder | None, options: Options
) -> tuple[list[I64], list[Skipped]]:
    """Set apart the documents that are not UTF-8 and, given an encoder, those that it refuses."""
    parts, skipped = [], []
    for item in run:
        if isinstance(item, Skipped):
            skipped.append(item)
            continue
        for row in range(len(item.parts)):
            text, part = item.text(row), item.parts[row : row + 1]
            if encoder and isinstance(text, str):
                try:
                    _encode([part], [], encoder, options)
                except InvalidValueError as error:
                    text = _refused(item.source, item.line_of(row), error)
            if isinstance(text, Skipped):
                skipped.append(text)
            else:
                parts.append(part)
    return parts, skipped


def _stretches(first: Fragment, items: Iterator[Item], encoder: Encoder, options: Options) -> Iterator[Job]:
    """It takes the rest of the document from `items`, whatever becomes of it."""
    faults: list[Skipped] = []

    def fragments() -> Iterator[bytes | memoryview]:
        item: Item = first
        while isinstance(item, Fragment):
            yield item.data
            if item.is_last:
                return
            item = next(items)
        faults.extend([item] if isinstance(item, Skipped) else [])

    line, blocks = first.line, fragments()
    try:
        for section in sections(blocks, encoder.plan.text_cuts(options.front)):
            yield faults[0] if faults else Stretch(first.source, section, line)
            line += count_newlines(section.seam) + count_newlines(section.body)
    except InvalidValueError as error:
        yield _refused(first.source, first.line, error)
        for _ in blocks:
            pass
        if faults:
            yield [faults[0]]


def _encode_stretch(stretch: Stretch, encoder: Encoder, options: Options) -> Done:
    source, section, line = stretch
    try:
        results = _run(section.located(), encoder, options._replace(templated=False))
    except InvalidValueError as error:
        text = source.decoded(section.seam.tobytes() + section.body.tobytes(), line)
        return Done(NO_IDS, NO_ENDS, [text if isinstance(text, Skipped) else _refused(source, line, error)])
    prefix = encoder.plan.prefix if options.templated and section.byte_start == 0 else NO_IDS
    suffix = encoder.plan.suffix if options.templated and section.is_last else NO_IDS
    ids, count = results.ids.finish(), len(prefix) + results.id_count + len(suffix)
    if options.keeps_ids and count > len(ids):
        ids = np.concatenate([prefix, ids, suffix])
    return Done(ids, np.array([count], np.int64) if section.is_last else NO_ENDS, [], count)


def _refused(source: Source, line: int, error: InvalidValueError) -> Skipped:
    return source.bad(line, f"the document cannot be encoded ({error})")
