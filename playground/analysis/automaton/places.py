"""Tool calls and quotations. Neither has a grammar that the user wrote."""

from __future__ import annotations

from collections.abc import Hashable

from playground.analysis.automaton.containers import JsonJunction
from playground.analysis.automaton.junction import Frame, Junction
from playground.analysis.automaton.terminals import RuleJunction
from playground.analysis.findings.wording import visible
from playground.constraints.explain.reason import shortened
from playground.constraints.explain.tracker import Tracker
from playground.constraints.passages import MARK, Spot
from playground.constraints.tools import ToolCalls


def call_junction(calls: ToolCalls, tracker: Tracker, prefix: bytes) -> Junction:
    """Inside the arguments it is their JSON, and elsewhere the pieces of the call syntax."""
    text = prefix.decode(errors="surrogateescape")
    found = calls.scan(text)
    junction: Junction
    if found and found.within == "arguments" and (written := text[found.calls[-1].start :]):
        junction = JsonJunction(written.encode(errors="surrogateescape"))
        junction.frames = (Frame(found.calls[-1].name, "its arguments"), *junction.frames)
    else:
        junction = _FrameJunction(tracker, prefix)
        junction.frames = (Frame("calls", calls.style.name) if found else Frame("free text"),)
    return junction


class _FrameJunction(RuleJunction):
    def describe(self, way: Hashable) -> tuple[str, str | None]:
        assert isinstance(way, frozenset)
        return super().describe(way)[0], None  # Its rules have no names worth showing.


class QuoteJunction:
    def __init__(self, tracker: Tracker, prefix: bytes) -> None:
        spot: Spot = tracker.position(prefix)
        self._inside, self._prose = spot.passage is not None, tracker.reader.prose
        so_far = shortened(visible(spot.passage or b""))
        self.frames: tuple[Frame, ...] = (
            Frame("a passage", f"so far {so_far}" if so_far else "not begun")
            if self._inside
            else Frame("prose"),
        )

    def way_of(self, token: bytes) -> Hashable:
        if self._prose and MARK in token:
            return "the quotation’s end" if self._inside else "a quotation"
        if self._inside:
            return "more of the passage"
        return "a title" if b"[" in token else "more prose"

    def describe(self, way: str) -> tuple[str, str | None]:
        return way, None
