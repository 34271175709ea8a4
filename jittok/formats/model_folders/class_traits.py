"""What is known of one tokenizer class of transformers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Vocabulary = Literal["merges", "lines", "unigram", "bpe", "model", "renumbered", "residues", "none"]
"""What a class makes its model from when there is no `tokenizer.json`: `vocab.json` with `merges.txt`,
`vocab.txt`, a `.model` as Unigram, as BPE or as its own type, a `.model` with the ids of `vocab.json`, or a
`vocab.txt` whose every line is matched in the text. With "none", jittok follows the class only from a
`tokenizer.json`."""


@dataclass(frozen=True)
class TokenizerClass:
    name: str
    vocabulary: Vocabulary
    pipeline: str
    """A key of `pipelines.BUILDERS`, unless the vocabulary's reader or `tokenizer.json` gives the steps."""
    roles: Mapping[str, str | None] = field(default_factory=dict)
    """The default token of each role."""
    options: Mapping[str, bool] = field(default_factory=dict)
    """The settings that the class heeds, and their defaults."""
    template: tuple[str, str] | None = None
    """For one text and for two: roles, `A`, `B` or `language`, each with an optional `:type`. With none,
    `tokenizer.json` gives the template, or else `add_bos_token` and `add_eos_token` do."""
    keeps_file_template: bool = True
    keeps_file: bool = False
    """Whether `tokenizer.json` is loaded whole, with its added tokens, and not rebuilt."""

    leading: tuple[str, ...] = ()
    """The roles or tokens that take the place of a `.model`'s first `replaced` pieces, and shift its ids."""
    replaced: int = 0
    trailing: tuple[str, ...] = ()
    unk_id: int | None = None
    """A `.model`'s unknown id, where the class fixes it."""

    extras: tuple[str, ...] = ()
    """Special tokens without a role."""
    extras_go: Literal["instead", "before", "after"] = "instead"
    """Whether they stand in for the folder's `additional_special_tokens`, or join them."""
    mask_takes_space: bool = False
    resets_special_tokens: bool = False
    """Whether every named token is made special and loses its options, whatever the folder lists."""
    language: str | None = None
    """The default `src_lang`."""

    input_names: tuple[str, ...] = ("input_ids", "attention_mask")
    padding_side: Literal["left", "right"] = "right"
    model_max_length: int | None = None
