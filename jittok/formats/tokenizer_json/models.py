"""The `model` of a `tokenizer.json`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from jittok.formats import bpe_tables
from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.formats.token_lookup import offsets_of
from jittok.spec import byte_alphabet
from jittok.spec.models import Bpe, Model
from jittok.spec.vocabulary import Vocabulary


class ModelParts(NamedTuple):
    model: Model
    vocabulary: Vocabulary
    ids_by_token: dict[str, int]


def read(node: Node) -> ModelParts:
    kind = node["type"].to(str, "") or _implied_type(node)
    if kind not in _READERS:
        raise node.unsupported(f"the model {quoted(kind)}")
    return _READERS[kind](node)


def _implied_type(node: Node) -> str:
    """Older files give no type, which is then told from the fields."""
    if "merges" in node.value:
        return "BPE"
    if "max_input_chars_per_word" in node.value:
        return "WordPiece"
    return "Unigram" if isinstance(node["vocab"].value, list) else "WordLevel"


def _bpe(node: Node) -> ModelParts:
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if node[option].value not in (None, "", 0):
            raise node.unsupported(f"BPE with {option} {quoted(node[option].value)}")
    vocabulary = bpe_tables.read_vocabulary(node["vocab"])
    ids_by_token = node["vocab"].value
    if not all(chr(code_point) in ids_by_token for code_point in byte_alphabet.CODE_POINTS):
        for option in ("byte_fallback", "unk_token"):  # neither can take effect if every byte has a token
            if node[option].value not in (None, False):
                raise node.unsupported(f"BPE with {option} {quoted(node[option].value)}")
    halves, place = _merge_halves(node["merges"])
    merges = bpe_tables.read_merges(halves, ids_by_token, place)
    return ModelParts(Bpe(merges, node["ignore_merges"].to(bool, False)), vocabulary, ids_by_token)


def _merge_halves(node: Node) -> tuple[bpe_tables.Halves, bpe_tables.Place]:
    """Merges are all pairs, or all strings as in `merges.txt`."""
    merges = node.to(list)
    kinds = set(map(type, merges))
    if kinds <= {str}:
        kept: Sequence[int] = range(len(merges))
        if "#version" in "".join(merges):  # tokenizers skips a merge that begins like merges.txt's header
            kept = [index for index in kept if not merges[index].startswith("#version")]
            merges = [merges[index] for index in kept]

        def place(index: int) -> str:
            return node.at(kept[index]).where

        return bpe_tables.split_merges(merges, place), place
    if kinds == {list} and set(map(len, merges)) == {2}:
        halves = list(chain.from_iterable(merges))
        if set(map(type, halves)) == {str}:
            return bpe_tables.Halves("".join(halves), offsets_of(halves)), lambda index: node.at(index).where
    as_strings = type(merges[0]) is str
    index = next(index for index, merge in enumerate(merges) if not _is_merge(merge, as_strings))
    expected = "a string" if as_strings else "a pair of strings"
    raise node.at(index).damaged(f"expected {expected}, found {quoted(merges[index])}")


def _is_merge(merge: object, as_string: bool) -> bool:
    return type(merge) is str if as_string else type(merge) is list and list(map(type, merge)) == [str, str]


_READERS: dict[str, Callable[[Node], ModelParts]] = {"BPE": _bpe}
