"""Seeded texts: some built so that their boundaries are known, and some as awkward as can be."""

import random
from collections import defaultdict

from tests.support.texts import EVERY_ITEM

FAMILIES = [
    "embedded",
    "cl100k_base",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "mistral.json",
    "t5.model",
]
CLUSTERS = [
    "e\u0301\u0323",
    "\U0001f469\u200d\U0001f469\u200d\U0001f467",
    "\U0001f44d\U0001f3fd",
    "\U0001f1ef\U0001f1f5",
    "\U0001f1e9\U0001f1ea",
    "1\ufe0f\u20e3",
    "\u1112\u1161\u11ab",
    "\u0915\u094d\u0937\u093f",
    "\u0e01\u0e34",
    "\u304b\u3099",
    "x",
]
_AWKWARD = [*EVERY_ITEM, *CLUSTERS, "\ud83d\ude00", "\ud83d", "\ude00", " " * 40, "\r\n\r\n", ". ", "z" * 110]
_WORDS = ["the", "river", "was", "caf\xe9", "unbelievably", "cold,", "and", "3.14", "nobody", "swam"]


def awkward_texts(special_tokens, count, seed):
    rng = random.Random(seed)
    items = _AWKWARD + sorted(special_tokens)[:4] * 4
    return ["".join(rng.choices(items, k=rng.randint(0, 60))) for _ in range(count)]


def built_text(rng, words=150):
    """A text, and for each kind of boundary the places at which a slice may end and start."""
    text, ends, starts = "", defaultdict(list), defaultdict(list)
    newline = rng.choice(["\n", "\r\n"])
    gaps = {
        ("", " "): ["word"],
        ("", "  "): ["word"],
        ("", newline): ["word", "line"],
        (".", " "): ["word", "sentence"],
        ("?", newline): ["word", "line", "sentence"],
        ("", newline + " " + newline): ["word", "line", "sentence", "paragraph"],
    }
    for (mark, gap), kinds in rng.choices(list(gaps.items()), [30, 2, 2, 3, 1, 1], k=words):
        text += rng.choice(_WORDS) + mark
        for kind in kinds:
            ends[kind].append(len(text))
            starts[kind].append(len(text + gap))
        text += gap
    text += "end"
    for kind in ("word", "line", "sentence", "paragraph"):
        ends[kind].append(len(text))
        starts[kind].append(0)
    return text, ends, starts
