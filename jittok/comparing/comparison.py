"""Compare tokenizers: by their measures on corpora, or token by token on one text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath
from typing import Any

from jittok.comparing.measuring import Measures, measure
from jittok.encoding.file_names import check_are_texts
from jittok.engine import Engine
from jittok.errors import InvalidValueError
from jittok.terminal import terminal_text
from jittok.views import rendering
from jittok.views.plotting import bars, data_frame
from jittok.views.rendering import Markup, View, figure, html_frame, html_table, html_text, text_table

Texts = str | bytes | Iterable[str | bytes]

_COLUMNS = {
    "tokens": ("tokens", ",.0f"),
    "bytes_per_token": ("bytes/token", ".2f"),
    "tokens_per_word": ("tokens/word", ".2f"),
    "unknown_share": ("unknown", ".1%"),
    "byte_fallback_share": ("byte fallback", ".1%"),
    "vocabulary_used": ("vocab used", ".1%"),
    "round_trip": ("round trip", ".1%"),
    "mb_per_second": ("MB/s", ",.1f"),
}


@dataclass(frozen=True, repr=False)
class Comparison(View):
    """What each tokenizer makes of each corpus."""

    rows: tuple[Measures, ...]
    """For each corpus in turn, a row for each tokenizer."""

    def to_pandas(self) -> Any:
        """A row for each tokenizer on each corpus."""
        return data_frame(Measures._fields, self.rows)

    def plot(self, measure: str = "bytes_per_token", *, ax: Any = None) -> Any:
        """Draw one measure as bars, grouped by corpus, and return the matplotlib `Axes`."""
        if not isinstance(measure, str) or measure not in _COLUMNS:
            raise InvalidValueError(f"Cannot plot {measure!r:.60}. Choose from {', '.join(_COLUMNS)}.")
        series: dict[str, list[float]] = {}
        for row in self.rows:
            series.setdefault(row.tokenizer, []).append(getattr(row, measure))
        corpora = list(dict.fromkeys(row.corpus for row in self.rows))
        return bars(corpora, series, *_COLUMNS[measure], ax)

    def html(self) -> str:
        """The measures as a table in HTML."""
        notes = "".join(f'<p class="jt-note">{html_text(note)}</p>' for note in self._notes())
        return html_frame(html_table(*self._table()) + notes)

    def text(self) -> str:
        """The measures as a table in plain text."""
        return "\n\n".join([text_table(*self._table()), *self._notes()])

    def _table(self) -> tuple[list[str], list[list[str]]]:
        rows = []
        for row in self.rows:
            figures = (figure(getattr(row, key), form) for key, (_, form) in _COLUMNS.items())
            rows.append([row.corpus, row.tokenizer, *figures])
        return ["corpus", "tokenizer", *(heading for heading, _ in _COLUMNS.values())], rows

    def _notes(self) -> list[str]:
        return rendering.speed_notes(min(row.bytes for row in self.rows))


@dataclass(frozen=True, repr=False)
class SideBySide(Comparison):
    """A comparison on one text, which is drawn as its tokens."""

    views: dict[str, Any]
    """What `show` gives, by the tokenizer's name."""

    def html(self) -> str:
        """Each tokenizer's tokens, in HTML."""
        rows = [[name, Markup(view.html())] for name, view in self.views.items()]
        return html_table(["tokenizer", "tokens"], rows)

    def text(self) -> str:
        """Each tokenizer's tokens, as plain text."""
        return "\n\n".join(f"{terminal_text(name)}\n{view.text()}" for name, view in self.views.items())


def compare(engines: list[tuple[object, Engine]], corpora: Mapping[str, Texts] | Texts) -> Comparison:
    named = _by_name(engines, "tokenizers")
    for texts in corpora.values() if isinstance(corpora, Mapping) else [corpora]:
        check_are_texts([texts] if isinstance(texts, str) else texts, "compare")
    if isinstance(corpora, str | bytes):
        from jittok.views.showing import LIMIT, show_text

        rows = tuple(measure(named, "text", [corpora]))
        return SideBySide(
            rows, {name: show_text(engine, corpora, False, (), LIMIT) for name, engine in named.items()}
        )
    by_name = _by_name(corpora.items() if isinstance(corpora, Mapping) else [("texts", corpora)], "corpora")
    measured: list[Measures] = []
    for name, texts in by_name.items():
        measured += measure(named, name, [texts] if isinstance(texts, str | bytes) else texts)
    return Comparison(tuple(measured))


def told_apart(engines: list[Engine]) -> list[tuple[object, Engine]]:
    """Those of one name get as many of their folders as it takes to differ, or else their models' names."""
    named: list[tuple[object, Engine]] = []
    for engine in engines:
        namesakes = [other for other in engines if other.name == engine.name]
        name, places = engine.name, {other.folders for other in namesakes}
        if len(places) > 1:
            depth = next(n for n in count(1) if len({place[-n:] for place in places}) == len(places))
            name = PurePath(*engine.folders[-depth:], name).as_posix()
        elif len({other.model_name for other in namesakes}) > 1:
            name += f" ({engine.model_name})"
        named.append((name, engine))
    return named


def _by_name(items: Iterable[tuple[object, Any]], argument: str) -> dict[str, Any]:
    """A name that is taken gets a number."""
    found: dict[str, Any] = {}
    for key, value in items:
        name, number = str(key), 1
        while name in found:
            number += 1
            name = f"{key} ({number})"
        found[name] = value
    if not found:
        raise InvalidValueError(f"{argument} is empty. Pass at least one.")
    return found
