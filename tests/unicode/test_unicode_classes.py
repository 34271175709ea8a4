"""The pinned tables against the references, code point by code point."""

import numpy as np
import pytest
import tiktoken
from tokenizers import Regex
from tokenizers.normalizers import Replace

from jittok.patterns.parser import parse
from jittok.patterns.sets import alphabet_of
from jittok.spec.pre_tokenizers import Pattern
from jittok.unicode.classes import ranges, simple_folds

BYTES = {bytes([byte]): byte for byte in range(256)}
EVERY = [*range(0xD800), *range(0xE000, 0x110000)]
SAMPLE = [*range(0x3400), *EVERY[0x3400:0x20000:3], *EVERY[0x20000::101]]
CLASSES = [
    r"\w",
    r"[\w]",
    r"\d",
    r"\s",
    *(rf"\p{{{name}}}" for name in ["L", "N", "M", "P", "S", "Lu", "Ll", "Han"]),
]
POSIX = [
    "alnum",
    "alpha",
    "blank",
    "cntrl",
    "digit",
    "graph",
    "lower",
    "print",
    "punct",
    "space",
    "upper",
    "word",
]


def members(pattern, code_points):
    characters = parse(pattern).members
    alphabet = alphabet_of([characters])
    inside = np.isin(alphabet.classes[code_points], alphabet.members[characters])
    return set(np.array(code_points)[inside].tolist())


def reference_members(pattern, code_points):
    text = "".join(map(chr, code_points))
    if pattern.dialect == "oniguruma":
        return set(code_points) - set(map(ord, Replace(Regex(pattern.source), "").normalize_str(text)))
    encoding = tiktoken.Encoding("bytes", pat_str=pattern.source, mergeable_ranks=BYTES, special_tokens={})
    return set(map(ord, encoding.decode(encoding.encode_ordinary(text))))


@pytest.mark.parametrize("dialect", ["tiktoken", "oniguruma"])
@pytest.mark.parametrize("source", [*CLASSES, *(f"[[:{name}:]]" for name in POSIX)])
@pytest.mark.parametrize(
    "code_points",
    [pytest.param(SAMPLE, id="sample"), pytest.param(EVERY, id="every", marks=pytest.mark.slow)],
)
def test_classes_equal_those_of_the_references(code_points, source, dialect):
    pattern = Pattern(source, dialect)
    assert members(pattern, code_points) ^ reference_members(pattern, code_points) == set()


@pytest.mark.parametrize("bit", range(17))
def test_case_folding_equals_that_of_tiktoken(bit):
    """Two characters that are wrongly joined or parted differ in some bit."""
    cased = sorted({ord(character) for pair in simple_folds().items() for character in pair} | {0x130, 0x131})
    chosen = "".join(chr(code_point) for code_point in cased if code_point >> bit & 1)
    pattern, code_points = Pattern(f"(?i)[{chosen}]", "tiktoken"), sorted({*cased, *SAMPLE})
    assert members(pattern, code_points) ^ reference_members(pattern, code_points) == set()


@pytest.mark.parametrize(("name", "size"), [("L", 141_028), ("N", 1_911), ("White_Space", 25)])
def test_ranges_have_the_sizes_of_unicode_16(name, size):
    assert ranges(name).dtype == np.int32
    assert np.diff(ranges(name)).sum() == size
