"""A post-processor, as the slots of a row."""

from functools import lru_cache
from typing import NamedTuple

from jittok.formats.json_nodes import parse
from jittok.formats.tokenizer_json import post_processors
from jittok.kernels.model_inputs.rows import TOKEN
from jittok.spec.tokenizer import Slot, Trim

_MOST_FRAMINGS = 256


class Frame(NamedTuple):
    texts: list[int]
    """For each slot, 0 or 1 for that text, or `TOKEN`."""
    ids: list[int]
    types: list[int]
    overflow_types: list[int]
    """The type of a text's slot in any window but its first."""
    size: int
    """How many of the slots are tokens."""
    second_leads: bool


class Framing(NamedTuple):
    state: bytes
    """The post-processor as JSON."""
    frames: dict[tuple[bool, bool], Frame | None]
    """By whether there are pairs and special tokens. None if a text is repeated or left out."""
    trims: tuple[Trim, ...]


@lru_cache(_MOST_FRAMINGS)
def framing_of(state: bytes) -> Framing:
    template = post_processors.read(parse(state, "The post-processor"))
    is_roberta = b'"type":"RobertaProcessing"' in state
    frames = {
        (is_pair, templated): _frame(slots, is_pair, templated, is_roberta)
        for is_pair, slots in ((False, template.single), (True, template.pair))
        for templated in (False, True)
    }
    return Framing(state, frames, template.trims)


def _frame(slots: tuple[Slot, ...], is_pair: bool, templated: bool, is_roberta: bool) -> Frame | None:
    kept = [slot for slot in slots if templated or isinstance(slot.content, str)]
    texts = ["AB".index(slot.content) if isinstance(slot.content, str) else TOKEN for slot in kept]
    order = [text for text in texts if text != TOKEN]
    if sorted(order) != [0, 1][: 1 + is_pair]:
        return None
    return Frame(
        texts,
        ids=[0 if isinstance(slot.content, str) else slot.content for slot in kept],
        types=[slot.type_id for slot in kept],
        overflow_types=[0 if is_roberta and templated else text for text in texts],
        size=len(texts) - len(order),
        second_leads=order[0] == 1,
    )
