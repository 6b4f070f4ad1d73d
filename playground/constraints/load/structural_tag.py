"""Read vLLM's `structural_tag`, in xgrammar's format or the older one, as a sequence.

Its commonest form is free text in which a *trigger* commits the model to one of some tags:

>>> tag = {"begin": "<n>", "content": {"type": "regex", "pattern": "[0-9]+"}, "end": "</n>"}
>>> numbers = read_structural_tag(
...     {"format": {"type": "triggered_tags", "triggers": ["<n"], "tags": [tag]}}
... )
>>> numbers.validation_error("So <n>42</n> it is."), bool(numbers.validation_error("So <no"))
(None, True)
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playground.constraints.base import Constraint
from playground.constraints.load.parsers import LoadResult, parse_grammar
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.constraints.sequences.joined import AnyOf, Repeat, Sequence
from playground.constraints.sequences.text import Literal, Text
from playground.core.errors import ConstraintError, UnsupportedConstraint
from playground.core.timeouts.deadline import Deadline

_Texts = tuple[str, ...]
_REQUIRED = object()
# The fields of each type of format, with their types and their defaults.
_TAG_LIST = {"tags": (list, _REQUIRED), "at_least_one": (bool, False)}
_TAG_LIST |= {"stop_after_first": (bool, False)}
_CONTENT = {"content": (dict, _REQUIRED)}
_FIELDS: dict[str, dict[str, tuple[Any, object]]] = {
    "const_string": {"value": (str, _REQUIRED)},
    "json_schema": {"json_schema": (dict | bool | str, _REQUIRED), "any_order": (bool, False)},
    "regex": {"pattern": (str, _REQUIRED)},
    "grammar": {"grammar": (str, _REQUIRED), "syntax": (str, "ebnf")},
    "any_text": {"excludes": (list, []), "max_tokens": (int, None)},
    "sequence": {"elements": (list, _REQUIRED)},
    "or": {"elements": (list, _REQUIRED)},
    "optional": {**_CONTENT},
    "star": {**_CONTENT},
    "plus": {**_CONTENT},
    "repeat": {**_CONTENT, "min": (int, _REQUIRED), "max": (int, _REQUIRED)},
    "tag": {**_CONTENT, "begin": (str, _REQUIRED), "end": (str | list, _REQUIRED)},
    "triggered_tags": {**_TAG_LIST, "triggers": (list, _REQUIRED), "excludes": (list, [])},
    "tags_with_separator": {**_TAG_LIST, "separator": (str, _REQUIRED)},
}
# At such a value, a field that we do not follow changes nothing.
_NEUTRAL: tuple[object, ...] = (None, [], "json")
_REPEATS = {"optional": (0, 1), "star": (0, None), "plus": (1, None)}


def is_structural_tag(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") == "structural_tag" or {"structures", "triggers"} <= value.keys()


def read_structural_tag(value: object, whitespace: str = "flexible") -> Constraint:
    """`whitespace` is that of the schemas inside."""
    if not isinstance(value, dict) or not ("format" in value or "structures" in value):
        raise ConstraintError("A structural tag needs a format, or structures and triggers.")
    if "format" in value:
        format_ = value["format"]
    else:
        structures = value["structures"] if isinstance(value["structures"], list) else [None]
        tags = [_as_tag(structure) for structure in structures]
        format_ = {"type": "triggered_tags", "triggers": value.get("triggers"), "tags": tags}
    with Deadline("compile_seconds", "Reading the structural tag"):  # It bounds the nesting too.
        return Sequence(_Reader(whitespace).format(format_, "format", ()))


def _as_tag(structure: object) -> dict[str, object]:
    if not isinstance(structure, dict) or structure.keys() != {"begin", "schema", "end"}:
        raise ConstraintError("Each of structures is an object with begin, schema and end.")
    content = {"type": "json_schema", "json_schema": structure["schema"]}
    return {"begin": structure["begin"], "content": content, "end": structure["end"]}


class _Reader:
    """`path` is a format's place, for errors. `ends` close the tag around it, and its text."""

    def __init__(self, whitespace: str) -> None:
        self._whitespace = whitespace

    def format(self, given: object, path: str, ends: _Texts) -> Constraint:
        kind, fields = _checked(given, path)
        match kind:
            case "sequence" | "or":
                elements = enumerate(fields["elements"])
                parts = [self.format(each, f"{path}.elements[{i}]", ends) for i, each in elements]
                with _errors_at(path):
                    return Sequence(*parts) if kind == "sequence" else AnyOf(*parts)
            case "optional" | "star" | "plus" | "repeat":
                content = self.format(fields["content"], f"{path}.content", ends)
                least, most = _REPEATS.get(kind) or (fields["min"], fields["max"])
                with _errors_at(path):
                    return Repeat(content, least, None if most == -1 else most)
            case "tag":
                return Sequence(fields["begin"], self._after_begin(fields, path))
            case "triggered_tags":
                return self._triggered(fields, path, ends)
            case "tags_with_separator":
                return self._separated(fields, path)
        with _errors_at(path):
            return self._leaf(kind, fields, ends)

    def _leaf(self, kind: str, fields: dict[str, Any], ends: _Texts) -> Constraint:
        match kind:
            case "const_string":
                return Literal(fields["value"])
            case "json_schema":
                schema = fields["json_schema"]
                return JsonSchema(schema, self._whitespace, any_order=fields["any_order"])
            case "regex":
                return Regex(fields["pattern"])
            case "grammar":
                return parse_grammar(fields["grammar"], LoadResult())
        return Text(max_tokens=fields["max_tokens"], excludes=[*fields["excludes"], *ends])

    def _after_begin(self, tag: dict[str, Any], path: str) -> Constraint:
        ends = _texts([tag["end"]] if isinstance(tag["end"], str) else tag["end"], f"{path}.end")
        content = self.format(tag["content"], f"{path}.content", tuple(filter(None, ends)))
        with _errors_at(path):
            return Sequence(content, AnyOf(*ends)) if any(ends) else content

    def _tags(self, fields: dict[str, Any], path: str) -> list[tuple[str, Constraint]]:
        """The beginning of each tag, and what follows that."""
        if not fields["tags"]:
            raise ConstraintError(f"{path}.tags is empty.")
        tags = []
        for index, given in enumerate(fields["tags"]):
            place = f"{path}.tags[{index}]"
            _, tag = _checked({**given, "type": "tag"} if isinstance(given, dict) else given, place)
            tags.append((tag["begin"], self._after_begin(tag, place)))
        return tags

    def _triggered(self, fields: dict[str, Any], path: str, ends: _Texts) -> Constraint:
        triggers, tags = _texts(fields["triggers"], f"{path}.triggers"), self._tags(fields, path)
        by_trigger: dict[str, list[Constraint]] = {trigger: [] for trigger in triggers}
        for begin, rest in tags:
            matching = [trigger for trigger in by_trigger if begin.startswith(trigger)]
            if len(matching) != 1:
                raise ConstraintError(f"{path}: {begin!r} must begin with exactly one trigger.")
            by_trigger[matching[0]].append(Sequence(begin.removeprefix(matching[0]), rest))
        with _errors_at(path):
            barred = [*triggers, *fields["excludes"], *ends]
            free_text = Text(excludes=barred)
            text_then_tag = AnyOf(
                *(
                    Sequence(Text(trigger, excludes=barred), AnyOf(*rests))
                    for trigger, rests in by_trigger.items()
                    if rests
                )
            )
        first_tag = AnyOf(*(Sequence(*tag) for tag in tags))  # No free text comes before this one.
        if fields["stop_after_first"]:
            return first_tag if fields["at_least_one"] else AnyOf(free_text, text_then_tag)
        any_number = Sequence(Repeat(text_then_tag), free_text)
        return Sequence(first_tag, any_number) if fields["at_least_one"] else any_number

    def _separated(self, fields: dict[str, Any], path: str) -> Constraint:
        tags: Constraint = AnyOf(*(Sequence(*tag) for tag in self._tags(fields, path)))
        if not fields["stop_after_first"]:
            tags = Sequence(tags, Repeat(Sequence(fields["separator"], tags)))
        return tags if fields["at_least_one"] else Repeat(tags, 0, 1)


