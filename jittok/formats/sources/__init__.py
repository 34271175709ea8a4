"""From what a user names (nothing, a path, a known name, a repository or an object) to a `Spec`.

Readers are imported where they are needed: GPT-2 and a cached file need none of them.
"""

import os
import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from jittok.errors import InvalidTypeError, InvalidValueError, MissingFileError, StorageError
from jittok.formats import embedded
from jittok.formats.files import label, quoted
from jittok.formats.sources import folders
from jittok.formats.tiktoken import known_ranks
from jittok.formats.tiktoken.known_ranks import Overrides
from jittok.spec.tokenizer import Spec
from jittok.spec.vocabulary import Vocabulary

KNOWN_NAMES = ("gpt2", *known_ranks.OPENAI)

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = (".json", ".jittok", ".tiktoken", ".model", ".txt", ".bpe")


class Loaded(NamedTuple):
    spec: Spec
    name: str
    """A short label, for a repr."""
    known: bool
    """Whether `read_known(name)` gives this Spec on any machine, so that a pickle needs only the name."""


def read(
    source: object = None,
    *,
    revision: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Loaded:
    """A `str` is tried as a path, a known name and `owner/repo`, in that order. A `Path` never downloads."""
    _check_types(revision, pattern, special_tokens)
    overrides = Overrides(pattern, special_tokens)
    if not isinstance(source, str | os.PathLike | None):
        from jittok.formats.sources import live

        if revision is not None:
            raise InvalidValueError("revision= is for a Hugging Face repository, and the source is not one.")
        return Loaded(*live.read(source, overrides), False)
    text = "gpt2" if source is None else os.fsdecode(source)
    if not text:
        raise MissingFileError("The source is an empty string. Leave it out to get GPT-2.")
    path = Path(os.path.expanduser(text))
    is_local = source is not None and (not isinstance(source, str) or os.path.lexists(path))
    if not is_local and _REPOSITORY.fullmatch(text) and not text.endswith(_FILE_SUFFIXES):
        from jittok.formats.sources import downloads, spec_cache

        return Loaded(
            spec_cache.read_file(downloads.fetch_repository(text, revision), overrides, as_folder=True)[0],
            text,
            False,
        )
    if not is_local and text not in KNOWN_NAMES:
        raise MissingFileError(
            f"{text!r} is not a file or folder, a known name ({', '.join(KNOWN_NAMES)}), or a Hugging Face "
            "repository written as 'owner/name'."
        )
    if revision is not None:
        raise InvalidValueError(f"revision= is for a Hugging Face repository, and {text!r} is not one.")
    if not is_local:
        return Loaded(_read_name(text, overrides), text, overrides == Overrides())
    from jittok.formats.sources import spec_cache

    file = _file_at(path)
    spec, encoding_name = spec_cache.read_file(file, overrides, as_folder=file != path)
    return Loaded(spec, encoding_name or path.absolute().name, False)


def read_known(name: str) -> Loaded:
    """What a known name stands for, even where a file or folder has that name."""
    if name not in KNOWN_NAMES:
        raise MissingFileError(f"{name!r} is not a known name. They are {', '.join(KNOWN_NAMES)}.")
    return Loaded(_read_name(name, Overrides()), name, True)


def _read_name(name: str, overrides: Overrides) -> Spec:
    if name != "gpt2":
        from jittok.formats.sources import spec_cache

        return spec_cache.read_encoding(known_ranks.OPENAI[name], overrides)
    spec = embedded.gpt2()
    if overrides == Overrides():
        return spec
    from jittok.formats.tiktoken import ranks

    # Without its last token, <|endoftext|>, GPT-2's vocabulary is r50k_base.
    whole = spec.vocabulary
    vocabulary = Vocabulary(whole.data[: whole.offsets[-2]], whole.offsets[:-1], whole.ids[:-1])
    encoding = known_ranks.OPENAI["r50k_base"]._replace(bos="<|endoftext|>")
    return ranks.build(vocabulary, name, encoding, overrides)


def _file_at(path: Path) -> Path:
    """The file to open: the path itself, or the best one in it if it is a folder."""
    try:
        if not path.is_dir():
            return path
        names = [entry.name for entry in path.iterdir() if not entry.is_dir()]
    except OSError as error:
        raise StorageError(f"{label(path)} cannot be read: {error.strerror}.") from error
    try:
        return path / folders.choose(names, f"The folder {label(path)}")[0]
    except MissingFileError:
        from jittok.formats.configuration import FILE_NAMES

        # Failing a usual name, the only file that may be a vocabulary is told by its content.
        others = [name for name in names if name.endswith(_FILE_SUFFIXES) and name not in FILE_NAMES]
        if len(others) != 1 or others[0].startswith("."):
            raise
        return path / others[0]


def _check_types(revision: object, pattern: object, special_tokens: object) -> None:
    for keyword, value in (("revision", revision), ("pattern", pattern)):
        if not isinstance(value, str | None):
            raise InvalidTypeError(f"{keyword} must be a str, not {type(value).__name__}.")
    if special_tokens is None:
        return
    if not isinstance(special_tokens, Mapping):
        raise InvalidTypeError(
            f"special_tokens must map tokens to ids, not be a {type(special_tokens).__name__}."
        )
    for token, id_ in special_tokens.items():
        if not isinstance(token, str) or not isinstance(id_, Integral) or isinstance(id_, bool):
            raise InvalidTypeError(
                f"special_tokens must map str to int, and it maps {quoted(token)} to {quoted(id_)}."
            )
