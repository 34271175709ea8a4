"""An Arrow column against `list[str]`, and padded pairs against the last tokenizers that has them."""

import numpy as np
import pyarrow as pa
import pytest

from benches import inputs, old_tokenizers
from benches.libraries import contenders, loader
from benches.race import Contender, Work
from benches.reference import Judge
from benches.settings import capped

PAIR_MEGABYTES = 4
MAX_LENGTH = 128
FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


def lines_of(documents):
    return [line for document in documents for line in document.splitlines() if line.strip()]


@pytest.mark.parametrize("rows", ["documents", "lines"])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "cjk"))
@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2"))
def bench_arrow_column(race, name, corpus, rows):
    """The row's "jittok" reads the column, and its peer is jittok again on the same texts in a list."""
    vocabulary, documents = inputs.vocabulary(name), inputs.corpus(corpus)
    documents = lines_of(documents) if rows == "lines" else documents
    plain = contenders(vocabulary, "batch")["jittok"]
    batch = plain.call(plain.load(), documents)
    work = Work(
        lambda: [(pa.array(documents, pa.large_string()), inputs.as_strings(documents))],
        Judge(vocabulary, documents, list(batch)),
        sum(map(len, documents)),
        len(batch.ids),
    )
    field = {
        "jittok": plain._replace(call=lambda tok, both: plain.call(tok, both[0])),
        "list[str]": plain._replace(call=lambda tok, both: plain.call(tok, both[1])),
    }
    race.run(field, work, passes=2)


def padding_reference(vocabulary):
    tok = old_tokenizers.load(vocabulary)
    tok.enable_truncation(MAX_LENGTH)
    tok.enable_padding(pad_id=0)
    return tok


def as_arrays(encodings):
    return {key: np.array([getattr(row, field) for row in encodings]) for key, field in FIELDS.items()}


@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", inputs.tokenizer_names("bert", "gpt2", "t5"))
def bench_padded_pairs(race, name, corpus):
    """Each line is paired with the next. The peer skips offsets, and its arrays are made off the clock."""
    vocabulary = inputs.vocabulary(name)
    if vocabulary.json is None:
        pytest.skip("the reference needs a tokenizer.json")
    lines = lines_of(inputs.head(inputs.corpus(corpus), capped(PAIR_MEGABYTES)))
    lines = lines[: len(lines) // 2 * 2]

    def pairs():
        firsts, seconds = inputs.as_strings(lines[::2]), inputs.as_strings(lines[1::2])
        return [(firsts, seconds, list(zip(firsts, seconds, strict=True)))]

    ours = Contender(
        loader("jittok", vocabulary),
        lambda tok, given: tok(given[0], given[1], max_length=MAX_LENGTH, pad_id=0, threads=1),
    )
    theirs = Contender(
        lambda: padding_reference(vocabulary), lambda tok, given: tok.encode_batch_fast(given[2]), as_arrays
    )
    expected = as_arrays(theirs.call(theirs.load(), pairs()[0]))
    work = Work(
        pairs,
        lambda arrays: all(np.array_equal(arrays[key], expected[key]) for key in FIELDS),
        sum(map(len, lines)),
        int(expected["attention_mask"].sum()),
    )
    race.run({"jittok": ours, old_tokenizers.NAME: theirs}, work)
