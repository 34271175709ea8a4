"""Write jittok/unicode/normalization.txt. Run it with `uv run scripts/generate_normalization.py`.

Each step of tokenizers follows its own version of Unicode, from 8.0 to 17.0, so every table is found by
asking that step about every character.
"""

# /// script
# requires-python = ">=3.11"
# dependencies = ["tokenizers==0.23.3"]
# ///

import struct
import unicodedata
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

from tokenizers import normalizers, pre_tokenizers

TARGET = Path(__file__).parent.parent / "jittok" / "unicode" / "normalization.txt"
HEADER = """\
# Made by scripts/generate_normalization.py from Unicode data, (c) Unicode, Inc.: see LICENSE-UNICODE.
# A line has a name and rows of numbers. jittok/unicode/normalization.py says what they mean.
"""
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000 and code != 0x0A]
SYLLABLES = range(0xAC00, 0xD7A4)
OTHER, CR, LF, CONTROL, PREPEND, SPACING, EXTEND, CONJUNCT_EXTEND, LINKER, JOINER = range(10)
CONSONANT, PICTOGRAPH, LEADING, VOWEL, TRAILING, OPEN_SYLLABLE, CLOSED_SYLLABLE = range(10, 17)


def line(name: str, numbers: Iterable[int]) -> str:
    return f"{name}\t{' '.join(map(str, numbers))}\n"


def each(normalizer: normalizers.Normalizer, texts: list[str]) -> list[str]:
    """Many texts in one call. BERT's cleaning turns a newline into a space, and is not asked this way."""
    return normalizer.normalize_str("\n".join(texts)).split("\n")


def changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    results = zip(CHARACTERS, each(normalizer, CHARACTERS), strict=True)
    return {old: new for old, new in results if old != new and ord(old) not in SYLLABLES}


def mapping_lines(name: str, mapping: dict[str, str]) -> Iterator[str]:
    yield line(f"{name}.keys", map(ord, mapping))
    yield line(f"{name}.lengths", map(len, mapping.values()))
    yield line(f"{name}.values", map(ord, "".join(mapping.values())))


def value_line(name: str, values: dict[str, int]) -> str:
    column = [0, *(values.get(chr(code), 0) for code in range(0x110000))]
    steps = ((code, new) for code, (old, new) in enumerate(pairwise(column)) if old != new)
    return line(name, (number for step in steps for number in step))


def form_lines() -> Iterator[str]:
    canonical, compatible = changes(normalizers.NFD()), changes(normalizers.NFKD())
    yield from mapping_lines("canonical", canonical)
    yield from mapping_lines("compatible", compatible)

    # A class never changes once it is given, so the interpreter knows it, if the reference knows the mark.
    nfd, nfc = normalizers.NFD().normalize_str, normalizers.NFC().normalize_str
    marks = [mark for mark in CHARACTERS if unicodedata.combining(mark) and mark not in canonical]
    known = [mark for mark in marks if nfd(f"\u0345{mark}\u0334") != f"\u0345{mark}\u0334"]
    ranks = sorted({0, *map(unicodedata.combining, known)})
    yield value_line("combining", {mark: ranks.index(unicodedata.combining(mark)) for mark in known})

    composites = [old for old, new in canonical.items() if nfc(new) == old]
    triples = ([*unicodedata.decomposition(old).split(), f"{ord(old):x}"] for old in composites)
    yield line("compositions", (int(part, 16) for triple in triples for part in triple))


def set_lines() -> Iterator[str]:
    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    yield value_line("bert_controls", {old: 1 for old in CHARACTERS if not clean(old)})
    canonical = changes(normalizers.NFD())
    stripped = changes(normalizers.BertNormalizer(False, False, True, False))
    yield value_line("bert_accents", {old: 1 for old in stripped if old not in canonical})
    yield value_line("marks", dict.fromkeys(changes(normalizers.StripAccents()), 1))
    pieces = pre_tokenizers.Punctuation().pre_tokenize_str("xx".join(CHARACTERS) + "xx")
    yield value_line("punctuation", {piece: 1 for piece, _ in pieces if len(piece) == 1})


def script_line() -> str:
    """A character that belongs to any script is dropped at the start of a text."""
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    scripts: dict[str, int] = {}
    examples: list[str] = []
    for run, _ in split("".join(character for character in ["\n", *CHARACTERS] if split(character))):
        if not any(len(split(example + run[0])) == 1 for example in examples):
            examples.append(run[0])
        script = next(index for index, example in enumerate(examples) if len(split(example + run[0])) == 1)
        scripts |= dict.fromkeys(run, script + 1)
    return value_line("scripts", scripts)


def grapheme_line() -> str:
    """A map from every first byte to "x" writes one "x" for a short cluster, and else one a character."""
    units = [0] * 768
    units[0], units[512] = 256 << 10, 1 << 31
    for byte in {*range(1, 256)} - {0x0A}:
        units[256 + byte] = ((256 + byte) ^ 512) << 10 | 0x100 | byte
    counter = normalizers.Precompiled(struct.pack("<769I", 4 * 768, *units) + b"x\0")
    asked = [c for c in CHARACTERS if c >= " " and (c < "\U00020000" or "\U000e0000" <= c < "\U000e1000")]

    def giving(count: int, before: str, after: str) -> set[str]:
        results = each(counter, [before + character + after for character in asked])
        return {character for character, result in zip(asked, results, strict=True) if len(result) == count}

    acute, ka, virama, sign = "\u0301", "\u0915", "\u094d", "\xa9"
    joining = giving(1, "a", "")
    before_vowel, before_trailing = giving(3, "", "\u1160" + acute), giving(3, "", "\u11a8" + acute)
    later_wins = {
        LEADING: before_vowel,
        TRAILING: before_trailing,
        VOWEL: before_vowel & before_trailing,
        OPEN_SYLLABLE: set(map(chr, SYLLABLES[::28])),
        CLOSED_SYLLABLE: {chr(code) for code in SYLLABLES if (code - SYLLABLES[0]) % 28},
        PICTOGRAPH: giving(3, sign + "\u200d", ""),
        CONSONANT: giving(4, "", virama + ka + acute),
        SPACING: joining,
        EXTEND: joining & giving(5, sign, "\u200d" + sign + acute),
        CONJUNCT_EXTEND: joining & giving(5, ka + virama, ka + acute),
        LINKER: joining & giving(4, ka, ka + acute),
        JOINER: {"\u200d"},
        PREPEND: giving(1, "", "a"),
        CONTROL: giving(2, "", 2 * acute) | set(map(chr, range(0x20))),
        CR: {"\r"},
        LF: {"\n"},
    }
    return value_line("graphemes", {c: kind for kind, members in later_wins.items() for c in members})


def main() -> None:
    if version("tokenizers") != "0.23.3":
        raise SystemExit("This script needs its pinned packages: run it with `uv run`.")
    lowercase = mapping_lines("lowercase", changes(normalizers.Lowercase()))
    lines = [HEADER, *form_lines(), *lowercase, *set_lines(), script_line(), grapheme_line()]
    TARGET.write_text("".join(lines), encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
