"""Choose the stage for a `Spec`'s model."""

from jittok.errors import UnsupportedError
from jittok.pipeline.bpe import ByteBpe
from jittok.pipeline.stage import Model
from jittok.spec.models import Bpe, LongestMatch
from jittok.spec.pre_tokenizers import ByteLevel
from jittok.spec.tokenizer import Spec
from jittok.tables.store import TableStore


def takes_bytes(spec: Spec) -> bool:
    """Whether the model reads raw bytes, so that the last pre-tokenizer need not spell them."""
    if [isinstance(step, ByteLevel) for step in reversed(spec.pre_tokenizers)] != [True] + [False] * (
        len(spec.pre_tokenizers) - 1
    ):
        return False
    model = spec.model
    if isinstance(model, Bpe):
        affixes = model.continuing_subword_prefix + model.end_of_word_suffix
        return model.unk_id is None and not model.byte_fallback and not affixes
    return isinstance(model, LongestMatch)


def model_stage(spec: Spec, store: TableStore) -> Model:
    if isinstance(spec.model, Bpe) and takes_bytes(spec):
        return ByteBpe(spec.vocabulary, spec.model, store)
    raise UnsupportedError(f"The model {type(spec.model).__name__} is not supported.")
