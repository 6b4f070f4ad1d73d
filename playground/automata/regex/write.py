"""Write a tree as a regex. It uses no flags and no named classes, on which dialects differ."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from typing import cast

from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.core.timeouts.deadline import check_deadline


def write(node: Node, lazy: bool = True) -> str:
    """Python and Rust agree on the regex of a plain tree. Only Python can read the others.

    `lazy=False` writes lazy repeats as greedy ones, which match the same whole texts.
    """
    if isinstance(node, tree.Chars):
        return _class(node)
    check_deadline()
    match node:
        case tree.Seq():
            return "".join(write(item, lazy) for item in tree.items(node))
        case tree.Alt():
            return "(?:" + "|".join(write(option, lazy) for option in node.options) + ")"
        case tree.Repeat():
            body = write(node.body, lazy)
            if not isinstance(node.body, tree.Chars | tree.Alt):
                body = f"(?:{body})"
            return body + quantifier(node) + ("?" if lazy and node.lazy else "")
        case tree.Lookaround():
            return lookaround_template(node.behind, node.negated).format(write(node.body))
        case tree.Irregular():
            return node.template.format(*map(write, node.parts))
    if node is not tree.EMPTY:
        raise TypeError(f"{type(node).__name__} has no regex syntax; flatten it first.")
    return ""


def write_rule(node: Node, names: Mapping[str, str]) -> str:
    """A rule's body in the EBNF that llguidance and xgrammar share. Only xgrammar gets `Chars`."""
    if isinstance(node, tree.Symbol):
        return names[node.name]
    check_deadline()
    match node:
        case tree.Chars() if _is_literal(node):
            return _literal([node])
        case tree.Chars():
            return "[" + "".join(_gbnf_range(low, high) for low, high in node.ranges) + "]"
        case tree.Seq():
            pieces = []
            for is_literal, group in groupby(tree.items(node), _is_literal):
                run = list(group)
                pieces += [_literal(run)] if is_literal else [write_rule(n, names) for n in run]
            return " ".join(pieces)
        case tree.Alt():
            return "(" + " | ".join(write_rule(option, names) for option in node.options) + ")"
        case tree.Repeat():
            return f"({write_rule(node.body, names)}){quantifier(node)}"
    return '""'


def _is_literal(node: Node) -> bool:
    """Whether it is one printable character of ASCII."""
    if not isinstance(node, tree.Chars) or len(node.ranges) != 1:
        return False
    low, high = node.ranges[0]
    return low == high and ord(" ") <= low <= ord("~")


def _literal(characters: Iterable[Node]) -> str:
    return json.dumps("".join(chr(cast(tree.Chars, each).ranges[0][0]) for each in characters))


def _gbnf_range(low: int, high: int) -> str:
    return "-".join(map(_gbnf_character, dict.fromkeys([low, high])))


def _gbnf_character(code: int) -> str:
    """xgrammar reads any number of digits after \\x, so only escapes of a fixed length are used."""
    if code < 0x80 and (chr(code).isalnum() or chr(code) in " !$%&'()*+,./:;<=>?@_`{|}~"):
        return chr(code)
    named = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}
    return named.get(chr(code), f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")


def quantifier(node: tree.Repeat) -> str:
    short = {(0, None): "*", (1, None): "+", (0, 1): "?"}
    most = "" if node.most is None else node.most
    return short.get((node.least, node.most), f"{{{node.least},{most}}}")


def lookaround_template(behind: bool, negated: bool) -> str:
    return "(?" + ("<" if behind else "") + ("!" if negated else "=") + "{})"


@lru_cache(maxsize=1024)
def _class(members: tree.Chars) -> str:
    match members.ranges:
        case ():
            return "(?!)"
        case ((low, high),) if low == high:
            return _character(low)
    return "[" + "".join(_range(low, high) for low, high in members.ranges) + "]"


def _range(low: int, high: int) -> str:
    return _character(low) if low == high else f"{_character(low)}-{_character(high)}"


def _character(code: int) -> str:
    if code < 0x80:
        return chr(code) if chr(code).isalnum() else f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
