"""Documents cut to a budget, against semchunk and semantic-text-splitter on each of their back ends."""

import re
from functools import partial
from importlib import import_module

import pytest

from benches import inputs
from benches.libraries import LIBRARIES, loader
from benches.race import Contender, Work
from benches.reference import ask
from benches.settings import OPTIONS, capped

CHECKED_CHUNKS = 300
USUAL = ("text-splitter", "semchunk+tiktoken")
"""The back ends that the peers take without a callback."""
COUNTERS = {
    "gigatoken": lambda tok, text: len(tok.encode(text)),
    "nanotoken": lambda tok, text: len(tok.encode(text, False)),
    "tiktoken": lambda tok, text: len(tok.encode_ordinary(text)),
}
TIKTOKEN_MODELS = {"gpt2": "text-davinci-001", "o200k": "gpt-4o"}
"""The vocabularies that semantic-text-splitter has built in."""


def _counter(library, vocabulary):
    return partial(COUNTERS[library], loader(library, vocabulary)())


def _semchunk(library, vocabulary, budget):
    semchunk = import_module("semchunk.semchunk")
    semchunk._memoized_token_counters.clear()  # It would keep every round's tokenizer alive.
    return semchunk.chunkerify(_counter(library, vocabulary), budget)


def _peers(name, budget):
    """For each peer, what makes its function from a text to a list of strings."""
    vocabulary, splitter = inputs.vocabulary(name), import_module("semantic_text_splitter").TextSplitter
    peers = {
        "text-splitter": lambda: splitter.from_huggingface_tokenizer_file(vocabulary.json, budget).chunks
    }
    if name in TIKTOKEN_MODELS:
        peers["text-splitter"] = lambda: splitter.from_tiktoken_model(TIKTOKEN_MODELS[name], budget).chunks
    for library in COUNTERS:
        if vocabulary.kind in LIBRARIES[library].kinds:
            peers[f"semchunk+{library}"] = partial(_semchunk, library, vocabulary, budget)
            if library != "tiktoken":
                peers[f"text-splitter+{library}"] = lambda library=library: (
                    splitter.from_callback(_counter(library, vocabulary), budget).chunks
                )
    wanted = OPTIONS.peers or peers
    return {key: load for key, load in peers.items() if key in wanted or key.split("+")[0] in wanted}


def _work(vocabulary, documents, budget):
    def printed(texts):
        return re.sub(r"\s+", "", "".join(texts))

    expected = printed(inputs.as_strings(documents))

    def is_exact(rows):
        """Nothing but whitespace is lost, and an even sample of the chunks fits, by the reference."""
        chunks = [chunk for row in rows for chunk in row]
        some = chunks[:: len(chunks) // CHECKED_CHUNKS + 1]
        return printed(chunks) == expected and max(map(len, ask(vocabulary, "encode", some))) <= budget

    return Work(lambda: [inputs.as_strings(documents)], is_exact, sum(map(len, documents)))


@pytest.mark.parametrize("back_ends", ["usual", "fastest"])
@pytest.mark.parametrize("budget", [128, 512])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "cjk"))
@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2", "o200k", "bert"))
def bench_chunks(race, name, corpus, budget, back_ends):
    vocabulary = inputs.vocabulary(name)
    if vocabulary.kind in ("rwkv", "sentencepiece"):
        pytest.skip("the peers are set up for a tokenizer.json or a rank file")
    documents = [document for document in inputs.corpus(corpus) if document.strip()]
    field = {
        key: Contender(load, lambda split, texts: list(map(split, texts)))
        for key, load in _peers(name, budget).items()
        if back_ends == "fastest" or key in USUAL
    }
    field["jittok"] = Contender(
        loader("jittok", vocabulary),
        lambda tok, texts: [tok.chunk(text, budget, add_special_tokens=False) for text in texts],
        lambda rows: [[chunk.text for chunk in row] for row in rows],
    )
    work, probe = (_work(vocabulary, inputs.head(documents, capped(size)), budget) for size in (10, 1))
    race.run(field, work, probe=probe)
