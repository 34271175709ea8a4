"""A small file of each family. Each function writes one, and returns it with its reference's `encode`."""

import base64
import io
import json

import sentencepiece
import tiktoken
from tokenizers import (
    BertWordPieceTokenizer,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)

from tests.formats.samples import PATTERN, RANKS, write_json

TEXTS = [
    "the cat sat on the mat",
    "  The Café's   2024 thé\ttheme\n",
    "that hat, then the 猫 🙂",
    "ooooo mat....",
    "",
]
_SENTENCES = ["the cat sat on the mat", "then that hat met the theme", "a moth ate the other coat too"]
_LETTERS = sorted(set("".join(_SENTENCES)) - {" "})


def _saved(folder, built):
    path = write_json(folder, json.loads(built.to_str()))
    loaded = Tokenizer.from_file(str(path))
    return path, lambda text: loaded.encode(text).ids


def _numbered(tokens):
    return {token: token_id for token_id, token in enumerate(tokens)}


def vocab_txt(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "##at", "##me", ",", "猫", *_LETTERS]
    path = folder / "vocab.txt"
    path.write_bytes("".join(f"{token}\n" for token in tokens + [f"##{c}" for c in _LETTERS]).encode())
    loaded = BertWordPieceTokenizer(str(path))
    return path, lambda text: loaded.encode(text).ids


def word_level(folder):
    built = Tokenizer(
        models.WordLevel(_numbered(["<unk>", "<s>", "</s>", "the", "cat", "mat", ","]), "<unk>")
    )
    built.normalizer = normalizers.Sequence(
        [normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()]
    )
    built.pre_tokenizer = pre_tokenizers.Whitespace()
    built.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    return _saved(folder, built)


def character_bpe(folder):
    tokens = ["<unk>", *_LETTERS, *(f"##{letter}" for letter in _LETTERS), "th", "##at", "the", "cat"]
    merges = [("t", "##h"), ("##a", "##t"), ("th", "##e"), ("c", "##at")]
    model = models.BPE(
        _numbered(tokens), merges, unk_token="<unk>", fuse_unk=True, continuing_subword_prefix="##"
    )
    built = Tokenizer(model)
    built.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    built.decoder = decoders.WordPiece()
    return _saved(folder, built)


def unigram(folder):
    pieces = ["<unk>", "▁", "▁the", "at", "oo", "▁c", *_LETTERS]
    built = Tokenizer(models.Unigram([(piece, -(rank + 9) / 7) for rank, piece in enumerate(pieces)], 0))
    built.normalizer = normalizers.NFKC()
    built.pre_tokenizer = pre_tokenizers.Metaspace()
    built.decoder = decoders.Metaspace()
    return _saved(folder, built)


def train_sentencepiece(folder, **options):
    model = io.BytesIO()
    options = {"vocab_size": 300, "hard_vocab_limit": False, "normalization_rule_name": "identity"} | options
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_SENTENCES), model_writer=model, minloglevel=2, num_threads=1, **options
    )
    path = folder / "tokenizer.model"
    path.write_bytes(model.getvalue())
    return path, sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode


def sentencepiece_bpe(folder):
    return train_sentencepiece(folder, model_type="bpe", byte_fallback=True, remove_extra_whitespaces=False)


def sentencepiece_unigram(folder):
    (folder / "rules.tsv").write_text("54\t74\nE9\t65\n9\t20\n")
    path, encode = train_sentencepiece(
        folder,
        normalization_rule_tsv=str(folder / "rules.tsv"),
        user_defined_symbols=["hat"],
        control_symbols=["<c>"],
    )
    return path, encode


def _spelled(token):
    try:
        return token.decode()
    except UnicodeDecodeError:
        return token


def rwkv_txt(folder):
    from rwkv.rwkv_tokenizer import TRIE_TOKENIZER

    path = folder / "world.txt"
    tokens = [*RANKS, "\x80".encode(), b"'s \"", "猫".encode()]
    path.write_bytes("".join(f"{n} {_spelled(t)!r} {len(t)}\n" for n, t in enumerate(tokens, 1)).encode())
    return path, TRIE_TOKENIZER(str(path)).encode


def rwkv_json(folder):
    _, encode = rwkv_txt(folder)
    tokens = map(_spelled, [*RANKS, "\x80".encode(), b"'s \"", "猫".encode()])
    by_id = {n: token if isinstance(token, str) else list(token) for n, token in enumerate(tokens, 1)}
    return write_json(folder, by_id, "world.json"), encode


def tekken(folder):
    config = {"pattern": PATTERN, "default_vocab_size": 20 + 258, "default_num_special_tokens": 20}
    vocab = [{"rank": n, "token_bytes": base64.b64encode(token).decode()} for n, token in enumerate(RANKS)]
    loaded = tiktoken.Encoding(
        "tekken", pat_str=PATTERN, mergeable_ranks=_numbered(RANKS[:258]), special_tokens={}
    )
    path = write_json(folder, {"config": config, "vocab": vocab}, "tekken.json")
    return path, lambda text: [rank + 20 for rank in loaded.encode(text)]


FAMILIES = {
    write.__name__: write
    for write in [
        vocab_txt,
        word_level,
        character_bpe,
        unigram,
        sentencepiece_bpe,
        sentencepiece_unigram,
        rwkv_txt,
        rwkv_json,
        tekken,
    ]
}
