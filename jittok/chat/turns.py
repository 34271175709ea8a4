"""Which stretches of a rendered conversation the template wrote for which message."""

from itertools import accumulate
from typing import NamedTuple

from jittok.chat.jinja.runs import CLOSES, OPENS, Mark
from jittok.chat.messages import Message
from jittok.chat.rendering import Rendered

Range = tuple[int, int]
ASSISTANT = "assistant"
EDGE = 24
"""How many characters of an answer's start or end are enough to know it by."""


class Turn(NamedTuple):
    message: Message | None
    ranges: list[Range]
    """More than one where a template writes tools' results in the midst of the assistant's turn."""
    pauses: list[int]
    """Where such results start."""


def assistant_turns(rendered: Rendered) -> list[Turn]:
    """By the template's generation tags if it reached any, and otherwise by its loops over the messages."""
    by_buffer: dict[int, list[Mark]] = {id(rendered.pieces): []}
    for mark in rendered.marks:
        by_buffer.setdefault(id(mark[0]), []).append(mark)
    own, *captured = by_buffer.values()
    if own and (turns := _turns_in(own, 0)):
        return turns
    # The loop is in a macro or in a block that is set to a variable. Its text may have been trimmed since.
    turns = []
    for marks in captured:
        text = "".join(marks[0][0])
        start = rendered.text.find(body := text.strip()) if _turns_in(marks, 0) else -1
        if body and start >= 0 and rendered.text.find(body, start + 1) < 0:
            for message, ranges, pauses in _turns_in(marks, start - text.index(body)):
                clipped = [(max(first, start), min(last, start + len(body))) for first, last in ranges]
                turns.append(Turn(message, clipped, pauses))
    return sorted(turns, key=lambda turn: turn.ranges)


def said_in(text: str, turns: list[Turn]) -> str:
    return "".join(text[start:end] for turn in turns for start, end in turn.ranges)


def has_tags(marks: list[Mark]) -> bool:
    """Whether the template reached a `{% generation %}`."""
    return any(mark[2] == OPENS for mark in marks)


def _turns_in(marks: list[Mark], offset: int) -> list[Turn]:
    places = list(accumulate(map(len, marks[0][0]), initial=offset))
    is_tagged = has_tags(marks)
    turns: list[Turn] = []
    loops: dict[int, Message] = {}
    """Those under way, outermost first."""
    start, open_tags, is_new_turn = offset, 0, True
    for _, written, loop, message in marks:
        end = places[written]
        if start < end:
            owner = next(iter(loops.values()), None)
            if open_tags if is_tagged else owner is not None and _speaks(owner, loops):
                ranges = turns[-1].ranges if turns else []
                goes_on = bool(ranges) and ranges[-1][1] == start
                if not ranges or (is_new_turn if owner is not None else not goes_on):
                    turns.append(Turn(owner, [(start, end)], []))
                elif goes_on:
                    ranges[-1] = ranges[-1][0], end
                else:
                    ranges.append((start, end))
                is_new_turn = False
            elif len(loops) > 1 and not (is_tagged or is_new_turn):
                turns[-1].pauses.append(start)
            start = end
        if loop in (OPENS, CLOSES):
            open_tags += 1 if loop == OPENS else -1
        elif message is None:
            loops.pop(loop, None)
        else:
            loops[loop] = message
            is_new_turn = is_new_turn or next(iter(loops)) == loop
    return turns


def _speaks(owner: Message, loops: dict[int, Message]) -> bool:
    """An inner loop can give text to another role, but none to the assistant: there it only looks back."""
    if len(loops) == 1:
        return bool(owner["role"] == ASSISTANT)
    return all(message["role"] == ASSISTANT for message in loops.values())
