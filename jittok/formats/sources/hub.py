"""A repository on the Hugging Face hub, as a folder in huggingface_hub's cache."""

import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jittok.errors import DownloadError, InvalidValueError, JittokError, MissingFileError
from jittok.formats import chat_templates
from jittok.formats.configuration import FILE_NAMES, Configuration
from jittok.formats.sources import folders
from jittok.progress import import_tqdm
from jittok.warning import warn

LONGEST_WAIT = 30.0
"""Seconds for the hub's first answer, where nothing else can be loaded."""
WAIT_IF_CACHED = 10.0
WAIT_FOR_A_GUESS = 3.0
"""For a name with no owner that is not a known old one. It is most often a mistyped path."""

_LOCALLY = "To load it without the hub, pass the path of a local copy of its tokenizer.json or its folder."
_SETTINGS = ("tokenizer_config.json", "config.json")
_OWNERS = {
    "albert-": "albert",
    "bert-": "google-bert",
    "camembert-": "almanach",
    "distilbert-": "distilbert",
    "distilgpt2": "distilbert",
    "distilroberta-": "distilbert",
    "gpt2-": "openai-community",
    "openai-gpt": "openai-community",
    "roberta-": "FacebookAI",
    "t5-": "google-t5",
    "xlm-": "FacebookAI",
    "xlnet-": "xlnet",
}
"""Who now has the old names that begin so. The hub redirects them, but a cache or a mirror does not."""


class Request(NamedTuple):
    repository: str
    revision: str | None
    subfolder: str
    """With slashes, and empty for the root."""

    def __str__(self) -> str:
        folder = f"The folder {self.subfolder!r} of the" if self.subfolder else "The"
        revision = f" at revision {self.revision!r}" if self.revision else ""
        return f"{folder} repository {self.repository!r}{revision}"

    def path_of(self, name: str) -> str:
        return f"{self.subfolder}/{name}".removeprefix("/")


class UnknownNameError(MissingFileError):
    """A name with no owner could not be fetched, and may never have been meant for the hub."""


def fetch(request: Request) -> Path:
    """The folder in the cache, with every file that loading reads. If the hub fails, it is as it was."""
    import_tqdm()  # Before huggingface_hub does, which would let its warning through.
    from huggingface_hub import constants

    requests = [request, *_renamed(request)]
    wait = LONGEST_WAIT if "/" in requests[-1].repository else WAIT_FOR_A_GUESS
    if any(map(_cached, requests)):
        wait = WAIT_IF_CACHED
    needed: list[str] = []
    try:
        listed, names = _listing(requests, min(wait, constants.HF_HUB_ETAG_TIMEOUT))
        needed = _needed(listed, names)
        return _download(listed, needed)
    except JittokError:
        raise
    except Exception as error:  # the HTTP library, and so its exceptions, differ between the hub's versions
        for each in requests:
            folder = _cached(each)
            if folder and all((folder / name).is_file() for name in needed):
                if not needed:
                    _warn_of_missing_settings(each, folder)
                return folder
        raise _explained(error, requests[-1], is_listed=bool(needed)) from error


def _renamed(request: Request) -> list[Request]:
    name = request.repository
    owners = [owner for start, owner in _OWNERS.items() if name.startswith(start) and "/" not in name]
    return [request._replace(repository=f"{owner}/{name}") for owner in owners]


def _listing(requests: list[Request], seconds: float) -> tuple[Request, list[str]]:
    """The first request that the hub knows, and its files.

    `list_repo_files` takes no timeout, so it runs on a thread that can be left behind.
    """
    from huggingface_hub import errors, list_repo_files

    answer: Future[tuple[Request, list[str]]] = Future()

    def ask() -> None:
        for request in requests:
            try:
                answer.set_result((request, list_repo_files(request.repository, revision=request.revision)))
                return
            except Exception as error:
                if request is requests[-1] or not isinstance(error, errors.HfHubHTTPError):
                    answer.set_exception(error)
                    return

    thread = threading.Thread(target=ask, name="jittok-hub", daemon=True)
    thread.start()
    thread.join(seconds)
    if not answer.done():
        raise TimeoutError(f"the hub did not answer in {seconds:g} s")
    return answer.result()


