"""YAML as a way to write JSON. No tag makes an object, and `no` and `2024-01-01` stay texts."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import yaml

from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import tick

Members = Callable[[list[tuple[str, Any]]], dict[str, Any]]

_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,999})"
_NUMBER = re.compile(rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TAGS = ("str", "int", "float", "bool", "null", "seq", "map")


class _Loader(yaml.BaseLoader):  # type: ignore[misc, unused-ignore]
    DEFAULT_SCALAR_TAG = "untagged"
    DEFAULT_SEQUENCE_TAG = DEFAULT_MAPPING_TAG = DEFAULT_SCALAR_TAG

    def forward(self, length: int = 1) -> None:
        tick()
        super().forward(length)


def read_yaml(text: str, members: Members) -> Any:
    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        cause = "it is indented with a tab" if "'\\t'" in str(error.problem) else error.problem
        if str(cause).startswith("but "):  # The second half of a sentence.
            cause = f"{error.context}, {cause}"
        raise _error(f"It is neither JSON nor YAML: {cause}.", error.problem_mark) from None
    except OverLimit:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = str(error).splitlines()[0]
        raise ConstraintError(f"It is neither JSON nor YAML: {cause}.") from None
    if root is None:
        raise ConstraintError("There is nothing in it but comments.")
    _measure(root, 0, {})
    return _value(root, members)


def _measure(node: yaml.Node, depth: int, sizes: dict[yaml.Node, int]) -> int:
    """About its length as JSON. An alias counts in full, but is not followed again."""
    if node not in sizes:
        limits.check("nesting", depth, "The YAML nests too deeply, or in itself", OverLimit)
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 4
        mapping = isinstance(node, yaml.MappingNode)
        inner = [part for pair in node.value for part in pair] if mapping else node.value
        sizes[node] = size = 4 + sum(_measure(part, depth + 1, sizes) for part in inner)
        what = "With its aliases written out, the YAML is too long"
        limits.check("constraint_characters", size, what, OverLimit)
    return sizes[node]


def _value(node: yaml.Node, members: Members) -> Any:
    tick()
    tag = node.tag.removeprefix("tag:yaml.org,2002:")
    if tag not in ("untagged", *_TAGS):
        raise _error(f"The YAML tag {tag} means nothing in JSON.", node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, members) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, members)
    assert isinstance(node, yaml.ScalarNode)
    if tag == "str" or (node.style and tag == "untagged"):
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if _NUMBER.fullmatch(node.value):
        return int(node.value) if re.fullmatch(_WHOLE, node.value) else float(node.value)
    return _WORDS.get(node.value, node.value)


def _mapping(node: yaml.MappingNode, members: Members) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    pairs = []
    for key, inner in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error("A name in JSON is a text, and this key is not.", key.start_mark)
        value = _value(inner, members)
        if key.value != "<<" or key.style:
            pairs.append((key.value, value))
            continue
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                raise _error("<< merges mappings only.", key.start_mark)
            merged |= {name: member for name, member in other.items() if name not in merged}
    return merged | members(pairs)


def _error(message: str, mark: Any) -> ConstraintError:
    return ConstraintError(message, line=mark and mark.line + 1, column=mark and mark.column + 1)
