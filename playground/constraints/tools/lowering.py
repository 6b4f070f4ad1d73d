"""Write tool calls as grammar rules, around the rules of each tool's schema."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import ANY, ANYTHING, EMPTY, NOTHING, Node, alt, literal, seq
from playground.automata.syntax import Syntax
from playground.constraints.schema.derived import Cause, derived
from playground.constraints.schema.lowering import Lowering
from playground.constraints.schema.shapes import Parts, joined
from playground.constraints.tools.definitions import Tool
from playground.constraints.tools.styles import BLANKS, GAP, LINE, Pieces

if TYPE_CHECKING:
    from playground.constraints.tools import ToolCalls


def lowered(calls: ToolCalls, stand_ins: Mapping[str, str]) -> tuple[Syntax, list[Cause]]:
    """The syntax, and the keywords that it does not follow. A marker is spelt as its stand-in."""
    to, style = Lowering("flexible"), calls.style

    def spelt(piece: str) -> Node:
        if piece in BLANKS:
            return tree.optional(parse(BLANKS[piece]))
        return literal(stand_ins.get(piece, piece))

    def written(pieces: Pieces) -> Node:
        blanks = {GAP: to.gap, LINE: tree.optional(to.terminal(literal(LINE), "a line break"))}
        return seq(*(blanks[p] if p in blanks else to.terminal(spelt(p), p) for p in pieces))

    def call(tool: Tool) -> Node:
        name = to.terminal(literal(tool.name), tool.name)
        return seq(name, written(style.middle), to.value(_arguments(tool)), written(style.tail))

    # A lexer may be unable to back up, so the free text and its opener are one terminal.
    bare = seq(*map(spelt, style.bare_opening)) if style.bare else NOTHING
    barred = seq(ANYTHING, alt(literal(style.opener), *map(literal, stand_ins.values())), ANYTHING)
    opener = spelt(style.opener)
    free: tree.Node = NOTHING
    if calls.free_text:
        opener = tree.meet([seq(ANYTHING, opener)], [seq(barred, ANY), seq(bare, ANYTHING)])
        text = tree.meet([seq(ANY, ANYTHING)], [barred, seq(bare, ANYTHING)])
        free = tree.optional(to.terminal(text, "free text"))
    if calls.choice == "none":
        return to.syntax(free), []
    label = f"free text, then {style.opener}" if calls.free_text else style.opener
    opening = alt(
        seq(to.terminal(opener, label), written(style.first)),
        to.terminal(bare, "the start of a call"),
    )
    one = to.rule(alt(*map(call, calls.callable_tools.values())))
    more = tree.repeat(seq(written(style.between), one)) if calls.parallel else EMPTY
    syntax = to.syntax(alt(free, seq(opening, one, more, written(style.closing))))
    return syntax, list(dict.fromkeys(to.late))


def takes_arguments(tool: Tool) -> bool:
    """Whether some object may meet the tool's schema."""
    to = Lowering("flexible")
    return not to.syntax(to.value(_arguments(tool))).pruned().is_empty


def _arguments(tool: Tool) -> Parts:
    root = tool.schema.document.root
    if root.keywords.get("type") == "object":
        return (root,)
    return joined([derived(Cause(root, "type"), {"type": "object"})], [root])
