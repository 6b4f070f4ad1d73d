"""Which subschemas apply where the beginning of a JSON text stands."""

from __future__ import annotations

from typing import Any

from playground.constraints.json_prefix import Container, JsonPrefix
from playground.constraints.schema.alternatives import shapes
from playground.constraints.schema.document import Document
from playground.constraints.schema.shapes import Parts, Shape, joined
from playground.core.timeouts.deadline import tick

_ITEMS_JUDGED = 20


def parts_at(document: Document, state: JsonPrefix, depth: int) -> list[Parts]:
    """The value inside `depth` containers must meet all of one of these. There may be too many."""
    options = [joined([document.root])]
    for container in state.containers[:depth]:
        tick()
        holding = shapes_holding(options, container)
        options = list(dict.fromkeys(member_parts(shape, container.step) for shape in holding))
    return options


def shapes_holding(options: list[Parts], container: Container) -> list[Shape]:
    """The shapes that an open container can have. Its members decide among several."""
    kind = "object" if isinstance(container.members, dict) else "array"
    found = [shape for parts in options for shape in shapes(parts) if kind in shape.types]
    members: Any = container.members
    pairs = members.items() if kind == "object" else list(enumerate(members[:_ITEMS_JUDGED]))

    def holds(shape: Shape) -> bool:
        return all(
            part.accepts(value) for step, value in pairs for part in member_parts(shape, step)
        )

    return [shape for shape in found if len(found) == 1 or holds(shape)] or found


def member_parts(shape: Shape, step: str | int) -> Parts:
    return shape.item(step) if isinstance(step, int) else shape.property(step)


def objection(options: list[Parts], value: Any) -> str | None:
    """If the value meets none of the options, what it breaks in the first."""
    broken = [next((part for part in parts if not part.accepts(value)), None) for parts in options]
    return broken[0].objection(value) if broken and broken[0] and all(broken) else None
