"""Read YAML as a way to write JSON.

PyYAML follows YAML 1.1, in which `no` is false and `2024-01-01` is a date. In an `enum` they must
stay texts, so PyYAML only parses here, and this module turns its nodes into values.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml

from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.timeouts.deadline import check_deadline

MakeObject = Callable[[list[tuple[str, Any]]], dict[str, Any]]

_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_INTEGER = r"[-+]?(?:0|[1-9][0-9]{0,999})"
_NUMBER = re.compile(rf"(?:{_INTEGER}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TAGS = ("str", "int", "float", "bool", "null", "seq", "map")


class _Loader(yaml.BaseLoader):  # type: ignore[misc, unused-ignore]
    DEFAULT_SCALAR_TAG = "untagged"
    DEFAULT_SEQUENCE_TAG = DEFAULT_MAPPING_TAG = DEFAULT_SCALAR_TAG

    def forward(self, length: int = 1) -> None:
        check_deadline()  # The scanner calls this as it moves on, so a deadline can stop it.
        super().forward(length)


def read_yaml(text: str, make_object: MakeObject) -> Any:
    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        cause = "it is indented with a tab" if "'\\t'" in str(error.problem) else error.problem
        if str(cause).startswith("but "):  # PyYAML has split a sentence in two.
            cause = f"{error.context}, {cause}"
        raise _error(f"It is neither JSON nor YAML: {cause}.", error.problem_mark) from None
    except OverLimit:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = str(error).splitlines()[0]
        raise ConstraintError(f"It is neither JSON nor YAML: {cause}.") from None
    if root is None:
        raise ConstraintError("There is nothing in it but comments.")
    _check_size(root, 0, {})
    return _value(root, make_object)


def _check_size(node: yaml.Node, depth: int, sizes: dict[yaml.Node, int]) -> int:
    """Returns about its length as JSON. Nested aliases can make a short text a huge value."""
    if node not in sizes:
        limits.check("nesting", depth, "The YAML nests too deeply, or in itself", OverLimit)
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 4
        mapping = isinstance(node, yaml.MappingNode)
        inner = [part for pair in node.value for part in pair] if mapping else node.value
        sizes[node] = size = 4 + sum(_check_size(part, depth + 1, sizes) for part in inner)
        what = "With its aliases written out, the YAML is too long"
        limits.check("constraint_characters", size, what, OverLimit)
    return sizes[node]


def _value(node: yaml.Node, make_object: MakeObject) -> Any:
    check_deadline()
    tag = node.tag.removeprefix("tag:yaml.org,2002:")
    if tag not in ("untagged", *_TAGS):
        raise _error(f"The YAML tag {tag} means nothing in JSON.", node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, make_object) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, make_object)
    assert isinstance(node, yaml.ScalarNode)
    if tag == "str" or (node.style and tag == "untagged"):
        # The round trip joins escaped surrogate pairs, as JSON does.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if _NUMBER.fullmatch(node.value):
        return int(node.value) if re.fullmatch(_INTEGER, node.value) else float(node.value)
    return _WORDS.get(node.value, node.value)


def _mapping(node: yaml.MappingNode, make_object: MakeObject) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    pairs = []
    for key, inner in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error("A name in JSON is a text, and this key is not.", key.start_mark)
        value = _value(inner, make_object)
        if key.value != "<<" or key.style:
            pairs.append((key.value, value))
            continue
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                raise _error("<< merges mappings only.", key.start_mark)
            merged |= {name: member for name, member in other.items() if name not in merged}
    return merged | make_object(pairs)


def _error(message: str, mark: Any) -> ConstraintError:
    return ConstraintError(message, line=mark and mark.line + 1, column=mark and mark.column + 1)
