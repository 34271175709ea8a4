"""`Tokenizer.extend`, on both kinds of BPE."""

import base64
from collections import Counter

import pytest
import regex
import tokenizers
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

import jittok
from jittok.spec.pre_tokenizers import GPT2_PATTERN
from tests.support.agreement import assert_same_ids
from tests.support.references import TiktokenReference, TokenizersReference, read_ranks
from tests.support.vocabularies import reference, tokenizer
from tests.training.oracle import SAMPLE, naive_merges

TEXTS = [*SAMPLE, "ᚠᚢᚦ ᚠᚢᚦᚨ 𓀀𓀁 <0x41> <s> </w> <|endoftext|>\n\n" * 20]
COUNT = 300
SLOW = ["cl100k_base", "llama3", "llama3.json", "qwen3", "deepseek_v4", "clip.json", "llama2.model"]
SLOW += [
    "mistral.json",
    "EleutherAI/pythia-70m",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


def assert_extends(old, path, texts=TEXTS, count=COUNT):
    new = old.extend(texts, count=count)
    assert new.vocab_size == old.vocab_size + count
    assert new.special_tokens == old.special_tokens
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert new.count_batch(texts).sum() < old.count_batch(texts).sum()
    new.save(path)
    saved = TokenizersReference(path)
    for specials in (False, True):
        assert_same_ids(new, saved, texts, specials=specials)
    return new, saved.tokenizer


@pytest.mark.parametrize("name", ["embedded", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_published_vocabularies(name, tmp_path):
    old = tokenizer(name)
    new, saved = assert_extends(old, tmp_path / "tokenizer.json")
    assert new.decode_batch(new.encode_batch(TEXTS)) == old.decode_batch(old.encode_batch(TEXTS))
    if name != "clip.json":  # There a token without the suffix is no piece by itself.
        for token_id in range(old.vocab_size, new.vocab_size):
            assert [token.id for token in saved.model.tokenize(new.id_to_token(token_id))] == [token_id]


@pytest.mark.parametrize(
    "name", ["mistral.model", pytest.param("nerdstash_v2.model", marks=pytest.mark.slow)]
)
def test_sentencepiece_agrees(name, tmp_path):
    old = tokenizer(name)
    old.extend(TEXTS, count=COUNT).save(tmp_path / "x.jittok")
    new = jittok.load(tmp_path / "x.jittok")
    model = sentencepiece_model_pb2.ModelProto.FromString(reference(name).processor.serialized_model_proto())
    added = [new.id_to_token(token_id) for token_id in range(old.vocab_size, new.vocab_size)]
    for piece, score in zip(added, new._spec.model.scores[old.vocab_size :].tolist(), strict=True):
        model.pieces.add(piece=piece, score=score)
    assert new.encode_batch(TEXTS).tolist() == SentencePieceProcessor(
        model_proto=model.SerializeToString()
    ).encode(TEXTS)
    model.normalizer_spec.add_dummy_prefix = False
    alone = SentencePieceProcessor(model_proto=model.SerializeToString()).encode(added)
    assert alone == [[old.vocab_size + index] for index in range(COUNT)]
    assert "ᚠᚢᚦ" in "".join(added)
    assert not any(regex.search("[^▁]▁", piece) for piece in added)


@pytest.mark.slow
def test_tokens_that_were_added_to_a_sentencepiece_model_stay():
    old = tokenizer("mistral.model").with_special_tokens(["<|tool|>"])
    new = old.extend(TEXTS, count=COUNT)
    assert new.encode("<|tool|>", allowed_special="all") == [32000]
    assert new.encode("<|tool|>").count(32000) == 0
    assert new.decode([32000]) == "<|tool|>"


def test_merges_equal_the_oracle():
    texts, old = [text[:200] for text in SAMPLE], reference("embedded")
    pieces = Counter(
        tuple(old.encode(piece)) for text in texts for piece in regex.findall(GPT2_PATTERN, text)
    )
    merges = jittok.load().extend(texts, count=60)._spec.model.merges[-60:]
    assert merges.tolist() == naive_merges(pieces, 50257, 60)


def test_extending_is_training_for_longer():
    longer = jittok.train(SAMPLE, vocab_size=900)
    assert jittok.train(SAMPLE, vocab_size=400).extend(SAMPLE, count=500).get_vocab() == longer.get_vocab()


def test_ranks_keep_clear_of_a_token_that_no_merge_makes(tmp_path):
    """With "ab", tiktoken's rule would go on to the old "abc", and never reach a new "cd" inside "abcd"."""
    tokens = [*(bytes([byte]) for byte in range(256)), b"abc"]
    path = tmp_path / "x.tiktoken"
    path.write_bytes(
        b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    )
    new = jittok.load(path, pattern=GPT2_PATTERN, special_tokens={"<|end|>": 300}).extend(["abcd"], count=1)
    assert new.token_bytes(301) == b"cd"
    new.save(path)
    saved = TiktokenReference(read_ranks(path), GPT2_PATTERN, {"<|end|>": 300})
    assert_same_ids(new, saved, ["abcd abc<|end|>abc"], specials=True)


@pytest.mark.parametrize("ignore_merges", [False, True])
@pytest.mark.parametrize("affixes", [{}, {"continuing_subword_prefix": "##"}, {"end_of_word_suffix": "</w>"}])
def test_unknown_characters_become_tokens(affixes, ignore_merges, tmp_path):
    built = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="[UNK]", ignore_merges=ignore_merges))
    built.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=200, special_tokens=["[UNK]"], show_progress=False, **affixes
    )
    built.train_from_iterator(SAMPLE[:1], trainer)
    built.add_tokens(["tokenizer"])
    new, _ = assert_extends(
        jittok.load(built), tmp_path / "x.json", [*SAMPLE[:2], "ᚠᚢᚦ ### ##a [UNK] " * 50], 150
    )
    assert len(new.encode("ᚠᚢᚦ")) == 1
    assert new.encode("ᚠᚢᚦ") != new.encode("𓀀") == [0]


def test_too_little_text_says_so():
    with pytest.warns(UserWarning, match="only 0 of the 5") as caught:
        assert jittok.load().extend(["Hello world"], count=5).vocab_size == 50257
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "family"),
    [("google-bert/bert-base-uncased", "WordPiece"), ("t5.model", "SentencePiece unigram")],
)
def test_other_families_are_refused_by_name(name, family):
    with pytest.raises(jittok.JittokError, match=family):
        tokenizer(name).extend(["text"], count=1)


@pytest.mark.parametrize(("texts", "count"), [("text", 1), (["text"], -1), (["text"], 1.5), ([None], 1)])
def test_bad_arguments(texts, count):
    with pytest.raises(jittok.JittokError):
        jittok.load().extend(texts, count=count)
