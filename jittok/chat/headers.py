"""Where, within each of the assistant's turns, the header ends and the model starts to generate."""

import re
from os.path import commonprefix

from jittok.chat.frames import Frame, as_content, without_reasoning
from jittok.chat.messages import words_of
from jittok.chat.rendering import Conversation, Renderer
from jittok.chat.turns import ASSISTANT, EDGE, Turn, assistant_turns
from jittok.errors import ChatError

_EMPTY_REASONING = re.compile(r"\s*(?=</think>)")
_STAND_IN = "Yqanswer"


def answer_starts(
    renderer: Renderer, conversation: Conversation, text: str, turns: list[Turn], frame: Frame
) -> list[int]:
    """A turn that starts unlike the probe's, with a speaker's name or a preamble, costs a second render."""
    starts = [_after_header(text, *turn.ranges[0], frame) for turn in turns]
    is_bare = turns and frame.is_probed and not text[turns[0].ranges[0][0] : starts[0]].strip()
    if is_bare and _assistant_opens(conversation):
        starts[0] = -1  # With no header to miss, a preamble in the loop's first step would go unseen.
    if -1 not in starts:
        return starts
    leads = _leads(renderer, conversation, frame)
    for index, turn in enumerate(turns):
        if starts[index] < 0:
            starts[index] = (
                _after_lead(text, *turn.ranges[0], frame, leads[index])
                if len(leads) == len(turns)
                else _after_later_header(text, turn, frame)
            )
    return starts


def _after_header(text: str, start: int, end: int, frame: Frame) -> int:
    """-1 if the turn starts with neither a prompt nor the header."""
    for prompt in frame.prompts:
        if text.startswith(prompt, start, end):
            start += len(prompt)
            spaces = _EMPTY_REASONING.match(text, start, end) if prompt.endswith("<think>\n") else None
            return spaces.end() if spaces else start
    return start + len(frame.header) if text.startswith(frame.header, start, end) else -1


def _assistant_opens(conversation: Conversation) -> bool:
    roles = (message["role"] for message in conversation.messages)
    return next((role for role in roles if role != "system"), None) == ASSISTANT


def _leads(renderer: Renderer, conversation: Conversation, frame: Frame) -> list[str]:
    """What each turn has before its answer, once every answer is one plain word. Empty if that fails."""
    answer = {"role": ASSISTANT, "content": as_content(_STAND_IN, frame.takes_parts)}
    messages = [
        answer | ({"name": each["name"]} if "name" in each else {}) if each["role"] == ASSISTANT else each
        for each in conversation.messages
    ]
    try:
        rendered = renderer.run(conversation._replace(messages=messages))
    except ChatError:
        return []
    parts = (rendered.text[slice(*turn.ranges[0])].partition(_STAND_IN) for turn in assistant_turns(rendered))
    return [lead for lead, found, _ in parts if found]


def _after_lead(text: str, start: int, end: int, frame: Frame, lead: str) -> int:
    """What does not depend on the answer is given to the model."""
    shared = commonprefix([lead, text[start:end]])  # noqa: RUF071 (these are not paths)
    if frame.header.strip() and frame.header in shared:
        return _after_header(text, start + shared.rindex(frame.header), end, frame)
    given = without_reasoning(shared.removesuffix(frame.lead)).rstrip(" ")
    start += len(given) if given.strip() else 0
    return max(start, _after_header(text, start, end, frame))


def _after_later_header(text: str, turn: Turn, frame: Frame) -> int:
    """Something stands before the header, or the turn has none. One that the answer quotes is not it."""
    start, end = turn.ranges[0]
    words = words_of(turn.message).lstrip()[:EDGE]
    answer = text.find(words, start, end) if words else -1
    header = text.find(frame.header, start, end if answer < 0 else answer)
    return start if header < 0 else header + len(frame.header)
