"""What a model's folder says about its tokenizer that does not change the ids of `encode`."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]


@dataclass(frozen=True)
class Settings:
    """No part of the fingerprint, so tables and shards are shared by tokenizers that differ only here."""

    unk_id: int | None = None
    mask_id: int | None = None
    cls_id: int | None = None
    sep_id: int | None = None
    states_roles: bool = False
    """Whether a None above means that there is no such token, as it does with a `tokenizer_class` too.
    Otherwise it means that nothing was said, and `spec.roles` reads the model and the template."""
    model_max_length: int | None = None
    padding_side: Side = "right"
    truncation_side: Side = "right"
    input_names: tuple[str, ...] | None = None
    """The arrays that the model takes. With None, the template decides."""
    tokenizer_class: str | None = None
    """Its name in transformers."""
    chat_templates: tuple[tuple[str, str], ...] = ()
    """The name and the source of each. Names are distinct."""
