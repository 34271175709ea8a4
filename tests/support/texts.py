"""Texts to compare on: the corpora, Python's standard library, and seeded awkward strings."""

import functools
import random
import sysconfig
from pathlib import Path

from tests.support.data import data_file

CORPORA = ["prose", "multilingual", "cjk", "code"]

# Each alphabet aims at one decision of the split patterns. Its items are strung together at random.
ALPHABETS = {
    "whitespace": [*" \t\n\r\x0b\x0c\x1c\x85\xa0\u180e\u2003\u200b\u2028\u3000\ufeffa1./", "  ", "\r\n"],
    "contractions": [*"''''sStTdDmM \n\t!a\u017f\u212a\u2019", "ll", "LL", "lL", "ve", "Re", "'s", " '"],
    "digits": [*"0123456789 .,a\n\xb2\xbd\u0663\u2167\uff11\U00011f50\U00011de0", "000", "12345"],
    "case": [*"aAbB 's\xe9\xc9\u01c5\u02b0\u0295\u0301\u0903\u05d0\u4e2d\u3042\u3005\u03a3\u0130\u24b6"],
    "punctuation": [*"!/.-_$<|> \n\r\ta1\u20ac\u3002\xad", "...", "//", "\n\n", "===="],
    "bytes": [*"\0\x04\x06\x13\x1d\x7f\x80\xff\u07ff\u0800\ufffd\uffff\U00040000\U0010ffff ab\u0120\u2581"],
    "scripts": [
        *"\U0001f600\U0001f3fd\u200d\ufe0f\u1c89\u088f\U0002ebf0\u0e01\u0e34\ud55c\u1112 \n",
        *["\u65e5\u672c\u8a9e", "\u043f\u0440\u0438\u0432\u0435\u0442", " jeho", " the", "Vi\u1ec7t"],
    ],
}
EVERY_ITEM = [item for alphabet in ALPHABETS.values() for item in alphabet]


def random_texts(alphabet, count, *, longest=24, seed=0):
    """`count` strings of up to `longest` items of `alphabet`."""
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(count)]


def random_text(alphabet, length, *, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def documents(corpus):
    """All the documents of one of `CORPORA`. Those of "code" need no test data."""
    if corpus == "code":
        return _standard_library()
    return data_file(f"corpus/{corpus}.txt").read_bytes().decode().split("<|endoftext|>")


@functools.cache
def sample(corpus, count=40, *, longest=3000):
    """The beginnings of `count` documents, taken evenly from the whole corpus."""
    everything = documents(corpus)
    return [document[:longest] for document in everything[:: max(1, len(everything) // count)][:count]]


def _standard_library():
    root = Path(sysconfig.get_path("stdlib"))
    tops = [path for path in root.iterdir() if path.name != "site-packages"]
    paths = sorted([*root.glob("*.py"), *(path for top in tops for path in top.rglob("*.py"))])
    return [path.read_bytes().decode(errors="replace") for path in paths]
