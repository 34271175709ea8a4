"""Pickles of conversations, data sets and audits open: those of each release that has them, and today's."""

import lzma
import pickle
from pathlib import Path

import pytest

import jittok
from jittok.errors import ChatError
from tests.releases.record import CHATS, OTHER_IDS, TESTS, record_pickles, training_objects
from tests.shards.chats import TEMPLATE, expected, stored
from tests.support.vocabularies import reference

HERE = Path(__file__).parent
RELEASES = sorted(path.parents[1].name for path in HERE.glob("*/pickles/windows.pickle.xz"))


@pytest.fixture(scope="module", params=[*RELEASES, "today"])
def folder(request, tmp_path_factory):
    if request.param in RELEASES:
        return HERE / request.param / "pickles"
    record_pickles(made := tmp_path_factory.mktemp("pickles"), training_objects)
    return made


@pytest.fixture
def opened(folder, monkeypatch):
    monkeypatch.chdir(TESTS)
    return lambda name: pickle.loads(lzma.decompress((folder / f"{name}.pickle.xz").read_bytes()))


def rows(data):
    return [{key: array.tolist() for key, array in row.items()} for row in data]


def test_none_holds_a_path_of_this_checkout(folder):
    assert [
        path.name for path in folder.iterdir() if bytes(TESTS.parent) in lzma.decompress(path.read_bytes())
    ] == []


def test_a_masked_batch(opened):
    batch = opened("masked_batch")
    assert stored(batch) == [expected({"messages": messages}) for messages in CHATS]


def test_a_tokenizer_with_a_template(opened):
    tok = opened("tokenizer_with_template")
    assert tok.chat_template == TEMPLATE
    text = reference("embedded").decode(expected({"messages": CHATS[0]})[0])
    assert tok.render_chat(CHATS[0]) == tok.decode(tok.encode_chat(CHATS[0])) == text


def test_a_chat_error(opened):
    error = opened("chat_error")
    assert (type(error), str(error)) == (ChatError, "Conversation 2, message 1: It has no role.")


def test_data_sets_give_what_new_ones_give(opened):
    made = {
        "windows": jittok.windows("shards/version_1/raw", 3, stride=2, seed=7, weights=[1]),
        "packed": jittok.packed("shards/version_2/chat", 256, seed=7),
        "packed_batch": jittok.packed(opened("masked_batch"), 256),
    }
    for name, data in made.items():
        assert rows(opened(name)) == rows(data) != [], name


def test_views_draw_what_new_ones_draw(opened, gpt2):
    tok = opened("tokenizer_with_template")
    views = {
        "audit": gpt2.audit(),
        "shown_chat": tok.show(CHATS[0]),
        "shown_ids": tok.show(OTHER_IDS),
        "explained_ids": tok.explain(OTHER_IDS),
    }
    for name, view in views.items():
        assert (opened(name).text(), opened(name).html()) == (view.text(), view.html()), name
    assert list(opened("audit")) == list(views["audit"])
