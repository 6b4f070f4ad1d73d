"""Read JSON that a user typed, and find places in it."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import check_deadline

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class HugeNumber(float):
    """A number beyond the largest float. It is infinite, and keeps its `text` for `multipleOf`."""

    text: str


def parse_float(text: str) -> float:
    if math.isfinite(number := float(text)):
        return number
    huge = HugeNumber(number)
    huge.text = text
    return huge


def loads(text: str, parse_float: Callable[[str], float] = float) -> Any:
    """`json.loads`, without the `NaN` and `Infinity` that it adds to JSON."""

    def refuse(name: str) -> None:
        raise json.JSONDecodeError(f"{name} is not a JSON value", text, text.find(name))

    return json.loads(text, parse_float=parse_float, parse_constant=refuse)


def read_json(source: str, noun: str) -> Any:
    try:
        value = loads(source)
    except json.JSONDecodeError as error:
        raise ConstraintError(
            f"The {noun} is not JSON: {error.msg.removesuffix(' at')}.",
            line=error.lineno,
            column=error.colno,
            hint="JSON wants double quotes, commas between items only, and no comments.",
        ) from None
    except RecursionError:
        raise too_deep(noun) from None
    except ValueError as error:
        raise ConstraintError(f"The {noun} cannot be read: {error}.") from None
    level = [value]
    for _ in range(limits.nesting + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return value
        level = [m for c in containers for m in (c.values() if isinstance(c, dict) else c)]
    raise too_deep(noun)


def too_deep(noun: str) -> OverLimit:
    return limits.refusal("nesting", f"The {noun} nests too deeply", OverLimit)


def span_of(source: str, path: Sequence[str | int]) -> tuple[int, int]:
    """Where the key or item at `path` begins in valid JSON text, and where its value ends."""
    place = value = _skip(source, 0)
    for part in path:
        if source[value] not in "[{":
            break
        is_object, offset, index = source[value] == "{", _skip(source, value + 1), 0
        while source[offset] not in "]}":
            check_deadline()
            key, end = _DECODER.raw_decode(source, offset)
            member = _skip(source, end) if is_object else offset
            if (key if is_object else str(index)) == str(part):
                place, value = offset, member
                break
            offset = _skip(source, _DECODER.raw_decode(source, member)[1] if is_object else end)
            index += 1
        else:
            break
    return place, _DECODER.raw_decode(source, value)[1]


def item_spans(source: str) -> list[tuple[int, int]]:
    """Where each item of a JSON list begins and ends."""
    spans, offset = [], _skip(source, source.index("[") + 1)
    while source[offset] != "]":
        spans.append((offset, _DECODER.raw_decode(source, offset)[1]))
        offset = _skip(source, spans[-1][1])
    return spans


def _skip(source: str, offset: int) -> int:
    gap = _GAP.match(source, offset)
    return gap.end() if gap else offset
