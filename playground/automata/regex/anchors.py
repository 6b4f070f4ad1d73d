"""Turn a pattern into one for whole texts, dropping the anchors that then say nothing."""

from __future__ import annotations

from playground.automata.regex import tree
from playground.automata.regex.tree import ANYTHING, EMPTY, Node, alt, seq

_FINAL_NEWLINE = tree.optional(tree.literal("\n"))


def fullmatch(node: Node) -> Node:
    """The texts that `re.fullmatch` accepts."""
    return _close(_open(_without_idle_turns(node), EMPTY), EMPTY, EMPTY)


def search(node: Node) -> Node:
    """The texts in which `re.search` finds a match. Python's `$` lets one newline follow."""
    return _close(_open(_without_idle_turns(node), ANYTHING), ANYTHING, _FINAL_NEWLINE)


def _without_idle_turns(node: Node) -> Node:
    """`(a?){2000}` is `(a?){0,2000}`, whose derivative need not look through 2000 empty turns."""
    if isinstance(node, tree.Repeat):
        least = 0 if node.body.nullable else node.least
        return tree.repeat(_without_idle_turns(node.body), least, node.most, node.lazy)
    if isinstance(node, tree.Seq | tree.Alt):
        return (seq if isinstance(node, tree.Seq) else alt)(
            *map(_without_idle_turns, tree.children(node))
        )
    return node


def _open(node: Node, padding: Node) -> Node:
    if node is tree.START:
        return EMPTY
    if not node.plain and isinstance(node, tree.Alt):
        return alt(*(_open(option, padding) for option in node.options))
    if not node.plain and isinstance(node, tree.Seq):
        return seq(_open(node.head, padding), node.tail)
    return seq(padding, node)


def _close(node: Node, padding: Node, after_dollar: Node) -> Node:
    if node is tree.END or node is tree.DOLLAR:
        return EMPTY if node is tree.END else after_dollar
    if not node.plain and isinstance(node, tree.Alt):
        return alt(*(_close(option, padding, after_dollar) for option in node.options))
    if not node.plain and isinstance(node, tree.Seq):
        *front, last = tree.items(node)
        return seq(*front, _close(last, padding, after_dollar))
    return seq(node, padding)
