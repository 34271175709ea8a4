"""`write_shards`: check its options, and go from the files of a corpus to a folder of shards."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
import numpy as np

from jittok.corpora.bundles import Bundle, plan_bundles
from jittok.corpora.encoding import Encoded, encode_bundle
from jittok.corpora.files import STANDARD_INPUT, InputFile, Paths, list_files
from jittok.corpora.reading import Reading
from jittok.encoding.threads import thread_count
from jittok.errors import InvalidTypeError, InvalidValueError, JittokError, StorageError, checked_integer
from jittok.formats.native import fingerprint
from jittok.progress import progress as progress_bar
from jittok.shards import manifest
from jittok.shards.cluster import run_on_cluster
from jittok.shards.folder import claimed, continued, finish, folder_path
from jittok.shards.layouts import Layout, id_type
from jittok.shards.local import run_locally
from jittok.shards.manifest import Format, Input, Manifest, Options, Recipe, storable
from jittok.shards.opening import Shards, open_shards
from jittok.shards.rows import row_rule
from jittok.shards.stream import Build, shuffled_order
from jittok.tokenizer import Tokenizer, engine_of

SHARD_TOKENS = 100_000_000
_CONTEXT = 2048
_LONGEST_CONTEXT = 1 << 24


def write_shards(
    tok: Tokenizer,
    paths: Paths,
    out: str | os.PathLike[str],
    *,
    format: Format = "raw",  # noqa: A002
    separator: str | None = None,
    field: str = "text",
    encoding: str = "utf-8",
    on_error: Literal["raise", "skip"] = "raise",
    input_format: str | None = None,
    shard_tokens: int = SHARD_TOKENS,
    eot_id: int | None = None,
    add_special_tokens: bool = False,
    val_fraction: float = 0.0,
    shuffle: bool = False,
    seed: int = 0,
    context: int | None = None,
    stride: int | None = None,
    boundary_id: int | Literal["newline"] | None = "newline",
    pad_id: int | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Shards:
    """Encode the documents of `paths` into the folder `out`, and open its training split.

    After an interruption the same call resumes. The bytes are the same for any `threads`, and on the workers
    of an `executor`, which is a `dask.distributed.Client`. docs/shards.md describes each option.
    """
    options = checked_options(
        tok,
        format=format,
        shard_tokens=shard_tokens,
        eot_id=eot_id,
        add_special_tokens=add_special_tokens,
        val_fraction=val_fraction,
        shuffle=shuffle,
        seed=seed,
        context=context,
        stride=stride,
        boundary_id=boundary_id,
        pad_id=pad_id,
    )
    how: dict[str, Any] = {"separator": separator, "field": field, "encoding": encoding}
    how |= {"on_error": on_error, "input_format": input_format}
    reading, folder = Reading(**how), folder_path(out)
    paths = list(paths) if isinstance(paths, Iterator) and not hasattr(paths, "read") else paths
    files = list_files(paths, exclude=[folder])
    if not files:
        raise InvalidValueError("paths is empty, as after a glob that matched nothing. Name some files.")
    pipes = {file for file in files if _is_pipe(file)}
    if pipes and executor is not None:
        raise InvalidValueError(f"Workers cannot read {min(pipes).name}, which is a pipe. Save it to a file.")
    if shuffle:
        files = [files[place] for place in shuffled_order(options.seed, len(files))]

    def check_inputs() -> None:
        now = pipes.union(list_files(paths, exclude=[folder]))
        for file in (file for file in files if file not in now):
            raise InvalidValueError(f"{file.url} changed while it was read. Delete {folder} and start again.")

    # Nothing shows that a pipe carries the same text again, so no later run may take it for the same input.
    nonce = os.urandom(8).hex()
    inputs = [Input(storable(file.url), file.size, nonce if file in pipes else file.stamp) for file in files]
    return run(
        tok,
        msgspec.structs.replace(options, **how),
        inputs,
        folder,
        plan_bundles(files, reading),
        partial(_encode, tok, reading, options.add_special_tokens),
        check_inputs=check_inputs,
        threads=threads,
        executor=executor,
        progress=progress,
    )


def _is_pipe(file: InputFile) -> bool:
    is_special = not file.size and Path(file.url).exists() and not Path(file.url).is_file()
    return is_special or file.url == STANDARD_INPUT


def _encode(
    tok: Tokenizer, reading: Reading, templated: bool, bundle: Bundle, threads: int
) -> Iterator[Encoded]:
    return encode_bundle(
        engine_of(tok).encoder, bundle, reading, add_special_tokens=templated, threads=threads
    )


def run(
    tok: Tokenizer,
    options: Options,
    inputs: list[Input],
    out: Path,
    bundles: Sequence[Any],
    encode: Callable[[Any, int], Iterator[Encoded]],
    *,
    first_val_document: int | None = None,
    check_inputs: Callable[[], None] = lambda: None,
    threads: int | None,
    executor: Any,
    progress: bool,
) -> Shards:
    """From the claim on the folder to its manifest. Each bundle has a `size`, and `encode` takes it."""
    from jittok import __version__

    identity = manifest.TokenizerIdentity(fingerprint(engine_of(tok).spec), tok.vocab_size)
    recipe = Recipe(options.version, identity, options, id_type(options.format, tok.vocab_size), inputs)
    recipe = continued(out, recipe, engine_of(tok))
    build = Build(out, options, Layout.of(recipe), row_rule(tok, options), encode, first_val_document)
    sizes = [bundle.size for bundle in bundles]
    digest = hashlib.sha256(msgspec.json.encode([__version__, recipe, sizes])).hexdigest()[:16]
    if executor is None:
        execute = partial(run_locally, build, bundles, thread_count(threads))
    elif hasattr(executor, "scheduler_info"):
        task_threads = thread_count(1 if threads is None else threads)
        execute = partial(run_on_cluster, build, bundles, task_threads, client=executor, digest=digest)
    else:
        raise InvalidTypeError(f"executor must be a dask.distributed.Client, not {type(executor).__name__}.")
    try:
        with claimed(out, recipe, digest) as unfinished:
            if unfinished:
                with progress_bar(sum(sizes), "Writing shards", enabled=progress) as advance:
                    splits, skipped = execute(advance)
                check_inputs()
                fields = msgspec.structs.asdict(recipe)
                finish(out, Manifest(**fields, splits=splits, skipped_count=len(skipped), skipped=skipped))
    except OSError as error:
        if isinstance(error, JittokError):
            raise
        failure = StorageError(
            f"Cannot write shards to {out}: {error}. Once that is mended, the same command resumes."
        )
        failure.errno = error.errno
        raise failure from error
    return open_shards(out)


def checked_options(
    tok: Tokenizer,
    *,
    format: Any = "raw",  # noqa: A002
    shard_tokens: Any = SHARD_TOKENS,
    eot_id: Any = None,
    add_special_tokens: Any = False,
    val_fraction: Any = 0.0,
    shuffle: Any = False,
    seed: Any = 0,
    context: Any = None,
    stride: Any = None,
    boundary_id: Any = "newline",
    pad_id: Any = None,
) -> Options:
    if not isinstance(tok, Tokenizer):
        raise InvalidTypeError(f"tok must be a tokenizer from jittok.load, not {type(tok).__name__}.")
    if format not in get_args(Format):
        raise InvalidValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}.")
    dtype = id_type(format, tok.vocab_size)

    def fitting(name: str, token_id: object) -> int:
        return _integer(name, token_id, 0, int(np.iinfo(dtype).max), f" to fit this layout's {dtype}")

    if eot_id is None and tok.eos_id is None:
        raise InvalidValueError(
            f"{tok!r} has no end-of-text token. Pass eot_id, the id to put between documents."
        )
    eot_id = fitting("eot_id", tok.eos_id if eot_id is None else eot_id)
    shard_tokens = _integer("shard_tokens", shard_tokens, 1, (1 << 31) - 1 if format == "llmc" else 1 << 62)
    if not isinstance(val_fraction, Real) or isinstance(val_fraction, bool):
        raise InvalidTypeError(f"val_fraction must be a number, not {type(val_fraction).__name__}.")
    if not 0 <= float(val_fraction) < 1:
        raise InvalidValueError(f"val_fraction must be at least 0 and less than 1, not {val_fraction}.")
    seed = _integer("seed", seed, 0, (1 << 63) - 1)
    by_newline = isinstance(boundary_id, str) and boundary_id == "newline"
    if format == "contexts":
        context = _integer("context", _CONTEXT if context is None else context, 1, _LONGEST_CONTEXT)
        stride = _integer("stride", context if stride is None else stride, 1, context)
        boundary_id = tok.token_to_id(b"\n") if by_newline else boundary_id
        boundary_id = None if boundary_id is None else fitting("boundary_id", boundary_id)
        pad_id = fitting("pad_id", next(each for each in (pad_id, tok.pad_id, eot_id) if each is not None))
    else:
        boundary_id = None if by_newline else boundary_id
        given = {"context": context, "stride": stride, "boundary_id": boundary_id, "pad_id": pad_id}
        for name in (name for name, value in given.items() if value is not None):
            raise InvalidValueError(f'{name} applies only to format="contexts", and format is "{format}".')
    sampling = float(val_fraction), bool(shuffle), seed
    rows = context, stride, boundary_id, pad_id
    return Options(format, shard_tokens, eot_id, bool(add_special_tokens), *sampling, *rows)


def _integer(name: str, value: object, lowest: int, highest: int, why: str = "") -> int:
    if not lowest <= (number := checked_integer(name, value)) <= highest:
        raise InvalidValueError(f"{name} must be from {lowest} to {highest:,}{why}, not {number:,}.")
    return number
