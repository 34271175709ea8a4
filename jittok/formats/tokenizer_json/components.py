"""What the stages share: a component is chosen by its `type`, and a `Sequence` holds more of them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from jittok.formats.checks.invariants import COUNT_LIMIT
from jittok.formats.checks.steps import STEP_LIMIT
from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node
from jittok.spec.pre_tokenizers import Pattern

T = TypeVar("T")

NESTING_LIMIT = 16


def read_steps(
    node: Node, members: str, readers: Mapping[str, Callable[[Node], T]], implied: Mapping[str, str]
) -> tuple[T, ...]:
    """A stage's components in order, with sequences flattened. `members` is the key of a sequence's list.

    Older files give no type, which `implied` then tells from the first of its fields that is there.
    """
    steps: list[T] = []

    def visit(component: Node, depth: int) -> None:
        kinds = (kind for field, kind in implied.items() if field in component.to(dict))
        kind = component["type"].to(str, next(kinds, None))
        if depth > NESTING_LIMIT or len(steps) >= STEP_LIMIT:
            raise node.damaged(f"the limits are {STEP_LIMIT} components and {NESTING_LIMIT} nested sequences")
        if kind == "Sequence":
            for index in range(len(component[members].to(list))):
                visit(component[members].at(index), depth + 1)
        elif kind in readers:
            steps.append(readers[kind](component))
        else:
            raise component.unsupported(f"the {node.place.replace('_', '-')} {quoted(kind)}")

    if node.value is not None:
        visit(node, 0)
    return tuple(steps)


def read_count(node: Node, default: int | None = None) -> int:
    """A length or a count. No text is as long as the limit, so a larger one means the same."""
    if node.to(int, default) < 0:
        raise node.damaged(f"expected a count, found {quoted(node.value)}")
    return min(node.to(int, default), COUNT_LIMIT)


def read_character(node: Node) -> str:
    if len(node.to(str)) != 1:
        raise node.damaged(f"expected one character, found {quoted(node.value)}")
    return node.to(str)


def read_pattern(node: Node) -> Pattern | str:
    if node["String"].value is not None:
        return node["String"].to(str)
    return Pattern(node["Regex"].to(str), "oniguruma")
