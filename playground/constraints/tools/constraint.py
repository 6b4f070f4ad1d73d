"""`ToolCalls`: the constraint of a model that may call tools.

>>> ping = {"name": "ping", "parameters": {"properties": {"count": {"type": "integer"}}}}
>>> calls = ToolCalls([ping], tool_choice="required")
>>> text = '<tool_call>{"name": "ping", "arguments": {"count": 3}}</tool_call>'
>>> [(call.name, call.arguments) for call in calls.scan(text).calls]
[('ping', '{"count": 3}')]

Under "auto" it lowers to a sequence of two parts: free text, and then perhaps the calls.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from playground.automata.regex import tree
from playground.automata.syntax import Syntax
from playground.constraints.base import (
    Constraint,
    LoweredForm,
    Part,
    RelaxedSyntax,
    SpecialTokenSyntax,
    SyntaxConstraint,
)
from playground.constraints.sequences.composite import CompositeBuilder
from playground.constraints.sequences.text import Text
from playground.constraints.tools.definitions import Tool, classes_of, read_tools, source_of
from playground.constraints.tools.scan import Scan, Written, first_opening, scan
from playground.constraints.tools.styles import HERMES, Frame, Style, read_style
from playground.core.errors import ConstraintError, line_and_column
from playground.core.timeouts.deadline import cached_property
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.constraints.schema.document import Keyword

CHOICES = ("none", "auto", "required")
ANSWER = "the answer"
"""What messages call the constraint of a reply that makes no call."""


class ToolCalls(SyntaxConstraint):
    """What a model may write when it has tools. The arguments are those of `Session`.

    `choice` is one of `CHOICES`, and `only` names the tool if just one may be called. `answer`
    governs a reply that makes no call. `tools` may be another `ToolCalls`, whose list is reused.
    """

    validator = "the call reader with jsonschema"
    noun = "list of tools"
    hint_if_empty = "Look for a tool whose parameters nothing satisfies."

    def __init__(
        self,
        tools: object,
        tool_choice: object = None,
        parallel: bool | None = None,
        answer: Constraint | None = None,
        style: str | None = None,
    ) -> None:
        self.source: str
        self.tools: dict[str, Tool]
        if isinstance(tools, ToolCalls):
            self.source, self.tools, self.notes = tools.source, tools.tools, tools.notes
            self._spent_reading = tools._spent_reading
        else:
            self.source = source_of(tools)
            with self.deadline("Reading"), self._reading(self.source):
                self.tools = read_tools(self.source)
            for tool, pydantic_class in zip(self.tools.values(), classes_of(tools), strict=False):
                tool.schema.pydantic_class = pydantic_class
        self.choice, self.only = _read_choice(tool_choice, self.tools)
        if not isinstance(parallel, bool | None):
            raise ConstraintError(f"parallel_tool_calls: must be true or false, not {parallel!r}.")
        self.parallel = self.only is None if parallel is None else parallel
        if isinstance(answer, ToolCalls):
            raise ConstraintError("tools: the constraint holds tools already.")
        self.answer = answer
        self.style = read_style(style) if style else HERMES

    def under(self, tool_choice: object) -> ToolCalls:
        """The same constraint under another `tool_choice`."""
        _, only = _read_choice(tool_choice, self.tools)
        parallel = self.parallel and only is None
        return ToolCalls(self, tool_choice, parallel, self.answer, self.style.source)

    @property
    def definitions(self) -> tuple[dict[str, Any], ...]:
        return tuple(tool.definition for tool in self.tools.values())

    @property
    def callable_tools(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.tools.items() if self.only in (None, name)}

    @property
    def written_style(self) -> Style:
        """The style, with no way to a second call unless that is allowed."""
        return self.style if self.parallel else replace(self.style, joins=())

    @property
    def free_text(self) -> bool:
        """Whether any text may stand before the calls, or in their place."""
        return self.choice != "required" and self.answer is None

    @cached_property
    def branches(self) -> tuple[Constraint, ...]:
        """If `answer` applies, the constraints of which a text must meet one. It is the last."""
        if self.answer is None or self.choice == "required":
            return ()
        if self.choice == "none":
            return (self.answer,)
        return self.as_required(), self.answer

    def as_required(self) -> ToolCalls:
        """The calls alone, with no free text and no answer."""
        return ToolCalls(self, "required", self.parallel, None, self.style.source)

    @property
    def is_cacheable(self) -> bool:
        return not self.branches  # Each branch is cached on its own, if it can be.

    @property
    def class_names(self) -> tuple[str, ...]:
        parts = [*(tool.schema for tool in self.tools.values()), *filter(None, [self.answer])]
        return tuple(dict.fromkeys(name for part in parts for name in part.class_names))

    def without_classes(self) -> ToolCalls:
        if not self.class_names:
            return self
        plain = copy.copy(self)
        plain.tools = {
            n: replace(t, schema=t.schema.without_classes()) for n, t in self.tools.items()
        }
        plain.answer = self.answer and self.answer.without_classes()
        vars(plain).pop("branches", None)  # They were made of the old tools and answer.
        return plain

    @property
    def warnings(self) -> tuple[str, ...]:
        notes = [f"{t.name}: {note}" for t in self.tools.values() for note in t.schema.warnings]
        if self.choice != "none" and any(t.closed_at for t in self.callable_tools.values()):
            notes.append(
                'Only the listed arguments are written. "additionalProperties": true allows others.'
            )
        if self.answer is not None and self.choice == "required":
            notes.append("A call is required, so the answer's constraint waits for a later turn.")
        return tuple(notes)

    def describe(self) -> ConstraintSource:
        return ConstraintSource(
            "tools",
            self.source,
            style=self.style.source,
            tool_choice=self.choice,
            tool_name=self.only,
            parallel=self.parallel,
            answer=self.answer.describe() if self.answer else None,
        )

    def first_opening(self, text: str) -> tuple[int, bool]:
        """Where the calls open, or may yet open, and whether they surely do."""
        if not self.free_text:
            return 0, True
        return first_opening(self.style, list(self.callable_tools), text)

    def scan(self, text: str, style: Style | None = None) -> Scan | None:
        """The calls in a text, as far as they go. None if free text has opened none."""
        start, opened = self.first_opening(text)
        return scan(style or self.style, self.callable_tools, text, start) if opened else None

    def validation_error(self, text: str) -> str | None:
        if self.branches:
            errors = [branch.validation_error(text) for branch in self.branches]
            intended = 0 if text.lstrip().startswith(self.style.openers) else -1
            return errors[intended] if all(errors) else None
        if (found := self.scan(text)) is None:
            return None
        if self.choice == "none":
            return 'The text opens a call, and tool_choice is "none".'
        if not found.complete:
            return f"A call needs {' or '.join(found.expected)} at position {found.stop}."
        if len(found.calls) > 1 and not self.parallel:
            return f"The text makes {len(found.calls)} calls, and only one is allowed."
        for call in found.calls:
            if error := self.tools[call.name].schema.validation_error(call.arguments):
                return f"In the arguments of {call.name}: {error}"
        return None

    def lowered_form(self) -> LoweredForm:
        if self.branches:
            *calls, answer = self.branches
            builder = CompositeBuilder()
            parts = [Part(call, ruled_out="it begins no call") for call in calls]
            parts.append(Part(answer, ANSWER, offset=None))
            return builder.build(tree.alt(*map(builder.add, parts)))
        return self._with_free_text if self.free_text else self._calls_form()

    @cached_property
    def _with_free_text(self) -> LoweredForm:
        text = _FreeText(self)
        if self.choice == "none":
            return text.lowered_form()
        builder = CompositeBuilder()

        def calls(heads: tuple[Frame, ...]) -> tree.Node:
            return builder.add(Part(_Calls(self, heads))) if heads else tree.NOTHING

        after_text = tree.seq(builder.add(Part(text)), tree.optional(calls(self.style.openings)))
        return builder.build(tree.alt(after_text, calls(self.style.bare)))

    def _calls_form(self) -> LoweredForm:
        form = SpecialTokenSyntax(
            self.syntax, self.style.markers, lambda stand_ins: self._lower(stand_ins)[0].pruned()
        )
        return self._relaxed(form) if self._deferred else form

    def _relaxed(self, form: SpecialTokenSyntax) -> RelaxedSyntax:
        """Check the arguments of each call for the keywords that the syntax cannot follow."""
        from playground.constraints.schema.partial import relaxed_form

        checks = {name: tool.schema.deferred_check() for name, tool in self.tools.items()}

        def arguments_in(data: bytes) -> list[tuple[str, bytes]]:
            found = self.scan(data.decode(errors="surrogateescape"))
            return [(call.name, _to_check(call)) for call in found.calls] if found else []

        def violation(data: bytes, checked: int) -> str | None:
            earlier = iter(arguments_in(data[:checked]))
            for name, arguments in arguments_in(data):
                _, before = next(earlier, (name, b""))
                seen = len(before) - (not arguments.startswith(before))  # Less the added space.
                if why := checks[name].violation(arguments, seen):
                    return f"in the arguments of {name}, {why}"
            return None

        relaxed = relaxed_form(form, self._deferred, violation)
        # The value of a parameter may close on any byte.
        return replace(relaxed, may_violate=bool) if self.style.parameters else relaxed

    def _build_syntax(self) -> Syntax:
        """The syntax of the calls alone."""
        from playground.constraints.tools.lowering import takes_arguments  # It imports jsonschema.

        for index, tool in enumerate(self.tools.values()):
            if self.only in (None, tool.name) and not takes_arguments(tool, self.style):
                line, column = line_and_column(self.source, tool.span[0])
                message = f"tools[{index}]: no object satisfies the parameters of {tool.name}."
                hint = f"Arguments are an object. {tool.schema.hint_if_empty}"
                if takes_arguments(tool, HERMES):
                    message = (
                        f"tools[{index}]: this model cannot write the arguments of {tool.name}."
                    )
                    hint = "Look for a name or a value that holds a mark of the call syntax."
                raise ConstraintError(message, line=line, column=column, hint=hint)
        syntax, self._deferred = self._lower({})
        return syntax

    @property
    def _heads(self) -> tuple[Frame, ...]:
        return self.style.heads

    def _lower(self, stand_ins: Mapping[str, str]) -> tuple[Syntax, list[Keyword]]:
        from playground.constraints.tools.lowering import lower_calls

        tools = self.callable_tools.values()
        return lower_calls(tools, self.written_style, self._heads, stand_ins)


def _to_check(call: Written) -> bytes:
    """A space shows the check that a number is whole, as soon as its closing tag begins."""
    return (call.arguments + " " * call.value_has_ended).encode(errors="surrogateescape")


class _Part(ToolCalls):
    """A part of the sequence. It has the settings of the whole, so that its reasons name them."""

    def __init__(self, whole: ToolCalls) -> None:
        super().__init__(whole, whole.choice, whole.parallel, None, whole.style.source)

    @property
    def is_cacheable(self) -> bool:
        return False

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()


class _Calls(_Part):
    """The calls that begin with one of some frames."""

    def __init__(self, whole: ToolCalls, heads: tuple[Frame, ...]) -> None:
        super().__init__(whole)
        self._first_frames = heads

    @property
    def _heads(self) -> tuple[Frame, ...]:
        return self._first_frames

    def lowered_form(self) -> LoweredForm:
        return self._calls_form()


class _FreeText(_Part):
    """A `Text` that holds no opener, and does not begin as a bare call does."""

    def lowered_form(self) -> LoweredForm:
        return SpecialTokenSyntax(self.syntax, self.style.markers, self._spelt, is_free_text=True)

    def _build_syntax(self) -> Syntax:
        return self._spelt({})

    def _spelt(self, stand_ins: Mapping[str, str]) -> Syntax:
        from playground.constraints.tools.lowering import frame_pattern

        bare = (frame_pattern(frame, {}, self.tools) for frame in self.style.bare_openers)
        begins_bare = tree.seq(tree.alt(*bare), tree.ANYTHING)
        pattern = Text(excludes=self.style.openers).pattern(stand_ins, begins_bare)
        return Syntax.of_pattern(pattern, "free text")


def in_call_style(constraint: Constraint, style: Style) -> Constraint:
    """The constraint with any tool calls in it written in a model's own call syntax."""
    if not isinstance(constraint, ToolCalls):
        return constraint
    tool_choice = {"name": constraint.only} if constraint.only else constraint.choice
    return ToolCalls(constraint, tool_choice, constraint.parallel, constraint.answer, style.source)


def _read_choice(choice: object, tools: Mapping[str, Tool]) -> tuple[str, str | None]:
    """One of `CHOICES`, and the tool if just one may be called."""
    if choice is None or choice in CHOICES:
        return str(choice or "auto"), None
    name = getattr(choice, "__name__", choice)
    if isinstance(choice, Mapping) and choice.get("type", "function") == "function":
        function = choice.get("function", choice)
        name = function.get("name") if isinstance(function, Mapping) else None
    if not isinstance(name, str) or name not in tools:
        raise ConstraintError(
            f"tool_choice: {name if isinstance(name, str) else choice!r} is not among the tools.",
            hint=f"Choose {', '.join([*CHOICES, *tools])}.",
        )
    return "required", name
