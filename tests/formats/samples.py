"""Small files in each format, written by the references where they can write one."""

import base64
import json

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors

from jittok.formats import native, sources

MERGES = [("h", "e"), ("Ġ", "t"), ("Ġt", "he"), ("l", "l"), ("he", "ll"), ("#", "#")]
TOKENS = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES), "<|endoftext|>"]
VOCAB = {token: token_id for token_id, token in enumerate(TOKENS)}
RANKS = [*(bytes([byte]) for byte in range(256)), b"he", b" t", b" the", b"\xe2\x82"]
PATTERN = r"\S+|\s+"


def rank_bytes(tokens=RANKS):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))


def document():
    """A tokenizer.json, as a dict, with a component of each kind."""
    built = Tokenizer(models.BPE(VOCAB, MERGES))
    built.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(PATTERN), "isolated"),
            pre_tokenizers.Digits(individual_digits=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    built.decoder = decoders.ByteLevel()
    built.add_special_tokens(["<|endoftext|>", "<s>"])
    template = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", len(VOCAB))])
    built.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=True), template])
    return json.loads(built.to_str())


def write_json(folder, value, name="tokenizer.json"):
    (folder / name).write_text(json.dumps(value))
    return folder / name


def read_document(folder, value):
    return sources.read(write_json(folder, value)).spec


def write_pair(folder, names=("vocab.json", "merges.txt"), header="#version: 0.2\n"):
    (folder / names[1]).write_bytes((header + "".join(f"{a} {b}\n" for a, b in MERGES)).encode())
    return write_json(folder, VOCAB, names[0]), folder / names[1]


def fingerprint(source, **options):
    return native.fingerprint(sources.read(source, **options).spec)


def spelled_merges(spec):
    tokens = dict(zip(spec.vocabulary.ids.tolist(), spec.vocabulary.tokens(), strict=True))
    return [[tokens[left], tokens[right]] for left, right, _ in spec.model.merges.tolist()]


def added_ids(spec):
    return {token.content: token.id for token in spec.added_tokens}


def roles(spec):
    return spec.bos_id, spec.eos_id, spec.pad_id


RESAVED = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "trailing spaces": lambda data: data.replace(b"\n", b" \n") + b"  ",
    "no last newline": lambda data: data.rstrip(b"\n"),
    "blank last line": lambda data: data + b"\n",
}
