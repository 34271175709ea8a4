"""The public class: the methods of `jittok.methods`, saving and pickling."""

import os
from functools import cached_property
from typing import Any

from jittok.formats import pickling
from jittok.formats.saving import save
from jittok.methods.edits import Edits
from jittok.methods.files import Files
from jittok.methods.text_tools import TextTools
from jittok.methods.views import Views


class Tokenizer(TextTools, Files, Views, Edits):
    """Text to ids and back. Make one with `jittok.load`.

    A tokenizer never changes. Threads may share it, and it may be pickled or used after a fork.

    A text is a `str`, or `bytes` of UTF-8. `add_special_tokens` applies the tokenizer's own template, such
    as BOS. A special token in a text is plain text unless `allowed_special` names it or is `"all"`.
    `threads` defaults to all usable cores; a small input runs on the caller's thread.
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tokenizer to a file, in the format that its suffix names."""
        save(self._spec, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._packed,)

    def __copy__(self) -> "Tokenizer":
        return self

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        """It never changes, and a copy by way of a pickle would load and compile everything again."""
        return self

    def __repr__(self) -> str:
        sizes = f"{self.vocab_size:,} ids, {len(self.special_tokens):,} special"
        return f"<Tokenizer {self._loaded.name!r}: {self._model_name}, {sizes}>"

    @cached_property
    def _packed(self) -> str | bytes:
        return pickling.pack(self._loaded)


def _unpickle(packed: str | bytes) -> Tokenizer:
    """Pickles name this function, so it must stay where it is."""
    return Tokenizer(pickling.unpack(packed))
