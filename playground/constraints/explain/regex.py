"""Reasons that name the part of a regex."""

from __future__ import annotations

from playground.automata.parsing.recogniser import Recogniser
from playground.automata.regex import tree
from playground.automata.regex.parse import for_fullmatch
from playground.automata.syntax import Syntax
from playground.constraints.explain.reason import Reason, first_character, listing, shortened
from playground.constraints.explain.regex_source import Atom, marked_pattern
from playground.constraints.explain.tracker import Tracker
from playground.constraints.regex import Regex
from playground.constraints.relaxation import cover
from playground.core.vocabulary import unfinished


class RegexNarrator:
    def __init__(self, constraint: Regex) -> None:
        self._source = constraint.pattern
        pattern, self.atoms = marked_pattern(self._source)
        syntax = Syntax.of_pattern(cover(for_fullmatch(pattern), True), "the regex")
        self.tracker = Tracker(lambda: Recogniser(syntax))

    def active(self, prefix: bytes) -> Reason:
        expected = [atom for atom, _ in self._next(prefix) if not atom.in_lookaround]
        if not expected:
            return Reason("the regex is complete")
        return self._quoting(expected, "the regex expects {}")

    def refused(self, prefix: bytes, rest: bytes) -> Reason:
        options = self._next(prefix)
        expected = [atom for atom, _ in options if not atom.in_lookaround]
        looks = [atom for atom, _ in options if atom.in_lookaround]
        if not rest:
            return self._quoting(expected, "the regex still needs {}")
        shown = first_character(prefix, rest).replace("{", "{{").replace("}", "}}")
        code = ord((unfinished(prefix) + rest).decode(errors="surrogateescape")[0])
        if any(code in members for atom, members in options if not atom.in_lookaround):
            if looks:
                return self._quoting(looks, f"after {shown} the lookaround {{}} could not hold")
            return Reason(
                f"after {shown.format()} an anchor or lookaround of the regex could not hold"
            )
        if not expected:
            return Reason(f"the regex is complete, so {shown.format()} cannot follow")
        return self._quoting(expected, f"the regex expects {{}}, not {shown}")

    def _next(self, prefix: bytes) -> list[tuple[Atom, tree.Chars]]:
        """The atoms that could read the next character."""
        position = self.tracker.position(prefix.removesuffix(unfinished(prefix)))
        reader = self.tracker.reader
        state = (
            position[0].state
            if position[0].terminal
            else reader.begin("TEXT", reader.lexicon.begin)
        )
        sets = (members for inner in reader.table.states(state) for members in inner.sets())
        marked = sorted((m for m in sets if isinstance(m, tree.Marked)), key=lambda m: m.mark)
        return [(self.atoms[members.mark], members) for members in marked]

    def _quoting(self, atoms: list[Atom], sentence: str) -> Reason:
        spans = tuple(dict.fromkeys(atom.span for atom in atoms))
        parts = (shortened(self._source[start:end]) for start, end in spans)
        rule = listing(part if part == part.strip() else f"'{part}'" for part in parts)
        return Reason(sentence.format(rule or "more"), rule or None, spans)
