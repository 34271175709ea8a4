"""Splitters against tokenizers and tiktoken, and their opinion of cuts against brute force."""

import random
from itertools import product

import numpy as np
import pytest
import tiktoken
from tokenizers import Regex, pre_tokenizers

from jittok.errors import UnsupportedError
from jittok.kernels.block import DONE, FULL, PADDING, Pieces, Text
from jittok.patterns.behaviors import Rule
from jittok.patterns.parser import parse
from jittok.patterns.search import Search
from jittok.pipeline.split_search import SearchSplitter
from jittok.pipeline.splitting import Breaks, WholeSegments, digits_split, finder, splitter
from jittok.pipeline.stage import Cuts
from jittok.spec.pre_tokenizers import GPT2_PATTERN, Digits, Pattern, Split

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
UPPER, LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
LEAD, SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"


def cased_words(without="", suffix=CONTRACTION + "?"):
    upper, lower = f"[{UPPER}{without}]", f"[{LOWER}{without}]"
    return f"{LEAD}{upper}*{lower}+{suffix}|{LEAD}{upper}+{lower}*{suffix}"


KNOWN = {
    "gpt2": GPT2_PATTERN,
    "r50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "llama3": CONTRACTION + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES,
    "qwen": CONTRACTION + "|" + LEAD + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES,
    "o200k": cased_words() + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES,
    "kimi": r"[\p{Han}]+|"
    + cased_words(r"&&[^\p{Han}]")
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|"
    + SPACES,
    "tekken": cased_words(suffix="") + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES,
    "deepseek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES,
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    "bloom": " ?[^(\\s|[.,!?…。\uff0c、।\u06d4،])]+",
}
VARIED = "aAstTrelS\u017f''   \n\n\r\t\xa0123²./!\u0301é中\uff0cあ😀ǅ"
SMALL = "ab é\n"
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
ROW_END, TEXT_START, BREAK, TOKEN = b"\xfe", b"\xfd", b"\xfb", b"\xfc\x81\x80\x80\x80"


def block(data, capacity=None):
    capacity = capacity or len(data)
    buffer = np.frombuffer(data.ljust(capacity + PADDING, b"\0"), np.uint8).copy()
    return Text(buffer, np.array([len(data)], np.int64), capacity)


def run(stage, data):
    """The ranges that a splitter makes of a block."""
    pieces = Pieces(*np.zeros((2, len(data) + PADDING), np.uint32), np.zeros(1, np.int64))
    assert stage.bind(block(data), pieces)() == DONE
    count = pieces.count[0]
    return list(zip(pieces.starts[:count].tolist(), pieces.ends[:count].tolist(), strict=True))


def spans_of(stage, texts):
    """For each text, the byte ranges of its pieces."""
    data = b"".join(text.encode() + ROW_END for text in texts)
    rows, first = [[]], 0
    for start, end in run(stage, data):
        if data[start:end] == ROW_END:
            rows.append([])
            first = end
        else:
            rows[-1].append((start - first, end - first))
    return rows[:-1]


def pieces_of(stage, texts):
    rows = zip(texts, spans_of(stage, texts), strict=True)
    return [[text.encode()[start:end].decode() for start, end in spans] for text, spans in rows]


def tokenizers_pieces(split, texts):
    reference = pre_tokenizers.Split(Regex(split.pattern.source), split.behavior, split.invert)
    return [[piece for piece, _ in reference.pre_tokenize_str(text)] for text in texts]


