"""Build a small vocabulary file, and load it in both jittok and its reference."""

import base64

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import jittok
from tests.support.references import TiktokenReference, TokenizersReference

BYTE_ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())


def byte_level_bpe(merges=(), *, tokens=None, add_prefix_space=False, **model_options):
    """A `tokenizers.Tokenizer`. By default its tokens are all bytes, then the results of `merges`."""
    if tokens is None:
        tokens = dict.fromkeys([*BYTE_ALPHABET, *map("".join, merges)])
    vocab = {token: token_id for token_id, token in enumerate(tokens)}
    built = Tokenizer(models.BPE(vocab, list(merges), **model_options))
    built.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=add_prefix_space)
    built.decoder = decoders.ByteLevel()
    return built


def load_both(built, folder):
    """jittok's tokenizer and the reference for a `tokenizers.Tokenizer`."""
    path = folder / "tokenizer.json"
    built.save(str(path))
    return jittok.load(path), TokenizersReference(path)


def load_both_from_ranks(ranks, folder, *, pattern=r"\S+|\s+", special_tokens=None):
    """jittok's tokenizer and the reference for a mapping of bytes to ranks."""
    path = folder / "small.tiktoken"
    lines = sorted(ranks.items(), key=lambda item: item[1])
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in lines))
    specials = special_tokens or {}
    tok = jittok.load(path, pattern=pattern, special_tokens=specials)
    return tok, TiktokenReference(ranks, pattern, specials)


def byte_ranks(*longer_tokens):
    """Every byte ranked by its value, then `longer_tokens` in order."""
    tokens = [*(bytes([byte]) for byte in range(256)), *longer_tokens]
    return {token: rank for rank, token in enumerate(tokens)}