def _checked(given: object, path: str) -> tuple[str, dict[str, Any]]:
    """The format's type, and its fields with their defaults."""
    kind = given.get("type") if isinstance(given, dict) else None
    if not isinstance(given, dict) or not isinstance(kind, str) or kind not in _FIELDS:
        hint = f"Choose {', '.join(_FIELDS)}."
        raise UnsupportedConstraint(f"{path}: the type {kind!r} is not supported.", hint=hint)
    for name in given.keys() - _FIELDS[kind].keys() - {"type"}:
        if given[name] not in _NEUTRAL:
            raise UnsupportedConstraint(f"{path}.{name}: {given[name]!r} is not supported.")
    fields = {}
    for name, (types, default) in _FIELDS[kind].items():
        fields[name] = default if given.get(name) is None else given[name]
        if fields[name] is _REQUIRED:
            raise ConstraintError(f"{path}.{name} is missing.")
        if fields[name] is not default and not isinstance(fields[name], types):
            raise ConstraintError(f"{path}.{name} cannot be {fields[name]!r}.")
    return kind, fields


def _texts(values: list[object], path: str) -> _Texts:
    if not values or not all(isinstance(value, str) for value in values):
        raise ConstraintError(f"{path} must be a list of at least one text.")
    return tuple(map(str, values))


@contextmanager
def _errors_at(path: str) -> Iterator[None]:
    try:
        yield
    except ConstraintError as error:
        raise type(error)(f"{path}: {error.message}", hint=error.hint) from None
