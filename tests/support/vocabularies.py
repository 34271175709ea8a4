"""The real vocabularies that are compared with their references. A new row joins every such test."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import jittok
from tests.support.data import data_file, hub_file
from tests.support.references import TiktokenReference, TokenizersReference, read_ranks

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
KIMI_PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}*{_LOWER}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"[^\r\n\p{L}\p{N}]?" + f"{_UPPER}+{_LOWER}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)


@dataclass(frozen=True)
class Vocabulary:
    find_file: Callable[[], Path]
    make_reference: Callable[[Path], object]  # from that file
    load: Callable[[], object] | None = None  # where `jittok.load(file)` is not the way


def _data(name):
    return functools.partial(data_file, f"vocab/{name}")


def _hub(repo, name="tokenizer.json"):
    return functools.partial(hub_file, repo, name)


def _embedded():
    return jittok.load()


def _openai_definition(name):
    """tiktoken's own pattern and special tokens for `name`, without its download."""
    from tiktoken_ext import openai_public

    with mock.patch.object(openai_public, "load_tiktoken_bpe"):
        return openai_public.ENCODING_CONSTRUCTORS[name]()


def _openai(name):
    def make_reference(path):
        definition = _openai_definition(name)
        return TiktokenReference(read_ranks(path), definition["pat_str"], definition["special_tokens"])

    return Vocabulary(_data(f"{name}/{name}.tiktoken"), make_reference)


def _ranks_with_config(path, *, pattern):
    config = json.loads(path.with_name("tokenizer_config.json").read_bytes())
    specials = {token["content"]: int(key) for key, token in config["added_tokens_decoder"].items()}
    return TiktokenReference(read_ranks(path), pattern, specials)


def _llama4(path):
    first_specials = {"<|begin_of_text|>": 200000, "<|end_of_text|>": 200001}
    return TiktokenReference(read_ranks(path), _openai_definition("o200k_base")["pat_str"], first_specials)


def _qwen(path):
    names = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *(f"<|extra_{n}|>" for n in range(205))]
    specials = {name: token_id for token_id, name in enumerate(names, 151643)}
    return TiktokenReference(read_ranks(path), LLAMA3_PATTERN.replace(r"\p{N}{1,3}", r"\p{N}"), specials)


# A vocabulary that has rows in cases.jsonl goes by the name it has there.
VOCABULARIES = {
    "embedded": Vocabulary(_hub("openai-community/gpt2"), TokenizersReference, _embedded),
    **{name: _openai(name) for name in ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"]},
    "llama3": Vocabulary(
        _data("llama3/tokenizer.model"), functools.partial(_ranks_with_config, pattern=LLAMA3_PATTERN)
    ),
    "llama4": Vocabulary(_data("llama4/tokenizer.model"), _llama4),
    "qwen": Vocabulary(_data("qwen/qwen.tiktoken"), _qwen),
    "kimi_k2": Vocabulary(
        _data("kimi_k2/tiktoken.model"), functools.partial(_ranks_with_config, pattern=KIMI_PATTERN)
    ),
    "llama3.json": Vocabulary(_data("llama3/tokenizer.json"), TokenizersReference),
    "deepseek_v4": Vocabulary(_data("deepseek_v4/tokenizer.json"), TokenizersReference),
    **{
        repo: Vocabulary(_hub(repo), TokenizersReference)
        for repo in [
            "openai-community/gpt2",
            "FacebookAI/roberta-base",
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "openai/whisper-tiny",
        ]
    },
}


@functools.cache
def tokenizer(name):
    """jittok's tokenizer for a row, shared by all tests: assume nothing about its piece cache."""
    row = VOCABULARIES[name]
    return row.load() if row.load else jittok.load(row.find_file())


@functools.cache
def reference(name):
    return VOCABULARIES[name].make_reference(VOCABULARIES[name].find_file())
