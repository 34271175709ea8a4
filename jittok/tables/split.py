"""Flatten a pattern's automata into the arrays that the split kernel reads."""

import numpy as np

from jittok.kernels.split import CLOSES, MOVE_BITS, OPENS, SplitTables
from jittok.patterns.automata import END, START, Automata
from jittok.patterns.behaviors import Move


def split_tables(automata: Automata, moves: list[list[Move]], keeps_markers: bool) -> SplitTables:
    outlook_count = len(automata.backward)
    forward = [
        state * outlook_count << MOVE_BITS | closes * CLOSES | opens * OPENS
        for row in (_with_markers_as_pieces(moves) if keeps_markers else moves)
        for state, closes, opens in row
    ]
    classes = automata.alphabet.classes.astype(np.uint8, copy=False)
    backward = np.array(automata.backward, np.uint16).T.ravel()
    byte_rows = np.full(256, len(backward), np.uint32)
    byte_rows[:0x80] = classes[:0x80].astype(np.uint32) * outlook_count
    return SplitTables(
        classes=classes,
        byte_rows=byte_rows,
        backward=np.append(backward, np.full(outlook_count, END, np.uint16)),
        forward=np.array(forward, np.uint32),
        outlook_count=outlook_count,
    )


def _with_markers_as_pieces(moves: list[list[Move]]) -> list[list[Move]]:
    """A marker opens a piece, and leads to one more state: `START`, except that it closes that piece."""
    rows = [*map(list, moves), [Move(state, True, opens) for state, _, opens in moves[START]]]
    for row in rows:
        row[END] = Move(len(moves), row[END].closes, True)
    return rows
