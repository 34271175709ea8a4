"""Store ratios in a JSON file and find the rows that have fallen well below it."""

import json
from pathlib import Path

from benches.report import Row

VERSION = 1


def read(path: Path, max_mb: float | None) -> dict[str, float]:
    """The stored ratios. They depend on the size of the text, so the size cap must be the same."""
    try:
        stored = json.loads(path.read_bytes())
        version, stored_cap = stored["version"], stored["max_mb"]
        ratios = {name: float(ratio) for name, ratio in stored["ratios"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SystemExit(f"{path} is not a baseline ({error!r}); write one with --save.") from None
    if version != VERSION:
        raise SystemExit(f"{path} is a baseline of version {version!r}, not {VERSION}; write a new one.")
    if stored_cap != max_mb:
        raise SystemExit(f"{path} was measured with --max-mb {stored_cap}, but this run has {max_mb}.")
    return ratios


def write(path: Path, rows: list[Row], max_mb: float | None) -> None:
    ratios = read(path, max_mb) if path.exists() else {}
    ratios |= {row.name: float(f"{row.ratio:.3g}") for row in rows if row.ratio is not None}
    stored = {"version": VERSION, "max_mb": max_mb, "ratios": dict(sorted(ratios.items()))}
    path.write_text(json.dumps(stored, indent=1) + "\n")


def regressions(rows: list[Row], stored: dict[str, float], tolerance: float) -> list[str]:
    """A message for each row that has lost more than the share `tolerance` of its stored ratio."""
    shared = [row for row in rows if row.name in stored]
    messages = [] if shared else ["No row of this run is in the baseline, so nothing was compared."]
    for row in shared:
        if row.ratio is None:
            messages.append(f"{row.name} has a baseline but no exact peer in this run.")
        elif row.ratio < stored[row.name] * (1 - tolerance):
            messages.append(f"{row.name} fell from {stored[row.name]:.2f}x to {row.ratio:.2f}x.")
    return messages
