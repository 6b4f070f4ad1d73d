"""Tools: a list of them, one alone, or a request that holds them."""

from __future__ import annotations

from playground.constraints.load.values import read_value
from playground.constraints.load.wrappings import unfenced
from playground.constraints.tools import ToolCalls
from playground.core.timeouts.deadline import Deadline


def read_tool_list(text: str, notes: list[str]) -> str:
    """The list as JSON text, which is known to be sound."""
    with Deadline("compile_seconds", "Reading the tools"):
        tools, source = read_value(unfenced(text, notes).strip(), "list of tools", notes)
        if isinstance(tools, dict):
            notes.append(
                "The tools were taken out of it." if "tools" in tools else "It is one tool."
            )
            tools, source = tools.get("tools", [tools]), None
        return ToolCalls(source or tools).describe().source
