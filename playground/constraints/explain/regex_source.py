"""Find the atoms in a regex's source. Python's parser keeps no positions."""

from __future__ import annotations

import re
from dataclasses import dataclass

from playground.automata.regex import tree
from playground.automata.regex.parse import FIRST_MARK, parse
from playground.automata.regex.python_re import parsed
from playground.constraints.explain.reason import Span
from playground.core.timeouts.deadline import tick

_PIECE = re.compile(
    r"""
      (?P<comment> \(\?\#(?:\\.|[^)])*\) )
    | (?P<other>   \\[AZbB] | \\(?![0-7]{3})[1-9][0-9]? | \(\?P=[^)]*\) | [|^$] )
    | (?P<flags>   \(\?[a-zA-Z]+\) )
    | (?P<look>    \(\?<?[=!] )
    | (?P<open>    \( (?:\?(?:P<[^>]*>|\([^)]*\)|>|(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-z]*))?:))? )
    | (?P<close>   \) )
    | (?P<count>   (?:[*+?]|\{(?:[0-9]+|[0-9]*,[0-9]*)\})[?+]? )
    | (?P<set>     \[\^?\]?(?:\\.|[^]\\])*\] | \\[dDsSwW] | \. )
    | (?P<text>    \\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|[0-7]{1,3}|.) | . )
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Atom:
    """`span` runs to the end of its quantifier or literal text, or is its whole lookaround."""

    span: Span
    in_lookaround: bool


def marked_pattern(source: str) -> tuple[tree.Node, list[Atom]]:
    """The regex's tree, in which each `Marked` set holds the index of its atom."""
    written: list[str] = []
    pieces: list[re.Match[str]] = []
    verbose, offset = [bool(parsed(source).state.flags & re.VERBOSE)], 0
    while piece := _PIECE.match(source, offset):
        tick()
        kind, offset = piece.lastgroup, piece.end()
        if verbose[-1] and kind == "text" and piece[0] in " \t\n\r\v\f#":
            if piece[0] == "#":
                offset = source.find("\n", offset) + 1 or len(source)
            written.append(source[piece.start() : offset])
            continue
        if kind in ("open", "look"):
            verbose.append(
                (verbose[-1] or "x" in (piece["on"] or "")) and "x" not in (piece["off"] or "")
            )
        elif kind == "close":
            verbose.pop()
        marker = f"\\U{FIRST_MARK + len(pieces):08x}{{0}}"
        written.append(f"(?:{marker}{piece[0]})" if kind in ("set", "text") else piece[0])
        pieces.append(piece)
    return parse("".join(written), marks=True), _atoms(pieces)


def _atoms(pieces: list[re.Match[str]]) -> list[Atom]:
    kinds = [piece.lastgroup for piece in pieces] + [None, None]
    ends = [piece.end() for piece in pieces]
    for index in reversed(range(len(pieces))):
        runs_on = kinds[index] == kinds[index + 1] == "text" and kinds[index + 2] != "count"
        if runs_on or kinds[index + 1] == "count":
            ends[index] = ends[index + 1]
    atoms = [Atom(Span(piece.start(), end), False) for piece, end in zip(pieces, ends, strict=True)]
    opened = []
    for index, kind in enumerate(kinds):
        if kind in ("open", "look"):
            opened.append(index)
        elif kind == "close" and kinds[first := opened.pop()] == "look":
            whole = Atom(Span(pieces[first].start(), pieces[index].end()), True)
            tick()
            atoms[first:index] = [whole] * (index - first)
    return atoms
