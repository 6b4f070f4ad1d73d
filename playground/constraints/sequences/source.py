"""Read the JSON in which a sequence is stored and edited.

A list is a sequence, and a string is literal text. Any other part is an object with one key that
names its kind, and its options beside that:

>>> from playground.constraints.kinds import from_source
>>> read_joined('[{"text": {"until": "="}}, {"any_of": [{"regex": "[0-9]"}, "x"]}]', from_source)
Sequence(Text(until='='), AnyOf(Regex('[0-9]'), 'x'))
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from playground.constraints.base import Constraint, check_size
from playground.constraints.json_text import item_spans, loads, read_json, span_of
from playground.constraints.sequences.joined import TEXT_KINDS, AnyOf, Joined, Repeat, Sequence
from playground.constraints.sequences.text import KIND, Literal, Text
from playground.core.errors import ConstraintError, line_and_column
from playground.core.trace import ConstraintSource

OWN_KINDS = {"text": (), "any_of": (), "repeat": ("min", "max")}
_TEXT_OPTIONS = ("until", "max_tokens", "excludes")
_OPTION_TYPES: dict[str, type] = {"any_order": bool, "parallel": bool, "answer": object}
_OPTION_TYPES |= dict.fromkeys(["whitespace", "start", "style", "tool_choice", "tool_name"], str)
_HINT = (
    'A part is "literal text", a [sequence], {"text": {"until": "…"}}, {"regex": "…"}, '
    '{"json_schema": {…}}, {"choice": […]}, {"lark": "…"}, {"any_of": […]} or {"repeat": …}.'
)


def read_joined(source: str, resolve: Callable[[ConstraintSource], Constraint]) -> Constraint:
    """`resolve` makes the parts of other kinds from their own sources."""
    check_size(source, "sequence")
    read_json(source, "sequence")
    constraint, _ = _Reader(source, resolve).part(0, len(source))
    return constraint


class _Reader:
    """Reads each part from its own stretch of the source, so that messages can point into it."""

    def __init__(self, source: str, resolve: Callable[[ConstraintSource], Constraint]) -> None:
        self._source = source
        self._resolve = resolve
        self._placed_error: ConstraintError | None = None

    def part(self, start: int, end: int) -> tuple[Constraint, int | None]:
        """The part, and where its own source begins in ours, if that stands here unescaped."""
        text = self._source[start:end]
        value = loads(text)
        with self._errors_at(end - len(text.lstrip())):
            if isinstance(value, str):
                return Literal(value), start
            if isinstance(value, list):
                return self._joined(Sequence, start, end, self._items(start, end)), start
            kind = _kind_of(value)
            inner = self._member(start, end, kind)
            if kind == "text":
                return Text(**_options(value[kind], "text", _TEXT_OPTIONS)), start
            if kind == "any_of":
                if not isinstance(value[kind], list):
                    raise ConstraintError("any_of takes a list of parts.", hint=_HINT)
                return self._joined(AnyOf, start, end, self._items(*inner)), start
            if kind == "repeat":
                bounds = value.get("min", 0), value.get("max")
                return self._joined(lambda p: Repeat(p, *bounds), start, end, [inner]), start
            described = self._described(start, end)
            offset = self._source.find(described.source, *inner)
            return self._resolve(described), None if offset < 0 else offset

    def _joined(
        self, join: Callable[..., Joined], start: int, end: int, spans: list[tuple[int, int]]
    ) -> Joined:
        parts = [self.part(*span) for span in spans]
        joined = join(*(part for part, _ in parts))
        joined.source = self._source[start:end]
        joined.offsets = [None if offset is None else offset - start for _, offset in parts]
        return joined

    def _described(self, start: int, end: int) -> ConstraintSource:
        """The source of a part, which may be of any kind."""
        value = loads(self._source[start:end])
        if not isinstance(value, dict) or (kind := _kind_of(value)) in OWN_KINDS:
            return ConstraintSource(KIND, self._source[start:end])
        options = {name: value[name] for name in value if name != kind and value[name] is not None}
        for name, option in options.items():
            if not isinstance(option, _OPTION_TYPES[name]):
                raise ConstraintError(f"{name} cannot be {option!r}.")
        if "answer" in options:
            options["answer"] = self._described(*self._member(start, end, "answer"))
        if kind in TEXT_KINDS and not isinstance(value[kind], str):
            raise ConstraintError(f"{kind} takes a text in quotes, not {value[kind]!r}.")
        first, last = self._member(start, end, kind)
        source = value[kind] if isinstance(value[kind], str) else self._source[first:last]
        return ConstraintSource(kind, source, **options)

    def _items(self, start: int, end: int) -> list[tuple[int, int]]:
        return [(start + a, start + b) for a, b in item_spans(self._source[start:end])]

    def _member(self, start: int, end: int, key: str) -> tuple[int, int]:
        """Where the value of a key of this object stands."""
        key_start, value_end = span_of(self._source[start:end], [key])
        value = self._source[start + key_start : start + value_end].partition(":")[2].lstrip()
        return start + value_end - len(value), start + value_end

    @contextmanager
    def _errors_at(self, offset: int) -> Iterator[None]:
        """An error points at the innermost part that holds it."""
        try:
            yield
        except ConstraintError as error:
            if error is not self._placed_error:
                error.line, error.column = line_and_column(self._source, offset)
                self._placed_error = error
            raise


def _kind_of(value: object) -> str:
    if not isinstance(value, dict):
        raise ConstraintError(f"{value!r} is not a part.", hint=_HINT)
    kinds = [key for key in value if key not in (*_OPTION_TYPES, "min", "max")]
    if len(kinds) != 1:
        named = ", ".join(map(repr, kinds)) or "none"
        raise ConstraintError(f"A part names one kind, and this names {named}.", hint=_HINT)
    _options(value, kinds[0], [*kinds, *OWN_KINDS.get(kinds[0], _OPTION_TYPES)])
    return str(kinds[0])


def _options(value: object, kind: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ConstraintError(f"{kind} takes an object of options.", hint=_HINT)
    for name in value:
        if name not in known:
            raise ConstraintError(f"{kind} has no option {name!r}.", hint=_HINT)
    return value
