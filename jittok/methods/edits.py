"""New tokenizers from an old one, which stays as it was."""

from collections.abc import Iterable
from typing import Self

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

    def _edited(self, spec: Spec) -> Self:
        name = self._loaded.name.removesuffix(" (edited)")
        return type(self)(Loaded(spec, f"{name} (edited)", known=False))
