"""Convert between tiktoken rank files and tokenizer.json, so that every peer gets the same vocabulary."""

import base64
import json
from pathlib import Path

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _UPPER, _LOWER = (
    r"[^\r\n\p{L}\p{N}]?",
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
)
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = _CONTRACTION + "|" + _LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
O200K = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# By the start of the file's SHA-256: r50k, p50k, Llama 3, o200k, Llama 4.
PATTERNS = {"306cd27f": GPT2, "94b5ca7d": GPT2, "82e9d319": LLAMA3, "446a9538": O200K, "d0bdbaf5": O200K}

_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = sorted(set(range(256)) - set(_VISIBLE))
_TO_ALPHABET = {byte: 256 + place for place, byte in enumerate(_HIDDEN)}
_FROM_ALPHABET = {letter: byte for byte, letter in _TO_ALPHABET.items()}


def read_ranks(path: Path) -> dict[bytes, int]:
    words = path.read_bytes().split()
    return dict(zip(map(base64.b64decode, words[::2]), map(int, words[1::2]), strict=True))


def to_tokenizer_json(ranks: dict[bytes, int], pattern: str) -> str:
    """Lists every way to join two tokens into a third, in the order of the result's rank."""
    vocab = {token.decode("latin-1").translate(_TO_ALPHABET): rank for token, rank in ranks.items()}
    halves = ((token[:cut], token[cut:]) for token in vocab for cut in range(1, len(token)))
    merges = [(left, right) for left, right in halves if left in vocab and right in vocab]
    merges.sort(key=lambda pair: (vocab[pair[0] + pair[1]], vocab[pair[0]]))
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    stages = {"type": "Sequence", "pretokenizers": [split, byte_level]}
    document = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": byte_level | {"use_regex": True} if pattern == GPT2 else stages,
        "post_processor": None,
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocab, "merges": merges},
    }
    return json.dumps(document)


def from_tokenizer_json(path: Path) -> tuple[dict[bytes, int], str]:
    """The ranks and first split pattern of a byte-level file. The id check shows whether they are enough."""
    document = json.loads(path.read_bytes())
    added = {token["content"] for token in document["added_tokens"]}
    ranks = {
        token.translate(_FROM_ALPHABET).encode("latin-1"): rank
        for token, rank in document["model"]["vocab"].items()
        if token not in added
    }
    stages = document["pre_tokenizer"].get("pretokenizers", [])
    return ranks, next((stage["pattern"]["Regex"] for stage in stages if stage["type"] == "Split"), GPT2)
