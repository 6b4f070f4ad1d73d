"""Check, as each value closes, the keywords that the mask cannot follow."""

from __future__ import annotations

import re
from typing import Any

import jsonschema

from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.schema.document import Document
from playground.constraints.schema.places import objection, parts_at, shapes_holding

# A value closes on its last character, or a number on the one after it.
MAY_CLOSE = re.compile(rb'[]"},el\s]')
_UNIQUE = jsonschema.Draft202012Validator({"uniqueItems": True})


def late_fault(document: Document, text: bytes, checked: int, any_order: bool) -> str | None:
    """What is wrong with a value that closes after the first `checked` bytes, if anything."""
    if not MAY_CLOSE.search(text, checked):
        return None
    # What a dynamic reference means depends on the way to it, so only the root can be judged.
    dynamic = any(
        part.keywords.keys() & {"$dynamicRef", "$recursiveRef"} for part in document.parts
    )
    faults: list[str | None] = []

    def closed(state: JsonPrefix, value: Any, end: int) -> None:
        if end <= checked or any(faults):
            return
        if state.expecting == "key":
            repeated = any_order and value in state.containers[-1].members
            faults.append(f"the property {value!r} is already written" if repeated else None)
        elif not (dynamic and state.containers):
            faults.append(_fault(document, state, value))

    read_prefix(text, closed)
    return next(filter(None, faults), None)


def _fault(document: Document, state: JsonPrefix, value: Any) -> str | None:
    depth = len(state.containers)
    if broken := objection(parts_at(document, state, depth), value):
        return f"the value at {state.path()} would break {broken}"
    if depth and isinstance(items := state.containers[-1].members, list):
        arrays = shapes_holding(parts_at(document, state, depth - 1), state.containers[-1])
        unique = arrays and all(any(shape.values("uniqueItems")) for shape in arrays)
        if unique and not _UNIQUE.is_valid([*items, value]):
            return f"the value at {state.path()} repeats an item, against uniqueItems"
    return None
