"""New tokenizers from an old one, which stays as it was."""

from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from jittok.formats.sources import Loaded
from jittok.methods.decoding import Decoding
from jittok.spec.tokenizer import Spec


class Edits(Decoding):
    def extend(
        self, texts: Iterable[str | bytes], *, count: int, threads: int | None = None, progress: bool = True
    ) -> Self:
        """Go on with BPE training on these texts, for `count` more tokens. Old ids keep their meaning."""
        from jittok.training.extending import extended

        return self._edited(extended(self._encoder, texts, count, threads, progress))

    def prune(
        self, texts: Iterable[str | bytes], *, threads: int | None = None
    ) -> tuple[Self, NDArray[np.int64]]:
        """Keep what these texts need, the base alphabet and the added tokens. Also give the old ids.

        >>> small, old_ids = jittok.load().prune(["Hello world"])
        >>> old_ids[small.encode("Hello world")].tolist()
        [15496, 995]
        """
        from jittok.training.pruning import pruned

        spec, old_ids = pruned(self._encoder, texts, threads)
        return self._checked(spec, "Cannot prune"), old_ids

    def without(self, tokens: Iterable[int | str | bytes]) -> Self:
        """Never emit these tokens, given by id, spelling or bytes. All other ids stay.

        >>> jittok.load().without(["Ġworld"]).encode("Hello world")
        [15496, 476, 335]
        """
        from jittok.training.banning import without

        return self._checked(without(self._spec, self._lexicon, tokens), "Cannot do without these tokens")

    def with_special_tokens(self, tokens: Iterable[str] | Mapping[str, int]) -> Self:
        """Add special tokens, with the next ids or with those of a dict. One that is a token keeps its id.

        >>> jittok.load().with_special_tokens(["<|user|>"]).special_tokens
        {'<|endoftext|>': 50256, '<|user|>': 50257}
        """
        from jittok.training.front_edits import with_special_tokens

        spec = with_special_tokens(self._spec, self._lexicon, tokens)
        return self._checked(spec, "Cannot add these special tokens")

    def with_pattern(self, pattern: str) -> Self:
        r"""Split text by another regular expression, in tiktoken's syntax.

        >>> jittok.load().with_pattern(r"\d| ?[^\s\d]+|\s").split("in 2026")
        ['in', ' ', '2', '0', '2', '6']
        """
        from jittok.training.front_edits import with_pattern

        return self._checked(with_pattern(self._spec, pattern), "Cannot use this pattern")

    def _checked(self, spec: Spec, failure: str) -> Self:
        from jittok.formats.checking import check

        return self._edited(check(spec, failure))

    def _edited(self, spec: Spec) -> Self:
        name = self._loaded.name.removesuffix(" (edited)")
        return type(self)(Loaded(spec, f"{name} (edited)", known=False))
