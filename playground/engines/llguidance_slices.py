r"""Let llguidance see that any plain text may come next in a string.

Its *slicer* allows all tokens of plain text at once, and walks the trie only for the few others.
That is ten times quicker. But it applies only if some lexeme has the form `PLAIN* …` at that point,
which the lexeme of a string that must hold an `@`, or must not match a pattern, does not have.

So such a lexeme gets a *twin*: plain text, an escaped tab, and then the content of one of its own
strings. Each text of the twin is a text of the lexeme too, so no mask changes.

>>> from playground.automata.regex.write import write
>>> opening, content = twin_of(parse(r'"(?:[^"\\]|\\t)*@"'))
>>> write(opening).endswith(r"]*\x5ct"), write(content).endswith(r")*\x40\x22")
(True, True)
"""

from typing import NamedTuple

from playground.automata.regex import tree
from playground.automata.regex.dfa import is_empty
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import ANYTHING, Node, alt, literal, repeat, seq

_QUOTE = literal('"')
_PLAIN = parse(r'[^"\\\x00-\x1f]')
_TAB = literal(r"\t")
_SHORTEST_SLICE = 10  # The slicer's first group of tokens has up to so many characters.


class Twin(NamedTuple):
    """The texts that are one of `opening`, and then one of `content`."""

    opening: Node
    content: Node


class _OpenString(NamedTuple):
    """A quote, a run of characters that may be plain text and tabs, and then the rest."""

    run: tree.Repeat
    rest: Node

    def content_after(self, count: int) -> Node:
        """What may stand after the quote and up to so many such characters."""
        most = self.run.most and self.run.most - count
        return seq(repeat(self.run.body, self.run.least, most), self.rest)


def twin_of(pattern: Node) -> Twin | None:
    """None if the pattern needs no twin, or can have none."""
    required: tuple[Node, ...] = (pattern,)
    excluded: tuple[Node, ...] = ()
    if isinstance(pattern, tree.Intersection):
        required, excluded = pattern.required, pattern.excluded
    strings = [string for part in required if (string := _as_open_string(part))]
    if not strings or len(strings) < len(required):
        return None
    is_sliced = len(strings) == 1 and strings[0].rest is _QUOTE and all(map(_is_finite, excluded))
    if is_sliced or any(map(_may_hold_tab, excluded)):
        return None
    # Under a bound on the length, the plain text gets half of it.
    room = min((run.most // 2 for run, _ in strings if run.most), default=None)
    if room is not None and room < _SHORTEST_SLICE:
        return None
    content = tree.intersection(string.content_after((room or 0) + 1) for string in strings)
    if content is tree.NOTHING:
        return None
    return Twin(seq(_QUOTE, repeat(_PLAIN, 0, room), _TAB), content)


def _as_open_string(pattern: Node) -> _OpenString | None:
    match pattern:
        case tree.Seq(plain=True, head=head, tail=tree.Seq(head=tree.Repeat() as run, tail=rest)):
            if head is _QUOTE and is_empty(tree.intersection([alt(_PLAIN, _TAB)], [run.body])):
                return _OpenString(run, rest)
    return None


def _is_finite(pattern: Node) -> bool:
    return not any(isinstance(node, tree.Repeat) for node in tree.descendants(pattern))


def _may_hold_tab(pattern: Node) -> bool:
    classes = (node for node in tree.descendants(pattern) if isinstance(node, tree.Chars))
    if not any(ord("\\") in members for members in classes):
        return False
    return not is_empty(tree.intersection([pattern, seq(ANYTHING, _TAB, ANYTHING)]))
