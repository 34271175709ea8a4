"""Learning 32,000 tokens with GPT-2's pattern, and how well they compress held-out text."""

from importlib import import_module

import pytest
import tiktoken

import jittok
from benches import inputs, old_tokenizers
from benches.race import Contender, Work
from benches.settings import OPTIONS, THREADS
from jittok.spec.byte_alphabet import CODE_POINTS
from jittok.spec.pre_tokenizers import GPT2_PATTERN

TOKENS, TOLERANCE = 32_000, 0.005
MEGABYTES = {"prose": 30, "cjk": 4}
"""What the slowest peer learns from in some seconds. Other corpora give 15."""
BYTE_OF = {chr(code_point): byte for byte, code_point in enumerate(CODE_POINTS)}


def _old_tokenizers(module, texts, size):
    tok, byte_level = module.Tokenizer(module.models.BPE()), module.pre_tokenizers.ByteLevel
    tok.pre_tokenizer = byte_level(add_prefix_space=False)
    options = {"vocab_size": size, "initial_alphabet": byte_level.alphabet(), "show_progress": False}
    tok.train_from_iterator(texts, module.trainers.BpeTrainer(**options))
    return tok


def _rustbpe(module, texts, size):
    tok = module.Tokenizer()
    tok.train_from_iterator(iter(texts), size, pattern=GPT2_PATTERN)
    return tok


def _contenders(documents, size):
    """Each result is read as ranks. gigatoken takes one buffer, which is joined off the clock."""
    separator = inputs.SEPARATOR.encode()
    joined = separator.join(documents)
    return {
        "jittok": Contender(
            lambda: jittok,
            lambda module, texts: module.train(texts, vocab_size=size, threads=THREADS, progress=False),
            lambda tok: {tok.token_bytes(rank): rank for rank in range(tok.vocab_size)},
        ),
        old_tokenizers.NAME: Contender(
            old_tokenizers._module,
            lambda module, texts: _old_tokenizers(module, texts, size),
            lambda tok: {bytes(map(BYTE_OF.get, token)): rank for token, rank in tok.get_vocab().items()},
        ),
        "gigatoken": Contender(
            lambda: import_module("gigatoken"),
            lambda module, texts: module.train_bpe(joined, size, [], separator=separator),
            lambda result: {token: rank for rank, token in result[0].items()},
        ),
        "rustbpe": Contender(
            lambda: import_module("rustbpe"),
            lambda module, texts: _rustbpe(module, texts, size),
            lambda tok: {bytes(token): rank for token, rank in tok.get_mergeable_ranks()},
        ),
    }


@pytest.mark.parametrize("threads", [pytest.param(n, marks=pytest.mark.threads(n)) for n in (1, 2)])
@pytest.mark.parametrize("peers", ["tokenizers", "fastest"])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "multilingual", "cjk"))
def bench_training(race, corpus, peers, threads):
    """A result counts if it compresses held-out text as the first peer's does."""
    documents, held_out = inputs.training_split(corpus, MEGABYTES.get(corpus, 15))
    held_out = inputs.as_strings(held_out)
    byte_count = sum(map(len, documents))
    size = min(TOKENS, 256 + byte_count // 50)
    field = _contenders(documents, size)
    names = [old_tokenizers.NAME] if peers == "tokenizers" else ["gigatoken", "rustbpe"]
    names = [name for name in names if not OPTIONS.peers or name.split()[0] in OPTIONS.peers]
    if not names:
        pytest.skip("none of its peers was asked for")
    token_counts = {}

    def compresses_alike(named_ranks):
        name, ranks = named_ranks
        encoding = tiktoken.Encoding(name, pat_str=GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={})
        token_counts[name] = count = sum(len(encoding.encode_ordinary(text)) for text in held_out)
        first = next((token_counts[peer] for peer in names if peer in token_counts), count)
        return len(ranks) == size and abs(count / first - 1) <= TOLERANCE

    def named(name):
        return field[name]._replace(read=lambda result: (name, field[name].read(result)))

    work = Work(lambda: [inputs.as_strings(documents)], compresses_alike, byte_count)
    rows = race.run({name: named(name) for name in ["jittok", *names]}, work)
    rows[0].notes.append("held-out tokens: " + ", ".join(f"{key} {n:,}" for key, n in token_counts.items()))
    race.record(rows)
