"""Hold a trained tokenizer against what tokenizers makes of its file."""

from tests.support.references import TokenizersReference
from tests.training.oracle import SAMPLE

AWKWARD = [
    "",
    " ",
    "  two  spaces   and more    ",
    "\n\nlines\r\n\tand tabs\n",
    "<0x41> <0x4a><unk> [UNK] <s>a</s> b ##c d</w>",
    "▁literal ▁ signs▁",
    "\U0001f9ff unseen \u0f40\u0f41 \0 e\u0301 ﬁ",
    "中文" * 200,
    '(a.b) - "c" 12345 it\'s',
]


def spellings(tok):
    return [tok.id_to_token(token_id) for token_id in range(tok.vocab_size)]


def assert_tokenizers_agrees(tok, folder):
    tok.save(folder / "tokenizer.json")
    reference = TokenizersReference(folder / "tokenizer.json")
    assert reference.token_ids == list(range(tok.vocab_size))
    names = list(tok.special_tokens)[:3]
    for text in [*AWKWARD, *(text[:400] for text in SAMPLE), " a".join(names) + " b"]:
        for allowed in ((), "all"):
            ids = reference.encode(text, specials=bool(allowed))
            assert tok.encode(text, allowed_special=allowed) == ids, text
            assert tok.decode(ids, skip_special_tokens=False) == reference.decode(ids), text
