"""Write a tree as a regex. It uses no flags and no named classes, on which dialects differ."""

from collections.abc import Mapping

from playground.automata.regex import tree
from playground.automata.regex.tree import Node
from playground.core.timeouts.deadline import check_deadline


def write(node: Node, lazy: bool = True) -> str:
    """Python and Rust agree on the regex of a plain tree. Only Python can read the others.

    `lazy=False` writes lazy repeats as greedy ones, which match the same whole texts.
    """
    check_deadline()
    match node:
        case tree.Chars(ranges=()):
            return "(?!)"
        case tree.Chars(ranges=((low, high),)) if low == high:
            return _character(low)
        case tree.Chars():
            return "[" + "".join(_range(low, high) for low, high in node.ranges) + "]"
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
    check_deadline()
    match node:
        case tree.Symbol():
            return names[node.name]
        case tree.Chars():
            return "[" + "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in node.ranges) + "]"
        case tree.Seq():
            return " ".join(write_rule(item, names) for item in tree.items(node))
        case tree.Alt():
            return "(" + " | ".join(write_rule(option, names) for option in node.options) + ")"
        case tree.Repeat():
            return f"({write_rule(node.body, names)}){quantifier(node)}"
    return '""'


def quantifier(node: tree.Repeat) -> str:
    short = {(0, None): "*", (1, None): "+", (0, 1): "?"}
    most = "" if node.most is None else node.most
    return short.get((node.least, node.most), f"{{{node.least},{most}}}")


def lookaround_template(behind: bool, negated: bool) -> str:
    return "(?" + ("<" if behind else "") + ("!" if negated else "=") + "{})"


def _range(low: int, high: int) -> str:
    return _character(low) if low == high else f"{_character(low)}-{_character(high)}"


def _character(code: int) -> str:
    if code < 0x80:
        return chr(code) if chr(code).isalnum() else f"\\x{code:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
