"""Views for a notebook or a terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from jittok.methods.decoding import Decoding

if TYPE_CHECKING:
    from jittok.lab.profiling import Profile


class Views(Decoding):
    def profile(self, texts: Iterable[str | bytes]) -> "Profile":
        """Where the time goes in encoding these texts on one thread, stage by stage."""
        from jittok.lab.profiling import profile

        return profile(self._encoder.plan, texts)
