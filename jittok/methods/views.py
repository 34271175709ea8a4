"""Views for a notebook or a terminal."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from jittok.methods.decoding import Decoding
from jittok.methods.encoding import Allowed
from jittok.spec.models import Bpe, SentencePiece
from jittok.spec.pre_tokenizers import ByteLevel

if TYPE_CHECKING:
    from jittok.lab.explaining import Explanation
    from jittok.lab.listings import Found, Frequencies, Query
    from jittok.lab.profiling import Profile
    from jittok.lab.showing import Shown
    from jittok.lab.tracing import Tracer


class Views(Decoding):
    def show(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        limit: int | None = 2000,
    ) -> "Shown":
        """The text with its tokens marked. The first `limit` are drawn.

        >>> jittok.load().show("Hello wörld")
        gpt2: 4 tokens, 11 characters
        Hello│·w│ör│ld
        """
        from jittok.lab.showing import Shown

        return Shown(self, text, add_special_tokens, allowed_special, limit)

    def explain(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        limit: int | None = 40,
    ) -> "Explanation":
        """Each stage in turn, then the merges, the best path or the longest matches of each piece.

        `limit` is how many distinct pieces are drawn, and how many steps of each.
        """
        from jittok.lab.explaining import Explanation

        return Explanation(self, self._tracer, text, add_special_tokens, allowed_special, limit)

    def frequencies(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
        limit: int | None = 20,
    ) -> "Frequencies":
        """How often each token occurs in these texts. The commonest `limit` are drawn."""
        from jittok.lab.listings import Frequencies

        return Frequencies(self, texts, add_special_tokens, allowed_special, threads, limit)

    def search(self, query: "Query", *, limit: int | None = 20) -> "Found":
        """The tokens whose text holds a string, some bytes or a match of a compiled pattern.

        If there is none, spellings such as `Ġthe` and `##ing` are searched.

        >>> jittok.load().search(" tokens").ids
        [16326]
        """
        from jittok.lab.listings import Found

        return Found(self, query, limit)

    def profile(self, texts: Iterable[str | bytes]) -> "Profile":
        """Where the time goes in encoding these texts on one thread, stage by stage."""
        from jittok.lab.profiling import profile

        return profile(self._encoder.plan, texts)

    @property
    def _model_name(self) -> str:
        model = self._spec.model
        if isinstance(model, SentencePiece):
            return "SentencePiece " + ("BPE" if model.algorithm == "bpe" else model.algorithm.title())
        if isinstance(model, Bpe):
            is_byte_level = any(isinstance(step, ByteLevel) for step in self._spec.pre_tokenizers)
            return "Byte-level BPE" if is_byte_level else "BPE"
        return type(model).__name__

    @cached_property
    def _tracer(self) -> "Tracer":
        from jittok.lab.tracing import Tracer

        return Tracer(self._encoder.plan)

    @cached_property
    def _bytes_by_id(self) -> dict[int, bytes]:
        ids = {*self._spec.vocabulary.ids.tolist(), *(token.id for token in self._spec.added_tokens)}
        return {token_id: self.token_bytes(token_id) for token_id in sorted(ids)}
