"""Write tool calls as grammar rules, around the rules of each tool's schema.

With everything allowed, the grammar is this. The lower-case names are fields of the `Style`.

    start: FREE_TEXT? | FREE_TEXT_THEN_OPENER first call (between call)* closing
    call:  NAME middle ARGUMENTS tail       (one alternative for each tool)
"""

from collections.abc import Iterable, Mapping

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import ANY, ANYTHING, EMPTY, NOTHING, Node, alt, literal, seq
from playground.automata.syntax import Syntax
from playground.constraints.schema.conjunction import AllOf, all_of
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.lowering import Lowering
from playground.constraints.schema.synthetic import synthesize
from playground.constraints.tools.definitions import Tool
from playground.constraints.tools.styles import BLANKS, GAP, LINE, Pieces, Style


def lower_calls(
    tools: Iterable[Tool] | None,
    style: Style,
    stand_ins: Mapping[str, str],
    *,
    free_text: bool,
    parallel: bool,
) -> tuple[Syntax, list[Keyword]]:
    """The syntax, and the schema keywords that it does not follow.

    `tools` is None if no call is allowed. A marker in `stand_ins` is spelt as its stand-in.
    """
    to = Lowering("flexible")

    def pattern_of(piece: str) -> Node:
        if piece in BLANKS:
            return tree.optional(parse(BLANKS[piece]))
        return literal(stand_ins.get(piece, piece))

    def terminals(pieces: Pieces) -> Node:
        blanks = {GAP: to.gap, LINE: tree.optional(to.terminal(literal(LINE), "a line break"))}
        return seq(*(blanks[p] if p in blanks else to.terminal(pattern_of(p), p) for p in pieces))

    def call(tool: Tool) -> Node:
        name = to.terminal(literal(tool.name), tool.name)
        return seq(name, terminals(style.middle), to.value(_arguments(tool)), terminals(style.tail))

    bare_opening = seq(*map(pattern_of, style.bare_opening)) if style.bare else NOTHING
    opener = pattern_of(style.opener)
    only_text: Node = NOTHING
    if free_text:
        marker = alt(literal(style.opener), *map(literal, stand_ins.values()))
        holds_marker = seq(ANYTHING, marker, ANYTHING)
        begins_bare = seq(bare_opening, ANYTHING)
        # A lexer may be unable to back up, so the free text and its opener are one terminal.
        opener = tree.intersection([seq(ANYTHING, opener)], [seq(holds_marker, ANY), begins_bare])
        text = tree.intersection([seq(ANY, ANYTHING)], [holds_marker, begins_bare])
        only_text = tree.optional(to.terminal(text, "free text"))
    if tools is None:
        return to.syntax(only_text), []
    label = f"free text, then {style.opener}" if free_text else style.opener
    opening = alt(
        seq(to.terminal(opener, label), terminals(style.first)),
        to.terminal(bare_opening, "the start of a call"),
    )
    one_call = to.rule(alt(*map(call, tools)))
    more_calls = tree.repeat(seq(terminals(style.between), one_call)) if parallel else EMPTY
    calls = seq(opening, one_call, more_calls, terminals(style.closing))
    return to.syntax(alt(only_text, calls)), list(dict.fromkeys(to.deferred))


def takes_arguments(tool: Tool) -> bool:
    """Whether some object may meet the tool's schema."""
    to = Lowering("flexible")
    return not to.syntax(to.value(_arguments(tool))).pruned().is_empty


def _arguments(tool: Tool) -> AllOf:
    """The tool's schema, and that the arguments are an object if the schema does not say so."""
    root = tool.schema.document.root
    if root.keywords.get("type") == "object":
        return (root,)
    return all_of([synthesize(Keyword(root, "type"), {"type": "object"})], [root])
