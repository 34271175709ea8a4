"""What the stages share: a component is chosen by its `type`, and a `Sequence` holds more of them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from jittok.formats.checking import STEP_LIMIT
from jittok.formats.files import quoted
from jittok.formats.json_nodes import Node

T = TypeVar("T")

NESTING_LIMIT = 16


def read_steps(node: Node, members: str, readers: Mapping[str, Callable[[Node], T]]) -> tuple[T, ...]:
    """A stage's components in order, with sequences flattened. `members` is the key of a sequence's list."""
    steps: list[T] = []

    def visit(component: Node, depth: int) -> None:
        kind = component["type"].to(str)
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
