"""Turn the times of each row into a ratio to the fastest exact peer, and print the table."""

import sys
from dataclasses import dataclass, field
from statistics import median


@dataclass
class Row:
    name: str
    seconds: dict[str, list[float]]  # a call's time in each round, for jittok and each peer that counts
    byte_count: int = 0  # of one call's text
    item_count: int = 0
    unit: str = "tokens"
    notes: list[str] = field(default_factory=list)

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in self.seconds if name != "jittok"]
        return min(peers, key=lambda name: median(self.seconds[name]), default=None)

    @property
    def round_ratios(self) -> list[float]:
        """Above 1 where jittok was faster. Only times of the same round are divided, to cancel drift."""
        if self.fastest_peer is None:
            return []
        pairs = zip(self.seconds[self.fastest_peer], self.seconds["jittok"], strict=True)
        return [theirs / ours for theirs, ours in pairs]

    @property
    def ratio(self) -> float | None:
        return median(self.round_ratios) if self.fastest_peer else None


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def _speed(row: Row, name: str) -> str:
    seconds = median(row.seconds[name])
    return f"{row.byte_count / seconds / 1e6:,.1f} MB/s" if row.byte_count else duration(seconds)


def _columns(row: Row) -> list[str]:
    seconds, peer, ratios = median(row.seconds["jittok"]), row.fastest_peer, row.round_ratios
    others = [f"{name} {_speed(row, name)}" for name in row.seconds if name not in ("jittok", peer)]
    return [
        row.name,
        f"{row.ratio:.2f}x ({min(ratios):.2f}-{max(ratios):.2f})" if peer else "",
        duration(seconds),
        _speed(row, "jittok") if row.byte_count else "",
        f"{row.item_count / seconds / 1e6:,.2f} M {row.unit}/s" if row.item_count else "",
        f"{peer} {_speed(row, peer)}" if peer else "",
        "; ".join(others + row.notes),
    ]


def show(rows: list[Row]) -> None:
    """Print the table: fitted to a terminal, or as Markdown into a file or a pipe."""
    from rich import box, console, table

    terminal = sys.stdout.isatty()
    grid = table.Table(box=box.SIMPLE_HEAD if terminal else box.MARKDOWN)
    for heading in ("Cell", "Ratio (range)", "jittok", "Bytes", "Items", "Fastest exact peer", "Notes"):
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*_columns(row))
    console.Console(width=None if terminal else 1000, markup=False, emoji=False).print(grid)
