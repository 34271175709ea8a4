"""Tell from the head of a file of JSON whether it has a record on each line, and if not, what it has."""

import codecs
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from jittok.corpora.parsers.heads import HEAD_BYTES

_KEY = re.compile(r'[ \t\r\n]*[{,][ \t\r\n]*("(?:[^"\\]|\\.)*")[ \t\r\n]*:[ \t\r\n]*')
_LONE_BRACE = re.compile(r'\{[ \t\r]*\n[ \t\r\n]*"')
_FIRST_LINE_IS_WHOLE = re.compile(rb"[ \t\r\n]*(\{.*\})[ \t\r]*(?:\n|\Z)")
_pass_over = msgspec.json.Decoder(msgspec.Raw).decode
_decode = json.JSONDecoder().raw_decode


class Wrapper(NamedTuple):
    """An object whose array, as in `{"data": [...]}`, goes on past the head."""

    keys: list[str]
    start: int
    """Of the array, in bytes."""
    first_element: Any


def is_json_lines(head: bytes) -> bool:
    """So is whatever is too broken to tell, since there a bad record does least harm to its neighbours."""
    head = head.removeprefix(codecs.BOM_UTF8)
    if (line := _FIRST_LINE_IS_WHOLE.match(head)) and _is_one_value(line[1]):
        return True
    text = head.decode("latin-1").lstrip(" \t\r\n")
    if not text.startswith(("[", "{")):
        return True
    first_line, _, later = text.partition("\n")
    if text[0] == "[" and (not later.strip() or first_line.rstrip().endswith(("[", "{", ","))):
        return False
    try:
        end = _decode(text)[1]
    except json.JSONDecodeError as error:
        if text[0] == "[":
            return bool(re.match(r"\[.*[^,[\s][ \t\r]*\n\{.*\}\r?(\n|\Z)", text))
        goes_past_head = len(head) >= HEAD_BYTES - len(codecs.BOM_UTF8) and 0 <= text.rfind("\n") < error.pos
        return not (goes_past_head or _LONE_BRACE.match(text))
    except (ValueError, RecursionError):
        return text[0] == "{"
    if "\n" in text[:end]:
        return False
    rest_of_line, _, later = text[end:].partition("\n")
    later = later.lstrip()
    if text[0] == "[":  # Lines such as ["id", "text"] are bad records, and no arrays to be joined.
        return bool(later) and not (re.match(r"\[\s*[]{]", text) and later[0] == "[")
    return not rest_of_line.strip() or (bool(later) and rest_of_line.strip() != ",")


def _is_one_value(data: bytes) -> bool:
    """It spares the usual file the parsing of its head."""
    try:
        _pass_over(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def wrapper_of(head: bytes) -> Wrapper | None:
    if len(head) < HEAD_BYTES or not head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        return None
    if (line := _FIRST_LINE_IS_WHOLE.match(head)) and _is_one_value(line[1]):
        return None
    text, at, keys = head.decode(errors="surrogateescape"), int(head.startswith(codecs.BOM_UTF8)), []
    with suppress(ValueError, RecursionError):
        while found := _KEY.match(text, at):
            at = found.end()
            try:
                at = _decode(text, at)[1]
            except json.JSONDecodeError:
                keys.append(json.loads(found[1]))
                if text.startswith("[", at):
                    start = len(text[:at].encode(errors="surrogateescape"))
                    return Wrapper(keys, start, _first_element(text[at + 1 :].lstrip()))
    return None


def _first_element(text: str) -> Any:
    try:
        return _decode(text)[0]
    except json.JSONDecodeError:
        return None
