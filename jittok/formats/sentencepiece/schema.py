"""The protobuf messages of a `.model` file, with only the fields that tokenizing depends on."""

from functools import cache
from typing import Any

# Each field's name, number, type and default. Strings are bytes and enums are integers here, because
# protobuf would hide broken UTF-8 and an unknown member, which should be reported.
_MESSAGES: dict[str, list[tuple[str, int, str, str]]] = {
    "Piece": [("piece", 1, "bytes", ""), ("score", 2, "float", ""), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", ""),
        ("byte_fallback", 35, "bool", ""),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
        ("bos_piece", 46, "bytes", ""),
        ("eos_piece", 47, "bytes", ""),
        ("pad_piece", 48, "bytes", ""),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", ""),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", ""),
        ("trainer_spec", 2, "Trainer", ""),
        ("normalizer_spec", 3, "Normalizer", ""),
        ("denormalizer_spec", 5, "Normalizer", ""),
    ],
}


@cache
def model_class() -> Any:
    """The class of the whole file. Its pool is its own, so it cannot clash with sentencepiece's."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="jittok.proto", package="jittok", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            label = kinds.LABEL_REPEATED if name == "pieces" else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label, default_value=default or None)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".jittok.{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("jittok.Model"))
