"""Every test has a cache folder of its own and an empty registry, and may download from 127.0.0.1 alone."""

import pytest
import requests

from jittok.compat import tiktoken


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    get = requests.get

    def local_get(url, **options):
        assert url.startswith("http://127.0.0.1:"), f"{url} should have been in the cache"
        return get(url, **options)

    monkeypatch.setattr(requests, "get", local_get)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tiktoken.registry, "ENCODINGS", {})
    return tmp_path / "cache"
