"""Every code point, in contexts where each character class splits or merges in its own way."""

import pytest

from tests.support.agreement import assert_same_ids
from tests.support.vocabularies import SAMPLED, VOCABULARIES, reference, tokenizer

# Beside letters of both cases, digits, punctuation, whitespace, an apostrophe and a Han character.
CONTEXTS = "a{0}b A{0}Bc 1{0}234 !{0}'s  {0}{0} \n'{0}e \u4e2d{0}.\n"
# Where the Unicode versions of the references, of Python and of `regex` disagree.
DISPUTED = [0x295, 0x88F, 0x1C89, 0x180E, 0x212A, 0x32FF, 0x11938, 0x11DE0, 0x11F50, 0x2EBF0, 0x323B0]


def check_code_points(name, code_points):
    characters = [chr(point) for point in code_points if not 0xD800 <= point <= 0xDFFF]
    for start in range(0, len(characters), 4096):
        texts = [CONTEXTS.format(character) for character in characters[start : start + 4096]]
        assert_same_ids(tokenizer(name), reference(name), texts)


@pytest.mark.parametrize("name", SAMPLED)
def test_a_stride_of_code_points(name):
    strides = [range(0x300), range(0x300, 0x3400, 13), range(0x3400, 0x20000, 101)]
    strides += [range(0x20000, 0x110000, 4001), DISPUTED]
    check_code_points(name, [point for stride in strides for point in stride])


@pytest.mark.slow
@pytest.mark.parametrize("name", VOCABULARIES)
def test_every_code_point(name):
    check_code_points(name, range(0x110000))
