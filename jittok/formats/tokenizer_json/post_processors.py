"""The `post_processor` of a `tokenizer.json`, as one `Template`."""

from collections.abc import Callable
from dataclasses import replace

from jittok.formats.checking import SLOT_LIMIT
from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.formats.tokenizer_json.components import read_steps
from jittok.spec.tokenizer import Slot, Template, Trim


def read(node: Node) -> Template:
    steps = read_steps(node, "processors", _READERS, _IMPLIED)
    framing = [step for step in steps if replace(step, trims=()) != Template()]
    if len(framing) > 1:
        raise node.unsupported("a sequence in which more than one post-processor adds tokens")
    trims = tuple(trim for step in steps for trim in step.trims)
    return replace(framing[0] if framing else Template(), trims=trims)


def _trims(node: Node) -> tuple[Trim, ...]:
    return (Trim(node["add_prefix_space"].to(bool)),) if node["trim_offsets"].to(bool) else ()


def _token_slot(node: Node) -> Slot:
    if len(node.to(list)) != 2:
        raise node.damaged("expected a token and its id")
    return Slot(node.at(1).to(int))


def _bert_or_roberta(node: Node) -> Template:
    """tokenizers tells these two apart by their fields, whatever their type says."""
    cls, sep = _token_slot(node["cls"]), _token_slot(node["sep"])
    single = (cls, Slot("A"), sep)
    if node["trim_offsets"].value is None or node["add_prefix_space"].value is None:
        return Template(single, (*single, Slot("B", 1), replace(sep, type_id=1)))
    return Template(single, (*single, sep, Slot("B"), sep), _trims(node))


def _slots(pieces: Node, special_tokens: Node) -> tuple[Slot, ...]:
    slots: list[Slot] = []
    for piece in pieces.elements():
        if (text := piece["Sequence"]).value is not None:
            if text["id"].value not in ("A", "B"):
                raise text["id"].damaged(f"expected 'A' or 'B', found {quoted(text['id'].value)}")
            slots.append(Slot(text["id"].value, text["type_id"].to(int)))
        else:
            token = piece["SpecialToken"]
            ids = special_tokens[token["id"].to(str)]["ids"].elements()
            slots += [Slot(id_.to(int), token["type_id"].to(int)) for id_ in ids]
        if len(slots) > SLOT_LIMIT:
            raise pieces.damaged(f"the template is longer than the limit of {SLOT_LIMIT} places")
    return tuple(slots)


def _template(node: Node) -> Template:
    special_tokens = node["special_tokens"]
    return Template(_slots(node["single"], special_tokens), _slots(node["pair"], special_tokens))


_READERS: dict[str, Callable[[Node], Template]] = {
    "ByteLevel": lambda node: Template(trims=_trims(node)),
    "BertProcessing": _bert_or_roberta,
    "RobertaProcessing": _bert_or_roberta,
    "TemplateProcessing": _template,
}
_IMPLIED = {"cls": "BertProcessing", "single": "TemplateProcessing"}
