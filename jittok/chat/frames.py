"""What a template puts around an answer, learned from a small conversation whose words are easy to find."""

import re
from os.path import commonprefix
from typing import Any, NamedTuple

from jittok.chat.messages import Message
from jittok.chat.rendering import Conversation, Rendered, Renderer
from jittok.chat.turns import ASSISTANT, Range, Turn, assistant_turns, has_tags, said_in
from jittok.errors import ChatError, UnsupportedError

_SYSTEM, _RESULT = "Xqsystem", "Xqresult"
_QUESTIONS, _ANSWERS = ("Xqfirst", "Xqsecond"), ("Yqfirst", "Yqsecond")
_CALL_ID = "call00001"
"""Mistral's templates insist on nine letters or digits."""
_REASONING = re.compile(r"</?think>.*|<[^<>\s]*\Z", re.DOTALL)
_TOKEN = re.compile(r"\s*(<[^<>\s]{1,60}>|\[[A-Z/_]{1,30}\])")
_LAST_TOKEN = re.compile(r"<[^<>\s]{1,60}>(?=\s*\Z)")


class Frame(NamedTuple):
    prompts: tuple[str, ...] = ()
    """What the model is given of its turn, longest first. A turn starts with one, or with `header`."""
    header: str = ""
    """The part that names the role."""
    lead: str = ""
    """All that a turn has before a plain answer."""
    closer: str = ""
    """What ends the answer. It is empty where the token that follows the turn does."""
    surplus: tuple[str, ...] = ()
    """What may follow the closer within the turn, such as the next role's header."""
    header_closes: bool = False
    """Whether the header starts with the token that ends the turn before it."""
    tangled_roles: tuple[str, ...] = ()
    """With a message of one of these, the loop's marks no longer tell the assistant's text from the rest."""
    takes_parts: bool = False
    is_probed: bool = False
    """If not, the template's generation tags are followed as they stand."""


def learn_frame(renderer: Renderer, conversation: Conversation, eos: str) -> Frame:
    """It also shows that the loops' marks can be trusted for this template, or raises."""
    probe, rendered = _probe(renderer, conversation)
    text, turns = rendered.text, assistant_turns(rendered)
    first, last = (_holding(text.find(answer), turns) for answer in _ANSWERS)
    if first is None or last is None or first == last:
        raise no_turns(conversation, "does not write each answer while it loops over the messages")
    if _is_tangled(rendered):
        raise no_turns(conversation, "writes the user's words in the same step as the answer")

    (lead, _, tail), (_, _, last_tail) = (
        text[slice(*turn)].partition(answer) for turn, answer in zip((first, last), _ANSWERS, strict=True)
    )
    asked = probe._replace(messages=probe.messages[:-3])
    takes_parts = not isinstance(asked.messages[-1]["content"], str)
    before_question = text[first[1] : text.find(_QUESTIONS[1])]
    prompt = _prompt(renderer, asked, text[: first[0]], _QUESTIONS[0])
    is_optional = _text(renderer, asked, True) != _text(renderer, asked, False)
    # Some templates end with the prompt unasked. Others end with a token that closes the turn of any role.
    has_prompt = is_optional or bool(
        prompt.strip() and lead.startswith(prompt) and prompt not in before_question
    )
    header = _header(prompt if has_prompt else None, lead)
    after_a_tool, tangles_tools = _with_a_tool(renderer, asked, takes_parts)
    prompts = {prompt, after_a_tool} - {""} if has_prompt or not header.strip() else set()
    opening = "" if before_question.strip() else text[: text.find(_QUESTIONS[0])]
    closer, surplus = _ending(tail.strip(), last_tail.strip(), eos, opening)
    stop = text[first[1] : past_token(text, first[1])]
    tangled = {"system": _tangles_a_system_message(renderer, probe, takes_parts), "tool": tangles_tools}
    return Frame(
        prompts=tuple(sorted(prompts, key=len, reverse=True)),
        header=header,
        lead=lead,
        closer=closer,
        surplus=surplus,
        header_closes=bool(stop) and header.startswith(stop),
        tangled_roles=() if has_tags(rendered.marks) else tuple(role for role in tangled if tangled[role]),
        takes_parts=takes_parts,
        is_probed=True,
    )


def as_content(words: str, as_parts: bool) -> Any:
    return [{"type": "text", "text": words}] if as_parts else words


def past_token(text: str, position: int) -> int:
    """The end of what looks like a special token at `position`, if anything does."""
    following = _TOKEN.match(text, position)
    return following.end() if following else position


def without_reasoning(lead: str) -> str:
    """Up to the tag that opens the reasoning, or to a tag that is cut short."""
    return _REASONING.sub("", lead)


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
                {"role": role, "content": as_content(words, as_parts)} for role, words in said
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


def _is_tangled(rendered: Rendered) -> bool:
    """Whether a probe's turns hold the words of another role."""
    said = said_in(rendered.text, assistant_turns(rendered))
    return any(word in said for word in (_SYSTEM, _RESULT, *_QUESTIONS))


def _tangles_a_system_message(renderer: Renderer, probe: Conversation, as_parts: bool) -> bool:
    system = {"role": "system", "content": as_content(_SYSTEM, as_parts)}
    try:
        return _is_tangled(renderer.run(probe._replace(messages=[system, *probe.messages[-4:]])))
    except ChatError:
        return False


def _header(prompt: str | None, lead: str) -> str:
    if prompt == "":
        return ""  # All of the prompt stands before the turn.
    shared = commonprefix([prompt or "", lead])  # noqa: RUF071 (these are not paths)
    return without_reasoning(shared if shared.strip() else lead.rstrip(" "))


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


def _with_a_tool(renderer: Renderer, asked: Conversation, as_parts: bool) -> tuple[str, bool]:
    """The prompt after a tool's result, and whether the result is tangled with the assistant's turns.

    DeepSeek's templates close the tools' results in the step for the answer that follows.
    """
    empty, result, answer = (as_content(each, as_parts) for each in ("", _RESULT, _ANSWERS[0]))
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
        turn = _holding(rendered.text.find(_ANSWERS[0]), assistant_turns(rendered))
        answered = asked._replace(messages=messages[:-1])
        prompt = _prompt(renderer, answered, rendered.text[: turn[0]], _RESULT) if turn else ""
        return prompt, _is_tangled(rendered)
    return "", False


def _ending(tail: str, last_tail: str, eos: str, opening: str) -> tuple[str, tuple[str, ...]]:
    """The closer, and what turns have after it.

    If the user's turn has no header of its own, `opening` is the text before the first question. Its last
    token is that header, which the assistant's step then writes for the next question.
    """
    closer, longer = sorted((tail, last_tail), key=len)
    if not closer or not longer.startswith(closer):
        closer = tail
    if eos and eos in closer:
        closer = closer[: closer.index(eos) + len(eos)]
    elif header := _LAST_TOKEN.search(opening):
        closer = closer.removesuffix(header[0]).rstrip() or closer
    rests = {each.removeprefix(closer) for each in (tail, last_tail) if each.startswith(closer)}
    return closer, tuple(rests - {""}) if closer else ()
