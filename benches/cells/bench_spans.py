"""Ids with their spans, against the last tokenizers that has offsets."""

import pytest

from benches import inputs, old_tokenizers
from benches.libraries import loader
from benches.race import Contender, Work
from benches.settings import capped

MEGABYTES = 5
CELLS = [
    pytest.param(name, corpus, id=f"{name}-{corpus}")
    for names, corpora in [(("gpt2", "llama3", "bert"), ("prose", "multilingual")), (("t5",), ("prose",))]
    for name in inputs.tokenizer_names(*names)
    for corpus in inputs.corpus_names(*corpora)
]


def our_rows(batch):
    spans = batch.spans.tolist()
    bounds = zip(batch.offsets[:-1], batch.offsets[1:], strict=True)
    return [(batch.ids[start:end].tolist(), list(map(tuple, spans[start:end]))) for start, end in bounds]


def their_rows(encodings):
    return [(encoding.ids, encoding.offsets) for encoding in encodings]


@pytest.mark.parametrize(("name", "corpus"), CELLS)
def bench_spans(race, name, corpus):
    """The peer's time leaves out reading its offsets into Python."""
    vocabulary = inputs.vocabulary(name)
    if vocabulary.kind in ("rwkv", "sentencepiece"):
        pytest.skip("the reference needs a tokenizer.json")
    documents = inputs.head(inputs.corpus(corpus), capped(MEGABYTES))
    ours = Contender(
        loader("jittok", vocabulary),
        lambda tok, texts: tok.encode_batch(texts, add_special_tokens=False, spans="char", threads=1),
        our_rows,
    )
    theirs = Contender(
        lambda: old_tokenizers.load(vocabulary),
        lambda tok, texts: tok.encode_batch(texts, add_special_tokens=False),
        their_rows,
    )
    expected = theirs.read(theirs.call(theirs.load(), inputs.as_strings(documents)))
    work = Work(
        lambda: [inputs.as_strings(documents)],
        lambda rows: rows == expected,
        sum(map(len, documents)),
        sum(len(ids) for ids, _ in expected),
    )
    race.run({"jittok": ours, old_tokenizers.NAME: theirs}, work)
