"""Write the rules of a GBNF grammar in Lark, with no `%ignore` and only safe terminals."""

import re
from collections.abc import Mapping
from itertools import count, groupby
from math import prod
from typing import NamedTuple

from playground.automata.regex import tree
from playground.automata.regex.tree import Chars, Node
from playground.automata.regex.write import quantifier
from playground.constraints.load.gbnf.greedy import GreedyRepeats

# lark expands `a? b? c?` into 8 plain rules. Past this many, a part gets a rule of its own.
_MAX_EXPANSIONS = 8


class _LarkExpr(NamedTuple):
    text: str
    expansions: int = 1  # How many plain rules lark makes of it.
    is_atom: bool = True  # Whether it can take a quantifier without parentheses.


class LarkWriter:
    def __init__(self, rules: Mapping[str, Node], root: str) -> None:
        """The rule `root` is written as `start`."""
        self._rules = rules
        self._repeats = GreedyRepeats(rules)
        self._taken = {"start": count(2)}  # Each name in use, with the suffixes to try after it.
        self._names = {name: "start" if name == root else self._fresh_name(name) for name in rules}
        self._lines: list[str] = []
        self._rule = ""

    def write(self) -> str:
        for name, body in self._rules.items():
            self._rule = self._names[name]
            place = len(self._lines)  # The rules that are split off from it come after it.
            follow = self._repeats.follow[name]
            is_alt = isinstance(body, tree.Alt)  # At a rule's top, it needs no parentheses.
            options = self._repeats.children(body, follow) if is_alt else [(body, follow)]
            text = " | ".join(self._expression(*option).text for option in options)
            self._lines.insert(place, f"{self._rule}: {text.strip()}".strip())
        return "\n".join(self._lines)

    def _fresh_name(self, wanted: str) -> str:
        name = stem = re.sub(r"^(?![a-z])", "rule_", wanted.lower().replace("-", "_"))
        while name in self._taken:
            name = f"{stem}_{next(self._taken[stem])}"
        self._taken[name] = count(2)
        return name

    def _as_own_rule(self, expr: _LarkExpr) -> _LarkExpr:
        if expr.is_atom and expr.expansions == 1:
            return expr
        name = self._fresh_name(self._rule)
        self._lines.append(f"{name}: {expr.text}")
        return _LarkExpr(name)

    def _expression(self, node: Node, follow: Chars) -> _LarkExpr:
        if isinstance(node, tree.Symbol):
            return _LarkExpr(self._names[node.name])
        if isinstance(node, Chars):
            character = _single_character(node)
            return _LarkExpr(_string(character)) if character else _terminal(node)
        if isinstance(node, tree.Repeat):
            return self._repeat(node, follow)
        if isinstance(node, tree.Alt):
            options = [self._expression(*part) for part in self._repeats.children(node, follow)]
            text = " | ".join(option.text for option in options)
            return _LarkExpr(f"({text})", sum(option.expansions for option in options))
        exprs: list[_LarkExpr] = []  # The node is a sequence. Adjacent characters make one string.
        children = self._repeats.children(node, follow)
        for is_literal, parts in groupby(children, lambda part: bool(_single_character(part[0]))):
            if is_literal:
                literal = "".join(_single_character(child) for child, _ in parts)
                exprs.append(_LarkExpr(_string(literal)))
            else:
                exprs += [self._expression(*part) for part in parts]
        if len(exprs) > 1 and prod(expr.expansions for expr in exprs) > _MAX_EXPANSIONS:
            exprs = [self._as_own_rule(expr) if expr.expansions > 1 else expr for expr in exprs]
        if len(exprs) == 1:
            return exprs[0]
        text = " ".join(expr.text for expr in exprs)
        return _LarkExpr(text, prod(expr.expansions for expr in exprs), is_atom=False)

    def _repeat(self, node: tree.Repeat, follow: Chars) -> _LarkExpr:
        body, least, most = node.body, node.least, node.most
        if most != 1 and (pattern := self._repeats.terminal(node, follow)):
            terminal = _terminal(pattern)
            return terminal if least else _LarkExpr(f"{terminal.text}?", 2, is_atom=False)
        inner = self._expression(*self._repeats.children(node, follow)[0])
        if isinstance(body, Chars) and most is None and least < 2:
            # The repeat can end only before a character of FOLLOW. The others can be read greedily.
            inside, edge = tree.difference(body, follow), tree.overlap(body, follow)
            if inside is not tree.NOTHING:
                terminal = _terminal(tree.repeat(inside, 1))
                inner = _LarkExpr(f"({terminal.text} | {self._expression(edge, follow).text})", 2)
        if most == 1 or (most is None and least < 2):
            text = inner.text if inner.is_atom else f"({inner.text})"
            expansions = inner.expansions + 1 if most == 1 else 2 - least
            return _LarkExpr(text + quantifier(node), expansions, is_atom=False)
        name = self._as_own_rule(inner).text
        if most is None:
            return _LarkExpr(f"{name}~{least} {name}*", 2, is_atom=False)
        span = f"{least}" if least == most else f"{least}..{most}"
        return _LarkExpr(f"{name}~{span}", most - least + 1, is_atom=False)


def _single_character(node: Node) -> str:
    """The character, if the node matches just one. Otherwise the empty text."""
    if isinstance(node, Chars) and node.ranges[0][0] == node.ranges[-1][1]:
        return chr(node.ranges[0][0])
    return ""


def _string(text: str) -> str:
    return '"' + "".join(_escape(each, '"\\') for each in text) + '"'


def _terminal(node: Node) -> _LarkExpr:
    # lark takes a backslash before a quote for its escape, even if it is escaped itself.
    return _LarkExpr("/" + _regex(node).replace('\\"', "\\\\x22") + "/")


def _regex(node: Node) -> str:
    r"""Unlike `automata.regex.write`, it never writes a sign as \xNN, which lark would unescape."""
    if node is tree.ANY:
        return r"[\s\S]"
    if _single_character(node):
        return _escape(_single_character(node), "\\/.^$*+?{}[]()|")
    if isinstance(node, Chars):
        negated = node.ranges[-1][1] == tree.LAST_CHARACTER
        ranges = (tree.complement(node) if negated else node).ranges
        ends = (dict.fromkeys(_escape(chr(end), "\\/^-[]&~|") for end in r) for r in ranges)
        return "[" + "^" * negated + "".join(map("-".join, ends)) + "]"
    if isinstance(node, tree.Repeat):
        body = _regex(node.body)
        grouped = body if isinstance(node.body, Chars | tree.Alt) else f"(?:{body})"
        return grouped + (f"{{{node.least}}}" if node.least == node.most else quantifier(node))
    parts = map(_regex, tree.children(node))
    return f"(?:{'|'.join(parts)})" if isinstance(node, tree.Alt) else "".join(parts)


def _escape(character: str, signs: str) -> str:
    if character in signs:
        return "\\" + character
    return character if character.isprintable() else ascii(character)[1:-1]
