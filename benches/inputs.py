"""Find the vocabularies and corpora that cells name, or skip the cell with the reason."""

import hashlib
import importlib.resources
import lzma
import re
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pytest

from benches import rank_files
from benches.settings import CACHE, FOLDER, OPTIONS, capped

SEPARATOR = "<|endoftext|>"
IN_DATA = {
    "llama3": "vocab/llama3/tokenizer.json",
    "o200k": "vocab/o200k_base/o200k_base.tiktoken",
    "qwen3": "vocab/qwen3/tokenizer.json",
    "deepseek": "vocab/deepseek_v4/tokenizer.json",
    "mistral": "vocab/mistral/tokenizer.json",
    "nerdstash": "vocab/nerdstash_v2/nerdstash_v2.model",
}
HEADER_BYTES, SENTENCE_BYTES = 30_000_000, 10_000_000
ON_HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
}


def cached_file(key: bytes, name: str, make: Callable[[], bytes]) -> Path:
    """A file derived from `key`, made once."""
    path = CACHE / hashlib.sha256(key).hexdigest()[:20] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(name + ".partial")
        partial.write_bytes(make())
        partial.replace(path)
    return path


def unpacked(path: Path) -> Path:
    if path.suffix != ".xz":
        return path
    packed = path.read_bytes()
    return cached_file(packed, path.stem, lambda: lzma.decompress(packed))


def data_file(name: str) -> Path:
    if not OPTIONS.data:
        pytest.skip(f"needs --data with {name}")
    path = OPTIONS.data / name
    return path if path.exists() else unpacked(path.with_name(path.name + ".xz"))


@dataclass(frozen=True)
class Vocabulary:
    path: Path

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()

    @cached_property
    def kind(self) -> str:
        """ranks, rwkv, sentencepiece, or for a tokenizer.json: bytelevel, wordpiece or json."""
        content = self.path.read_bytes()
        if re.match(rb"[\w+/]+=* \d+\r?\n", content):
            return "ranks"
        if re.match(rb"1 b?['\"]", content):
            return "rwkv"
        if not re.match(rb"\s*\{", content):
            return "sentencepiece"
        found = re.search(rb'"type": ?"(ByteLevel|WordPiece)"', content)
        return found[1].decode().lower() if found else "json"

    @cached_property
    def ranks_and_pattern(self) -> tuple[dict[bytes, int], str]:
        if self.kind != "ranks":
            return rank_files.from_tokenizer_json(self.path)
        pattern = rank_files.PATTERNS.get(self.digest[:8], OPTIONS.pattern)
        if not pattern:
            pytest.fail(f"give the split pattern of {self.path} with --pattern", pytrace=False)
        return rank_files.read_ranks(self.path), pattern

    @cached_property
    def json(self) -> str:
        """The path of this vocabulary as a tokenizer.json."""
        if self.kind != "ranks":
            return str(self.path)
        ranks, pattern = self.ranks_and_pattern
        key = (self.digest + pattern).encode()
        return str(
            cached_file(key, "tokenizer.json", lambda: rank_files.to_tokenizer_json(ranks, pattern).encode())
        )


@cache
def vocabulary(name: str) -> Vocabulary:
    if name == "custom":
        path = OPTIONS.tokenizer
        return Vocabulary(unpacked(path / "tokenizer.json" if path.is_dir() else path))
    if name == "rwkv":
        return Vocabulary(Path(str(importlib.resources.files("rwkv") / "rwkv_vocab_v20230424.txt")))
    if name in ON_HUB:
        from huggingface_hub import hf_hub_download

        return Vocabulary(Path(hf_hub_download(ON_HUB[name], "tokenizer.json")))
    return Vocabulary(data_file(IN_DATA[name]))


def tokenizer_names(*names: str) -> Sequence[str]:
    """The tokenizers that a cell runs on: those it names, or the one on the command line."""
    return ["custom"] if OPTIONS.tokenizer else names


def corpus_names(*names: str) -> Sequence[str]:
    """Likewise for corpora. Without --data the sample stands in for all but the code."""
    if OPTIONS.corpus:
        return ["custom"]
    return names if OPTIONS.data else ["sample", *(name for name in names if name in ("code", "headers"))]


def _utf8_files(paths: list[Path]) -> list[bytes]:
    # A few of Python's own test files are deliberately not UTF-8, and some old headers are Latin-1.
    return [text for text in map(Path.read_bytes, paths) if text.decode(errors="ignore").encode() == text]


def _standard_library() -> list[bytes]:
    root = Path(sysconfig.get_path("stdlib"))
    return _utf8_files(
        sorted(path for path in root.rglob("*.py") if "site-packages" not in path.relative_to(root).parts)
    )


def _c_headers() -> list[bytes]:
    """An even sample of the system's. Some are there once for each processor, and only one copy is kept."""
    paths = sorted(path for path in Path("/usr/include").rglob("*.h") if path.is_file())
    if not paths:
        pytest.skip("needs C headers in /usr/include")
    texts = list(dict.fromkeys(_utf8_files(paths)))
    return texts[:: sum(map(len, texts)) // HEADER_BYTES + 1]


def _prose(byte_count: int) -> bytes:
    return b"\n\n".join(head(corpus(corpus_names("prose")[0]), byte_count))


def _sentences() -> list[bytes]:
    found = re.split(rb"(?<=[.!?]) ", b" ".join(_prose(SENTENCE_BYTES).split()))
    return list(dict.fromkeys(found))


def slices(size: int, byte_count: int, least: int) -> list[bytes]:
    """Different texts of `size` bytes from the start of the prose, or shorter ones if that makes too few."""
    data = _prose(byte_count)
    size = min(size, len(data) // least)
    cut = (data[start : start + size] for start in range(0, len(data) - size + 1, size))
    return list(dict.fromkeys(text.decode(errors="ignore").encode() for text in cut))


_GATHERED = {"code": _standard_library, "headers": _c_headers, "sentences": _sentences}


@cache
def corpus(name: str) -> list[bytes]:
    """The documents, kept as UTF-8 so that every pass can make its own `str` objects."""
    if name in _GATHERED:
        documents = _GATHERED[name]()
    else:
        path = {"custom": OPTIONS.corpus, "sample": FOLDER / "sample/documents.txt"}.get(name)
        text = unpacked(path or data_file(f"corpus/{name}.txt")).read_bytes().decode("utf-8-sig")
        documents = text.encode().split(SEPARATOR.encode())
    documents = head([document for document in documents if document], capped(1e6))
    if not documents:
        pytest.fail(f"the {name} corpus has no text", pytrace=False)
    return documents


def head(documents: list[bytes], byte_count: int) -> list[bytes]:
    """The first `byte_count` bytes of the documents, ending on a whole character."""
    kept = []
    for document in documents:
        if len(document) >= byte_count:
            return [*kept, document[:byte_count].decode(errors="ignore").encode()]
        kept.append(document)
        byte_count -= len(document)
    return kept


def training_split(name: str, megabytes: float) -> tuple[list[bytes], list[bytes]]:
    """At most `megabytes` of a corpus to learn from, and 2 MB of every tenth document, which is held out."""
    documents = corpus(name)
    rest = [document for index, document in enumerate(documents) if index % 10] or documents
    return head(rest, capped(megabytes)), head(documents[::10], capped(2))


def as_strings(documents: Sequence[bytes]) -> list[str]:
    return [document.decode() for document in documents]
