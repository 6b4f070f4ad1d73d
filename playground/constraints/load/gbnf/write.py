"""Write GBNF's rules in Lark. Nothing is ignored, and every terminal is safe to read greedily."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import count, groupby
from math import prod
from typing import NamedTuple

from playground.automata.regex import tree
from playground.automata.regex.tree import Chars, Node
from playground.automata.regex.write import quantifier
from playground.constraints.load.gbnf.runs import Runs

# lark multiplies a rule's options out. Past this many, a part gets a rule of its own.
_MOST_WAYS = 8


class _Piece(NamedTuple):
    """`ways` is how many plain rules lark makes of it. An `atom` can take a quantifier."""

    text: str
    ways: int = 1
    atom: bool = True


def lark_source(rules: Mapping[str, Node], root: str) -> str:
    """The rule `root` becomes `start`."""
    return _Writer(rules, root).source()


class _Writer:
    def __init__(self, rules: Mapping[str, Node], root: str) -> None:
        self._rules, self._runs = rules, Runs(rules)
        self._taken = {"start": count(2)}
        self._names = {name: "start" if name == root else self._fresh(name) for name in rules}
        self._lines: list[str] = []
        self._rule = ""

    def source(self) -> str:
        for name, body in self._rules.items():
            self._rule, place = self._names[name], len(self._lines)
            follow = self._runs.follow[name]
            options = (
                self._runs.parts(body, follow) if isinstance(body, tree.Alt) else [(body, follow)]
            )
            text = " | ".join(self._piece(*option).text for option in options)
            self._lines.insert(place, f"{self._rule}: {text.strip()}".strip())
        return "\n".join(self._lines)

    def _fresh(self, wanted: str) -> str:
        name = stem = re.sub(r"^(?![a-z])", "rule_", wanted.lower().replace("-", "_"))
        while name in self._taken:
            name = f"{stem}_{next(self._taken[stem])}"
        self._taken[name] = count(2)
        return name

    def _named(self, piece: _Piece) -> _Piece:
        if piece.atom and piece.ways == 1:
            return piece
        name = self._fresh(self._rule)
        self._lines.append(f"{name}: {piece.text}")
        return _Piece(name)

    def _piece(self, node: Node, follow: Chars) -> _Piece:
        if isinstance(node, tree.Symbol):
            return _Piece(self._names[node.name])
        if isinstance(node, Chars):
            return _Piece(_string(_only(node))) if _only(node) else _terminal(node)
        if isinstance(node, tree.Repeat):
            return self._repeat(node, follow)
        if isinstance(node, tree.Alt):
            options = [self._piece(*part) for part in self._runs.parts(node, follow)]
            text = " | ".join(option.text for option in options)
            return _Piece(f"({text})", sum(option.ways for option in options))
        pieces: list[_Piece] = []
        for literal, parts in groupby(self._runs.parts(node, follow), lambda p: bool(_only(p[0]))):
            if literal:
                pieces.append(_Piece(_string("".join(_only(part) for part, _ in parts))))
            else:
                pieces += [self._piece(*part) for part in parts]
        if len(pieces) > 1 and prod(piece.ways for piece in pieces) > _MOST_WAYS:
            pieces = [self._named(piece) if piece.ways > 1 else piece for piece in pieces]
        if len(pieces) == 1:
            return pieces[0]
        return _Piece(" ".join(p.text for p in pieces), prod(p.ways for p in pieces), atom=False)

    def _repeat(self, node: tree.Repeat, follow: Chars) -> _Piece:
        body, least, most = node.body, node.least, node.most
        if most != 1 and (pattern := self._runs.terminal(node, follow)):
            run = _terminal(pattern)
            return run if least else _Piece(f"{run.text}?", 2, atom=False)
        inner = self._piece(*self._runs.parts(node, follow)[0])
        if isinstance(body, Chars) and most is None and least < 2:
            # Only a character that may follow the repeat can be where it ends.
            inside, edge = tree.without(body, follow), tree.shared(body, follow)
            if inside is not tree.NOTHING:
                run = _terminal(tree.repeat(inside, 1))
                inner = _Piece(f"({run.text} | {self._piece(edge, follow).text})", 2)
        if most == 1 or (most is None and least < 2):
            text = inner.text if inner.atom else f"({inner.text})"
            ways = inner.ways + 1 if most == 1 else 2 - least
            return _Piece(text + quantifier(node), ways, atom=False)
        name = self._named(inner).text
        if most is None:
            return _Piece(f"{name}~{least} {name}*", 2, atom=False)
        span = f"{least}" if least == most else f"{least}..{most}"
        return _Piece(f"{name}~{span}", most - least + 1, atom=False)


def _only(node: Node) -> str:
    """The one character that the node matches, if it is of that kind."""
    if isinstance(node, Chars) and node.ranges[0][0] == node.ranges[-1][1]:
        return chr(node.ranges[0][0])
    return ""


def _string(text: str) -> str:
    return '"' + "".join(_character(each, '"\\') for each in text) + '"'


def _terminal(node: Node) -> _Piece:
    # lark takes a backslash before a quote for its escape, even if it is escaped itself.
    return _Piece("/" + _regex(node).replace('\\"', "\\\\x22") + "/")


def _regex(node: Node) -> str:
    """Unlike `patterns.write`, with no numeric escape for a sign: lark would undo it."""
    if node is tree.ANY:
        return r"[\s\S]"
    if _only(node):
        return _character(_only(node), "\\/.^$*+?{}[]()|")
    if isinstance(node, Chars):
        negated = node.ranges[-1][1] == tree.LAST_CHARACTER
        ranges = (tree.complement(node) if negated else node).ranges
        ends = (dict.fromkeys(_character(chr(end), "\\/^-[]&~|") for end in r) for r in ranges)
        return "[" + "^" * negated + "".join(map("-".join, ends)) + "]"
    if isinstance(node, tree.Repeat):
        body = _regex(node.body)
        grouped = body if isinstance(node.body, Chars | tree.Alt) else f"(?:{body})"
        return grouped + (f"{{{node.least}}}" if node.least == node.most else quantifier(node))
    parts = map(_regex, tree.children(node))
    return f"(?:{'|'.join(parts)})" if isinstance(node, tree.Alt) else "".join(parts)


def _character(character: str, signs: str) -> str:
    if character in signs:
        return "\\" + character
    return character if character.isprintable() else ascii(character)[1:-1]
