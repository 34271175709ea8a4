"""Run a plan's stages one at a time on a whole text, and keep what each one makes."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jittok.errors import JittokError
from jittok.kernels.block import BREAK, FULL, ROW_END, TEXT_START, TOKEN, Text
from jittok.lab.chips import readable
from jittok.lab.derivations import Derivation, Deriver, Match, Merge, Scored
from jittok.pipeline import buffers
from jittok.pipeline.added_tokens import AddedTokens, added_token_stages
from jittok.pipeline.models import takes_bytes
from jittok.pipeline.normalizing.stages import normalizer_stages
from jittok.pipeline.plan import Front, Plan
from jittok.pipeline.pre_tokenizing import pre_tokenizer_stages
from jittok.pipeline.splitting import Breaks, WholeSegments
from jittok.pipeline.stage import Rewriter
from jittok.spec.byte_alphabet import CODE_POINTS

_PART = re.compile(b"%c....|[^%c-\xff]+" % (TOKEN, BREAK), re.DOTALL)
_SPELLED = dict(enumerate(CODE_POINTS.tolist()))
_UNSPELLED = {code_point: byte for byte, code_point in _SPELLED.items()}

_Named = tuple[str, Sequence[Rewriter]]


class Stage(NamedTuple):
    name: str
    parts: list[str | int]
    """The text after this stage: stretches of it, and the ids of the added tokens between them."""


class Piece:
    """A stretch of text that the model sees by itself. Its steps are worked out when first asked for."""

    def __init__(self, tracer: "Tracer", text: str, ids: list[int]) -> None:
        self._tracer, self.text, self.ids = tracer, text, ids

    @property
    def symbols(self) -> list[str]:
        """What merging starts from."""
        return self._derivation.symbols

    @property
    def steps(self) -> list[Merge] | list[Scored] | list[Match]:
        return self._derivation.steps

    @property
    def note(self) -> str:
        """Why the steps are not the whole story, such as a character that has no token."""
        return self._derivation.note

    def __repr__(self) -> str:
        return f"<Piece {self.text[:60]!r} with ids {self.ids!r:.80}>"

    @cached_property
    def _derivation(self) -> Derivation:
        derivation = self._tracer.derive(self.text)
        if derivation.ids != self.ids:
            raise JittokError(f"The steps of {self!r} lead to other ids. This is a fault in jittok.")
        return derivation


class Tracer:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._takes_bytes, spec = plan, takes_bytes(plan.spec), plan.spec
        self._normalizers: list[_Named] = [
            (getattr(step, "form", type(step).__name__), normalizer_stages(step)) for step in spec.normalizers
        ]
        self._pre_tokenizers: list[_Named] = []
        for step in spec.pre_tokenizers:
            rewriters, splitter = pre_tokenizer_stages([step], not self._takes_bytes)
            breaks = [] if isinstance(splitter, WholeSegments) else [Breaks(splitter)]
            self._pre_tokenizers.append((type(step).__name__, [*rewriters, *breaks]))

    def stages(self, text: str, front: Front) -> list[Stage]:
        """The text itself comes first. A search for added tokens is listed only if it finds some."""
        plan = self._plan
        raw = [token for token in plan.spec.added_tokens if not token.normalized]
        searches = [stage for stage in (*front.rewriters, *plan.rewriters) if isinstance(stage, AddedTokens)]
        early = len(added_token_stages(raw, front.allowed))
        first, second = ("Added tokens", searches[:early]), ("Added tokens", searches[early:])
        data = b"%c%s%c" % (TEXT_START, text.encode(), ROW_END)
        stages = [Stage("Text", _parts(data))]
        for name, rewriters in [first, *self._normalizers, second, *self._pre_tokenizers]:
            before = data
            for rewriter in rewriters:
                data = _rewritten(rewriter, data)
            if rewriters and (data != before or name != first[0]):
                stages.append(Stage(name, _parts(data)))
        return stages

    def pieces(self, texts: Iterable[str]) -> dict[str, Piece]:
        """Each distinct text with the ids that the model's kernels give it."""
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return {}
        data = b"".join(b"%s%c" % (text.encode(), ROW_END) for text in distinct)
        for source in _ever_larger(data):
            pieces, tokens = buffers.new_pieces(source.capacity), buffers.new_tokens(source.capacity)
            WholeSegments().bind(source, pieces)()
            if self._plan.model.bind(source, pieces, tokens)() != FULL:
                break
        rows = zip(distinct, pairwise([0, *tokens.row_ends[: len(distinct)].tolist()]), strict=True)
        return {text: Piece(self, text, tokens.ids[start:end].tolist()) for text, (start, end) in rows}

    def derive(self, text: str) -> Derivation:
        return self._derive(
            text.encode().decode("latin-1").translate(_SPELLED) if self._takes_bytes else text
        )

    def label(self, token: str) -> str:
        """A byte-level token as the text it stands for, and any other as it is spelled."""
        if self._takes_bytes and all(ord(character) in _UNSPELLED for character in token):
            return readable(token.translate(_UNSPELLED).encode("latin-1"))
        return token

    @cached_property
    def _derive(self) -> Callable[[str], Derivation]:
        return Deriver(self._plan).derive


def _ever_larger(data: bytes) -> Iterable[Text]:
    capacity = len(data) + 64
    while True:
        capacity *= 2
        source = buffers.new_text(capacity)
        source.data[: len(data)], source.size[0] = np.frombuffer(data, np.uint8), len(data)
        yield source


def _rewritten(rewriter: Rewriter, data: bytes) -> bytes:
    for source in _ever_larger(data):
        target = buffers.new_text(source.capacity)
        if rewriter.bind(source, target)() != FULL:
            break
    return target.data[: target.size[0]].tobytes()


def _parts(data: bytes) -> list[str | int]:
    return [
        sum((byte & 0x3F) << 6 * digit for digit, byte in enumerate(part[1:]))
        if part[0] == TOKEN
        else part.decode()
        for part in _PART.findall(data)
    ]
