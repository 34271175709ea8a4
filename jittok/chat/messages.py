"""The caller's messages and tools, checked, and copied as the plain data that a template may see."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jittok.errors import ChatError, ChatTypeError

Message = dict[str, Any]

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_MOST_DEPTH = 100


def plain_messages(messages: Any, texts: list[str]) -> list[Message]:
    """As transformers prepares them. Each string in them but the roles is appended to `texts`."""
    if type(messages) is not list:
        messages = _listed(getattr(messages, "messages", messages), "A conversation is a list of messages")
    if not messages:
        raise ChatError("It has no message.")
    plain = []
    for index, message in enumerate(messages):
        if type(message) is not dict and not isinstance(message := _fields(message), Mapping):
            hint = " For several conversations, call encode_chats." * isinstance(message, list | tuple)
            raise ChatTypeError(
                f'A message is a dict with a "role", not {type(message).__name__}.{hint}', message=index
            )
        fields = {}
        for key, value in message.items():
            if type(value) is str and type(key) is str:
                fields[key] = value
                if key not in ("role", "content"):
                    texts.append(key)
                if key != "role" or not value.isalpha():
                    texts.append(value)
            elif value is not None:
                try:
                    fields[plain_data(key, texts)] = plain_data(value, texts)
                except ChatError as error:
                    raise type(error)(error.problem, message=index) from None
        if type(fields.get("role")) is not str or type(message.get("content")) is not str:
            _check(fields, message.get("content"), index)
        plain.append(fields if len(fields) == 2 and "content" in fields else _with_reasoning(fields))
    return plain


def plain_records(name: str, records: Any, texts: list[str]) -> list[Message] | None:
    """The `tools` or the `documents`."""
    if records is None:
        return None
    records = _listed(records, f"{name} is a list of dicts")
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            hint = " Pass a function's JSON schema, as transformers.utils.get_json_schema writes it."
            raise ChatTypeError(
                f"{name}[{index}] is {type(record).__name__}, not a dict.{hint * callable(record)}"
            )
    plain: list[Message] = plain_data(records, texts)
    return plain


def plain_data(value: Any, texts: list[str], depth: int = 0) -> Any:
    """Only JSON's types, so that a template gets no method of the caller's. Media become `"<Image>"`."""
    if isinstance(value, str):
        texts.append(text := str.__str__(value))
        return text
    if value is None or type(value) in (bool, int, float):
        return value
    if depth > _MOST_DEPTH:
        raise ChatError(f"A value holds itself, or is nested more than {_MOST_DEPTH} deep.")
    if type(value) is dict or isinstance(value := _fields(value), Mapping):
        depth += 1
        return {plain_data(key, texts, depth): plain_data(each, texts, depth) for key, each in value.items()}
    if isinstance(value, list | tuple) or _is_list_of_pandas(value):
        items = [plain_data(each, texts, depth + 1) for each in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, np.generic):
        return plain_data(value.item(), texts, depth + 1)
    if isinstance(value, int | float):
        return int.__int__(value) if isinstance(value, int) else float.__float__(value)
    return f"<{type(value).__name__}>"


def words_of(message: Message | None) -> str:
    """Its content, or the first of its parts that is text."""
    content = message.get("content", "") if message else ""
    if isinstance(content, list | tuple):
        content = next(
            (part.get("text") for part in content if isinstance(part, dict) and "text" in part), ""
        )
    return content if isinstance(content, str) else ""


def _is_list_of_pandas(value: object) -> bool:
    """A data frame holds the lists of a Parquet file so."""
    return isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1


def _fields(value: Any) -> Any:
    """A dataclass or a pydantic model as a dict, and anything else as it is."""
    if isinstance(value, type):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump() if callable(getattr(value, "model_dump", None)) else value


def _listed(value: Any, rule: str) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not hasattr(value, "__iter__"):
        hint = ""
        if isinstance(value, Mapping):
            hint = ' Pass its "messages".' if "messages" in value else " Put it in a list."
        raise ChatTypeError(f"{rule}, not {type(value).__name__}.{hint}")
    return list(value)


def _check(message: Message, content: object, index: int) -> None:
    if "role" not in message:
        keys = ", ".join(map(ascii, list(message)[:8])) or "nothing"
        raise ChatError(f'It has no "role", only {keys:.200}.', message=index)
    if not isinstance(role := message["role"], str):
        raise ChatTypeError(f'Its "role" is {type(role).__name__}, not str.', message=index)
    is_parts = isinstance(content, list | tuple | Mapping) or _is_list_of_pandas(content)
    is_result = role in ("tool", "ipython") and not isinstance(content, bytes)  # It may be any JSON.
    if not (content is None or isinstance(content, str) or is_parts or is_result):
        raise ChatTypeError(
            f'Its "content" is {type(content).__name__}, not a str or a list of parts.', message=index
        )


def _with_reasoning(message: Message) -> Message:
    """Templates read a message's reasoning under different names."""
    for key in REASONING_KEYS:
        if key in message:
            return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message
