"""Which stages a `Spec` needs, in which order, and where among them the cache goes.

The cache goes as early as it can. Text is cut into *words* at safe cuts, and only the words that miss go
through the splitter and the model. Where safe cuts are rare, it goes just before the model instead.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jittok.errors import UnsupportedError
from jittok.kernels.cuts import CutTable
from jittok.pipeline.added_tokens import added_token_stages
from jittok.pipeline.bpe import ByteBpe
from jittok.pipeline.cut_table import cut_table, finds_words
from jittok.pipeline.prefix import Prefix
from jittok.pipeline.splitting import Breaks, WholeSegments, digits_split, splitter
from jittok.pipeline.stage import Model, Rewriter, Splitter
from jittok.spec.pre_tokenizers import GPT2_PATTERN, ByteLevel, Digits, Pattern, Split
from jittok.spec.tokenizer import Spec
from jittok.tables.store import TableStore


class Front(NamedTuple):
    """The stages whose work depends on `allowed_special`. They run before the cache, so it never does."""

    allowed: frozenset[str]
    rewriters: list[Rewriter]


class Plan:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.store = TableStore(spec)
        self.rewriters, self.splitter = _pre_tokenizer_stages(spec)
        self.model: Model = ByteBpe(spec.vocabulary, spec.model, self.store)
        self.word_cuts = self._cut_table("words", [])
        self.caches_words = finds_words(self.word_cuts)

        slots = [slot.content for slot in spec.template.single]
        self.prefix = np.array(slots[: slots.index("A")], np.uint32)
        self.suffix = np.array(slots[slots.index("A") + 1 :], np.uint32)
        self.special_tokens = frozenset(token.content for token in spec.added_tokens if token.special)

    def front(self, allowed: frozenset[str]) -> Front:
        return Front(allowed, self._added_token_stages(allowed))

    def text_cuts(self, front: Front) -> CutTable:
        """Where the caller's own text may be cut."""
        if not front.rewriters:
            return self.word_cuts
        return self._cuts_with_special_tokens if front.allowed else self._cuts_with_added_tokens

    @cached_property
    def _cuts_with_added_tokens(self) -> CutTable:
        return self._cut_table("added", self._added_token_stages(()))

    @cached_property
    def _cuts_with_special_tokens(self) -> CutTable:
        """What is safe with all of them allowed is safe with some."""
        return self._cut_table("special", self._added_token_stages(self.special_tokens))

    def _added_token_stages(self, allowed: Collection[str]) -> list[Rewriter]:
        tokens = self.spec.added_tokens
        return [
            *added_token_stages([token for token in tokens if not token.normalized], allowed),
            *added_token_stages([token for token in tokens if token.normalized], allowed),
        ]

    def _cut_table(self, name: str, front: list[Rewriter]) -> CutTable:
        stages = [*front, *self.rewriters, self.splitter, self.model]
        return self.store.get(name, CutTable, lambda: cut_table(stages))


def _pre_tokenizer_stages(spec: Spec) -> tuple[list[Rewriter], Splitter]:
    steps = spec.pre_tokenizers
    if [isinstance(step, ByteLevel) for step in steps] != [False] * (len(steps) - 1) + [True]:
        raise UnsupportedError("BPE is supported only with one ByteLevel pre-tokenizer, which comes last.")
    stages: list[Rewriter | Split] = []
    for step in steps:
        match step:
            case Split():
                stages.append(step)
            case Digits():
                stages.append(digits_split(step))
            case ByteLevel():
                stages += [Prefix(" ")] * step.add_prefix_space
                stages += [Split(Pattern(GPT2_PATTERN, "oniguruma"))] * step.use_regex
    last = stages.pop() if stages and isinstance(stages[-1], Split) else None
    rewriters = [Breaks(splitter(stage)) if isinstance(stage, Split) else stage for stage in stages]
    return rewriters, splitter(last) if isinstance(last, Split) else WholeSegments()
