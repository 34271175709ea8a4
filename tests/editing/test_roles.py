"""The roles that a bare file shows, and `with_roles`."""

import pickle

import numpy as np
import pytest

import jittok
from tests.support.vocabularies import reference, tokenizer

BERT = "google-bert/bert-base-uncased"
FURTHER = ("unk", "mask", "cls", "sep")


def ids_of(tok, roles=FURTHER):
    return [getattr(tok, f"{role}_id") for role in roles]


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        (BERT, ["[UNK]", "[MASK]", "[CLS]", "[SEP]"]),
        (f"{BERT}/vocab.txt", ["[UNK]", "[MASK]", "[CLS]", "[SEP]"]),
        ("FacebookAI/roberta-base", [None, "<mask>", "<s>", "</s>"]),
        ("google-t5/t5-small", ["<unk>", None, None, None]),
        ("embedded", [None] * 4),
    ],
)
def test_the_roles_of_a_bare_file(name, tokens):
    theirs = reference(name).tokenizer
    assert ids_of(tokenizer(name)) == [token and theirs.token_to_id(token) for token in tokens]
    assert tokenizer(name).model_max_length is None


@pytest.mark.parametrize("role", ["bos", "eos", "pad", *FURTHER])
def test_each_role_by_spelling_text_bytes_and_id(gpt2, role):
    assert ids_of(gpt2.with_roles(**{role: "Ġworld"}), [role]) == [995]
    for token in (" world", b" world", 995, np.int32(995)) * (role == "pad"):
        assert gpt2.with_roles(pad=token).pad_id == 995


def test_a_pad_token_pads_and_nothing_else_changes(gpt2):
    tok = gpt2.with_roles(pad="<|endoftext|>", bos=None)
    assert tok(["Hello world", "!"])["input_ids"].tolist() == [[15496, 995], [0, 50256]]
    assert ids_of(tok, ["bos", "eos", "pad"]) == [None, 50256, 50256]
    assert ids_of(gpt2, ["bos", "eos", "pad"]) == [50256, 50256, None]


def test_a_cleared_role_stays_cleared_and_the_others_stay(tmp_path):
    tok = tokenizer(BERT).with_roles(unk=None, cls=1)
    tok.save(tmp_path / "x.jittok")
    for each in (tok, jittok.load(tmp_path / "x.jittok"), pickle.loads(pickle.dumps(tok))):
        assert ids_of(each) == [None, 103, 1, 102]
    assert ids_of(tok.with_roles(mask=None, unk="[UNK]")) == [100, None, 1, 102]
    assert tok.encode("a 😀") == reference(BERT).encode("a 😀")


@pytest.mark.parametrize(
    ("token", "error", "message"),
    [
        ("<pad>", ValueError, "with_special_tokens"),
        ("", ValueError, "not a token"),
        ("\ud800", ValueError, "not a token"),
        (50257, ValueError, "50257"),
        (-1, ValueError, "-1"),
        (True, TypeError, "bool"),
        (1.0, TypeError, "float"),
        (["a"], TypeError, "list"),
    ],
)
def test_refusals(gpt2, token, error, message):
    with pytest.raises(error, match=f"pad.*{message}") as caught:
        gpt2.with_roles(pad=token)
    assert isinstance(caught.value, jittok.JittokError)
