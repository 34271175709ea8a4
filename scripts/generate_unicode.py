"""Write jittok/unicode/tables.txt. Run it with `uv run scripts/generate_unicode.py`.

The pinned release of `regex` carries Unicode 16.0, as tiktoken and tokenizers do in their patterns.
"""

# /// script
# requires-python = ">=3.11"
# dependencies = ["regex==2024.11.6", "tokenizers==0.23.3"]
# ///

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import regex
from regex import _regex
from tokenizers.pre_tokenizers import Digits

TARGET = Path(__file__).parent.parent / "jittok" / "unicode" / "tables.txt"
HEADER = """\
# Made by scripts/generate_unicode.py from Unicode 16.0 data, (c) Unicode, Inc.: see LICENSE-UNICODE.
# A line has a kind, names, and the distances between the code points at which membership changes.
# The two `fold` lines list characters instead, in hexadecimal, each with what it folds to.
"""
BINARY_PROPERTIES = """
    Alphabetic ASCII_Hex_Digit Bidi_Control Case_Ignorable Cased Dash Default_Ignorable_Code_Point
    Deprecated Diacritic Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation
    Extended_Pictographic Extender Grapheme_Base Grapheme_Extend Hex_Digit ID_Continue ID_Start
    Ideographic Join_Control Lowercase Math Noncharacter_Code_Point Pattern_Syntax Pattern_White_Space
    Quotation_Mark Radical Regional_Indicator Sentence_Terminal Soft_Dotted Terminal_Punctuation
    Unified_Ideograph Uppercase Variation_Selector White_Space XID_Continue XID_Start
""".split()  # noqa: SIM905
EVERYTHING = "".join(map(chr, range(0x110000)))


def line(kind: str, names: Iterable[str], edges: list[int]) -> str:
    distances = " ".join(str(after - before) for before, after in pairwise([0, *edges]))
    return f"{kind}\t{' '.join(sorted(names)).lower()}\t{distances}\n"


def edges_of(members: str) -> list[int]:
    return [edge for match in regex.finditer(f"[{members}]+", EVERYTHING) for edge in match.span()]


def property_lines() -> Iterator[str]:
    properties = _regex.get_properties()
    for kind in ("gc", "sc", "scx"):
        aliases: dict[int, list[str]] = {}
        for name, value in properties[kind.upper()][1].items():
            if "&" not in name:
                aliases.setdefault(value, []).append(name)
        for names in sorted(map(sorted, aliases.values())):
            if edges := edges_of(rf"\p{{{kind}={names[0]}}}"):
                yield line(kind, names, edges)
    for name in BINARY_PROPERTIES:
        number = properties[name.replace("_", "").upper()][0]
        names = [alias for alias, (other, _) in properties.items() if other == number]
        yield line("binary", names, edges_of(rf"\p{{{name}=Yes}}"))
    yield line("binary", ["any"], [0, len(EVERYTHING)])
    yield line("binary", ["ascii"], [0, 128])
    yield line("derived", ["word"], edges_of(r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}"))


def numeric_line() -> str:
    """`Digits` asks Rust's standard library, whose Unicode is newer than that of the patterns."""
    characters = EVERYTHING[:0xD800] + EVERYTHING[0xE000:]
    pieces = Digits(individual_digits=True).pre_tokenize_str("xx".join(characters))
    numeric = {ord(piece) for piece, _ in pieces if len(piece) == 1}
    return line("derived", ["numeric"], sorted(numeric ^ {code_point + 1 for code_point in numeric}))


def fold_lines() -> Iterator[str]:
    simple, full = {}, {}
    flags = regex.UNICODE | regex.IGNORECASE
    for character in EVERYTHING:
        if (folded := _regex.fold_case(flags, character)) != character:
            simple[character] = folded
        if len(folded := _regex.fold_case(flags | regex.FULLCASE, character)) > 1:
            full[character] = folded
    # `regex` leaves these two alone, to treat the Turkic letters in its own way.
    simple["I"], full["\u0130"] = "i", "i\u0307"
    for name, folds in (("simple", simple), ("full", full)):
        entries = (":".join(f"{ord(part):x}" for part in key + folds[key]) for key in sorted(folds))
        yield f"fold\t{name}\t{' '.join(entries)}\n"


def main() -> None:
    if (version("regex"), version("tokenizers")) != ("2024.11.6", "0.23.3"):
        raise SystemExit("This script needs its pinned packages: run it with `uv run`.")
    lines = [HEADER, *property_lines(), numeric_line(), *fold_lines()]
    TARGET.write_text("".join(lines), encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
