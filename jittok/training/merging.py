"""Learn BPE or WordPiece by merging pairs. WordPiece keeps the tokens, and forgets how they were made."""

from dataclasses import replace

import numpy as np

from jittok.progress import progress
from jittok.spec.models import Bpe, WordPiece
from jittok.spec.tokenizer import Spec
from jittok.training.alphabet import Alphabet, Words, alphabet_of, words_of
from jittok.training.learner import Learner
from jittok.training.outline import Outline
from jittok.training.tally import Rows

Merged = dict[str, tuple[str, str]]
"""Each new token with its halves, in the order of learning."""


def merged(outline: Outline, model: Bpe | WordPiece, pieces: Rows, vocab_size: int, shows_bar: bool) -> Spec:
    words = words_of(pieces, outline.is_byte_level, outline.prefix, outline.suffix)
    if isinstance(model, WordPiece):
        words = _no_longer_than(words, model.max_input_chars_per_word)
    alphabet = alphabet_of(outline, words, vocab_size)
    made = _learn(outline, words, alphabet, shows_bar) if alphabet.spare else {}
    tokens = outline.vocabulary([*alphabet.tokens, *made])
    if isinstance(model, Bpe):
        ids = {token: id_ for id_, token in enumerate(tokens)}
        rows = (ids[part] for token, halves in made.items() for part in (*halves, token))
        model = replace(model, merges=np.fromiter(rows, np.int32).reshape(-1, 3))
    return outline.filled(tokens, model)


def _no_longer_than(words: Words, most: int) -> Words:
    """A longer word is unknown whatever the vocabulary holds."""
    lengths = np.diff(words.offsets)
    if (kept := lengths <= most).all():
        return words
    offsets = np.concatenate([[0], np.cumsum(lengths[kept])])
    return Words(words.forms[np.repeat(kept, lengths)], offsets, words.counts[kept])


def _learn(outline: Outline, words: Words, alphabet: Alphabet, shows_bar: bool) -> Merged:
    """A token that cannot be told from another is left out, with all that is made from it."""
    if len(words.counts) == 0:
        return {}
    symbols = np.zeros(alphabet.forms[-1] + 1, np.uint32)
    symbols[alphabet.forms] = np.arange(len(alphabet.forms))
    first, wanted, most = len(alphabet.forms), alphabet.spare, 2 * alphabet.spare + 1024
    while True:
        learner = Learner(symbols[words.forms], words.offsets, words.counts, first, most)
        spellings = list(alphabet.tokens)
        made: Merged = {}
        with progress(wanted, "Merging", " merges", shows_bar) as advance:
            while (before := len(made)) < wanted and (count := learner.merge(wanted - before)):
                _spell(outline, learner.merges()[-count:, :2].tolist(), spellings, made)
                advance(len(made) - before)
        if len(made) == wanted or len(spellings) < first + most:
            return made
        most *= 8


def _spell(outline: Outline, pairs: list[list[int]], spellings: list[str], made: Merged) -> None:
    """Add a spelling for each pair, which is empty if it is left out."""
    prefix, suffix = outline.prefix, outline.suffix
    for left_symbol, right_symbol in pairs:
        left, right = spellings[left_symbol], spellings[right_symbol]
        token = left + right[len(prefix) :]
        gains_affix = (prefix and token.startswith(prefix) and not left.startswith(prefix)) or (
            suffix and token.endswith(suffix) and not right.endswith(suffix)
        )
        if left and right and not gains_affix and token not in made and outline.is_free(token):
            made[token] = left, right
        else:
            token = ""
        spellings.append(token)
