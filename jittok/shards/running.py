"""Run a job from the claim on its folder to its manifest."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from jittok.encoding.threads import thread_count
from jittok.errors import InvalidTypeError, JittokError, StorageError
from jittok.formats.native import fingerprint
from jittok.progress import progress as progress_bar
from jittok.shards.cluster import run_on_cluster
from jittok.shards.folder import claimed, finish
from jittok.shards.job import Job
from jittok.shards.layouts import id_type
from jittok.shards.local import run_locally
from jittok.shards.manifest import VERSION, Input, Manifest, Options, Recipe, TokenizerIdentity
from jittok.tokenizer import Tokenizer, engine_of


def recipe_for(tok: Tokenizer, options: Options, inputs: list[Input]) -> Recipe:
    identity = TokenizerIdentity(fingerprint(engine_of(tok).spec), tok.vocab_size)
    return Recipe(VERSION, identity, options, id_type(options.format, tok.vocab_size), inputs)


def run(
    job: Job,
    recipe: Recipe,
    units: Sequence[Any],
    check_inputs: Callable[[], None],
    *,
    threads: int | None,
    executor: Any,
    progress: bool,
) -> None:
    """Each unit has a `size`, and `job.encode` takes it."""
    from jittok import __version__

    sizes = [unit.size for unit in units]
    digest = hashlib.sha256(msgspec.json.encode([__version__, recipe, sizes])).hexdigest()[:16]
    if executor is None:
        execute = partial(run_locally, job, units, thread_count(threads))
    elif hasattr(executor, "scheduler_info"):
        task_threads = thread_count(1 if threads is None else threads)
        execute = partial(run_on_cluster, job, units, task_threads, client=executor, digest=digest)
    else:
        raise InvalidTypeError(f"executor must be a dask.distributed.Client, not {type(executor).__name__}.")
    try:
        with claimed(job.out, recipe, digest) as unfinished:
            if unfinished:
                with progress_bar(sum(sizes), "Writing shards", enabled=progress) as advance:
                    splits, skipped = execute(advance)
                check_inputs()
                fields = msgspec.structs.asdict(recipe)
                finish(
                    job.out, Manifest(**fields, splits=splits, skipped_count=len(skipped), skipped=skipped)
                )
    except OSError as error:
        if isinstance(error, JittokError):
            raise
        failure = StorageError(
            f"Cannot write shards to {job.out}: {error}. Once that is mended, the same command resumes."
        )
        failure.errno = error.errno
        raise failure from error
