"""Encode texts together with each token's place in them."""

from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from jittok.batch import TokenBatch
from jittok.errors import InvalidValueError
from jittok.kernels.cuts import CutTable
from jittok.kernels.jit import I32, I64, U32
from jittok.kernels.parts import FIRST
from jittok.kernels.trimming import BY_TEXT
from jittok.pipeline.encoder import Encoder
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Front, Plan
from jittok.pipeline.spans.aligner import Aligner, Request
from jittok.pipeline.spans.results import SpanResults
from jittok.pipeline.tasks import Options, Task, tasks_of
from jittok.pipeline.threads import in_order, thread_count

_aligners: WeakKeyDictionary[Plan, Aligner] = WeakKeyDictionary()


class Aligned(NamedTuple):
    ids: U32
    offsets: I64
    spans: I64
    """A row of start and end for each id."""
    word_ids: I32
    """For each id, the index within its text of the piece or the added token that it comes from."""


def batch_with_spans(
    encoder: Encoder, groups: Iterable[Group], options: Options, unit: str, threads: int | None
) -> TokenBatch:
    request = Request(options, _in_characters(unit), _aligner(encoder).trimming)
    ids, offsets, spans, _ = _run(encoder, groups, request, threads, keeps_words=False)
    return TokenBatch(ids, offsets, spans)


def align(encoder: Encoder, groups: Iterable[Group], front: Front, unit: str, threads: int | None) -> Aligned:
    """The tokens with no template. Their spans still need `trim_spans`, once the rows are final."""
    request = Request(Options(front, False, True), _in_characters(unit), _aligner(encoder).trimming_by_text)
    return _run(encoder, groups, request, threads, keeps_words=True)


def trim_spans(encoder: Encoder, ids: U32, offsets: I64, spans: I64, unit: str) -> I64:
    """Leave out the spaces that the post-processor trims. Each counts as one, in either unit."""
    _in_characters(unit)
    trimming = _aligner(encoder).trimming
    if not len(trimming.keeps_prefix):
        return spans
    leading = trimming.leading.take(ids)
    trailing = np.where(leading == BY_TEXT, 0, trimming.trailing.take(ids))
    opens_row = np.zeros(len(ids) + 1, np.bool_)
    opens_row[offsets] = True
    starts, ends = spans.T
    for keeps_prefix in trimming.keeps_prefix.astype(np.bool_):
        stays = keeps_prefix & (leading == 1) & (opens_row[:-1] | (starts == 0))
        starts = np.minimum(starts + np.maximum(leading - stays, 0), ends)
        ends = np.where(ends >= trailing, np.maximum(ends - trailing, starts), ends)
    return np.stack([starts, ends], axis=1)


def _in_characters(unit: object) -> bool:
    if not (isinstance(unit, str) and unit in ("char", "byte")):
        raise InvalidValueError(f'spans must be "char", "byte" or None, not {unit!r:.60}.')
    return unit == "char"


def _aligner(encoder: Encoder) -> Aligner:
    return _aligners.get(encoder.plan) or _aligners.setdefault(encoder.plan, Aligner(encoder.plan))


def _cuts(encoder: Encoder, front: Front, keeps_words: bool) -> CutTable:
    """Word ids count whole pieces, and a dropped character moves the spans of all the rest of its piece."""
    aligner = _aligner(encoder)
    if keeps_words or aligner.may_drop:
        return aligner.piece_cuts(encoder.front("all") if front.allowed else front)
    return encoder.plan.text_cuts(front)


def _run(
    encoder: Encoder, groups: Iterable[Group], request: Request, threads: int | None, keeps_words: bool
) -> Aligned:
    threads, aligner, results = thread_count(threads), _aligner(encoder), SpanResults(keeps_words)
    tasks = tasks_of(groups, partial(_cuts, encoder, request.options.front, keeps_words), threads)
    first_tasks = list(islice(tasks, 2))
    spare: list[SpanResults] = []  # Used again, since fresh memory is slow.

    def work(job: tuple[Task, SpanResults]) -> SpanResults:
        with encoder.workspace() as workspace:
            aligner.run(workspace, request, *job)
        return job[1]

    def job_of(task: Task) -> tuple[Task, SpanResults]:
        own = spare.pop() if spare else SpanResults(keeps_words)
        return task, own.restart(goes_on=not task.group.parts[task.start, 2] & FIRST)

    if threads == 1 or len(first_tasks) < 2:
        for task in chain(first_tasks, tasks):
            list(in_order(work, [(task, results)], 0 if task.is_brief else 1))
    else:
        for finished in in_order(work, map(job_of, chain(first_tasks, tasks)), threads):
            results.absorb(finished, len(encoder.plan.suffix) * request.options.templated)
            spare.append(finished)
    spans = results.spans.finish().reshape(-1, 2)
    return Aligned(results.ids.finish(), results.offsets.finish(), spans, results.words.finish())
