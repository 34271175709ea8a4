"""The transformers drop-in against the tokenizer that it wraps."""

from functools import partial

import numpy as np
import pytest

from benches import inputs
from benches.race import Contender, Work
from benches.settings import OPTIONS

DOCUMENTS, MAX_LENGTH, SENTENCES_A_ROUND = 1000, 512, 1000
NAMES = inputs.tokenizer_names("bert", "gpt2", "t5")
FORMS = {
    "arrays": {"padding": "max_length", "return_tensors": "np"},
    "lists": {"padding": "max_length"},
    "ragged": {},
}

pytestmark = pytest.mark.usefixtures("transformers_and_trl")


def original(name):
    import transformers

    if name in inputs.ON_HUB:
        tok = transformers.AutoTokenizer.from_pretrained(inputs.ON_HUB[name])
    elif (path := inputs.vocabulary(name).json) is None:
        pytest.skip("transformers needs a tokenizer.json")
    else:
        tok = transformers.TokenizersBackend(tokenizer_file=str(path))
    tok.pad_token = tok.pad_token or tok.convert_ids_to_tokens(0)
    return tok


def contenders(name, call):
    from jittok.compat.transformers import wrap

    return {
        "jittok": Contender(lambda: wrap(original(name)), call, dict),
        "transformers": Contender(partial(original, name), call, dict),
    }


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", NAMES)
def bench_transformers_batch(race, name, corpus, form):
    """Each round has newly loaded tokenizers, so no cache knows the documents."""
    documents = inputs.corpus(corpus)[:DOCUMENTS]

    def call(tok, texts):
        return tok(texts, truncation=True, max_length=MAX_LENGTH, **FORMS[form])

    expected = dict(call(original(name), inputs.as_strings(documents)))
    is_equal = np.array_equal if form == "arrays" else list.__eq__
    work = Work(
        lambda: [inputs.as_strings(documents)],
        lambda found: (
            list(found) == list(expected) and all(is_equal(found[key], expected[key]) for key in found)
        ),
        sum(map(len, documents)),
        int(sum(map(sum, expected["attention_mask"]))),
    )
    race.run(contenders(name, call), work)


@pytest.mark.parametrize("name", NAMES)
def bench_transformers_sentence(race, name):
    sentences = inputs.corpus("sentences")[: SENTENCES_A_ROUND * (OPTIONS.rounds + 1)]
    reference = original(name)
    expected = [dict(reference(sentence.decode())) for sentence in sentences]
    race.serve(contenders(name, lambda tok, text: tok(text)), sentences, expected, bytes.decode)
