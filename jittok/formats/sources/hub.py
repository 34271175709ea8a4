"""Fetching a tokenizer's files from a repository on the Hugging Face hub."""

from pathlib import Path

from jittok.errors import DownloadError, InvalidValueError, JittokError, MissingFileError
from jittok.formats import configuration
from jittok.formats.sources import folders

_ADVICE = "To load it without the hub, pass the path of a local copy of its tokenizer.json or its folder."


def fetch(repository: str, revision: str | None) -> Path:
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
                f"{where} is gated. Accept its terms on the hub and set HF_TOKEN. {_ADVICE}"
            ) from error
        if isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError):
            raise MissingFileError(
                f"{where} is not on the hub, and there is no such file or folder. If it is private, set "
                f"HF_TOKEN. {_ADVICE}"
            ) from error
        raise DownloadError(
            f"{where} cannot be downloaded and is not in the cache, and there is no such file or folder. "
            f"{_ADVICE} The cause: {error}"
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
