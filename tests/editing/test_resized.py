"""`resized` gives what less training gives, and what the references make of a file that is cut short."""

import json

import pytest
import sentencepiece
import tokenizers
from sentencepiece import sentencepiece_model_pb2

import jittok
from tests.editing.saved import DOCUMENTS, SEEN, UNSEEN, assert_survives_saving, with_slow
from tests.support.references import TiktokenReference, read_ranks
from tests.support.vocabularies import LLAMA3_PATTERN, VOCABULARIES, reference, tokenizer

TEXTS = [text[:600] for text in SEEN + UNSEEN]
ROLES = ["bos_id", "eos_id", "pad_id", "unk_id", "cls_id", "sep_id", "mask_id"]


def spelled(tok, text):
    return [tok.id_to_token(each) for each in tok.encode(text, add_special_tokens=False)]


@pytest.mark.parametrize("model", with_slow(["bpe", "sentencepiece_bpe"], ["wordpiece"]))
def test_it_equals_training_to_that_size(model, tmp_path):
    def trained(size):
        return jittok.train(
            DOCUMENTS, vocab_size=size, model=model, special_tokens=["<a>", "<b>"], progress=False
        )

    large = trained(2400)
    for size in (1700, 2399, 2400):
        small, expected = large.resized(size), trained(size)
        assert small.get_vocab() == expected.get_vocab()
        assert small.tables.merges.tolist() == expected.tables.merges.tolist()
        assert [getattr(small, role) for role in ROLES] == [getattr(expected, role) for role in ROLES]
        assert small.encode_batch(TEXTS, allowed_special="all") == expected.encode_batch(
            TEXTS, allowed_special="all"
        )
    assert_survives_saving(large.resized(1700), tmp_path, TEXTS)


@pytest.mark.parametrize(
    "name",
    with_slow(["llama2.json"], ["FacebookAI/roberta-base", "llama3.json", "clip.json", "mistral.json"]),
)
def test_a_json_file_keeps_its_first_merges(name, tmp_path):
    tok, small = tokenizer(name), tokenizer(name).resized(6000)
    layout = json.loads(reference(name).tokenizer.to_str())
    model = layout["model"]
    ranks = {}
    for rank, pair in enumerate(model["merges"]):
        ranks.setdefault("".join(pair), rank)
    kept = small.get_vocab()
    stop = min(rank for token, rank in ranks.items() if token not in kept)
    assert all(ranks.get(token, 0) < stop for token in kept)
    model["vocab"] = {token: each for token, each in model["vocab"].items() if ranks.get(token, 0) < stop}
    model["merges"] = [pair for pair in model["merges"][:stop] if set(pair) <= model["vocab"].keys()]
    cut = tokenizers.Tokenizer.from_str(json.dumps(layout))
    cut.encode_special_tokens = True
    assert small.vocab_size == 6000
    assert [spelled(small, text) for text in TEXTS] == [
        cut.encode(t, add_special_tokens=False).tokens for t in TEXTS
    ]
    assert list(map(small.id_to_token, small.encode(""))) == list(map(tok.id_to_token, tok.encode("")))
    assert_survives_saving(small, tmp_path, TEXTS)


@pytest.mark.slow
def test_a_rank_file_keeps_its_lowest_ranks(tmp_path):
    small = tokenizer("llama3").resized(5256)
    ranks = {
        token: rank for token, rank in read_ranks(VOCABULARIES["llama3"].find_file()).items() if rank < 5000
    }
    specials = {token: each - 123_000 for token, each in reference("llama3").special_tokens.items()}
    cut = TiktokenReference(ranks, LLAMA3_PATTERN, specials)
    assert small.special_tokens == specials
    assert small.encode_batch(TEXTS, add_special_tokens=False).tolist() == list(map(cut.encode, TEXTS))
    assert_survives_saving(small, tmp_path, TEXTS)


@pytest.mark.parametrize(
    "name", with_slow(["llama2.model"], ["t5.model", "nerdstash_v2.model", "xlnet.model"])
)
def test_a_model_file_keeps_its_best_pieces(name, tmp_path):
    model = sentencepiece_model_pb2.ModelProto.FromString(VOCABULARIES[name].find_file().read_bytes())
    pieces = list(model.pieces)
    learned = [at for at, piece in enumerate(pieces) if piece.type == piece.NORMAL and len(piece.piece) > 1]
    size, dropped = (
        len(pieces) - len(learned) + 3000,
        set(sorted(learned, key=lambda at: -pieces[at].score)[3000:]),
    )
    model.ClearField("pieces")
    model.pieces.extend(piece for at, piece in enumerate(pieces) if at not in dropped)
    cut = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    small = tokenizer(name).resized(size)
    assert small.encode_batch(TEXTS, add_special_tokens=False).tolist() == cut.encode(TEXTS)
    assert_survives_saving(small, tmp_path, TEXTS, as_json=False)


@pytest.mark.slow
def test_a_trained_unigram_keeps_its_best_scored(tmp_path):
    large = jittok.train(DOCUMENTS, vocab_size=1900, model="unigram", progress=False)
    small, scores = large.resized(1700), large.tables.scores
    kept = small.get_vocab()
    assert small.tables.scores.tolist() == [
        scores[large.token_to_id(token)] for token in sorted(kept, key=kept.get)
    ]
    best_dropped = max(scores[each] for token, each in large.get_vocab().items() if token not in kept)
    assert all(
        scores[large.token_to_id(token)] >= best_dropped
        for token in kept
        if len(token) > 1 and token[0] != "<"
    )
    assert_survives_saving(small, tmp_path, TEXTS)


def test_ids_without_a_token_go_first():
    tok = tokenizer("embedded").resized(300).with_special_tokens({"<far>": 310})
    assert [tok.resized(size).special_tokens["<far>"] for size in (311, 305, 301, 300)] == [
        310,
        304,
        300,
        299,
    ]
    assert [len(tok.resized(size).get_vocab()) for size in (311, 305, 301, 300)] == [301, 301, 301, 300]


def test_the_smallest_size_is_the_alphabet():
    small = tokenizer("embedded").resized(257)
    assert (small.count("Hello é"), small.eos_id) == (8, 256)


@pytest.mark.parametrize("size", [-1, 256, 50258, 10**30])
def test_a_size_out_of_range_gets_the_range(size):
    with pytest.raises(ValueError, match=r"from 257,.* to 50,257"):
        tokenizer("embedded").resized(size)


def test_other_types_and_models_are_refused():
    with pytest.raises(TypeError, match="vocab_size must be an integer"):
        tokenizer("embedded").resized(1e3)
    with pytest.raises(ValueError, match="LongestMatch"):
        tokenizer("rwkv_world").resized(1000)
