"""Learning 32,000 tokens of WordPiece and SentencePiece BPE, and how well they compress held-out text."""

import io
from importlib import import_module

import pytest

import jittok
from benches import inputs, old_tokenizers
from benches.race import Contender, Work
from benches.settings import THREADS

TOKENS, TOLERANCE = 32_000, 0.02
MEGABYTES = {"prose": 30, "cjk": 4}
"""Other corpora give up to 100."""


def _jittok(model, size):
    return Contender(
        lambda: jittok,
        lambda module, texts: module.train(
            texts, vocab_size=size, model=model, threads=THREADS, progress=False
        ),
        lambda tok: (tok.vocab_size, tok.encode),
    )


def _wordpiece(size):
    def train(module, texts):
        tok = module.Tokenizer(module.models.WordPiece())
        tok.pre_tokenizer = module.pre_tokenizers.BertPreTokenizer()
        options = {"vocab_size": size, "special_tokens": ["[UNK]"], "show_progress": False}
        tok.train_from_iterator(texts, module.trainers.WordPieceTrainer(**options))
        return tok

    return Contender(old_tokenizers._module, train, lambda tok: (tok.get_vocab_size(), tok.encode))


def _sentencepiece(size):
    """Its options come closest to jittok's pipeline: nothing is normalized, and only spaces cut."""

    def train(module, texts):
        file = io.BytesIO()
        module.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=file,
            vocab_size=size,
            model_type="bpe",
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            split_by_unicode_script=False,
            split_by_number=False,
            max_sentence_length=1 << 30,
            num_threads=THREADS,
            minloglevel=2,
        )
        return module.SentencePieceProcessor(model_proto=file.getvalue())

    return Contender(lambda: import_module("sentencepiece"), train, lambda tok: (len(tok), tok.encode))


@pytest.mark.parametrize("threads", [pytest.param(n, marks=pytest.mark.threads(n)) for n in (1, 2)])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "multilingual", "cjk"))
@pytest.mark.parametrize("model", ["wordpiece", "sentencepiece_bpe"])
def bench_training_merges(race, model, corpus, threads):
    """jittok may spend 2% more tokens on held-out text than the peer."""
    documents, held_out = inputs.training_split(corpus, MEGABYTES.get(corpus, 100))
    held_out = inputs.as_strings(held_out)
    byte_count = sum(map(len, documents))
    characters = len(set().union(*inputs.as_strings(documents)))
    size = min(TOKENS, 300 + 2 * characters + byte_count // 100)
    peer, make = (
        (old_tokenizers.NAME, _wordpiece) if model == "wordpiece" else ("sentencepiece", _sentencepiece)
    )
    field = {"jittok": _jittok(model, size), peer: make(size)}
    token_counts = {}

    def has_the_size(result):
        name, (vocab_size, encode) = result
        if name not in token_counts:
            token_counts[name] = sum(len(encode(text)) for text in held_out)
        return vocab_size == size

    def named(name):
        return field[name]._replace(read=lambda result: (name, field[name].read(result)))

    work = Work(lambda: [inputs.as_strings(documents)], has_the_size, byte_count)
    rows = race.run({name: named(name) for name in field}, work)
    rows[0].notes.append("held-out tokens: " + ", ".join(f"{key} {n:,}" for key, n in token_counts.items()))
    race.record(rows)
    assert token_counts["jittok"] <= (1 + TOLERANCE) * min(token_counts.values())
