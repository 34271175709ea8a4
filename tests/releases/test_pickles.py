"""What was pickled with a release opens, whole."""

import json
import lzma
import os
import pickle

import pytest

import jittok
from jittok.errors import UnknownIdError
from tests.releases.record import FIRST, TESTS, TEXT
from tests.support.processes import run_python
from tests.support.vocabularies import reference

UNIGRAM_IDS = json.loads((TESTS / "fixtures/unigram.ids.json").read_text())


def opened(name, release="first"):
    """A later release keeps only the pickles whose bytes differ from the first's."""
    path = FIRST.parents[1] / release / "pickles" / f"{name}.pickle.xz"
    return pickle.loads(lzma.decompress((path if path.exists() else FIRST / path.name).read_bytes()))


@pytest.fixture(params=sorted(path.parent.name for path in FIRST.parents[1].glob("*/pickles")))
def release(request):
    return request.param


@pytest.fixture(scope="module")
def small():
    return jittok.load(TESTS / "fixtures/unigram.jittok")


def test_tokenizers(release):
    expected = reference("embedded").encode(TEXT)
    assert opened("known_tokenizer", release).encode(TEXT) == opened("method", release)(TEXT) == expected
    assert opened("known_encoding", release).encode(TEXT) == expected
    assert opened("other_tokenizer", release).encode_batch(
        list(UNIGRAM_IDS), allowed_special="all"
    ).tolist() == list(UNIGRAM_IDS.values())
    assert opened("other_encoding", release).encode("abc<end>", allowed_special="all") == [256, 99, 257]


def test_a_tokenizer_with_settings():
    tok = opened("tokenizer_with_settings", "second")
    assert (tok.model_max_length, list(tok.chat_template)) == (512, ["default", "tool_use"])


@pytest.mark.parametrize("name", ["load", "train", "compare"])
def test_functions(name, release):
    assert opened(name, release) is getattr(jittok, name)


def test_a_batch(release):
    batch = opened("batch", release)
    assert batch.tolist() == [[15496, 995], [], [0]]
    assert batch.spans.tolist() == [[0, 5], [5, 11], [0, 1]]


def test_chunks(release):
    assert [(chunk.text, chunk.start, chunk.end, chunk.ids) for chunk in opened("chunks", release)] == [
        (TEXT[start:end], start, end, reference("embedded").encode(TEXT[start:end]))
        for start, end in ((0, 19), (20, 29))
    ]


@pytest.mark.skipif(os.name == "nt", reason="the pickle holds a PosixPath")
def test_shards(monkeypatch, release):
    monkeypatch.chdir(TESTS)
    texts = ["Hello world", "", "one\ntwo three 😀 four"]
    assert [row.tolist() for row in opened("shards", release)] == [
        reference("embedded").encode(text) for text in texts
    ]


def test_small_results(gpt2, release):
    assert isinstance(opened("cache_info", release), type(gpt2.cache_info()))
    assert isinstance(opened("error", release), UnknownIdError)
    assert str(opened("error", release)) == "The id 7 has no token."


def test_a_stream_decoder_goes_on_where_it_was(small, release):
    live, ids = small.decoder(), small.encode(" a cat")
    live.push(small.encode("the"))
    stored = opened("stream_decoder", release)
    assert [*map(stored.push, ids), stored.flush()] == [*map(live.push, ids), live.flush()]


def test_views_draw_what_new_ones_draw(gpt2, small, release):
    views = {
        "shown": gpt2.show(TEXT),
        "found": gpt2.search(" tokens"),
        "side_by_side": jittok.compare({"gpt2": gpt2}, TEXT),
        "frequencies": small.frequencies([TEXT]),
        "explanation": opened("other_tokenizer", release).explain(TEXT),
    }
    for name, view in views.items():
        assert (opened(name, release).text(), opened(name, release).html()) == (view.text(), view.html()), (
            name
        )


def test_measurements(release):
    tokens = len(reference("embedded").encode(TEXT))
    assert (opened("profile", release).tokens, opened("comparison", release).rows[0].tokens) == (
        tokens,
        tokens,
    )
    assert "plain copy" in opened("profile", release).text()
    assert "gpt2" in opened("comparison", release).html()


@pytest.mark.parametrize("name", ["chunks", "cache_info", "load", "profile"])
def test_a_pickle_opens_in_a_process_that_has_not_imported_jittok(name):
    program = "import lzma, pickle, sys; print(type(pickle.load(lzma.open(sys.argv[1]))).__name__)"
    assert run_python(program, FIRST / f"{name}.pickle.xz").stdout.strip() == type(opened(name)).__name__
