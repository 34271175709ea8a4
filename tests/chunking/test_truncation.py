"""Every promise of `truncate`, against a search of all cuts with the reference libraries."""

import random
from itertools import accumulate

import pytest
import regex

import jittok
from jittok.errors import InvalidValueError
from tests.chunking.documents import CLUSTERS, FAMILIES, awkward_texts, built_text
from tests.chunking.test_chunks import BOUNDARIES, EVERY_VOCABULARY, LADDERS
from tests.support.vocabularies import reference, tokenizer

pytestmark = [pytest.mark.kernels, pytest.mark.parametrize("keep", ["start", "end"])]


def fitting(ref, text, cuts, keep, budget):
    slices = [text[:cut] if keep == "start" else text[cut:] for cut in cuts]
    return [kept for kept in slices if kept and len(ref.encode(kept)) <= budget]


@pytest.mark.parametrize("name", EVERY_VOCABULARY)
def test_awkward_texts_fit_and_are_unchanged_if_they_did(name, keep):
    tok, ref, rng = tokenizer(name), reference(name), random.Random(1)
    for text in awkward_texts(ref.special_tokens, 100, seed=3):
        specials = rng.random() < 0.5
        whole = len(ref.encode(text, specials=specials))
        budget = max(rng.choice([whole, whole - 1, rng.randint(0, whole)]), 8)
        kept = tok.truncate(
            text,
            budget,
            keep=keep,
            boundary=rng.choice(BOUNDARIES),
            allowed_special="all" if specials else (),
        )
        assert text.startswith(kept) if keep == "start" else text.endswith(kept)
        assert len(ref.encode(kept, specials=specials)) <= budget
        assert kept == text if whole <= budget else kept


@pytest.mark.parametrize("name", FAMILIES)
def test_as_much_is_kept_as_ends_on_the_best_boundary(name, keep):
    tok, ref, rng = tokenizer(name), reference(name), random.Random(2)
    for boundary in [*LADDERS] * 3:
        (text, ends, starts), budget = built_text(rng, 40), rng.randint(12, 40)
        cuts = ends if keep == "start" else starts
        found = next(
            filter(None, (fitting(ref, text, cuts[kind], keep, budget) for kind in LADDERS[boundary]))
        )
        assert tok.truncate(text, budget, keep=keep, boundary=boundary) == max(found, key=len)


@pytest.mark.parametrize("name", FAMILIES)
def test_no_longer_run_of_characters_fits_though_counts_dip(name, keep):
    tok, ref, rng = tokenizer(name), reference(name), random.Random(3)
    for _ in range(12):
        text, budget = built_text(rng, 12)[0] + "".join(rng.choices(CLUSTERS, k=3)), rng.randint(16, 24)
        cuts = [0, *accumulate(map(len, regex.findall(r"\X", text)))]
        assert tok.truncate(text, budget, keep=keep) == max(fitting(ref, text, cuts, keep, budget), key=len)


def test_a_word_that_does_not_fit_is_cut_between_characters(keep):
    kept = tokenizer("embedded").truncate("a" * 100, 2, keep=keep, boundary="sentence")
    assert kept == "a" * 8


def test_little_of_a_huge_text_is_encoded(keep):
    tok = jittok.load()
    assert tok.truncate("so it is " * 1_000_000 + "so", 4, keep=keep).split() == ["so", "it", "is", "so"]
    assert sum(tok.cache_info()[:2]) < 1000


def test_a_budget_larger_than_the_buffers(keep):
    kept = tokenizer("embedded").truncate("so it is " * 60_000 + "so", 150_001, keep=keep, boundary="word")
    assert kept == "so it is " * 50_000 + "so"


def test_bytes_and_the_empty_text(keep):
    assert tokenizer("embedded").truncate("caf\xe9".encode(), 9, keep=keep) == "caf\xe9"
    assert tokenizer("embedded").truncate("", 1, keep=keep) == ""


def test_errors(keep):
    with pytest.raises(InvalidValueError, match="too small for the character '\U0001f600'"):
        tokenizer("embedded").truncate("\U0001f600", 1, keep=keep)
    with pytest.raises(InvalidValueError, match="too small for an empty text"):
        tokenizer("google-bert/bert-base-uncased").truncate("", 1, keep=keep)
    with pytest.raises(InvalidValueError, match="keep must be 'start' or 'end'"):
        tokenizer("embedded").truncate("a", 1, keep=keep.upper())
