"""Learn BPE or WordPiece by merging pairs. WordPiece keeps the tokens, and forgets how they were made."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jittok.kernels.jit import I64
from jittok.progress import progress
from jittok.spec.models import Bpe, WordPiece
from jittok.spec.tokenizer import Spec
from jittok.training.alphabet import Alphabet, Words, alphabet_of, words_of
from jittok.training.learner import Learner
from jittok.training.outline import Outline
from jittok.training.tally import Rows


class _Made(NamedTuple):
    spellings: list[str]
    """Of each symbol, the alphabet's first. One that is left out has an empty spelling."""
    symbols: dict[str, int]
    """Each new token's symbol, in the order of learning."""


def merged(outline: Outline, model: Bpe | WordPiece, pieces: Rows, vocab_size: int, shows_bar: bool) -> Spec:
    words = words_of(pieces, outline.is_byte_level, outline.prefix, outline.suffix)
    if isinstance(model, WordPiece):
        words = _no_longer_than(words, model.max_input_chars_per_word)
    alphabet = alphabet_of(outline, words, vocab_size)
    made, merges = _learn(outline, words, alphabet, shows_bar)
    tokens = outline.vocabulary([*alphabet.tokens, *made.symbols])
    if isinstance(model, Bpe):
        ids = {token: id_ for id_, token in enumerate(tokens)} | {"": -1}
        rows = np.array([ids[spelling] for spelling in made.spellings], np.int32)[merges]
        model = replace(model, merges=rows[rows[:, 2] >= 0])
    return outline.filled(tokens, model)


def _no_longer_than(words: Words, most: int) -> Words:
    """A longer word is unknown whatever the vocabulary holds."""
    lengths = np.diff(words.offsets)
    if (kept := lengths <= most).all():
        return words
    offsets = np.concatenate([[0], np.cumsum(lengths[kept])])
    return Words(words.forms[np.repeat(kept, lengths)], offsets, words.counts[kept])


def _learn(outline: Outline, words: Words, alphabet: Alphabet, shows_bar: bool) -> tuple[_Made, I64]:
    """The tokens, and the learner's merges of symbols.

    A token that cannot be told from another is left out, with all that is made from it.
    """
    first, wanted, most = len(alphabet.forms), alphabet.spare, 2 * alphabet.spare + 1024
    if not wanted or len(words.counts) == 0:
        return _Made(alphabet.tokens, {}), np.empty((0, 3), np.int64)
    symbols = np.zeros(alphabet.forms[-1] + 1, np.uint32)
    symbols[alphabet.forms] = np.arange(first)
    while True:
        learner = Learner(symbols[words.forms], words.offsets, words.counts, first, most)
        made = _Made(list(alphabet.tokens), {})
        with progress(wanted, "Merging", " merges", shows_bar) as advance:
            while (before := len(made.symbols)) < wanted and (count := learner.merge(wanted - before)):
                _spell(outline, learner.merges()[-count:], made)
                advance(len(made.symbols) - before)
        if len(made.symbols) == wanted or len(made.spellings) < first + most:
            return made, learner.merges()
        most *= 8


def _spell(outline: Outline, merges: I64, made: _Made) -> None:
    """It keeps no list or tuple for each merge: so many of those set off the garbage collector."""
    prefix, suffix, (spellings, symbols) = outline.prefix, outline.suffix, made
    for left_symbol, right_symbol, symbol in zip(*merges.T.tolist(), strict=True):
        left, right = spellings[left_symbol], spellings[right_symbol]
        token = left + right[len(prefix) :]
        gains_affix = (prefix and token.startswith(prefix) and not left.startswith(prefix)) or (
            suffix and token.endswith(suffix) and not right.endswith(suffix)
        )
        if left and right and not gains_affix and token not in symbols and outline.is_free(token):
            symbols[token] = symbol
        else:
            token = ""
        spellings.append(token)
