"""The stage that puts a prefix before each segment."""

import numpy as np

from jittok.kernels.block import Text
from jittok.kernels.prefix import add_prefix
from jittok.pipeline.stage import Cuts, Step


class Prefix:
    def __init__(self, character: str) -> None:
        self._prefix = character.encode()

    def bind(self, source: Text, target: Text) -> Step:
        return add_prefix.bind(
            np.frombuffer(self._prefix + bytes(8), np.uint8), len(self._prefix), source, target
        )

    def judge(self, cuts: Cuts) -> Cuts:
        return cuts.keeping(np.logical_not(cuts.may_start))
