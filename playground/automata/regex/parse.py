"""Read a Python regex with Python's own parser, and resolve its flags and classes."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from playground.automata.regex import tree
from playground.automata.regex.compiling import parsed
from playground.automata.regex.tree import Chars, Node, alt, look, seq
from playground.core.errors import OverLimit, UnsupportedConstraint
from playground.core.limits import limits
from playground.core.timeouts.deadline import tick

FIRST_MARK = 0x10000
REFERENCES = _BACKREFERENCE, _CONDITIONAL = "a backreference", "a conditional group"
_NEWLINE = tree.one_of("\n")
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


@lru_cache(maxsize=1024)
def parse(pattern: str, marks: bool = False) -> Node:
    """With `marks`, `(?:X{0}ATOM)` is read as ATOM, marked with the code of X less `FIRST_MARK`."""
    items = parsed(pattern)
    reader = _Reader(frozenset(), marks)
    node = reader.sequence(items, items.state.flags)
    if reader.referenced:
        node = _Reader(frozenset(reader.referenced), marks).sequence(items, items.state.flags)
    return node


class _Reader:
    """Groups vanish from the tree, but for `kept`: those that something refers back to."""

    def __init__(self, kept: frozenset[int], marks: bool) -> None:
        self.marks = marks
        self.kept = kept
        self.groups: dict[int, Node] = {}
        self.referenced: set[int] = set()
        self.depth = 0

    def sequence(self, items: Any, flags: int) -> Node:
        if not self.marks:
            limits.check("nesting", self.depth, "The regex nests too deeply", OverLimit)
        nodes, mark = [], None
        for op, argument in items:
            tick()
            self.depth += 1
            node = self.item(str(op), argument, flags)
            self.depth -= 1
            nodes.append(
                tree.marked(node, mark) if mark is not None and isinstance(node, Chars) else node
            )
            mark = None
            if (
                self.marks
                and str(op) == "MAX_REPEAT"
                and argument[1] == 0
                and len(argument[2]) == 1
            ):
                kind, code = argument[2][0]
                mark = code - FIRST_MARK if str(kind) == "LITERAL" else None
        return seq(*nodes)

    def item(self, op: str, argument: Any, flags: int) -> Node:
        match op:
            case "LITERAL" | "NOT_LITERAL":
                return _class(op, argument, flags)
            case "IN":
                return _class(op, tuple(argument), flags)
            case "ANY":
                return tree.ANY if flags & re.DOTALL else tree.complement(_NEWLINE)
            case "FAILURE":
                return tree.NOTHING
            case "BRANCH":
                return alt(*(self.sequence(branch, flags) for branch in argument[1]))
            case "SUBPATTERN":
                number, added, removed, body = argument
                return self.group(number, body, _compiler._combine_flags(flags, added, removed))
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, body = argument
                most = None if most == _parser.MAXREPEAT else most
                inner = self.sequence(body, flags)
                node = tree.repeat(inner, least, most, op == "MIN_REPEAT")
                if op != "POSSESSIVE_REPEAT":
                    return node
                template = "(?:{}){{" + f"{least},{'' if most is None else most}" + "}}+"
                return tree.irregular("a possessive repeat", template, (inner,), node)
            case "ATOMIC_GROUP":
                node = self.sequence(argument, flags)
                return tree.irregular("an atomic group", "(?>{})", (node,), node)
            case "AT":
                return _anchor(str(argument), flags)
            case "ASSERT" | "ASSERT_NOT":
                return _lookaround(
                    self.sequence(argument[1], flags), argument[0] < 0, op != "ASSERT"
                )
            case "GROUPREF":
                return self.backreference(argument, flags)
            case "GROUPREF_EXISTS":
                number, *branches = argument
                self.referenced.add(number)
                parts = tuple(self.sequence(branch or [], flags) for branch in branches)
                template = f"(?(g{number}){{}}|{{}})"
                return tree.irregular(_CONDITIONAL, template, parts, alt(*parts))
        raise UnsupportedConstraint(f"The regex construct {op} is not supported.")

    def group(self, number: int | None, body: Any, flags: int) -> Node:
        node = self.sequence(body, flags)
        if number is not None:
            self.groups[number] = node
        if number not in self.kept:
            return node
        return tree.irregular(_BACKREFERENCE, f"(?P<g{number}>{{}})", (node,), node)

    def backreference(self, number: int, flags: int) -> Node:
        self.referenced.add(number)
        template = f"(?P=g{number})"
        if flags & re.IGNORECASE:
            template = f"(?i:{template})"

        def echo(leaf: Node) -> Node:
            if isinstance(leaf, tree.Irregular):
                return tree.map_leaves(leaf.cover, echo)
            if isinstance(leaf, Chars):
                return alt(leaf, _cased()[1]) if flags & re.IGNORECASE else leaf
            return tree.EMPTY  # The group's lookarounds need not hold where its text is repeated.

        cover = tree.map_leaves(self.groups[number], echo)
        return tree.irregular(_BACKREFERENCE, template, (), cover)


def _lookaround(body: Node, behind: bool, negated: bool) -> Node:
    inside = list(tree.descendants(body))
    within = (f"{n.construct} in a lookaround" for n in inside if isinstance(n, tree.Irregular))
    construct = next(within, None)
    if behind and any(isinstance(n, tree.Look) and not n.behind for n in inside):
        construct = "a lookahead or word boundary inside a lookbehind"
    if construct is None:
        return look(body, behind=behind, negated=negated)
    template = "(?" + "<" * behind + "=!"[negated] + "{})"
    return tree.irregular(construct, template, (body,), tree.EMPTY)


def _anchor(name: str, flags: int) -> Node:
    if name.endswith("BOUNDARY"):
        word = _category(r"\w", flags & re.ASCII)
        after, not_after = look(word, behind=True), look(word, behind=True, negated=True)
        before, not_before = look(word), look(word, negated=True)
        if name == "AT_BOUNDARY":
            return alt(seq(after, not_before), seq(not_after, before))
        inside = alt(seq(after, before), seq(not_after, not_before))
        # Before Python 3.14, \B never matches in an empty text.
        some_text = alt(look(tree.ANY), look(tree.ANY, behind=True))
        return inside if re.fullmatch(r"\B", "") else seq(some_text, inside)
    starts = name.startswith("AT_BEGINNING")
    if flags & re.MULTILINE and not name.endswith("STRING"):
        return look(tree.complement(_NEWLINE), behind=starts, negated=True)
    return tree.START if starts else tree.DOLLAR if name == "AT_END" else tree.END


@lru_cache(maxsize=4096)
def _class(op: str, argument: Any, flags: int) -> Chars:
    members = argument if op == "IN" else [("LITERAL", argument)]
    ranges: list[tuple[int, int]] = []
    negated = op == "NOT_LITERAL"
    for kind, value in members:
        match str(kind):
            case "NEGATE":
                negated = True
            case "LITERAL":
                ranges.append((value, value))
            case "RANGE":
                ranges.append(value)
            case _:
                category = _category(_CATEGORIES[str(value).rpartition("_")[2]], flags & re.ASCII)
                ranges += (tree.complement(category) if "NOT" in str(value) else category).ranges
    listed = tree.complement(tree.chars(ranges)) if negated else tree.chars(ranges)
    if not flags & re.IGNORECASE:
        return listed
    # Case folding is full of exceptions (ſ, K, İ), so ask `re` about every letter that has a case.
    state = _parser.State()
    state.flags = flags
    item = getattr(_parser, op), list(argument) if op == "IN" else argument
    letters, cased = _cased()
    found = _compiler.compile(_parser.SubPattern(state, [item])).findall(letters)
    return tree.chars(tree.without(listed, cased).ranges + tree.one_of("".join(found)).ranges)


def _every_character() -> str:
    codes = np.arange(tree.LAST_CHARACTER + 1, dtype="<u4")
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _category(escape: str, flags: int) -> Chars:
    runs = re.finditer(escape + "+", _every_character(), flags)
    return tree.chars((run.start(), run.end() - 1) for run in runs)


@cache
def _cased() -> tuple[str, Chars]:
    everything = _every_character()
    blocks = (everything[start : start + 128] for start in range(0, len(everything), 128))
    with_case = "".join(block for block in blocks if block.lower() != block.upper())
    letters = "".join(c for c in with_case if not c.lower() == c == c.upper())
    return letters, tree.one_of(letters)
