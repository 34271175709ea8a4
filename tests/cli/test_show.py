"""`jittok show`."""

import json

import pytest


def test_text_file_and_pipe_agree(run, tmp_path):
    (tmp_path / "a.txt").write_text("Hello world", encoding="utf-8-sig")
    expected = "gpt2: 2 tokens, 11 characters\nHello│·world\n".encode()
    assert run("show", "--text", "Hello world").out == expected
    assert run("show", "a.txt").out == run("show", stdin=b"Hello world").out == expected


def test_a_terminal_gets_colours_and_none_of_the_texts_escapes(run, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    out = run("show", "--text", "\x1b", terminal=True).out
    assert out.endswith(b"\n\x1b[38;5;16;48;5;153m\\x1b\x1b[0m\n")
    monkeypatch.setenv("NO_COLOR", "1")
    assert b"\x1b" not in run("show", "--text", "\x1b", terminal=True).out


def test_other_forms(run):
    assert json.loads(run("show", "--text", "!", "--json").out) == [
        {"id": 0, "token": "!", "bytes": "21", "start": 0, "end": 1}
    ]
    assert b"[Hello]" in run("show", "--text", "Hello", "--explain").out
    assert run("show", "--text", "Hello", "--explain", "--html").out.startswith(b"<!doctype html>")
    assert b"1 token," in run("show", "--text", "<|endoftext|>", "--allowed-special", "all").out
    assert b"Cut short" in run("show", "--text", "a b", "--limit", 1, "--html").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [(["Hello"], 1, "give --text"), ([], 1, "not UTF-8 at byte 1"), (["a", "--text", "b"], 2, "not both")],
)
def test_refusals(refusal, arguments, status, message):
    assert message in refusal("show", *arguments, status=status, stdin=b"a\xff")
