"""Whole corpora from `list[str]` to ids, first pass and second: the headline cells."""

import re

import pytest

from benches import inputs
from benches.libraries import contenders
from benches.race import Work
from benches.reference import Judge
from benches.settings import OPTIONS

PROBE_BYTES = 2_000_000
EVERY_CORPUS = ("prose", "code", "multilingual", "cjk")
TABLE = [  # tokenizers, corpora, thread counts
    (("gpt2", "llama3", "o200k", "qwen3"), EVERY_CORPUS, (1, 2)),
    (("deepseek",), ("prose",), (1, 2)),
    (("llama3",), ("headers", "sentences"), (1, 2)),
    (("bert", "mistral", "t5"), ("prose",), (1,)),
    (("rwkv",), ("prose", "cjk"), (1,)),
]
CELLS = {
    f"{name}-{corpus}-{threads}t": pytest.param(name, corpus, marks=pytest.mark.threads(threads))
    for names, corpora, thread_counts in TABLE
    for name in inputs.tokenizer_names(*names)
    for corpus in inputs.corpus_names(*corpora)
    for threads in OPTIONS.threads or thread_counts
    if threads in thread_counts or threads > 2
}


def batch_work(vocabulary, documents, tok, call):
    batch = call(tok, documents)
    judge = Judge(vocabulary, documents, list(batch))
    return Work(lambda: [inputs.as_strings(documents)], judge, sum(map(len, documents)), len(batch.ids))


@pytest.mark.parametrize(("name", "corpus"), CELLS.values(), ids=CELLS)
def bench_bulk(race, name, corpus):
    vocabulary, documents = inputs.vocabulary(name), inputs.corpus(corpus)
    field = contenders(vocabulary, "batch")
    tok, call = field["jittok"].load(), field["jittok"].call
    if tok.special_tokens:
        # Libraries differ on whether a special token's name is plain text, which is not at issue here.
        special = re.compile("|".join(map(re.escape, tok.special_tokens)).encode())
        documents = [document for document in documents if not special.search(document)]
    work, probe = batch_work(vocabulary, documents, tok, call), None
    if work.byte_count > 2 * PROBE_BYTES and not OPTIONS.keep_slow:
        probe = batch_work(vocabulary, inputs.head(documents, PROBE_BYTES), tok, call)
    race.run(field, work, passes=2, probe=probe)
