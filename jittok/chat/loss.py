"""The characters of a rendered conversation that the model would generate."""

import re

from jittok.chat.frames import Frame, learn_frame, no_turns
from jittok.chat.jinja.runs import OPENS
from jittok.chat.jinja.template import ChatTemplate
from jittok.chat.messages import Message
from jittok.chat.rendering import Conversation, Rendered, Renderer
from jittok.chat.turns import ASSISTANT, Range, Turn, assistant_turns
from jittok.errors import ChatError, UnsupportedError

_NEXT_TOKEN = re.compile(r"\s*(<[^<>\s]{1,60}>|\[[A-Z/_]{1,30}\])")
_EMPTY_REASONING = re.compile(r"\s*(?=</think>)")
_AS_TAGGED = Frame((), "", "", ())
_EDGE = 24
"""How much of an answer's start or end is enough to know it by."""


class Answers:
    """It finds the answers of one call's conversations."""

    def __init__(self, renderer: Renderer, only_last: bool) -> None:
        self._renderer, self._only_last = renderer, only_last
        self._eos = str(renderer.variables.get("eos_token", ""))
        self._frames: dict[ChatTemplate, Frame] = {}

    def ranges(self, conversation: Conversation, rendered: Rendered) -> list[Range]:
        """In order, and none empty."""
        answers = [message for message in conversation.messages if message["role"] == ASSISTANT]
        if not answers:
            roles = sorted({message["role"] for message in conversation.messages})
            raise ChatError(
                f'No message has the role "assistant", so nothing is under the loss. It has {roles!a:.200}.'
            )
        frame = self._frames.get(conversation.template) or self._learn(conversation, rendered)
        text, turns = rendered.text, assistant_turns(rendered)
        if len(turns) < len(answers):
            _check_none_is_missed(conversation, text, turns)
        ranges = [each for turn in turns[-self._only_last :] for each in _generated(turn, text, frame)]
        if not ranges:
            raise ChatError(
                "The template writes nothing of the assistant's messages, so nothing is under the loss."
            )
        # Phi's templates close the whole text with the token at which generation stops.
        rest = text[ranges[-1][1] : ranges[-1][1] + len(self._eos) + _EDGE]
        if self._eos and rest.strip() == self._eos and text.endswith(rest):
            start = ranges[-1][1] + rest.index(self._eos)
            ranges.append((start, start + len(self._eos)))
        return ranges

    def _learn(self, conversation: Conversation, rendered: Rendered) -> Frame:
        try:
            frame = learn_frame(self._renderer, conversation, self._eos)
        except UnsupportedError:
            if not any(mark[2] == OPENS for mark in rendered.marks):
                raise
            frame = _AS_TAGGED
        self._frames[conversation.template] = frame
        return frame


def _generated(turn: Turn, text: str, frame: Frame) -> list[Range]:
    ranges = list(turn.ranges)
    ranges[0] = _after_header(turn.message, text, *ranges[0], frame), ranges[0][1]
    ranges[-1] = ranges[-1][0], _end_of_turn(text, *ranges[-1], frame)
    if turn.pauses:  # The token that opens a tool's result is the one at which the model stops.
        ranges = [(start, _past_token(text, end) if end in turn.pauses else end) for start, end in ranges]
    return [(start, min(end, len(text))) for start, end in ranges if start < min(end, len(text))]


def _after_header(message: Message | None, text: str, start: int, end: int, frame: Frame) -> int:
    for prompt in frame.prompts:
        if text.startswith(prompt, start, end):
            start += len(prompt)
            spaces = _EMPTY_REASONING.match(text, start, end) if prompt.endswith("<think>\n") else None
            return spaces.end() if spaces else start
    if text.startswith(frame.header, start, end):
        return start + len(frame.header)
    # Something stands before the header, or the turn has none. One that the answer quotes is not it.
    words = _words(message).lstrip()[:_EDGE]
    answer = text.find(words, start, end) if words else -1
    header = text.find(frame.header, start, end if answer < 0 else answer)
    return start if header < 0 else header + len(frame.header)


def _end_of_turn(text: str, start: int, end: int, frame: Frame) -> int:
    if frame.closer or frame is _AS_TAGGED:
        said = text[start:end].rstrip()
        for surplus in frame.surplus:
            said = said.removesuffix(surplus) if said.endswith(frame.closer + surplus) else said
        return end if end > len(text) else start + len(said)
    is_own_header = frame.header.strip() and text.startswith(frame.header, end)
    return end if is_own_header else _past_token(text, end)


def _past_token(text: str, position: int) -> int:
    following = _NEXT_TOKEN.match(text, position)
    return following.end() if following else position


def _check_none_is_missed(conversation: Conversation, text: str, turns: list[Turn]) -> None:
    """A template may join answers or leave some out. It must not write one outside its loops."""
    said = "".join(text[start:end] for turn in turns for start, end in turn.ranges)
    for index, message in enumerate(conversation.messages):
        words = _words(message).strip()[-_EDGE:] if message["role"] == ASSISTANT else ""
        if words not in said and words in text:
            others = (_words(each) for each in conversation.messages if each["role"] != ASSISTANT)
            if not any(words in each for each in others):
                error = no_turns(conversation, "writes this answer outside its loop over the messages")
                raise ChatError(str(error), message=index)


def _words(message: Message | None) -> str:
    content = message.get("content", "") if message else ""
    if isinstance(content, list | tuple):
        content = next(
            (part.get("text") for part in content if isinstance(part, dict) and "text" in part), ""
        )
    return content if isinstance(content, str) else ""
