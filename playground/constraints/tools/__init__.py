"""Tool calls: a listed name and that tool's arguments, in a model's own call syntax."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from playground.automata.syntax import Syntax
from playground.constraints.base import Constraint, Declared
from playground.constraints.tools.definitions import Tool, read_tools, source_of
from playground.constraints.tools.scan import Scan, first_opening, scan
from playground.constraints.tools.styles import HERMES, STYLES, Style
from playground.core.errors import ConstraintError, line_and_column
from playground.core.timeouts.cached import cached_property
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.constraints.schema.derived import Cause

CHOICES = ("none", "auto", "required")


class ToolCalls(Declared):
    """What a model may write when it has tools. The arguments are those of `Session`.

    `answer` governs a reply that makes no call. It is compiled apart from the calls, so where
    `branches` is not empty, `syntax` does not tell the whole story.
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
        self.source = source_of(tools)
        with self._reading(self.source):
            self.tools = read_tools(self.source)
        self.choice, self.only = _read_choice(tool_choice, self.tools)
        if not isinstance(parallel, bool | None):
            raise ConstraintError(f"parallel_tool_calls: must be true or false, not {parallel!r}.")
        self.parallel = self.only is None if parallel is None else parallel
        if isinstance(answer, ToolCalls):
            raise ConstraintError("tools: the constraint holds tools already.")
        self.answer = answer
        if style is not None and style not in STYLES:
            hint = f"Choose {', '.join(STYLES)}."
            raise ConstraintError(f"There is no call syntax {style!r}.", hint=hint)
        self.style = STYLES[style] if style else HERMES

    def changed(self, **fields: Any) -> ToolCalls:
        """A copy with other values of `choice`, `only`, `parallel`, `answer` or `style`."""
        twin = copy.copy(self)
        for name in ("_syntax", "branches", "lowering_seconds"):
            vars(twin).pop(name, None)
        vars(twin).update(fields)
        return twin

    def under(self, tool_choice: object) -> ToolCalls:
        choice, only = _read_choice(tool_choice, self.tools)
        return self.changed(choice=choice, only=only, parallel=self.parallel and only is None)

    @property
    def definitions(self) -> tuple[dict[str, Any], ...]:
        return tuple(tool.definition for tool in self.tools.values())

    @property
    def callable_tools(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.tools.items() if self.only in (None, name)}

    @property
    def free_text(self) -> bool:
        return self.choice != "required" and self.answer is None

    @cached_property
    def branches(self) -> tuple[Constraint, ...]:
        """If an answer's constraint applies: the constraints of which a text must meet one."""
        if self.answer is None or self.choice == "required":
            return ()
        if self.choice == "none":
            return (self.answer,)
        return self.changed(choice="required", answer=None), self.answer

    @property
    def late_keywords(self) -> list[Cause]:
        _ = self.syntax
        return self._late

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
            style=self.style.name,
            tool_choice=self.choice,
            tool_name=self.only,
            parallel=self.parallel,
            answer=self.answer.describe() if self.answer else None,
        )

    def scan(self, text: str) -> Scan | None:
        """The calls in a text, as far as they go. None if free text has opened none."""
        start, opened = first_opening(self.style, text) if self.free_text else (0, True)
        return scan(self.style, self.callable_tools, text, start) if opened else None

    def fault(self, text: str) -> str | None:
        if self.branches:
            faults = [branch.fault(text) for branch in self.branches]
            return faults[0 if text.startswith(self.style.opener) else -1] if all(faults) else None
        if (found := self.scan(text)) is None:
            return None
        if self.choice == "none":
            return 'The text opens a call, and tool_choice is "none".'
        if not found.complete:
            due = "a tool's name" if found.within == "name" else " or ".join(found.expected)
            return f"A call needs {due} at position {found.stop}."
        if len(found.calls) > 1 and not self.parallel:
            return f"The text makes {len(found.calls)} calls, and only one is allowed."
        for call in found.calls:
            if fault := self.tools[call.name].schema.fault(text[call.start : call.end]):
                return f"In the arguments of {call.name}: {fault}"
        return None

    def _lower(self) -> Syntax:
        from playground.constraints.tools.lowering import lowered, takes_arguments

        for index, tool in enumerate(self.tools.values()):
            if (
                self.choice != "none"
                and self.only in (None, tool.name)
                and not takes_arguments(tool)
            ):
                line, column = line_and_column(self.source, tool.span[0])
                message = f"tools[{index}]: no object satisfies the parameters of {tool.name}."
                hint = f"Arguments are an object. {tool.schema.hint_if_empty}"
                raise ConstraintError(message, line=line, column=column, hint=hint)
        syntax, self._late = lowered(self, {})
        return syntax


def in_call_style(constraint: Constraint, style: Style) -> Constraint:
    """The constraint with any tool calls in it written in a model's own call syntax."""
    return constraint.changed(style=style) if isinstance(constraint, ToolCalls) else constraint


@contextmanager
def in_the_answer() -> Iterator[None]:
    """A place in the answer's constraint is none in the list of tools, so it goes into words."""
    try:
        yield
    except ConstraintError as error:
        place = f", line {error.line}" if error.line else ""
        message = f"In the answer's constraint{place}: {error.message}"
        raise type(error)(message, hint=error.hint) from None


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
