"""Expected ids and text, from the library that defines each format. Answers are kept on disk."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from benches.inputs import Vocabulary, as_strings, cached_file
from benches.libraries import LIBRARIES, loader
from benches.settings import OPTIONS, REFERENCE_FOLDER

BY_KIND = {"ranks": "tiktoken", "rwkv": "rwkv", "sentencepiece": "sentencepiece"}
SAMPLE_BYTES = 300_000

# The reference for tokenizer.json has the same name as a peer, so it needs another process.
_TOKENIZERS_PROGRAM = """
import pickle, sys, tokenizers
job, items = pickle.load(sys.stdin.buffer)
tok = tokenizers.Tokenizer.from_file(sys.argv[1])
tok.no_padding(), tok.no_truncation()
tok.encode_special_tokens = True
answer = tok.decode if job == "decode" else lambda text: tok.encode(text, add_special_tokens=False).ids
pickle.dump([answer(item) for item in items], sys.stdout.buffer)
"""


def ask(vocabulary: Vocabulary, job: str, items: Sequence[Any]) -> list[Any]:
    """The reference's answer for each item; `job` is "encode" or "decode"."""
    question = pickle.dumps((job, items))

    def answer() -> bytes:
        if name := BY_KIND.get(vocabulary.kind):
            tokenizer, call = loader(name, vocabulary)(), getattr(LIBRARIES[name], job)
            return pickle.dumps([call(tokenizer, item) for item in items])
        command = [sys.executable, "-c", _TOKENIZERS_PROGRAM, vocabulary.json]
        environment = os.environ | {"PYTHONPATH": str(REFERENCE_FOLDER)}
        return subprocess.check_output(command, input=question, env=environment)

    key = f"{vocabulary.digest} {OPTIONS.pattern} {REFERENCE_FOLDER.name}".encode() + question
    return pickle.loads(cached_file(key, "answer.pickle", answer).read_bytes())


class Judge:
    """Says whether rows of ids are exact, without running a slow reference on the whole corpus.

    jittok's rows stand in for the reference's, which checks an even sample of them and settles
    the first document on which anyone disagrees.
    """

    def __init__(self, vocabulary: Vocabulary, documents: list[bytes], rows: Sequence[Any]) -> None:
        self.vocabulary, self.documents, self.rows = vocabulary, documents, rows
        assert len(rows) == len(documents)
        step = max(1, sum(map(len, documents)) // SAMPLE_BYTES)
        self._confirm(range(0, len(documents), step))

    def _confirm(self, indices: Sequence[int]) -> None:
        answers = ask(self.vocabulary, "encode", as_strings([self.documents[index] for index in indices]))
        for index, ids in zip(indices, answers, strict=True):
            assert np.array_equal(self.rows[index], ids), f"jittok is wrong on document {index}"

    def __call__(self, rows: Sequence[Any]) -> bool:
        if len(rows) != len(self.rows):
            return False
        for index, (theirs, ours) in enumerate(zip(rows, self.rows, strict=True)):
            if not np.array_equal(theirs, ours):
                self._confirm([index])
                return False
        return True
