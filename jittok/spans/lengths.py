"""How much text each token of a model covers, and the step for the pieces where that is not enough."""

import numpy as np

from jittok.decoding.byte_table import vocab_size
from jittok.kernels.jit import Step
from jittok.kernels.spans.irregular_pieces import Spellings
from jittok.kernels.spans.token_ranges import Ranges
from jittok.kernels.text.block import Text, Tokens
from jittok.stages.plan import Plan


class TokenLengths:
    def __init__(self, plan: Plan) -> None:
        vocabulary, self._model = plan.spec.vocabulary, plan.model
        starts = np.zeros(vocab_size(plan.spec), np.int64)
        sizes = np.zeros(len(starts), np.int32)
        starts[vocabulary.ids], sizes[vocabulary.ids] = vocabulary.offsets[:-1], np.diff(vocabulary.offsets)
        self._spellings = Spellings(vocabulary.data, starts, sizes)
        self.table = plan.model.lengths(sizes.copy())

    def bind_irregular(self, text: Text, tokens: Tokens, ranges: Ranges) -> Step:
        return self._model.bind_irregular(self._spellings, self.table.by_id, text, tokens, ranges)
