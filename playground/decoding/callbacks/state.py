"""What a callback is told, and how it declines."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from playground.constraints.json_prefix import JsonPrefix


class _Decline(Enum):
    DECLINE = "DECLINE"


DECLINE = _Decline.DECLINE
"""Return this to let the model write the value. None is JSON's null."""


class Cell(str):
    """A text from a table: a string where the schema takes one, and else read as JSON."""


class ObjectView:
    """An object's fields so far, by attribute or by key. `parent` is the object around it, or None.

    A field called `parent` is reached by key. It has no methods of its own that could hide a field.
    """

    def __init__(self, fields: dict[str, Any], parent: ObjectView | None) -> None:
        self.__fields = fields
        self.parent = parent

    def __getitem__(self, name: str) -> Any:
        return self.__viewed(self.__fields[name])

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("_ObjectView__fields", {})
        if name in fields:
            return self[name]
        if name in ("get", "keys", "items", "values"):
            return getattr({key: self[key] for key in fields}, name)
        raise AttributeError(f"{name!r} is not written yet; the object has {list(fields)}")

    def __contains__(self, name: object) -> bool:
        return name in self.__fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.__fields)

    def __eq__(self, other: object) -> bool:
        return bool(self.__fields == plain(other))

    def __repr__(self) -> str:
        return repr(self.__fields)

    def __viewed(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.__viewed(item) for item in value]
        return ObjectView(value, self) if isinstance(value, dict) else value


def plain(value: Any) -> Any:
    """The dict behind a view, or the value itself."""
    return value._ObjectView__fields if isinstance(value, ObjectView) else value


@dataclass(frozen=True)
class State:
    """`path` is the value's own, such as `$.books[1].isbn`.

    `document` is a copy of all that is written, with its open objects and arrays. `current_object`
    is the innermost open object, or None.
    """

    path: str
    document: Any
    current_object: ObjectView | None

    @staticmethod
    def at(prefix: JsonPrefix) -> State:
        members: list[Any] = [copy.deepcopy(container.members) for container in prefix.containers]
        view = None
        for container, own, inner in zip(
            prefix.containers, members, [*members[1:], None], strict=False
        ):
            if isinstance(own, dict):
                view = ObjectView(own, view)
                own.update({} if inner is None else {container.key: inner})
            elif inner is not None:
                own.append(inner)
        return State(prefix.path(), members[0] if members else None, view)


Callback = Callable[[State], Any]