def tiktoken_pieces(source, texts):
    """Every stretch of the texts is a token, so each piece comes out as one id."""
    stretches = {text[i:j] for text in texts for j in range(len(text) + 1) for i in range(j)}
    tokens = {stretch.encode() for stretch in stretches} | {bytes([byte]) for byte in range(256)} | {b""}
    ranks = {token: rank for rank, token in enumerate(sorted(tokens))}
    encoding = tiktoken.Encoding("pieces", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    rows = (encoding.decode_tokens_bytes(encoding.encode_ordinary(text)) for text in texts)
    return [[token.decode() for token in row if token] for row in rows]


def as_tiktoken(source):
    return Split(Pattern(source, "tiktoken"), "removed", invert=True)


def random_texts(rng, alphabet, count, longest=10):
    return ["".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(count)]


def random_source(rng, depth, behind):
    def part():
        roll = rng.random()
        if roll < 0.08:
            return rng.choice(["$", r"\z", *[r"\b", "^", r"\B", "(?<=a)", "(?<![b ])"] * behind])
        if depth and roll < 0.2:
            return f"(?{rng.choice('=!')}{random_source(rng, depth - 1, behind)})"
        if depth and roll < 0.4:
            atom = f"({rng.choice(['', '?:', '?>'])}{random_source(rng, depth - 1, behind)})"
        else:
            atom = rng.choice(["a", "b", " ", "é", ".", "[ab]", "[^a]", r"\s", r"\S", r"\p{L}", r"\n"])
        if rng.random() < 0.5:
            return atom
        return (
            atom + rng.choice(["?", "*", "+", "+", "{2}", "{1,2}", "{2,}"]) + rng.choice(["", "", "?", "+"])
        )

    branches = ("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3)))
    return "|".join(branches)


def random_splits(rng, dialect, count, behind=False):
    while count:
        pattern = Pattern(random_source(rng, rng.randint(0, 2), behind), dialect)
        try:
            parse(pattern)
        except UnsupportedError:
            continue
        count -= 1
        yield Split(pattern, rng.choice(BEHAVIORS), rng.random() < 0.5)


def judged(stage, pairs):
    left, right = (np.array([ord(pair[side]) for pair in pairs], np.int32) for side in (0, 1))
    return stage.judge(Cuts(left, right, np.ones(len(pairs), bool), np.zeros(len(pairs), bool)))


def check_cuts(stage, texts):
    halves = [(text[:at], text[at:]) for text in texts for at in range(1, len(text))]
    cuts = judged(stage, [(left[-1], right[0]) for left, right in halves])
    assert not (cuts.safe & cuts.undecided).any()
    chosen = np.flatnonzero(cuts.safe | cuts.undecided)
    spans = iter(spans_of(stage, [text for i in chosen for text in ("".join(halves[i]), *halves[i])]))
    for index, whole, left, right in zip(chosen, spans, spans, spans, strict=True):
        at = len(halves[index][0].encode())
        if cuts.undecided[index]:
            whole = [s for a, b in whole for s in ([(a, at), (at, b)] if a < at < b else [(a, b)])]
        assert left + [(start + at, end + at) for start, end in right] == whole, halves[index]


@pytest.mark.parametrize("name", KNOWN)
def test_known_patterns_split_as_in_both_references(name):
    texts = random_texts(random.Random(name), VARIED, 600)
    split = Split(Pattern(KNOWN[name], "oniguruma"))
    assert not isinstance(splitter(split), SearchSplitter)
    assert pieces_of(splitter(split), texts) == tokenizers_pieces(split, texts)
    assert pieces_of(splitter(as_tiktoken(KNOWN[name])), texts) == tiktoken_pieces(KNOWN[name], texts)


@pytest.mark.parametrize("behind", [False, True])
def test_random_patterns_split_as_in_tokenizers(behind):
    rng = random.Random(1)
    for split in random_splits(rng, "oniguruma", 150, behind):
        texts = random_texts(rng, SMALL, 40)
        expected = tokenizers_pieces(split, texts)
        assert pieces_of(splitter(split), texts) == expected, split
        searcher = SearchSplitter(Search(parse(split.pattern)), Rule(split.behavior, split.invert))
        assert pieces_of(searcher, texts) == expected, split


@pytest.mark.parametrize("behind", [False, True])
def test_random_patterns_split_as_in_tiktoken(behind):
    rng = random.Random(2)
    for split in random_splits(rng, "tiktoken", 100, behind):
        source, texts = split.pattern.source, random_texts(rng, SMALL, 30)
        assert pieces_of(splitter(as_tiktoken(source)), texts) == tiktoken_pieces(source, texts), source


def test_cuts_are_sound_for_random_patterns():
    rng = random.Random(3)
    for split in random_splits(rng, "oniguruma", 200):
        check_cuts(splitter(split), random_texts(rng, SMALL, 150, longest=7))


@pytest.mark.parametrize("name", KNOWN)
def test_cuts_are_sound_for_known_patterns(name):
    check_cuts(splitter(as_tiktoken(KNOWN[name])), random_texts(random.Random(name), VARIED, 2500))


@pytest.mark.parametrize("name", ["gpt2", "r50k", "cl100k", "llama3", "qwen", "o200k", "kimi", "tekken"])
def test_the_usual_word_ends_are_safe(name):
    pairs = ["a ", "s ", "A ", "a.", "a(", ". ", "1 ", "1.", "a1", "1a", "a\n", "1\n", "中\uff0c", "中\n"]
    pairs += [] if name in ("gpt2", "r50k") else ["\na", "\n中", "\n1"]
    cuts = judged(splitter(as_tiktoken(KNOWN[name])), pairs)
    assert [pair for pair, safe in zip(pairs, cuts.safe, strict=True) if not safe] == []
    assert cuts.after_split


@pytest.mark.parametrize(
    ("split", "safe", "undecided"),
    [
        (Split(Pattern(r"\s+", "oniguruma"), "removed"), ["a ", " a", "  "], ["ab"]),
        (Split(Pattern(r"\p{N}{1,3}", "oniguruma")), ["a1", "1a"], ["a ", "ab"]),
        (digits_split(Digits(individual_digits=True)), ["a1", "1a", "11"], ["a "]),
        (digits_split(Digits()), ["a1", "1a"], ["a ", "11"]),
    ],
)
def test_cuts_in_gaps_stay_undecided(split, safe, undecided):
    assert judged(splitter(split), safe).safe.all()
    assert judged(splitter(split), undecided).undecided.all()


@pytest.mark.parametrize("individual", [False, True])
def test_digits_split_as_in_tokenizers(individual):
    texts = random_texts(random.Random(4), "a 12²Ⅷ一\U00011de0\U00011f50", 200)
    reference = pre_tokenizers.Digits(individual)
    expected = [[piece for piece, _ in reference.pre_tokenize_str(text)] for text in texts]
    assert pieces_of(splitter(digits_split(Digits(individual))), texts) == expected


@pytest.mark.parametrize("source", [None, "x", r"\bx"])
def test_markers_are_pieces_by_themselves(source):
    stage = splitter(Split(Pattern(source, "oniguruma"))) if source else WholeSegments()
    parts = [TEXT_START, "aé".encode(), TOKEN, TOKEN, b"b", BREAK, "😀".encode(), ROW_END, ROW_END]
    data = b"".join(parts)
    assert [data[start:end] for start, end in run(stage, data)] == parts
    assert run(stage, b"") == []


def test_breaks_mark_the_pieces_and_drop_removed_text():
    stage = Breaks(splitter(Split(Pattern(" ", "oniguruma"), "removed")))
    source = block(b"\xfda b\xfe\xfd c" + TOKEN + b"d\xfb e\xfef\xfe")
    expected = b"\xfda\xfbb\xfe\xfd\xfbc" + TOKEN + b"\xfbd\xfbe\xfe\xfbf\xfe"
    target = block(b"", 64)
    assert stage.bind(source, target)() == DONE
    assert target.data[: target.size[0]].tobytes() == expected
    assert stage.bind(source, block(b"", len(expected) - 1))() == FULL


def test_finders_give_the_matches_that_replace_uses():
    from tokenizers.normalizers import Replace

    rng = random.Random(5)
    for split, text in product(random_splits(rng, "oniguruma", 60, behind=True), ["ab é\naab", "b", "  a"]):
        data = bytearray(text.encode())
        for start, end in reversed(run(finder(split.pattern), bytes(data) + ROW_END)):
            data[start:end] = b"#"
        assert data.decode() == Replace(Regex(split.pattern.source), "#").normalize_str(text), split


def test_a_slow_pattern_is_announced_once_and_allows_no_cut(capsys):
    pattern = Pattern("(?<=announced)x", "oniguruma")
    cuts = judged(splitter(Split(pattern)), ["a "])
    splitter(Split(pattern, "removed"))
    assert capsys.readouterr().err.count("slower") == 1
    assert not (cuts.safe | cuts.undecided).any()


def test_patterns_that_make_backtracking_explode_need_none():
    assert pieces_of(splitter(as_tiktoken("(a*)*b|(a+)+c|.")), ["a" * 5000]) == [["a"] * 5000]
