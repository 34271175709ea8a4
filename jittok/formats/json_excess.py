"""Find masses of values that no tokenizer has, before parsing spends up to 40 times their size on them.

Only a few containers are ever huge. Their well-formed elements are passed over, and the rest is counted.
"""

import json
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from jittok.formats.files import quoted

Place = tuple[str, ...]

_UNSCANNED_VALUES = 2_000_000
_MOST_OTHER_TOKENS = 500_000
"""Of JSON: each value, key and punctuation mark is one."""
_RUN = 1000

_STRING, _NUMBER = r'"(?:[^"\\]++|\\.)*+"', r"[-+.\deE]++"
_MEMBER = rf"{_STRING} : (?:{_STRING}|[-+.\w]++)"


def _object_with(key: str) -> str:
    return rf'\{{ (?:{_MEMBER} , ){{0,20}}"{key}" : {_STRING} (?:, {_MEMBER} ){{0,20}}\}}'


_IDS = {"": rf"{_STRING} : {_NUMBER}"}
_ELEMENTS: dict[tuple[Place, bytes], dict[str, str]] = {
    ((), b"{"): _IDS,
    (("model", "vocab"), b"{"): _IDS,
    (("model", "vocab"), b"["): {"a token and a finite score": rf"\[ {_STRING} , {_NUMBER} \]"},
    (("model", "merges"), b"["): {"a pair of strings": rf"\[ {_STRING} , {_STRING} \]", "a string": _STRING},
    (("added_tokens",), b"["): {"an added token": _object_with("content")},
    (("added_tokens_decoder",), b"{"): {"": rf"{_STRING} : {_object_with('content')}"},
    (("additional_special_tokens",), b"["): {"a string": _STRING},
    (("vocab",), b"["): {"a rank and token_bytes": _object_with("token_bytes")},
}
"""For each container that may be huge, the shapes of its elements, of which the first element chooses one.
A space in a pattern stands for any white space."""


class _Container:
    def __init__(self, place: Place, opener: bytes) -> None:
        self.place, self.is_object = place, opener == b"{"
        self.key = ""
        self.first_wrong: tuple[int, str] | None = None
        self._shapes, self._index = _ELEMENTS.get((place, opener), {}), 0

    def skip_elements(self, data: bytes, at: int) -> int:
        """From the start of an element, pass over those that are well-formed."""
        if not self._shapes:
            return at
        if len(self._shapes) > 1:
            fitting = [item for item in self._shapes.items() if _run(item[1], 1).match(data, at)]
            self._shapes = dict((fitting or list(self._shapes.items()))[:1])
        [(name, shape)] = self._shapes.items()
        for count in (_RUN, 1):
            while found := _run(shape, count).match(data, at):
                at, self._index = found.end(), self._index + count
        if name and not self.first_wrong:
            self.first_wrong = self._index, f"expected {name}, found {_value_at(data, at)}"
        return at


class Excess(NamedTuple):
    place: str
    problem: str


def find_excess(data: bytes) -> Excess | None:
    """Syntax is not checked: that is left to the parser."""
    if len(data) < _UNSCANNED_VALUES or sum(map(data.count, (b",", b"[", b"{"))) < _UNSCANNED_VALUES:
        return None
    tokens = re.compile(rf'\s*+({_STRING}?+|[^\s"\[\]{{}},:]++|.)'.encode(), re.DOTALL)
    open_ones: list[_Container] = []
    at, previous = 0, b""
    for _ in range(_MOST_OTHER_TOKENS):
        if not (found := tokens.match(data, at)):
            return None
        at, token = found.end(), data[found.start(1) : min(found.end(), found.start(1) + 80)]
        if token in (b"[", b"{"):
            open_ones.append(
                _Container((*open_ones[-1].place[:3], open_ones[-1].key) if open_ones else (), token)
            )
        elif token in (b"]", b"}"):
            del open_ones[-1:]
        elif token == b":" and open_ones and open_ones[-1].is_object:
            open_ones[-1].key = previous.strip(b'"').decode(errors="replace")
        if token in (b"[", b"{", b",") and open_ones:
            at = open_ones[-1].skip_elements(data, at)
        previous = token
    return _excess_in(open_ones)


def _excess_in(open_ones: list[_Container]) -> Excess:
    for container in open_ones:
        if container.first_wrong:
            index, problem = container.first_wrong
            return Excess(f"{'.'.join(container.place)}[{index}]", problem)
    keys = [container.key for container in open_ones[:2] if container.key]
    place = ".".join(key if key.isidentifier() else quoted(key) for key in keys)
    return Excess(
        place, "far more values than a tokenizer has, beside its tokens and merges. The file is damaged"
    )


@cache
def _run(shape: str, count: int) -> re.Pattern[bytes]:
    return re.compile(rf"(?: {shape} (?:,|(?=[\]}}]))){{{count}}}+".replace(" ", r"\s*+").encode(), re.DOTALL)


def _value_at(data: bytes, at: int) -> str:
    with suppress(ValueError, RecursionError):
        return quoted(
            json.JSONDecoder().raw_decode(data[at : at + 4096].decode(errors="replace").lstrip())[0]
        )
    return "a huge or damaged value"
