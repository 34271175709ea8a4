"""`train(model=...)`: each family's own pipeline."""

import json
import pickle

import pytest
import regex
from tokenizers import pre_tokenizers

import jittok
from jittok.cli import main
from tests.support.references import TokenizersReference
from tests.training.oracle import SAMPLE, naive_character_tokens
from tests.training.saved import AWKWARD, assert_tokenizers_agrees, spellings

FAMILIES = ["unigram", "wordpiece", "sentencepiece_bpe"]
WITH_BYTES = ["unigram", "sentencepiece_bpe"]
SHORT = [text[:120] for text in SAMPLE]


def train(texts, model, vocab_size, **options):
    return jittok.train(texts, model=model, vocab_size=vocab_size, **options)


def test_wordpiece_equals_the_oracle():
    words = [word for text in SHORT for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)]
    alphabet, made = naive_character_tokens([word for word in words if len(word) <= 100], 80, "##")
    alphabet = {*alphabet, *(token[-1] for token in alphabet)}
    tokens = spellings(train([*SHORT, "q" * 101], "wordpiece", 1 + len(alphabet) + 80))
    assert (tokens[0], set(tokens[1:-80]), tokens[-80:]) == ("[UNK]", alphabet, made)


def test_sentencepiece_bpe_equals_the_oracle():
    words = [word for text in SHORT for word in regex.findall(" ?[^ ]+| +(?![^ ])", " " + text)]
    alphabet, made = naive_character_tokens([word.replace(" ", "▁") for word in words], 80)
    expected = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *alphabet, *made]
    assert spellings(train(SHORT, "sentencepiece_bpe", len(expected))) == expected


@pytest.mark.parametrize("model", FAMILIES)
def test_tokenizers_agrees_and_every_store_keeps_it(model, tmp_path):
    tok = train([*SAMPLE[::2], *AWKWARD], model, 2500, special_tokens=["<s>", "</s>", "<pad>"])
    assert (tok.vocab_size, tok.unk_id, tok.bos_id, tok.eos_id, tok.pad_id) == (2500, 0, 1, 2, 3)
    assert_tokenizers_agrees(tok, tmp_path)
    tok.save(tmp_path / "x.jittok")
    tok.save_pretrained(tmp_path / "folder")
    expected = TokenizersReference(tmp_path / "tokenizer.json").encode(SAMPLE[1])
    for copy in (
        jittok.load(tmp_path / "x.jittok"),
        jittok.load(tmp_path / "folder"),
        pickle.loads(pickle.dumps(tok)),
    ):
        assert (copy.encode(SAMPLE[1]), copy.eos_id) == (expected, 2)


@pytest.mark.parametrize("model", FAMILIES)
def test_threads_and_order_do_not_matter(model, tmp_path):
    train(SAMPLE, model, 3000, threads=1).save(tmp_path / "a.json")
    train(iter(SAMPLE[::-1]), model, 3000, threads=3).save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


@pytest.mark.parametrize("model", WITH_BYTES)
@pytest.mark.parametrize("texts", [["the cat sat on the mat"], ["<0x41> <0x4a> <0x41>,<0x4a>;"] * 9, []])
@pytest.mark.filterwarnings("ignore:The text has no more")
def test_any_text_decodes_to_itself(model, texts):
    tok = train(texts, model, 400, special_tokens=["<s>"])
    for text in [*AWKWARD, *SHORT]:
        ids = tok.encode(text)
        assert tok.decode(ids) == text.replace("▁", " ")
        assert not {0, 1}.intersection(ids)


def test_berts_tokens_give_its_template_and_roles():
    tok = train(["a b"], "wordpiece", 7, special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    assert (tok.pad_id, tok.unk_id, tok.cls_id, tok.sep_id, tok.mask_id) == (0, 1, 2, 3, 4)
    assert tok.encode("a c b") == [2, 5, 1, 6, 3]


@pytest.mark.parametrize("model", FAMILIES)
@pytest.mark.parametrize("texts", [[], [""], ["ab ab"]])
def test_too_little_text_warns(model, texts):
    with pytest.warns(UserWarning, match="fills only .* of the 500 tokens") as caught:
        assert train(texts, model, 500).vocab_size < 500
    assert caught[0].filename == __file__


def test_a_size_below_the_alphabet_is_an_error_without_byte_fallback():
    with pytest.raises(
        ValueError, match=r"vocab_size is 5, and the alphabet alone needs 6 ids.*Ask for more"
    ):
        train(["abc"], "wordpiece", 5)


@pytest.mark.parametrize("model", WITH_BYTES)
def test_with_byte_fallback_the_rarest_characters_give_way(model):
    with pytest.warns(UserWarning, match="the alphabet alone needs 262 ids") as caught:
        tok = train(["éééèèêëëëë"], model, 260)
    assert caught[0].filename == __file__
    assert set(spellings(tok)[257:]) == {"▁", "é", "ë"}
    assert tok.decode(tok.encode("è ë")) == "è ë"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "Unigram"}, "model must be one of 'bpe', 'unigram', .* not 'Unigram'"),
        ({"model": 3}, "model must be a str"),
        ({"model": "unigram", "pattern": "gpt2"}, "pattern is for model='bpe', and 'unigram'"),
        ({"model": "unigram", "vocab_size": 100}, r"from 258 \(the 256 bytes"),
        ({"model": "wordpiece", "special_tokens": [""]}, "is empty"),
        ({"model": "sentencepiece_bpe", "special_tokens": ["<0x41>"]}, "spells a space or a byte"),
    ],
)
def test_bad_choices_are_named(options, message):
    with pytest.raises(jittok.JittokError, match=message):
        jittok.train(["a b"], **{"vocab_size": 300} | options)


@pytest.mark.parametrize("choice", [*({"model": model} for model in FAMILIES), {"like": "gpt2"}], ids=str)
def test_the_command_takes_the_same_choices(choice, tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in SAMPLE))
    flags = [f"--{name}={value}" for name, value in choice.items()]
    assert not main(
        ["train", str(tmp_path / "a.jsonl"), "-o", str(tmp_path / "a.json"), "--vocab-size=3000", *flags]
    )
    jittok.train(SAMPLE, vocab_size=3000, **choice).save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


@pytest.mark.parametrize("choice", ["--model=unigram", "--model=sentencepiece_bpe", "--like=like.json"])
def test_the_command_refuses_a_format_before_it_reads(choice, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    train(["a"], "wordpiece", 2).save("like.json")
    assert main(["train", "absent.txt", "-o", "a.tiktoken", "--vocab-size=3000", choice])
    assert "a rank file cannot express" in capfd.readouterr().err
    assert not (tmp_path / "a.tiktoken").exists()


@pytest.mark.parametrize("name", ["▁", "<0x41>"])
@pytest.mark.parametrize("model", WITH_BYTES)
def test_like_refuses_a_special_token_that_plain_text_needs(model, name):
    with pytest.raises(ValueError, match="spells a space or a byte"):
        jittok.train(["a"], vocab_size=300, like=train([], model, 258), special_tokens=[name])
