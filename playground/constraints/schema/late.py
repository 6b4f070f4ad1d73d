"""Check, as each value closes, the keywords that the mask cannot follow."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.schema.document import IN_PLACE, Document
from playground.constraints.schema.places import objection, parts_at, shapes_holding
from playground.constraints.schema.validation import identity

# A value closes on its last character, or a number on the one after it.
MAY_CLOSE = re.compile(rb'[]"},el\s]')
_TIES = IN_PLACE - {"allOf"} | {"propertyNames", "contains"}
_SCALAR_KEYWORDS: dict[str, Any] = {"multipleOf": int | float, "pattern": str, "format": str}


class LateCheck:
    def __init__(self, document: Document, keywords: Collection[str], any_order: bool) -> None:
        """`keywords` are those that the mask does not follow."""
        self._document, self._any_order = document, any_order
        # What a dynamic reference means depends on the way to it, so only the root can be judged.
        self._dynamic = any(
            part.keywords.keys() & {"$dynamicRef", "$recursiveRef"} for part in document.parts
        )
        # Where no choice ties one value to another, a scalar's keyword concerns that scalar alone.
        ties = any(part.keywords.keys() & _TIES for part in document.parts)
        kinds = (_SCALAR_KEYWORDS.get(keyword, object) for keyword in keywords)
        self._concerned = (object,) if ties else tuple(kinds)
        self._last = b"", JsonPrefix()  # A run goes on from here, and need not be read again.

    def fault(self, text: bytes, checked: int) -> str | None:
        """What is wrong with a value that closes after the first `checked` bytes, if anything."""
        if not MAY_CLOSE.search(text, checked):
            return None
        faults: list[str | None] = []

        def closed(state: JsonPrefix, value: Any, end: int) -> None:
            if any(faults):
                return
            if state.expecting == "key":
                repeated = self._any_order and value in state.containers[-1].members
                faults.append(f"the property {value!r} is already written" if repeated else None)
            elif isinstance(value, self._concerned) and not (self._dynamic and state.containers):
                faults.append(_fault(self._document, state, value))

        self._prefix(text[:checked]).after(text[checked:], closed)
        return next(filter(None, faults), None)

    def _prefix(self, text: bytes) -> JsonPrefix:
        read, prefix = self._last
        prefix = prefix.after(text[len(read) :]) if text.startswith(read) else read_prefix(text)
        self._last = text, prefix
        return prefix


def _fault(document: Document, state: JsonPrefix, value: Any) -> str | None:
    depth = len(state.containers)
    if broken := objection(parts_at(document, state, depth), value):
        return f"the value at {state.path()} would break {broken}"
    if depth and isinstance(items := state.containers[-1].members, list):
        arrays = shapes_holding(parts_at(document, state, depth - 1), state.containers[-1])
        unique = arrays and all(any(shape.values("uniqueItems")) for shape in arrays)
        if unique and value in items and identity(value) in map(identity, items):
            return f"the value at {state.path()} repeats an item, against uniqueItems"
    return None
