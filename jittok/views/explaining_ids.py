"""`explain` of ids: find their text, and say whether it encodes to them."""

from typing import Any

from jittok.encoding.encoder import Allowed
from jittok.engine import Engine
from jittok.views.explaining import Explanation
from jittok.views.given_ids import given_ids, own_bytes
from jittok.wording import counted


class ExplainedOtherIds(Explanation):
    """`ids` are those given. `stages` and `pieces` are those of their text, which encodes to other ids."""

    def __init__(
        self, engine: Engine, ids: list[int], text: str, templated: bool, allowed: Allowed, limit: int | None
    ) -> None:
        super().__init__(engine, text, templated, allowed, limit)
        self._encoded, self.ids = self.ids, ids

    def _summary(self) -> str:
        return f"{self._engine.name}: {counted(len(self.ids), 'token')} given"

    def _warnings(self) -> list[str]:
        pairs = enumerate(zip(self.ids, self._encoded, strict=False))
        shorter = min(len(self.ids), len(self._encoded))
        index = next((index for index, (given, encoded) in pairs if given != encoded), shorter)
        tokens = counted(len(self._encoded), "token")
        warnings = [
            "These ids are not what their text encodes to.",
            f"It gives {tokens}, and the two first differ at index {index:,}.",
            "All that follows the first row is about that text.",
        ]
        data = b"".join(own_bytes(self._engine, self.ids))
        if data.decode(errors="replace").encode() != data:
            warnings.append("Bytes that make no whole character are read as U+FFFD.")
        if self._engine.spec.model.unk_id in self.ids:
            warnings.append("The text that an unknown token stood for is lost.")
        return warnings

    def _text_ids(self) -> list[int]:
        return self._encoded

    def _stage_rows(self) -> list[Any]:
        return [self._row("Given", self.ids, self._token), *super()._stage_rows()]


def explain(
    engine: Engine, subject: Any, templated: bool, allowed: Allowed, limit: int | None
) -> Explanation:
    """Ids bring their own template and special tokens, whatever `templated` and `allowed` say."""
    ids = given_ids(engine, subject, "explain")
    if ids is None:
        return Explanation(engine, subject, templated, allowed, limit)
    before, after = engine.encoder.plan.prefix.tolist(), engine.encoder.plan.suffix.tolist()
    inner = ids[len(before) : len(ids) - len(after)]
    templated = ids == [*before, *inner, *after]
    inner = inner if templated else ids
    allowed = {engine.lexicon.id_to_token(each) for each in set(inner)} & engine.encoder.plan.special_tokens
    decoded = engine.decoder.to_text(inner, False, "replace")
    # Decoding may drop what encoding needs: a first space, or the name of a control token.
    spelled = b"".join(own_bytes(engine, inner)).decode(errors="replace")
    for text in dict.fromkeys([decoded, spelled, spelled.removeprefix(" ")]):
        explanation = Explanation(engine, text, templated, allowed, limit)
        if explanation.ids == ids:
            return explanation
    return ExplainedOtherIds(engine, ids, decoded, templated, allowed, limit)
