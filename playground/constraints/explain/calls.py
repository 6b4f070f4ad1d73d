"""Reasons that name a tool and its keyword, or the setting that governs the calls."""

import re
from dataclasses import replace

from playground.constraints.explain.reason import Reason, Span, first_character, listing
from playground.constraints.explain.schema import SchemaNarrator
from playground.constraints.json_prefix import read_prefix
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.frames import END
from playground.constraints.tools.scan import Scan, Written


class CallNarrator:
    def __init__(self, calls: ToolCalls) -> None:
        self._calls = calls
        self._choice = f"tool_choice: {calls.only or calls.choice}"

    def active(self, prefix: bytes) -> Reason:
        text = prefix.decode(errors="surrogateescape")
        if (found := self._calls.scan(text)) is None:
            return Reason(f"the text is free under {self._choice}", self._choice)
        if found.within == "arguments":
            return self._in_arguments(found.calls[-1], found.calls[-1].so_far, None)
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
            return self._in_arguments(found.calls[-1], found.calls[-1].so_far, rest)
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
        """The schema refuses what the character adds to the JSON. None if it adds nothing."""
        call = found.calls[-1]
        for _ in range(2 if character else 0):
            longer = self._calls.scan(text + character)
            assert longer is not None
            then = longer.calls[len(found.calls) - 1]
            written = then.so_far + b" " * (then.value_has_ended and not call.value_has_ended)
            if written != call.so_far and not call.so_far.startswith(written):
                cut = self._refused_at(call, written)
                reason = self._in_arguments(call, written[:cut], written[cut:])
                in_json = first_character(written[:cut], written[cut:])
                shown = first_character(b"", character.encode(errors="surrogateescape"))
                return replace(reason, text=reason.text.replace(in_json, shown, 1))
            character += longer.missing or ""  # It may begin a tag, which adds only when whole.
        return None

    def _refused_at(self, call: Written, written: bytes) -> int:
        """Which byte of the longer JSON is at fault."""
        if not written.startswith(call.so_far):
            return len(written) - 1
        # After a quotation mark, one character both ends the string and begins what follows it.
        cut, state = len(call.so_far), read_prefix(call.so_far)
        closes = state.expecting == "value" and state.partial and re.match(b'".', written[cut:])
        string = state.partial.decode(errors="replace") + '"'
        return cut + bool(closes and self._calls.tools[call.name].accepts_at(state, string))

    def _in_arguments(self, call: Written, written: bytes, rest: bytes | None) -> Reason:
        tool = self._calls.tools[call.name]
        if not written:
            return Reason(f"the arguments of {tool.name} begin with {{", None, (Span(*tool.span),))
        narrator = SchemaNarrator(tool.schema)
        reason = narrator.active(written) if rest is None else narrator.refused(written, rest)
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
