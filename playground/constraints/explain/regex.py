r"""Reasons for a regex, which quote the part of its source that is due: "expects \d{4}, not 'x'".

Python's regex parser keeps no positions. So the source is split into lexemes here, and each *atom*
(a literal character or a set) gets a numbered mark before it is parsed. The marks live on in the
automaton's states, and lead back from a state to the source.
"""

import re
from dataclasses import dataclass

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.parsing.tracker import Tracker
from playground.automata.regex import tree
from playground.automata.regex.parse import FIRST_MARK, for_fullmatch, parse
from playground.automata.regex.python_re import parse_opcodes
from playground.automata.syntax import Syntax
from playground.constraints.explain.reason import Reason, Span, first_character, listing, shortened
from playground.constraints.regex import Regex
from playground.constraints.relaxation import cover
from playground.core.timeouts.deadline import check_deadline
from playground.core.vocabulary import partial_char

_LEXEME = re.compile(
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
class _Atom:
    span: Span  # What a reason quotes: with its quantifier, to its word's end, or its lookaround.
    in_lookaround: bool = False


class RegexNarrator:
    def __init__(self, constraint: Regex) -> None:
        self._source = constraint.pattern
        marked_source, lexemes = _with_marks(self._source)
        self._atoms = _atoms(lexemes)
        pattern = cover(for_fullmatch(parse(marked_source, marks=True)), True)
        syntax = Syntax.of_pattern(pattern, "the regex")
        self._tracker = Tracker(lambda: Recogniser(syntax))

    def active(self, prefix: bytes) -> Reason:
        expected, _ = self._next_sets(prefix)
        if not expected:
            return Reason("the regex is complete")
        return self._quoting("the regex expects ", expected)

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        expected, in_lookaround = self._next_sets(prefix)
        if not rest:
            return self._quoting("the regex still needs ", expected)
        shown = first_character(prefix, rest)
        if not expected:
            return Reason(f"the regex is complete, so {shown} cannot follow")
        character = (partial_char(prefix) + rest).decode(errors="surrogateescape")[0]
        if not any(ord(character) in characters for characters in expected):
            return self._quoting("the regex expects ", expected, f", not {shown}")
        # An atom takes the character, so it is an assertion that refuses it.
        if in_lookaround:
            return self._quoting(f"after {shown} the lookaround ", in_lookaround, " could not hold")
        return Reason(f"after {shown} an anchor or lookaround of the regex could not hold")

    def _next_sets(self, prefix: bytes) -> tuple[list[tree.Marked], list[tree.Marked]]:
        """The sets that could read the next character: those outside lookaround, and inside."""
        position = self._tracker.position(prefix.removesuffix(partial_char(prefix)))
        recogniser = self._tracker.recogniser
        state = position[0].state
        if not position[0].terminal:  # Nothing is read yet.
            state = recogniser.start_state("TEXT", recogniser.lexer.start_boundary)
        states = recogniser.table.states(state)
        sets = (characters for inner in states for characters in inner.char_sets())
        marked = sorted((s for s in sets if isinstance(s, tree.Marked)), key=lambda s: s.mark)
        outside = [s for s in marked if not self._atoms[s.mark].in_lookaround]
        return outside, [s for s in marked if self._atoms[s.mark].in_lookaround]

    def _quoting(self, opening: str, sets: list[tree.Marked], closing: str = "") -> Reason:
        spans = tuple(dict.fromkeys(self._atoms[characters.mark].span for characters in sets))
        quotes = (shortened(self._source[start:end]) for start, end in spans)
        rule = listing(quote if quote == quote.strip() else f"'{quote}'" for quote in quotes)
        return Reason(opening + (rule or "more") + closing, rule or None, spans)


def _with_marks(source: str) -> tuple[str, list[re.Match[str]]]:
    """The source with a mark before each atom, and its lexemes. A mark is an index into those."""
    written = []
    lexemes: list[re.Match[str]] = []
    # Whether the x flag is on: for the whole regex, and then in each open group.
    verbose = [bool(parse_opcodes(source).state.flags & re.VERBOSE)]
    offset = 0
    while lexeme := _LEXEME.match(source, offset):
        check_deadline()
        kind, text = lexeme.lastgroup, lexeme[0]
        offset = lexeme.end()
        if verbose[-1] and kind == "text" and text in " \t\n\r\v\f#":
            if text == "#":  # A comment, to the end of the line.
                offset = source.find("\n", offset) + 1 or len(source)
            written.append(source[lexeme.start() : offset])
            continue
        if kind in ("open", "look"):
            turned_on = verbose[-1] or "x" in (lexeme["on"] or "")
            verbose.append(turned_on and "x" not in (lexeme["off"] or ""))
        elif kind == "close":
            verbose.pop()
        mark = f"\\U{FIRST_MARK + len(lexemes):08x}{{0}}"  # Repeated 0 times, it matches nothing.
        written.append(f"(?:{mark}{text})" if kind in ("set", "text") else text)
        lexemes.append(lexeme)
    return "".join(written), lexemes


def _atoms(lexemes: list[re.Match[str]]) -> list[_Atom]:
    """For each lexeme, what a reason quotes."""
    kinds = [lexeme.lastgroup for lexeme in lexemes] + [None, None]
    ends = [lexeme.end() for lexeme in lexemes]
    for index in reversed(range(len(lexemes))):
        word_goes_on = kinds[index] == kinds[index + 1] == "text" and kinds[index + 2] != "count"
        if word_goes_on or kinds[index + 1] == "count":
            ends[index] = ends[index + 1]
    atoms = [_Atom(Span(lexeme.start(), end)) for lexeme, end in zip(lexemes, ends, strict=True)]
    open_groups = []
    for index, kind in enumerate(kinds):
        if kind in ("open", "look"):
            open_groups.append(index)
        elif kind == "close" and kinds[first := open_groups.pop()] == "look":
            check_deadline()
            whole = Span(lexemes[first].start(), lexemes[index].end())
            atoms[first:index] = [_Atom(whole, in_lookaround=True)] * (index - first)
    return atoms