def _needed(request: Request, listed: list[str]) -> list[str]:
    """The file to open comes last, so that a download that is stopped does not leave it without the rest."""
    prefix = request.path_of("")
    names = [name.removeprefix(prefix) for name in listed if name.startswith(prefix)]
    if prefix and not names:
        raise MissingFileError(f"{request} does not exist.{folders.subfolder_advice(listed)}")
    present = [name for name in names if "/" not in name]
    try:
        chosen = folders.choose(present, str(request))
    except MissingFileError as error:
        if _SETTINGS[0] in present:  # A class such as ByT5's has no such file, and is refused by name.
            from jittok.formats.model_folders.choosing import tokenizer_class

            tokenizer_class(
                Configuration(_download(request, [name for name in _SETTINGS if name in present]))
            )
        raise MissingFileError(f"{error}{folders.subfolder_advice(listed)}") from None
    beside = [
        name for name in (*FILE_NAMES, chat_templates.FILE, chat_templates.PROCESSOR_FILE) if name in present
    ]
    beside += [
        name for name in names if name.rpartition("/")[0] == chat_templates.FOLDER and name.endswith(".jinja")
    ]
    return [name for name in beside if name not in chosen] + chosen[::-1]


def _download(request: Request, needed: list[str]) -> Path:
    from huggingface_hub import hf_hub_download

    def download(name: str) -> Path:
        return Path(hf_hub_download(request.repository, request.path_of(name), revision=request.revision))

    for _ in range(2):  # A commit between two downloads puts them in different folders.
        folder = list(map(download, needed))[-1].parent
        if all((folder / name).is_file() for name in needed):
            break
    else:
        raise DownloadError(f"{request} changed while it was downloaded. Try again, or give a revision.")
    for name in _SETTINGS:
        if name not in needed and not _is_known(request, name):
            with suppress(Exception):  # The cache notes the refusal, and so knows offline that none exists.
                download(name)
    return folder


def _cached(request: Request) -> Path | None:
    """The cache's folder for the request, if it holds a tokenizer."""
    from huggingface_hub import constants

    root = Path(constants.HF_HUB_CACHE, "--".join(["models", *request.repository.split("/")]))
    revision = request.revision or "main"
    with suppress(OSError, ValueError):
        reference = root / "refs" / revision
        commit = reference.read_text().strip() if reference.is_file() else revision
        folder = root / "snapshots" / commit / request.subfolder
        folders.choose([file.name for file in folder.iterdir() if file.is_file()], str(request))
        return folder
    return None


def _is_known(request: Request, name: str) -> bool:
    """Whether the cache has the file, or knows that the repository has not."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(request.repository, request.path_of(name), revision=request.revision)
    return found is not None


def _warn_of_missing_settings(request: Request, folder: Path) -> None:
    """Other libraries fetch `tokenizer.json` alone. `config.json` matters where nothing names the class."""
    names_class = b'"tokenizer_class"' in Configuration(folder).contents(_SETTINGS[0])
    if missing := [name for name in _SETTINGS[: 1 if names_class else 2] if not _is_known(request, name)]:
        warn(
            f"{request} is read from the cache, and its configuration is not cached ({', '.join(missing)}), "
            "so special tokens, roles and ids may differ from the model's. Load it once online."
        )


def _explained(error: Exception, request: Request, *, is_listed: bool) -> JittokError:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return DownloadError(f"{request} is gated. Accept its terms on the hub and set HF_TOKEN. {_LOCALLY}")
    if isinstance(error, errors.RevisionNotFoundError):
        return MissingFileError(f"{request} is not on the hub: it has no such branch, tag or commit.")
    is_absent = isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError)
    if "/" not in request.repository and not is_listed:
        return UnknownNameError("" if is_absent else f" The hub could not be asked for that name: {error}")
    if isinstance(error, errors.HFValidationError):
        return InvalidValueError(f"{request.repository!r} is neither a path nor a repository: {error}")
    if is_absent:
        return MissingFileError(
            f"{request} is not on the hub, and there is no such file or folder. If it is private, set "
            f"HF_TOKEN. {_LOCALLY}"
        )
    return DownloadError(
        f"{request} cannot be downloaded and is not in the cache, and there is no such file or folder. "
        f"{_LOCALLY} The cause: {error}"
    )
