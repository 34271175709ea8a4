"""The characters of a rendered conversation that the model would generate."""

from jittok.chat.frames import Frame, learn_frame, no_turns, past_token
from jittok.chat.headers import answer_starts
from jittok.chat.jinja.template import ChatTemplate
from jittok.chat.messages import Message, words_of
from jittok.chat.rendering import Conversation, Rendered, Renderer
from jittok.chat.turns import ASSISTANT, EDGE, Range, Turn, assistant_turns, has_tags, said_in
from jittok.errors import ChatError, UnsupportedError


class Answers:
    """It finds the answers of one call's conversations."""

    def __init__(self, renderer: Renderer, only_last: bool) -> None:
        self._renderer, self._only_last = renderer, only_last
        self._eos = str(renderer.variables.get("eos_token", ""))
        self._frames: dict[tuple[ChatTemplate, bool], Frame] = {}
        """A template may have another prompt where there are tools."""

    def ranges(self, conversation: Conversation, rendered: Rendered) -> list[Range]:
        """In order, and none empty."""
        answers = [message for message in conversation.messages if message["role"] == ASSISTANT]
        if not answers:
            roles = sorted({message["role"] for message in conversation.messages})
            raise ChatError(
                f'No message has the role "assistant", so nothing is under the loss. It has {roles!a:.200}.'
            )
        frame = self._frame(conversation, rendered)
        if frame.tangled_roles:
            _check_none_is_tangled(conversation, frame)
        text, turns = rendered.text, assistant_turns(rendered)
        if len(turns) < len(answers):
            _check_none_is_missed(conversation, text, turns)
            if self._only_last and turns:
                _check_the_last_is_written(conversation, answers, text, turns[-1])
        if turns and self._renderer.variables["add_generation_prompt"]:
            turns[-1] = _without_prompt(turns[-1], text, frame)
        starts = answer_starts(self._renderer, conversation, text, turns, frame)
        chosen = list(zip(turns, starts, strict=True))[-1 if self._only_last else 0 :]
        ranges = [each for turn, start in chosen for each in _generated(turn, start, text, frame)]
        if not ranges:
            raise ChatError(
                "The rendered text has nothing that the model would generate, so nothing is under the loss."
            )
        # Phi's templates close the whole text with the token at which generation stops.
        rest = text[ranges[-1][1] : ranges[-1][1] + len(self._eos) + EDGE]
        if self._eos and rest.strip() == self._eos and text.endswith(rest):
            start = ranges[-1][1] + rest.index(self._eos)
            ranges.append((start, start + len(self._eos)))
        return ranges

    def _frame(self, conversation: Conversation, rendered: Rendered) -> Frame:
        key = conversation.template, bool(conversation.tools)
        if key not in self._frames:
            try:
                self._frames[key] = learn_frame(self._renderer, conversation, self._eos)
            except UnsupportedError:
                if not has_tags(rendered.marks):
                    raise
                self._frames[key] = Frame()
        return self._frames[key]


def _without_prompt(turn: Turn, text: str, frame: Frame) -> Turn:
    """OLMo's templates write the generation prompt in the step for the last message."""
    *earlier, (start, end) = turn.ranges
    prompt = next((each for each in frame.prompts if text.endswith(each, start + 1, end)), "")
    return turn._replace(ranges=[*earlier, (start, end - len(prompt))]) if end == len(text) else turn


def _generated(turn: Turn, answer_start: int, text: str, frame: Frame) -> list[Range]:
    ranges = list(turn.ranges)
    ranges[0] = answer_start, ranges[0][1]
    ranges[-1] = ranges[-1][0], _end_of_turn(text, *ranges[-1], frame)
    if turn.pauses:  # The token that opens a tool's result is the one at which the model stops.
        ranges = [(start, past_token(text, end) if end in turn.pauses else end) for start, end in ranges]
    return [(start, min(end, len(text))) for start, end in ranges if start < min(end, len(text))]


def _end_of_turn(text: str, start: int, end: int, frame: Frame) -> int:
    if frame.closer or not frame.is_probed:
        said = text[start:end].rstrip()
        for surplus in frame.surplus:
            said = said.removesuffix(surplus) if said.endswith(frame.closer + surplus) else said
        return end if end > len(text) else start + len(said)
    is_own_header = frame.header.strip() and text.startswith(frame.header, end)
    return end if is_own_header and not frame.header_closes else past_token(text, end)


def _check_none_is_tangled(conversation: Conversation, frame: Frame) -> None:
    for index, message in enumerate(conversation.messages):
        if message["role"] in frame.tangled_roles:
            reason = f"writes other words in the assistant's step where there is a {message['role']} message"
            raise ChatError(str(no_turns(conversation, reason)), message=index)


def _check_none_is_missed(conversation: Conversation, text: str, turns: list[Turn]) -> None:
    """A template may join answers or leave some out. It must not write one outside its loops."""
    said, place = said_in(text, turns), 0
    for index, message in enumerate(conversation.messages):
        words = words_of(message).strip()[-EDGE:] if message["role"] == ASSISTANT else ""
        if (found := said.find(words, place)) >= 0:  # Answers come in order, which keeps this linear.
            place = found
        elif words not in said and words in text:
            others = (words_of(each) for each in conversation.messages if each["role"] != ASSISTANT)
            if not any(words in each for each in others):
                error = no_turns(conversation, "writes this answer outside its loop over the messages")
                raise ChatError(str(error), message=index)


def _check_the_last_is_written(
    conversation: Conversation, answers: list[Message], text: str, turn: Turn
) -> None:
    """The last turn may be an earlier message's only if the template has joined the last one to it."""
    last = answers[-1]
    if turn.message == last or turn.message not in answers or last.get("tool_calls"):
        return
    words = words_of(last).strip()[-EDGE:]
    if not words or words not in said_in(text, [turn]):
        index = max(index for index, message in enumerate(conversation.messages) if message is last)
        raise ChatError('The template leaves it out, so nothing is under loss="last".', message=index)
