"""The stage for NFC, NFD, NFKC and NFKD."""

from functools import cached_property

import numpy as np

from jittok.kernels.jit import U32
from jittok.kernels.normalizers.rewriting import Target
from jittok.kernels.normalizers.unicode_forms import (
    CODE_POINT_BITS,
    RANKS,
    UNSTABLE,
    FormScratch,
    normalize_form,
)
from jittok.kernels.text.block import PADDING, Text
from jittok.stages.normalizers.character_map import first_characters, last_characters
from jittok.stages.normalizers.character_tables import form_tables
from jittok.stages.normalizers.outcomes import Outcomes
from jittok.stages.stage import NO_TRACE, Cuts, Step


class NormalForm:
    def __init__(self, form: str) -> None:
        self._composes = form.endswith("C")
        self._tables = form_tables(compatible="K" in form, composes=self._composes)

    def bind(self, source: Text, target: Text, trace: U32 = NO_TRACE) -> Step:
        characters, ordered = np.empty((2, source.capacity + PADDING), np.int32)
        scratch = FormScratch(characters, ordered, np.empty(RANKS, np.int64))
        return normalize_form.bind(self._tables, scratch, source, Target(*target, trace))

    def judge(self, cuts: Cuts) -> Cuts:
        """Nothing moves or composes across a cut before a stable character."""
        properties, decompositions = self._tables.properties, self._tables.decompositions
        left = np.where(
            properties[cuts.left] < UNSTABLE, cuts.left, last_characters(decompositions, cuts.left)
        )
        right = first_characters(decompositions, cuts.right)
        cuts = cuts.keeping((properties[left] | properties[right]) < UNSTABLE)._replace(
            left=left, right=right
        )
        return self._composites.applied(cuts, "right") if self._composes else cuts

    @cached_property
    def _composites(self) -> Outcomes:
        composites = (self._tables.pairs & (1 << CODE_POINT_BITS) - 1).astype(np.int32)
        bases = first_characters(self._tables.decompositions, composites)
        return Outcomes(np.r_[bases, bases], np.r_[bases, composites])
