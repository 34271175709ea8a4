"""What a template puts around an answer, learned from a small conversation whose words are easy to find."""

import re
from typing import Any, NamedTuple

from jittok.chat.messages import Message
from jittok.chat.rendering import Conversation, Rendered, Renderer
from jittok.chat.turns import ASSISTANT, Range, Turn, assistant_turns
from jittok.errors import ChatError, UnsupportedError

_SYSTEM, _RESULT = "Xqsystem", "Xqresult"
_QUESTIONS, _ANSWERS = ("Xqfirst", "Xqsecond"), ("Yqfirst", "Yqsecond")
_CALL_ID = "call00001"
"""Mistral's templates insist on nine letters or digits."""
_REASONING = re.compile(r"</?think>.*|<[^<>\s]*\Z", re.DOTALL)
"""The end of a prompt that opens the reasoning, or a tag within which the prompt and the turn part ways."""


class Frame(NamedTuple):
    prompts: tuple[str, ...]
    """What the model is given of its turn, longest first. A turn starts with one, or with `header`."""
    header: str
    """The part that names the role."""
    closer: str
    """What ends the answer. It is empty where the next role's token does."""
    surplus: tuple[str, ...]
    """What may follow the closer within the turn, such as the next role's header."""


def learn_frame(renderer: Renderer, conversation: Conversation, eos: str) -> Frame:
    """It also shows that the loops' marks can be trusted for this template, or raises."""
    probe, rendered = _probe(renderer, conversation)
    text, turns = rendered.text, assistant_turns(rendered)
    first, last = (_holding(text.find(answer), turns) for answer in _ANSWERS)
    said = "".join(text[start:end] for turn in turns for start, end in turn.ranges)
    if first is None or last is None or first == last:
        raise no_turns(conversation, "does not write each answer while it loops over the messages")
    if any(word in said for word in (_SYSTEM, *_QUESTIONS)):
        raise no_turns(conversation, "writes the user's words in the same step as the answer")

    (lead, _, tail), (_, _, last_tail) = (
        text[slice(*turn)].partition(answer) for turn, answer in zip((first, last), _ANSWERS, strict=True)
    )
    asked = probe._replace(messages=probe.messages[:-3])
    prompt = _prompt(renderer, asked, text[: first[0]], _QUESTIONS[0])
    prompts = {prompt, _prompt_after_a_tool(renderer, asked)} - {""}
    has_prompt = _text(renderer, asked, True) != _text(renderer, asked, False)
    shared = next(prompt[:size] for size in range(len(prompt), -1, -1) if lead.startswith(prompt[:size]))
    if has_prompt and not prompt:
        header = ""  # All of the prompt stands before the turn.
    else:
        header = _REASONING.sub("", shared if has_prompt and shared.strip() else lead.rstrip(" "))
    if not has_prompt and header.strip():
        prompts = set()  # What follows the last message is then no prompt, or else it is the header.
    closer, surplus = _ending(tail.strip(), last_tail.strip(), eos)
    return Frame(tuple(sorted(prompts, key=len, reverse=True)), header, closer, surplus)


def no_turns(conversation: Conversation, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"The assistant's turns cannot be found. {conversation.template.origin} {reason}. "
        'Put {% generation %} and {% endgeneration %} around what the model generates, or pass loss="all".'
    )


def _probe(renderer: Renderer, conversation: Conversation) -> tuple[Conversation, Rendered]:
    """Some templates take only lists of parts, and some need a system message."""
    dialogue = [
        each
        for pair in zip(_QUESTIONS, _ANSWERS, strict=True)
        for each in zip(("user", ASSISTANT), pair, strict=True)
    ]
    reason = "leaves the answers out"
    for said in (dialogue, [("system", _SYSTEM), *dialogue]):
        for as_parts in (False, True):
            messages: list[Message] = [
                {"role": role, "content": [{"type": "text", "text": words}] if as_parts else words}
                for role, words in said
            ]
            probe = conversation._replace(messages=messages)
            try:
                rendered = renderer.run(probe)
            except ChatError as error:
                reason = f"does not take a plain dialogue of two questions and answers ({error.problem})"
                continue
            if all(answer in rendered.text for answer in _ANSWERS):
                return probe, rendered
    raise no_turns(conversation, reason)


def _holding(position: int, turns: list[Turn]) -> Range | None:
    return next((each for turn in turns for each in turn.ranges if each[0] <= position < each[1]), None)


def _text(renderer: Renderer, conversation: Conversation, prompts: bool) -> str:
    try:
        return renderer.run(conversation, add_generation_prompt=prompts).text
    except ChatError:
        return ""


def _prompt(renderer: Renderer, asked: Conversation, before_turn: str, last_word: str) -> str:
    """What the generation prompt has beyond the text that stands before the assistant's turn."""
    _, found, prompted = _text(renderer, asked, True).rpartition(last_word)
    between = before_turn.rpartition(last_word)[2]
    return prompted.removeprefix(between) if found and prompted.startswith(between) else ""


def _prompt_after_a_tool(renderer: Renderer, asked: Conversation) -> str:
    """DeepSeek's templates close the tools' results in the step for the answer that follows."""
    as_parts = not isinstance(asked.messages[-1]["content"], str)
    empty, result, answer = (
        [{"type": "text", "text": each}] if as_parts else each for each in ("", _RESULT, _ANSWERS[0])
    )
    arguments: Any
    for arguments in ({"a": "b"}, '{"a": "b"}'):
        call = {"id": _CALL_ID, "type": "function", "function": {"name": "f", "arguments": arguments}}
        messages: list[Message] = [
            *asked.messages,
            {"role": ASSISTANT, "content": empty, "tool_calls": [call]},
            {"role": "tool", "name": "f", "tool_call_id": _CALL_ID, "content": result},
            {"role": ASSISTANT, "content": answer},
        ]
        try:
            rendered = renderer.run(asked._replace(messages=messages))
        except ChatError:
            continue
        if turn := _holding(rendered.text.find(_ANSWERS[0]), assistant_turns(rendered)):
            return _prompt(
                renderer, asked._replace(messages=messages[:-1]), rendered.text[: turn[0]], _RESULT
            )
    return ""


def _ending(tail: str, last_tail: str, eos: str) -> tuple[str, tuple[str, ...]]:
    """The closer, and what only some turns have after it."""
    closer, longer = sorted((tail, last_tail), key=len)
    if not closer or not longer.startswith(closer):
        closer = tail
    if eos and eos in closer:
        closer = closer[: closer.index(eos) + len(eos)]
    rests = {each.removeprefix(closer) for each in (tail, last_tail) if each.startswith(closer)}
    return closer, tuple(rests - {""}) if closer else ()
