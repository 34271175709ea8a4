"""Writing a `Spec` to a file, in the format that the file's suffix names."""

import os
from collections.abc import Callable
from pathlib import Path

from jittok.errors import (
    InvalidTypeError,
    InvalidValueError,
    MissingFileError,
    StorageError,
    UnsupportedError,
)
from jittok.formats import native
from jittok.formats.checking import check
from jittok.formats.files import label
from jittok.spec.tokenizer import Spec
from jittok.storage import replacing

_WRITERS: dict[str, Callable[[Spec], bytes]] = {".jittok": native.dumps}


def save(spec: Spec, path: str | os.PathLike[str]) -> None:
    """Write the file whole or not at all."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"path must be a str or a Path, not {type(path).__name__}.")
    target = Path(os.fsdecode(path))
    writer = _WRITERS.get(target.suffix.lower())
    if writer is None:
        raise UnsupportedError(f"Cannot save as {label(target)}: end the name with {' or '.join(_WRITERS)}.")
    data = writer(check(spec, f"Cannot save {label(target)}"))
    try:
        with replacing(target) as file:
            file.write(data)
    except FileNotFoundError:
        raise MissingFileError(f"Cannot save {label(target)}: its folder does not exist.") from None
    except OSError as error:
        raise StorageError(f"Cannot save {label(target)}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidValueError(f"Cannot save {label(target)}: {error}.") from None
