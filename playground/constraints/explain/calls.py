"""Reasons that name a tool and its keyword, or the setting that governs the calls."""

from dataclasses import replace

from playground.constraints.explain.reason import Reason, Span, first_character, listing
from playground.constraints.explain.schema import SchemaNarrator
from playground.constraints.tools import ToolCalls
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
            return self._in_arguments(found.calls[-1], text, None)
        if found.within == "name":
            return self._naming("the name can become ", text[found.stop :])
        return Reason("the call is complete" if found.complete else "writing the frame of a call")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        text, shown = prefix.decode(errors="surrogateescape"), first_character(prefix, rest)
        found, opener = self._calls.scan(text), self._calls.style.opener
        if found is None:
            if self._calls.choice == "none" and rest and rest[0] < 0x80:
                return Reason(f"it would open a call, against {self._choice}", self._choice)
            return Reason("the text must be whole characters of UTF-8")
        if found.within == "arguments":
            return self._in_arguments(found.calls[-1], text, rest)
        if found.within == "name":
            if not rest:
                return self._naming("the call still needs the name ", text[found.stop :])
            verb = "goes on" if text[found.stop :] else "begins"
            under = f" under {self._choice}" if self._calls.only else ""
            opening = f"no tool's name {verb} with {shown}{under}; it must be "
            return self._naming(opening, text[found.stop :])
        if opener in found.expected and found.stop == 0:
            return Reason(f"{self._choice} needs a call, which opens with {opener}", self._choice)
        return self._in_frame(found, text, rest, shown)

    def _in_frame(self, found: Scan, text: str, rest: bytes, shown: str) -> Reason:
        style, instead = self._calls.style, f", not {shown}" if rest else ""
        if rest[:1].isspace() and found.stop == len(text):
            return Reason("a call has no more white space here")
        due = list(found.expected)
        if found.complete or (found.calls and due == [style.between[0]]):
            if not self._calls.parallel and rest[:1] == style.between[0][:1].encode():
                rule = self._choice if self._calls.only else "parallel_tool_calls: false"
                return Reason(f"there is just one call under {rule}", rule)
            begun = text[found.stop :]
            if found.complete and (style.closing or not self._calls.parallel):
                return Reason(f"the calls are complete, so {shown} cannot follow")
            due = [style.between[0]] * self._calls.parallel
            due += [] if begun else [*style.closing] or ["the end"]
        return Reason(f"the call syntax ({style.name}) needs {listing(due)} here{instead}")

    def _in_arguments(self, call: Written, text: str, rest: bytes | None) -> Reason:
        tool = self._calls.tools[call.name]
        written = text[call.start :].encode(errors="surrogateescape")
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
        after = self._calls.style.middle[0]
        callable_tools = self._calls.callable_tools.values()
        tools = [tool for tool in callable_tools if (tool.name + after).startswith(begun)]
        rule = listing(tool.name for tool in tools)
        return Reason(opening + rule, rule, tuple(Span(*tool.span) for tool in tools))
