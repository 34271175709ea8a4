"""The part of check.py that runs the `jittok` command, on files and through pipes."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

Comparison = tuple[str, Sequence[object], Sequence[object]]
"""What is compared, what was found, and what the references lead one to expect."""

JITTOK = [sys.executable, "-m", "jittok"]
END_OF_TEXT = 50256
NAMES = ["B.jsonl", "a.jsonl", "a/z.jsonl", "a0.jsonl", "aZ.jsonl", "\u00e9.jsonl"]
"""In order. A backslash in place of the slash would put the third after the fifth."""
KILLED_AT_THE_THIRD_SHARD = """
import os, sys
from jittok.cli import main
sys.addaudithook(lambda event, paths: event == "os.rename" and "000002.bin" in str(paths[1]) and os._exit(9))
main(sys.argv[1:])
"""


def command_comparisons(texts: list[str], ids: list[list[int]]) -> Iterator[Comparison]:
    """`ids` are GPT-2's."""
    with TemporaryDirectory() as folder:
        corpus, shards = Path(folder, "corpus"), Path(folder, "shards")
        _write_corpus(corpus, texts)
        lines = _output("encode", corpus, "--json")
        yield "encode a folder", list(map(json.loads, lines.splitlines())), ids
        yield "decode", list(map(json.loads, _output("decode", "--json", stdin=lines).splitlines())), texts
        text = "one\r\ntwo\n\x1a\u4e2d".encode()
        yield "bytes through pipes", [_output("decode", stdin=_output("encode", stdin=text))], [text]
        yield "count", [_output("count", corpus)], [b"%d\n" % sum(map(len, ids))]
        yield "a closed pipe", _into_closed_pipe("encode", corpus), [141, b""]

        job = ["shard", corpus, "-o", shards, "--shard-tokens", "5000"]
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_SHARD, *job], check=False)
        yield "a killed job", [killed.returncode, len(list(shards.glob("*.bin")))], [9, 2]
        _output(*job)
        _output("verify", shards)
        stream = np.concatenate([np.fromfile(path, "<u2") for path in sorted(shards.glob("*.bin"))])
        yield "resumed shards", stream.tolist(), [each for own in ids for each in [*own, END_OF_TEXT]]
        yield "what is left of the job", list(shards.glob(".*")), []
        yield "unshard", _texts_of(_output("unshard", shards, "--json")), texts


def _write_corpus(corpus: Path, texts: list[str]) -> None:
    share = -(-len(texts) // len(NAMES))
    for number, name in enumerate(NAMES):
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps({"text": text}) + "\n" for text in texts[number * share :][:share])
        (corpus / name).write_text("".join(lines), encoding="ascii")


def _texts_of(lines: bytes) -> list[str]:
    return [json.loads(line)["text"] for line in lines.splitlines()]


def _output(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run([*JITTOK, *arguments], input=stdin, stdout=subprocess.PIPE, check=True).stdout


def _into_closed_pipe(*arguments: str | Path) -> list[object]:
    with subprocess.Popen([*JITTOK, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        errors = process.stderr.read()
        return [process.wait(), errors]
