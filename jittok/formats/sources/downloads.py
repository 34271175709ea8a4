"""Downloads: OpenAI's rank files, verified each time they are read, and a repository on the hub."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from jittok.errors import DownloadError, InvalidValueError, JittokError, MissingFileError
from jittok.formats import configuration
from jittok.formats.sources import folders
from jittok.formats.tiktoken.known_ranks import RankFile
from jittok.storage import cache_folder

BASE_URL = "https://openaipublic.blob.core.windows.net/encodings"
_LOCALLY = "To load it without the hub, pass the path of a local copy of its tokenizer.json or its folder."


def fetch(file: RankFile) -> bytes:
    """The file's bytes, from the cache if it has them intact."""
    path = cache_folder("downloads") / f"{file.name}.tiktoken"
    with suppress(OSError):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() == file.sha256:
            return data
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.parent.is_dir() and os.access(path.parent, os.W_OK):
        return _download(file, path.parent, path)
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        return _download(file, Path(folder), path)


def _download(file: RankFile, folder: Path, cached: Path) -> bytes:
    import pooch

    url = f"{BASE_URL}/{cached.name}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{file.sha256}", cached.name, folder)).read_bytes()
    except OSError as error:  # the errors of requests are OSErrors
        raise DownloadError(f"Downloading {url} failed. {_advice(cached)} The cause: {error}") from error
    except ValueError as error:
        raise DownloadError(
            f"The file from {url} has the wrong checksum, and was discarded. {_advice(cached)}"
        ) from error


def _advice(cached: Path) -> str:
    return (
        f"To load from a local file, get it another way and call jittok.load('path/to/{cached.name}'), "
        f"or put it at {str(cached)!r}."
    )


def fetch_repository(repository: str, revision: str | None) -> Path:
    """The file to open, in the hub's cache, with the files that it needs beside it."""
    import huggingface_hub
    from huggingface_hub import errors

    where = f"The repository {repository!r}" + (f" at revision {revision!r}" if revision else "")
    try:
        listed = huggingface_hub.list_repo_files(repository, revision=revision)
        present = [name for name in listed if "/" not in name]
        needed = folders.choose(present, where) + [n for n in configuration.FILE_NAMES if n in present]
        paths = [huggingface_hub.hf_hub_download(repository, name, revision=revision) for name in needed]
        return Path(paths[0])
    except JittokError:
        raise
    except errors.HFValidationError as error:
        raise InvalidValueError(f"{repository!r} is neither a path nor a repository: {error}") from None
    except Exception as error:  # the HTTP library, and so its exceptions, differ between the hub's versions
        if cached := _cached(repository, revision, where):
            return cached
        if isinstance(error, errors.GatedRepoError):
            raise DownloadError(
                f"{where} is gated. Accept its terms on the hub and set HF_TOKEN. {_LOCALLY}"
            ) from error
        if isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError):
            raise MissingFileError(
                f"{where} is not on the hub, and there is no such file or folder. If it is private, set "
                f"HF_TOKEN. {_LOCALLY}"
            ) from error
        raise DownloadError(
            f"{where} cannot be downloaded and is not in the cache, and there is no such file or folder. "
            f"{_LOCALLY} The cause: {error}"
        ) from error


def _cached(repository: str, revision: str | None, where: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    names = [globs[0] for globs in folders.CANDIDATES if "*" not in globs[0]]
    for name in [*names, *configuration.FILE_NAMES]:
        try:
            path = try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(path, str):
                snapshot = Path(path).parent
                return snapshot / folders.choose([file.name for file in snapshot.iterdir()], where)[0]
        except (OSError, ValueError):
            return None
    return None
