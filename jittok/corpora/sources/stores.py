"""Reach a URL through fsspec, and open it."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO, RawIOBase
from typing import IO, Any

from jittok.corpora.sources.blocks import DamageError, decompressed, read_blocks
from jittok.corpora.sources.failures import naming_failures
from jittok.corpora.sources.names import is_http, split_caches
from jittok.errors import StorageError
from jittok.terminal import terminal_text

_HTTP_PATIENCE_SECONDS = 300
_RANGE_BYTES = 1 << 18
_COMPRESSION_BY_CODING = {"gzip": "gzip", "x-gzip": "gzip", "zstd": "zstd"}


class DecodedResponse(BufferedReader):
    """A body whose Content-Encoding is undone. A `.gz` that was sent so is unpacked already."""


def file_system(url: str) -> tuple[Any, str]:
    from fsspec.config import conf
    from fsspec.core import url_to_fs

    options = {}
    with naming_failures(url):
        if is_http(last := url.rpartition("::")[2]):
            from aiohttp import ClientTimeout  # Its default gives a whole download five minutes.

            protocol = last.partition(":")[0]
            patience = ClientTimeout(sock_connect=_HTTP_PATIENCE_SECONDS, sock_read=_HTTP_PATIENCE_SECONDS)
            # aiohttp reads http_proxy, https_proxy and no_proxy only with trust_env.
            client = {
                "timeout": patience,
                "trust_env": True,
                **conf.get(protocol, {}).get("client_kwargs", {}),
            }
            if last != url:  # A cache must hold the file's own bytes.
                client["headers"] = {**client.get("headers", {}), "Accept-Encoding": "identity"}
            options[protocol] = {"client_kwargs": client}
        system, path = url_to_fs(url, **options)
    return system, path


def open_url(url: str, size: int) -> IO[bytes]:
    caches, target = split_caches(url)
    # fsspec knows no size for a body with a Content-Encoding, which a cache would not keep track of.
    if is_http(target) and not (caches and size):
        return _download(target)
    system, path = file_system(target)
    if "memory" in system.protocol:  # It gives every reader the same object, and so one position.
        return BytesIO(system.open(path, "rb").getvalue())
    if caches and "local" not in system.protocol:
        system, path = file_system(url)
    stream: IO[bytes] = system.open(path, "rb")
    return stream


def open_in_ranges(url: str, size: int) -> IO[bytes] | None:
    """For reading here and there in a large file. None if its server does not give ranges."""
    system, path = file_system(url)
    stream: IO[bytes] = system.open(path, "rb", block_size=_RANGE_BYTES)
    try:
        stream.seek(size - 1)
        stream.read(1)
        stream.seek(0)
    except ValueError:
        stream.close()
        return None
    return stream


def _download(url: str) -> IO[bytes]:
    """aiohttp would undo gzip itself, but does not notice that it is cut off."""
    system, path = file_system(url)
    headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "gzip"}
    request = {"block_size": 0, "size": 1, "headers": headers}  # Any size saves asking for it.
    response = system.open(path, "rb", auto_decompress=False, **request)
    codings = response.r.headers.get("Content-Encoding", "").lower().replace(",", " ").split()
    if {"deflate", "br"}.intersection(codings):
        response.close()
        response = system.open(path, "rb", **request)
    elif compressions := [_COMPRESSION_BY_CODING[name] for name in codings if name in _COMPRESSION_BY_CODING]:
        return DecodedResponse(_Unpacking(response, url, compressions))
    stream: IO[bytes] = response
    return stream


class _Unpacking(RawIOBase):
    def __init__(self, response: IO[bytes], url: str, compressions: list[str]) -> None:
        self._response, self._url, self._rest = response, url, memoryview(b"")
        self._blocks: Iterator[bytes] = read_blocks(response, url, None, int)
        for compression in reversed(compressions):
            self._blocks = filter(None, decompressed(self._blocks, compression))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            rest = self._rest or memoryview(next(self._blocks, b""))
        except DamageError as error:
            raise StorageError(
                f"{terminal_text(self._url)} does not fit its Content-Encoding: {error}."
            ) from None
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count

    def close(self) -> None:
        self._response.close()
        super().close()
