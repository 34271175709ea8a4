"""Run the command in this process, with bytes for its three streams."""

import io
import re
import sys
from types import SimpleNamespace

import pytest

from jittok.cli import main


class Stream(io.BytesIO):
    is_terminal = False

    def isatty(self):
        return self.is_terminal


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JITTOK_TRACEBACK", raising=False)

    def run(*arguments, stdin=b"", status=0, terminal=False):
        buffers = {"stdin": Stream(stdin), "stdout": Stream(), "stderr": Stream()}
        buffers["stdout"].is_terminal = terminal
        with monkeypatch.context() as patch:
            for name, buffer in buffers.items():
                patch.setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", write_through=True))
            found = main(list(map(str, arguments)))
            out, err = buffers["stdout"].getvalue(), buffers["stderr"].getvalue().decode()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refusal(run):
    """The message of a command that fails, which must be one printable line."""

    def refusal(*arguments, status=1, **options):
        message = re.sub("jittok: compiling.*\n", "", run(*arguments, status=status, **options).err)
        assert message.startswith("jittok: error: ")
        assert message.removesuffix("\n").isprintable()
        return message

    return refusal
