"""transformers' tokenizers, running on jittok: `from jittok.compat.transformers import AutoTokenizer`."""

from typing import Any

try:
    import transformers
except ImportError as error:
    raise ImportError(
        "jittok.compat.transformers needs transformers. Install jittok[transformers]."
    ) from error

if not hasattr(transformers, "TokenizersBackend"):
    raise ImportError(
        f"jittok.compat.transformers needs transformers 5, not {transformers.__version__}. "
        "Install jittok[transformers]."
    )

from jittok.compat.transformers._drop_in import drop_in_for
from jittok.errors import InvalidTypeError

__all__ = ["AutoTokenizer", "wrap"]


class AutoTokenizer(transformers.AutoTokenizer):
    """transformers' class of this name, whose tokenizers encode and decode on jittok."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *inputs: Any, **kwargs: Any) -> Any:
        """Load as transformers does, with all of its keywords, and `wrap` the result."""
        loaded = transformers.AutoTokenizer.from_pretrained(pretrained_model_name_or_path, *inputs, **kwargs)
        return drop_in_for(loaded, copies=False)


def wrap(tokenizer: Any) -> Any:
    """A copy of a transformers tokenizer that encodes and decodes on jittok, with equal results.

    A tokenizer that jittok cannot follow exactly is returned as it is, with a warning.
    """
    if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise InvalidTypeError(
            f"wrap takes a tokenizer of transformers, not {type(tokenizer).__name__}. "
            "For a name or a folder, call AutoTokenizer.from_pretrained."
        )
    return drop_in_for(tokenizer, copies=True)
