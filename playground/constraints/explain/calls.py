"""Reasons that name a tool and its keyword, or the setting that governs the calls."""

from dataclasses import replace
from functools import lru_cache, partial

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.parsing.tracker import Tracker
from playground.constraints.explain.reason import Reason, Span, first_character, listing
from playground.constraints.explain.schema import SchemaNarrator
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.definitions import Tool
from playground.constraints.tools.frames import END
from playground.constraints.tools.scan import Scan, Written


class CallNarrator:
    def __init__(self, calls: ToolCalls) -> None:
        self._calls = calls
        self._choice = f"tool_choice: {calls.only or calls.choice}"
        self._tracker = lru_cache(maxsize=8)(self._new_tracker)
        self._narrator = lru_cache(maxsize=8)(self._new_narrator)

    def active(self, prefix: bytes) -> Reason:
        text = prefix.decode(errors="surrogateescape")
        if (found := self._calls.scan(text)) is None:
            return Reason(f"the text is free under {self._choice}", self._choice)
        if found.within == "arguments":
            return self._in_arguments(found.calls[-1], None)
        if found.within == "name":
            return self._naming("the name can become ", text[found.stop :])
        return Reason("the call is complete" if found.complete else "writing the frame of a call")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        text, shown = prefix.decode(errors="surrogateescape"), first_character(prefix, rest)
        found, style = self._calls.scan(text, self._calls.written_style), self._calls.style
        if found is None:
            if self._calls.choice == "none" and rest and rest[0] < 0x80:
                return Reason(f"it would open a call, against {self._choice}", self._choice)
            return Reason("the text must be whole characters of UTF-8")
        character = rest.decode(errors="surrogateescape")[:1]
        if found.within == "arguments" and not style.parameters:
            return self._in_arguments(found.calls[-1], rest)
        if found.within == "arguments" and (reason := self._in_parameters(found, text, character)):
            return reason
        if found.within == "name":
            if not rest:
                return self._naming("the call still needs the name ", text[found.stop :])
            verb = "goes on" if text[found.stop :] else "begins"
            under = f" under {self._choice}" if self._calls.only else ""
            opening = f"no tool's name {verb} with {shown}{under}; it must be "
            return self._naming(opening, text[found.stop :])
        if found.stop == 0:
            opener = listing(style.openers or map(repr, found.expected))
            return Reason(f"{self._choice} needs a call, which opens with {opener}", self._choice)
        return self._in_frame(found, text, character, shown)

    def _in_frame(self, found: Scan, text: str, character: str, shown: str) -> Reason:
        if character.isspace() and found.stop == len(text):
            return Reason("a call has no more white space here")
        if character and found.calls and not self._calls.parallel:
            with_more = self._calls.scan(text + character)
            if with_more and with_more.viable and with_more.within != "arguments":
                rule = self._choice if self._calls.only else "parallel_tool_calls: false"
                return Reason(f"there is just one call under {rule}", rule)
        if found.complete and not found.expected:
            return Reason(f"the calls are complete, so {shown} cannot follow")
        due = listing([*found.expected, *[END] * found.complete])
        instead = f", not {shown}" if character else ""
        return Reason(f"the call syntax ({self._calls.style.name}) needs {due} here{instead}")

    def _in_parameters(self, found: Scan, text: str, character: str) -> Reason | None:
        """Why the schema refuses what the character adds to the JSON. None if it does not."""
        tool = self._calls.tools[found.calls[-1].name]
        shown = first_character(b"", character.encode(errors="surrogateescape"))
        for _ in range(2 if character else 0):
            longer = self._calls.scan(text + character)
            assert longer is not None
            call = longer.calls[len(found.calls) - 1]
            written = call.so_far + b" " * call.value_has_ended
            at, _ = self._tracker(tool.name).read(b"", written)
            if at < len(written):
                reason = self._narrator(tool.name).refused(written[:at], written[at:])
                words = reason.text.replace(first_character(written[:at], written[at:]), shown, 1)
                return self._placed(tool, replace(reason, text=words))
            character += longer.missing or ""  # It may begin a tag, which adds only when whole.
        return None

    def _new_tracker(self, name: str) -> Tracker:
        return Tracker(partial(Recogniser, self._schema_of(self._calls.tools[name]).syntax))

    def _new_narrator(self, name: str) -> SchemaNarrator:
        return SchemaNarrator(self._schema_of(self._calls.tools[name]))

    def _schema_of(self, tool: Tool) -> JsonSchema:
        """If the style sorts the arguments, no reason may hold their order against them."""
        return (
            JsonSchema(tool.schema.source, any_order=True)
            if self._calls.style.sorts_keys
            else tool.schema
        )

    def _in_arguments(self, call: Written, rest: bytes | None) -> Reason:
        tool, written = self._calls.tools[call.name], call.so_far
        if not written:
            return Reason(f"the arguments of {tool.name} begin with {{", None, (Span(*tool.span),))
        narrator = self._narrator(tool.name)
        reason = narrator.active(written) if rest is None else narrator.refused(written, rest)
        return self._placed(tool, reason)

    def _placed(self, tool: Tool, reason: Reason) -> Reason:
        """A schema's reason, as one of the list of tools."""
        spans = reason.spans if tool.schema.source[0].isspace() else (Span(*tool.span),)
        if tool.closed_at and any(span.start > tool.closed_at for span in spans):
            rule = "only listed arguments are written"
            words = reason.text.replace("additionalProperties: false", rule)
            reason, spans = Reason(words, rule), (Span(*tool.span),)
        return replace(reason, text=f"in the arguments of {tool.name}, {reason.text}", spans=spans)

    def _naming(self, opening: str, begun: str) -> Reason:
        begun = begun.encode(errors="ignore").decode()
        callable_tools = self._calls.callable_tools.values()
        tools = [tool for tool in callable_tools if tool.name.startswith(begun)]
        rule = listing(tool.name for tool in tools)
        return Reason(opening + rule, rule, tuple(Span(*tool.span) for tool in tools))
