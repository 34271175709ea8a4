"""Names, models, plugins, files and the cache folder, against tiktoken's."""

import functools
import hashlib
import http.server
import threading
from unittest import mock

import pytest
import requests
import tiktoken as original
import tiktoken.load as original_load
from tiktoken_ext import openai_public

from jittok.compat import tiktoken
from tests.compat.test_encoding import TEXTS, assert_same
from tests.support.data import data_file, hub_file
from tests.support.processes import run_python
from tests.support.small import byte_ranks
from tests.support.vocabularies import reference

RANKS = byte_ranks(b"ab")
SLOW_NAMES = ["r50k_base", "p50k_base", "cl100k_base", "o200k_base", "o200k_harmony"]


@pytest.fixture
def served(tmp_path):
    """A rank file and its address."""
    path = tmp_path / "site" / "ranks"
    tiktoken.load.dump_tiktoken_bpe(RANKS, str(path))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield path, f"http://127.0.0.1:{server.server_port}/ranks"
        server.shutdown()


@pytest.mark.parametrize(
    "name", ["p50k_edit", *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW_NAMES)]
)
def test_a_named_encoding_comes_from_tiktokens_cache(cache, name):
    with mock.patch.object(openai_public, "load_tiktoken_bpe") as loader:
        openai_public.ENCODING_CONSTRUCTORS[name]()
    url = loader.call_args.args[0]
    stem = url.rpartition("/")[2].removesuffix(".tiktoken")
    cache.mkdir()
    data = data_file(f"vocab/{stem}/{stem}.tiktoken").read_bytes()
    (cache / hashlib.sha1(url.encode()).hexdigest()).write_bytes(data)
    ours, theirs = (
        tiktoken.get_encoding(name),
        original.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]()),
    )
    assert ours is tiktoken.get_encoding(name)
    for field in ("name", "n_vocab", "_pat_str", "_special_tokens", "_mergeable_ranks"):
        assert getattr(ours, field) == getattr(theirs, field)
    assert_same((ours, theirs), "encode_batch", TEXTS, allowed_special="all")


def test_gpt2_needs_no_file_and_can_be_extended():
    base = tiktoken.encoding_for_model("gpt-2")
    assert base._mergeable_ranks == reference("r50k_base").encoding._mergeable_ranks
    specials = base._special_tokens | {"<|user|>": 50257}
    chat = tiktoken.Encoding(
        "chat", pat_str=base._pat_str, mergeable_ranks=base._mergeable_ranks, special_tokens=specials
    )
    assert chat.encode("<|user|>Hello", allowed_special="all") == [50257, 15496]
    with pytest.raises(ValueError, match=r"disallowed special token '<\|user\|>'"):
        chat.encode("<|user|>")


def test_names_and_models():
    assert tiktoken.list_encoding_names() == original.list_encoding_names()
    assert tiktoken.model.MODEL_TO_ENCODING == original.model.MODEL_TO_ENCODING
    assert tiktoken.model.MODEL_PREFIX_TO_ENCODING == original.model.MODEL_PREFIX_TO_ENCODING
    for model in [*original.model.MODEL_TO_ENCODING, *original.model.MODEL_PREFIX_TO_ENCODING, "", "other"]:
        for name in (model, model + "-x"):
            assert_same((tiktoken, original), "encoding_name_for_model", name)
    for name in ("other", None, ["gpt2"]):
        assert_same((tiktoken, original), "get_encoding", name)


def test_a_plugin_loads_without_tiktoken(tmp_path):
    (tmp_path / "tiktoken_ext").mkdir()
    (tmp_path / "tiktoken_ext" / "mine.py").write_text(
        f"ARGUMENTS = dict(name='mine', pat_str='.+', mergeable_ranks={RANKS!r}, special_tokens={{}})\n"
        "ENCODING_CONSTRUCTORS = {'mine': lambda: ARGUMENTS}"
    )
    run_python(
        f"import sys; sys.path.append({str(tmp_path)!r})\n"
        "from jittok.compat import tiktoken\n"
        "assert tiktoken.get_encoding('mine').encode('abc') == [256, 99]\n"
        "assert 'mine' in tiktoken.list_encoding_names() and 'tiktoken' not in sys.modules"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_each_library_reads_what_the_other_cached(served, order):
    (path, url), (first, second) = served, [tiktoken.load, original_load][::order]
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert first.load_tiktoken_bpe(url, digest) == RANKS
    path.unlink()
    assert second.load_tiktoken_bpe(url, digest) == RANKS


def test_bad_downloads_are_not_kept_and_a_damaged_copy_is_replaced(served, cache):
    path, url = served
    with pytest.raises(ValueError, match="SHA-256"):
        tiktoken.load.read_file_cached(url, "0" * 64)
    with pytest.raises(requests.HTTPError):
        tiktoken.load.read_file_cached(url + "-missing")
    assert not cache.exists()
    data = tiktoken.load.read_file_cached(url)
    [cached] = cache.iterdir()
    cached.write_bytes(data[:10])
    tiktoken.load.read_file_cached(url, hashlib.sha256(data).hexdigest())
    assert cached.read_bytes() == path.read_bytes()


def test_where_the_cache_is(served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    key = hashlib.sha1(served[1].encode()).hexdigest()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    monkeypatch.setenv("DATA_GYM_CACHE_DIR", "gym")
    for variable, folders in [("NONE", []), ("TIKTOKEN", ["gym"]), ("DATA_GYM", ["data-gym-cache", "gym"])]:
        monkeypatch.delenv(f"{variable}_CACHE_DIR", raising=False)
        tiktoken.load.read_file_cached(served[1])
        assert sorted(path.parent.name for path in tmp_path.rglob(key)) == folders


def test_local_files(tmp_path):
    path = tmp_path / "ranks"
    assert_same((tiktoken.load, original_load), "load_tiktoken_bpe", str(path))
    path.write_bytes(b"\xef\xbb\xbfYQ== 0\r\n\r\nYg== 1\r\n")
    assert tiktoken.load.load_tiktoken_bpe(path) == {b"a": 0, b"b": 1}
    path.write_bytes(b"YQ== 0\nYg==")
    with pytest.raises(ValueError, match="line 2"):
        tiktoken.load.load_tiktoken_bpe(str(path))


def test_gpt2s_pair_of_files():
    files = [str(hub_file("openai-community/gpt2", name)) for name in ("merges.txt", "vocab.json")]
    assert_same((tiktoken.load, original_load), "data_gym_to_mergeable_bpe_ranks", *files)
