"""A name in `allowed_special` that is no special token gets a warning, from every method that takes it."""

import inspect
import warnings
from pathlib import Path

import pytest

import jittok
from jittok.compat import tiktoken
from tests.support.vocabularies import reference

TEXT, TYPO = "<|endoftext|>", "<|endoftxt|>"
METHODS = [
    name
    for name, method in inspect.getmembers(jittok.Tokenizer, inspect.isfunction)
    if "allowed_special" in inspect.signature(method).parameters
]


@pytest.mark.parametrize("name", METHODS)
def test_each_method_warns_at_the_callers_line(name, gpt2, tmp_path):
    (path := tmp_path / "a.txt").write_text(TEXT)
    messages = [{"role": "user", "content": TEXT}]
    values = {"text": TEXT, "texts": [TEXT], "paths": path, "messages": messages, "conversations": [messages]}
    values |= {"data": b"a", "offsets": [0, 1], "source": [TEXT], "max_tokens": 50, "n": 2}
    tok = jittok.load(Path(__file__).parents[1] / "fixtures/unigram.jittok") if name == "nbest" else gpt2
    method = getattr(tok.with_chat_template("{{ messages[0].content }}") if "chat" in name else tok, name)
    parameters = inspect.signature(method).parameters.values()
    arguments = [
        values.get(each.name, TEXT)
        for each in parameters
        if each.default is each.empty and each.kind != each.VAR_KEYWORD
    ]

    def call():
        result = method(*arguments, allowed_special={TYPO})
        return list(result) if inspect.isgenerator(result) else result

    with pytest.warns(UserWarning, match="endoftxt") as caught:
        call()
    assert caught[0].filename == __file__


def test_the_ids_are_those_of_plain_text(gpt2):
    with pytest.warns(UserWarning, match="endoftxt"):
        assert gpt2.encode(TEXT, allowed_special={TYPO}) == reference("embedded").encode(TEXT)


def test_known_names_and_the_tiktoken_drop_in_are_silent(gpt2):
    encoding = tiktoken.get_encoding("gpt2")
    with warnings.catch_warnings(action="error"):
        assert gpt2.encode(TEXT, allowed_special=[TEXT, TEXT]) == [50256]
        assert encoding.encode(TEXT, allowed_special={TEXT, TYPO}) == [50256]
        assert encoding.encode_to_numpy(TEXT, allowed_special={TEXT, TYPO}).tolist() == [50256]
        assert encoding.encode_batch([TEXT], allowed_special={TEXT, TYPO}) == [[50256]]
