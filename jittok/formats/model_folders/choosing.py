"""Which class `AutoTokenizer` would take for a folder, and the refusal of those that jittok cannot follow."""

from jittok.errors import UnsupportedError
from jittok.formats.configuration import Configuration
from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.formats.model_folders import classes
from jittok.formats.model_folders.class_traits import TokenizerClass
from jittok.formats.model_folders.classes import GENERIC
from jittok.formats.model_folders.model_types import CLASS_NAMES, MISLABELLED
from jittok.spec.pre_tokenizers import ByteLevel
from jittok.spec.tokenizer import Spec

WAY_ROUND = (
    "Pass the live object, as jittok.load(AutoTokenizer.from_pretrained(...)), or the path of the vocabulary "
    "file itself, which gives the ids of that file's own library."
)


def tokenizer_class(configuration: Configuration, in_file: Spec | None = None) -> TokenizerClass:
    """`in_file` is what the folder's `tokenizer.json` holds, if it has one."""
    model = configuration.read("config.json")
    stated = configuration.tokenizer["tokenizer_class"]
    if not stated.to(str, ""):
        stated = model["tokenizer_class"]
    model_type = model["model_type"]
    if model_type.to(str, "") == "encoder-decoder" and model["encoder"].value is not None:
        model_type = model["encoder"]["model_type"]
    name, usual = stated.to(str, ""), CLASS_NAMES.get(model_type.to(str, ""))
    is_mislabelled = model_type.value in MISLABELLED
    code = _own_code(configuration.tokenizer["auto_map"])
    if code and not classes.named(name):
        if is_mislabelled and usual == GENERIC.name and in_file is not None:
            return GENERIC  # For these types transformers does without the code.
        raise UnsupportedError(
            f"{code.where}: the tokenizer {quoted(name or code.value)} is the folder's own code, which "
            f"jittok never runs. {WAY_ROUND}"
        )
    if usual and not code and (not name or usual == GENERIC.name or is_mislabelled):
        name, stated = usual, model_type
    kind = classes.named(name or GENERIC.name)
    if kind is None:
        raise UnsupportedError(f"{stated.where}: jittok cannot follow the class {quoted(name)}. {WAY_ROUND}")
    is_byte_level = in_file is not None and any(
        isinstance(step, ByteLevel) for step in in_file.pre_tokenizers
    )
    # Llama 3 and its kin often name Llama 2's class.
    return GENERIC if kind.pipeline == "llama" and is_byte_level else kind


def _own_code(auto_map: Node) -> Node | None:
    """The entry that names a class in the folder's Python files."""
    if auto_map.value is None:
        return None
    entry = auto_map if isinstance(auto_map.value, list) else auto_map["AutoTokenizer"]
    choices = entry.elements() if isinstance(entry.value, list) else [entry]
    return next((choice for choice in reversed(choices) if choice.value is not None), None)
