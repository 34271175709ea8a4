"""Encode a batch with BPE dropout. No word goes through a cache, since none has fixed ids."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from numbers import Integral, Real
from weakref import WeakKeyDictionary

import numpy as np

from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.block import DONE, FULL
from jittok.kernels.dropout import DRAWS, Chance
from jittok.kernels.encode import PART, Output, Pipeline, encode_parts
from jittok.kernels.jit import I64
from jittok.kernels.parts import FIRST, NOT_UTF8, write_block
from jittok.kernels.sequence import sequence
from jittok.pipeline import buffers
from jittok.pipeline.dropout_stage import DropoutBpe
from jittok.pipeline.inputs import Group
from jittok.pipeline.plan import Plan
from jittok.pipeline.tasks import Options, Results, Task, larger_capacity, not_utf8, tasks_of
from jittok.pipeline.threads import in_order, thread_count
from jittok.pipeline.workspace import bind_splitting

_LONGEST_WAIT = 1 << 18
"""A larger task runs on another thread, so that the caller's can see Ctrl-C."""
_stages: WeakKeyDictionary[Plan, DropoutBpe] = WeakKeyDictionary()


def check_dropout(dropout: object, seed: object, spans: object) -> None:
    if not isinstance(dropout, Real) or isinstance(dropout, bool):
        raise InvalidTypeError(f"dropout must be a number from 0 to 1, not {type(dropout).__name__}.")
    if dropout < 0 or not dropout <= 1:
        raise InvalidValueError(f"dropout must be from 0 to 1, not {dropout}.")
    if not isinstance(seed, Integral | None) or isinstance(seed, bool):
        raise InvalidTypeError(f"seed must be an integer or None, not {type(seed).__name__}.")
    if seed is not None and seed < 0:
        raise InvalidValueError(f"seed must be 0 or more, not {seed}.")
    if dropout and spans is not None:
        raise InvalidValueError("spans= cannot be used with dropout=. Leave one of them out.")


def encode_with_dropout(
    plan: Plan,
    groups: Iterable[Group],
    options: Options,
    dropout: float,
    seed: int | None,
    threads: int | None,
) -> Results:
    threads, results = thread_count(threads), Results()
    stage = _stages.get(plan) or _stages.setdefault(plan, DropoutBpe(plan))
    mixed_seed = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 1

    def work(job: tuple[Task, I64]) -> Results:
        chance = Chance(round(float(dropout) * DRAWS), mixed_seed, job[1], np.zeros(1, np.int64))
        return _run(plan, stage, options, job[0], chance)

    jobs = _with_part_keys(tasks_of(groups, partial(plan.text_cuts, options.front), threads))
    first_jobs = list(islice(jobs, 2))
    is_small = len(first_jobs) < 2 and all(task.units <= _LONGEST_WAIT for task, _ in first_jobs)
    for finished in in_order(work, chain(first_jobs, jobs), 0 if is_small else threads):
        results.absorb(finished)
    return results


def _with_part_keys(tasks: Iterable[Task]) -> Iterator[tuple[Task, I64]]:
    """A part's key is its row above its number within that row."""
    group, keys = None, np.empty(0, np.int64)
    for task in tasks:
        if task.group is not group:
            group = task.group
            opens_row = group.parts[:, 2] & FIRST != 0
            rows = np.cumsum(opens_row) - 1
            keys = group.first_row + rows << 24 | np.arange(len(rows)) - np.flatnonzero(opens_row)[rows]
        yield task, keys


def _run(plan: Plan, stage: DropoutBpe, options: Options, task: Task, chance: Chance) -> Results:
    parts, part, results = task.group.parts[: task.end].ravel(), task.start, Results()
    around = (plan.prefix, plan.suffix) if options.templated else (plan.prefix[:0], plan.suffix[:0])
    capacity, room, status = buffers.CAPACITY, task.units, FULL
    while status != DONE:
        cursor, progress = np.array([part, 0], np.int64), np.array([part, 0, 0], np.int64)
        source, tokens = buffers.new_text(capacity), buffers.new_tokens(capacity)
        steps, text, pieces = bind_splitting(
            [*options.front.rewriters, *plan.rewriters], plan.splitter, source
        )
        merge = stage.bind(text, pieces, tokens, chance._replace(first_part=progress[PART : PART + 1]))
        ids, row_ends = np.empty(room, np.uint32), np.empty(task.end - part, np.int64)
        status = encode_parts(
            write_block.bind(parts, cursor, source),
            sequence(*steps, merge),
            Pipeline(source, tokens, *around),
            parts,
            Output(True, ids, row_ends, progress),
        )
        part, id_count, row_count = progress.tolist()
        results.ids.extend(ids[:id_count])
        results.offsets.extend(row_ends[:row_count] + results.id_count)
        results.id_count += id_count
        if status == NOT_UTF8:
            raise not_utf8(task.group, *cursor.tolist())
        if status == FULL:
            capacity = larger_capacity(task, part, capacity)
        else:
            room *= 2
    return results
