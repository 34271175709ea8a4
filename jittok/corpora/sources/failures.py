"""Turn what a file system raises into an error that names the file and the cause."""

from types import TracebackType

from jittok.errors import JittokError, MissingFileError, StorageError
from jittok.terminal import terminal_text

_REFUSALS = (401, 403, 407)


class naming_failures:  # noqa: N801 (it is used like a function, and a generator would cost each small file more)
    """Each of fsspec's back ends has exceptions of its own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, Exception) and not isinstance(error, JittokError | MemoryError):
            raise _explained(self._name, error) from error


def _explained(name: str, error: Exception) -> JittokError:
    cause: BaseException = error
    if isinstance(error, FileNotFoundError) and "http" in name and error.__cause__:
        cause = error.__cause__  # fsspec calls every failure of a web server "not found".
    status = getattr(cause, "status", None)
    if status in _REFUSALS or (isinstance(cause, PermissionError) and "://" in name):
        why = f"{status} {getattr(cause, 'message', '')}".strip() if status else cause
        whose = "the proxy's credentials" if status == 407 else "your credentials, and that they may read it"
        return StorageError(terminal_text(f"Access to {name} was refused: {why}. Check {whose}."))
    if isinstance(cause, FileNotFoundError) or status in (404, 410):
        details = f": {error.__cause__}" if error.__cause__ else ""
        return MissingFileError(
            terminal_text(f"{getattr(error, 'filename', None) or name} was not found{details}.")
        )
    return StorageError(terminal_text(f"{name} cannot be read: {str(cause) or type(cause).__name__}"))
