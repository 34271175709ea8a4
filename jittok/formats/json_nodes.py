"""JSON values that know where they came from, so that a wrong one is reported with its file and place."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jittok.errors import FormatError, UnsupportedError
from jittok.formats.files import decode, quoted
from jittok.formats.json_excess import find_excess

T = TypeVar("T")

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "true or false"}


@dataclass(frozen=True)
class Node:
    """A value in a JSON file. A member that is missing is the same as one that is null."""

    value: Any
    file: str
    place: str = ""

    def __getitem__(self, key: str) -> "Node":
        step = f".{key}" if key.isidentifier() else f"[{quoted(key)}]"
        return Node(self.to(dict).get(key), self.file, (self.place + step).removeprefix("."))

    def at(self, index: int) -> "Node":
        return Node(self.to(list)[index], self.file, f"{self.place}[{index}]")

    def elements(self) -> list["Node"]:
        return [self.at(index) for index in range(len(self.to(list)))]

    def to(self, kind: type[T], default: T | None = None) -> T:
        """The value, which must be of exactly this type, or null if there is a default."""
        if self.value is None and default is not None:
            return default
        if type(self.value) is not kind:
            found = "nothing" if self.value is None else quoted(self.value)
            raise self.damaged(f"expected {_TYPE_NAMES.get(kind, kind.__name__)}, found {found}")
        if isinstance(self.value, str) and not is_encodable(self.value):
            raise self.damaged(f"{quoted(self.value)} holds a lone surrogate")
        return self.value

    @property
    def where(self) -> str:
        return f"{self.file}, at {self.place}" if self.place else self.file

    def damaged(self, problem: str) -> FormatError:
        return FormatError(f"{self.where}: {problem}.")

    def unsupported(self, feature: str) -> UnsupportedError:
        return UnsupportedError(f"{self.where}: jittok does not support {feature}.")


def is_encodable(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def parse(data: bytes, name: str, parse_float: Callable[[str], float] = float) -> Node:
    if excess := find_excess(data):
        raise Node(None, name, excess.place).damaged(excess.problem)
    text = decode(data, name)
    try:
        return Node(json.loads(text, parse_float=parse_float), name)
    except json.JSONDecodeError as error:
        # A cut inside an escape or a keyword is reported a few characters before the end.
        rest = text[error.pos :].strip()
        cut = error.msg.startswith("Unterminated") or (len(rest) <= 6 and not rest.endswith("}"))
        cause = "looks truncated" if cut and error.msg != "Extra data" else "is damaged"
        raise FormatError(
            f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            f"The file {cause}: download or copy it again."
        ) from None
    except (RecursionError, ValueError):
        raise FormatError(f"{name} nests too deeply, or holds a number with too many digits.") from None
