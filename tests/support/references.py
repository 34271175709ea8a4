"""The reference libraries behind one interface, so that one test serves every format.

A reference has `special_tokens` (text to id), `token_ids` (every id that has a token), and

    encode(text, *, specials=False, template=True) -> list[int]
    decode(ids, *, skip_specials=False) -> str

`specials` stands for `allowed_special="all"` and `template` for `add_special_tokens`.
"""

import base64


def read_ranks(path):
    lines = (line.split() for line in path.read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in lines}


def without_surrogates(text):
    """What tiktoken makes of a `str` that has no UTF-8 form. jittok does the same for every format."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class TiktokenReference:
    def __init__(self, ranks, pattern, special_tokens):
        import tiktoken

        self.encoding = tiktoken.Encoding(
            "reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special_tokens
        )
        self.special_tokens = special_tokens
        self.token_ids = sorted({*ranks.values(), *special_tokens.values()})

    def encode(self, text, *, specials=False, template=True):
        if specials:
            return self.encoding.encode(text, allowed_special="all")
        return self.encoding.encode_ordinary(text)

    def decode(self, ids, *, skip_specials=False):
        skipped = set(self.special_tokens.values()) if skip_specials else ()
        return self.encoding.decode([token_id for token_id in ids if token_id not in skipped])


class TokenizersReference:
    def __init__(self, path):
        import tokenizers

        self.tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        added = self.tokenizer.get_added_tokens_decoder()
        self.special_tokens = {token.content: token_id for token_id, token in added.items() if token.special}
        self.token_ids = sorted(set(self.tokenizer.get_vocab().values()))

    def encode(self, text, *, specials=False, template=True):
        self.tokenizer.encode_special_tokens = not specials
        texts = [without_surrogates(text)]
        return self.tokenizer.encode_batch_fast(texts, add_special_tokens=template)[0].ids

    def decode(self, ids, *, skip_specials=False):
        return self.tokenizer.decode(ids, skip_special_tokens=skip_specials)
