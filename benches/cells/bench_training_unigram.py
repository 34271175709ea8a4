"""Learning a Unigram model of 32,000 tokens, and how well it compresses held-out text."""

import io
from importlib import import_module

import pytest

import jittok
from benches import inputs, old_tokenizers
from benches.race import Contender, Work
from benches.settings import OPTIONS, THREADS

TOKENS, TOLERANCE = 32_000, 0.02


def _sentencepiece(module, lines, size):
    """It learns from every line as it is, and keeps every character."""
    model = io.BytesIO()
    module.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="unigram",
        vocab_size=size,
        byte_fallback=True,
        character_coverage=1.0,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 30,
        num_threads=THREADS,
        minloglevel=2,
    )
    return module.SentencePieceProcessor(model_proto=model.getvalue())


def _old_tokenizers(module, lines, size):
    """It has no tokens for bytes, and learns as many as the others do."""
    tok = module.Tokenizer(module.models.Unigram())
    tok.pre_tokenizer = module.pre_tokenizers.Metaspace()
    options = {"unk_token": "<unk>", "special_tokens": ["<unk>"], "show_progress": False}
    tok.train_from_iterator(lines, module.trainers.UnigramTrainer(vocab_size=size - 256, **options))
    return tok


def _jittok(module, lines, size):
    return module.train(lines, vocab_size=size, model="unigram", threads=THREADS, progress=False)


LIBRARIES = {
    "jittok": (lambda: jittok, _jittok),
    "sentencepiece": (lambda: import_module("sentencepiece"), _sentencepiece),
    old_tokenizers.NAME: (old_tokenizers._module, _old_tokenizers),
}


def _lines(documents):
    """sentencepiece is made for one sentence a line, so that is what every trainer gets."""
    return [line for text in inputs.as_strings(documents) for line in text.split("\n") if line]


def _run(race, corpus, megabytes, peers):
    """Ours counts if held-out text takes at most 2% more tokens than a peer's."""
    documents, held_out = inputs.training_split(corpus, megabytes)
    byte_count = sum(map(len, documents))
    alphabet = set(b"".join(documents).decode())
    size = min(TOKENS, 300 + len(alphabet) + byte_count // 50)
    # New characters cost jittok a token for each byte, and a peer one unknown token for a whole run.
    held_out = [line for line in _lines(held_out) if alphabet.issuperset(line)]
    token_counts = {}

    def contender(name):
        load, train = LIBRARIES[name]
        return Contender(load, lambda module, lines: train(module, lines, size), lambda tok: (name, tok))

    def has_the_size(named):
        name, tok = named
        token_counts[name] = sum(len(tok.encode(line)) for line in held_out)
        return name != "jittok" or tok.vocab_size == size

    work = Work(lambda: [_lines(documents)], has_the_size, byte_count)
    rows = race.run({name: contender(name) for name in ["jittok", *peers]}, work)
    rows[0].notes.append("held-out tokens: " + ", ".join(f"{key} {n:,}" for key, n in token_counts.items()))
    race.record(rows)
    assert token_counts["jittok"] <= (1 + TOLERANCE) * min(token_counts.values()), token_counts


@pytest.mark.threads(2)
@pytest.mark.parametrize("peer", ["sentencepiece", "tokenizers"])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose", "multilingual"))
def bench_training_unigram(race, corpus, peer):
    """Each peer has a cell of its own, since tokenizers takes minutes."""
    if OPTIONS.peers and peer not in OPTIONS.peers:
        pytest.skip("its peer was not asked for")
    _run(race, corpus, 30, [name for name in LIBRARIES if name.split()[0] == peer])


@pytest.mark.threads(2)
@pytest.mark.parametrize("megabytes", [3, 12])
@pytest.mark.parametrize("corpus", inputs.corpus_names("cjk"))
def bench_training_unigram_growth(race, corpus, megabytes):
    """Words as long as paragraphs. Four times the text should go at no lower a speed."""
    _run(race, corpus, megabytes, [])
