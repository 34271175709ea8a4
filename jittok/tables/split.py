"""Flatten a pattern's automata into the arrays that the split kernel reads."""

import numpy as np

from jittok.kernels.split import CLOSES, MOVE_BITS, OPENS, SplitTables
from jittok.patterns.automata import Automata
from jittok.patterns.behaviors import Move


def split_tables(automata: Automata, moves: list[list[Move]], keeps_markers: bool) -> SplitTables:
    outlook_count = len(automata.backward)
    forward = [
        state * outlook_count << MOVE_BITS | closes * CLOSES | opens * OPENS
        for row in moves
        for state, closes, opens in row
    ]
    return SplitTables(
        classes=automata.alphabet.classes.astype(np.uint8, copy=False),
        backward=np.array(automata.backward, np.uint16).T.ravel(),
        forward=np.array(forward, np.uint32),
        outlook_count=outlook_count,
        keeps_markers=int(keeps_markers),
    )
