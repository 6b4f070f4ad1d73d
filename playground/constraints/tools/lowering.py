"""Write tool calls as grammar rules, around the rules of each tool's schema.

    start: head ARGUMENTS (join ARGUMENTS)* closing

The lower-case names are frames of the `Style`. A head and a join hold the tool's name, so each has
one alternative for each tool. Free text is no part of this grammar: see `constraint.py`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations

from playground.automata.regex import tree
from playground.automata.regex.parse import parse
from playground.automata.regex.tree import ANY, ANYTHING, EMPTY, NOTHING, Node, alt, literal, seq
from playground.automata.syntax import Syntax
from playground.constraints.base import with_stand_ins
from playground.constraints.schema.builder import RuleBuilder
from playground.constraints.schema.conjunction import AllOf, Conjunction, all_of
from playground.constraints.schema.dnf import to_dnf
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.keywords import BRANCHING_APPLICATORS
from playground.constraints.schema.lowering import Lowering
from playground.constraints.schema.strings import JSON, Quoting, string_pattern
from playground.constraints.schema.synthetic import synthesize
from playground.constraints.tools.definitions import Tool, json_type, types_of
from playground.constraints.tools.styles import (
    ID,
    INDEX,
    KEY,
    NAME,
    TAG,
    Frame,
    Parameters,
    Quote,
    Style,
    is_blank,
    is_literal,
    pattern_of,
)

_ATOM = re.compile(rf'{TAG}|"\w+"|\w+|.', re.DOTALL)
_CONTROL = tree.chars(
    [(0x00, 0x08), (0x0E, 0x1F)]
)  # The stand-ins of special tokens are among these.
_OPENS_CONTAINER = parse(r"\s*[\[{]")
_APOSTROPHE = tree.one_of("'")
_LABELS = {ID: "the call's id", INDEX: "the call's number"}


def lower_calls(
    tools: Collection[Tool], style: Style, heads: Iterable[Frame], stand_ins: Mapping[str, str]
) -> tuple[Syntax, list[Keyword]]:
    """The syntax, and the schema keywords that it does not follow.

    A special token that is in `stand_ins` is spelt as its stand-in.
    """
    to = _CallLowering(style, stand_ins)
    arguments = {tool.name: to.arguments(tool) for tool in tools}

    def calls(frames: Iterable[Frame]) -> Node:
        rests: dict[Frame, list[Frame]] = defaultdict(list)  # By what comes before the name.
        for frame in frames:
            rests[frame[: frame.index(NAME)]].append(frame[frame.index(NAME) :])
        return alt(*(seq(to.frame(before), named(rests[before])) for before in rests))

    def named(frames: list[Frame]) -> Node:
        options = (seq(to.frame(f, name), arguments[name]) for name in arguments for f in frames)
        return to.rule(alt(*options))

    closing = alt(*map(to.frame, style.closings))
    return to.syntax(seq(calls(heads), tree.repeat(calls(style.joins)), closing)), to.deferred


def takes_arguments(tool: Tool, style: Style) -> bool:
    """Whether some arguments that the style can write meet the tool's schema."""
    to = _CallLowering(style, {})
    return not to.syntax(to.arguments(tool)).pruned().is_empty


def frame_pattern(frame: Frame, stand_ins: Mapping[str, str], names: Iterable[str] = ()) -> Node:
    def pattern(piece: str) -> Node:
        if is_literal(piece):
            return literal(with_stand_ins(piece, stand_ins))
        filled = alt(*map(literal, names)) if piece == NAME else parse(pattern_of(piece))
        return tree.optional(filled) if is_blank(piece) else filled

    return seq(*map(pattern, frame))


@dataclass(frozen=True)
class _Raw(Quoting):
    def character(self, characters: Node) -> Node:
        assert isinstance(characters, tree.Chars)
        return tree.difference(characters, _CONTROL)


@dataclass(frozen=True)
class _SingleQuoted(Quoting):
    """Python's `'it\\'s "so"'`."""

    def character(self, characters: Node) -> Node:
        assert isinstance(characters, tree.Chars)
        others = tree.difference(characters, tree.one_of("'\""))
        marks = [literal(text) for text in ("\\'", '"') if ord(text[-1]) in characters]
        return alt(JSON.character(others), *marks)


class _CallLowering(Lowering):
    """Writes the frames, and the values that are in the notation of the style."""

    def __init__(self, style: Style, stand_ins: Mapping[str, str]) -> None:
        super().__init__("flexible")
        self.style, self.stand_ins, self.sorts_keys = style, stand_ins, style.sorts_keys
        parameters = style.parameters
        if parameters and parameters.notation == "python":
            self.quotings = self.key_quotings = (JSON, _SingleQuoted(_APOSTROPHE, _APOSTROPHE))
            self.python_words = True
        elif parameters and parameters.notation == "bare":
            self.quotings = self.raw_quotings(parameters.quotes[0])
            self.key_quotings = (_bare_keys(parameters),)
            self.colon = seq(self.literal(":"), self.gap)  # A space before it would be the key's.
            self.python_words = True

    def arguments(self, tool: Tool) -> Node:
        root = tool.schema.document.root
        subschemas: AllOf = (root,)
        if root.keywords.get("type") != "object":
            subschemas = all_of([synthesize(Keyword(root, "type"), {"type": "object"})], [root])
        if self.style.parameters is None:
            return self.value(subschemas)
        terms, parameters = to_dnf(subschemas), self.style.parameters
        if any(map(parameters.is_shared, parameters.quotes)) and _reading_depends_on_branch(terms):
            branching = (name for name in root.keywords if name in BRANCHING_APPLICATORS)
            self.defer([Keyword(root, next(branching, min(root.keywords)))])
        return self.rule(alt(*map(_MemberLowering(self, parameters).lower_term, terms)))

    def frame(self, frame: Frame, name: str = "") -> Node:
        return seq(*(self._piece(piece, name) for piece in frame))

    def _piece(self, piece: str, name: str) -> Node:
        if piece == NAME:
            return self.terminal(literal(name), name)
        if is_literal(piece):
            # A lexer may be unable to back up, so no terminal may begin another: "to" and "to=".
            atoms = _ATOM.findall(with_stand_ins(piece, self.stand_ins))
            return seq(*(self.terminal(literal(atom), piece) for atom in atoms))
        filled = self.terminal(parse(pattern_of(piece)), _LABELS.get(piece, "white space"))
        return tree.optional(filled) if is_blank(piece) else filled

    def raw_quotings(self, quote: Quote, *not_first: Node) -> tuple[Quoting, ...]:
        """A string ends at the first closing, which may come with its white space or without."""

        def spelt(text: str) -> Node:
            return literal(with_stand_ins(text, self.stand_ins))

        opening = spelt(quote.opening)
        # The reader sees only text, so the name of a special token cannot be spelt out either.
        ends = self.style.ends_of(quote)
        early = seq(literal(quote.tag), ANY) if ends == (quote.tag,) else alt(*map(literal, ends))
        excluded = [seq(opening, ANYTHING, early, ANYTHING)]
        excluded += (seq(opening, first, ANYTHING) for first in not_first)
        padded = _Raw(opening, spelt(quote.closing), tuple(excluded))
        if quote.closing == quote.tag:
            return (padded,)
        excluded.append(seq(opening, ANYTHING, padded.closing))
        return padded, _Raw(opening, spelt(quote.tag), tuple(excluded))


def _reading_depends_on_branch(terms: list[Conjunction]) -> bool:
    """Whether an argument is a string in one branch, and something else in another.

    The reader then takes `12` for a number, though the arguments after it may need a string.
    """
    for name in {name for term in terms for name in term.names}:
        types = {frozenset(types_of(to_dnf(term.member(name)))) for term in terms}
        if any("string" in one and other - one for one, other in permutations(types, 2)):
            return True
    return False


def _bare_keys(parameters: Parameters) -> Quoting:
    not_first, nowhere = map(tree.one_of, parameters.not_in_keys)
    excluded = EMPTY, seq(not_first, ANYTHING), seq(ANYTHING, nowhere, ANYTHING)
    return _Raw(EMPTY, EMPTY, excluded)


class _ValueLowering(Lowering):
    """Writes the value of one parameter. It adds to the rules of the lowering that it is given."""

    def __init__(
        self, calls: _CallLowering, parameters: Parameters, terms: list[Conjunction]
    ) -> None:
        vars(self).update(vars(calls))
        self._calls = calls
        self._enclosures = {str(each.type): each for each in parameters.enclosures}
        self.python_words = parameters.python_words
        # Where a string opens as an array does, a lexer must know by the bracket which it is.
        is_shared = any(map(parameters.is_shared, parameters.quotes))
        self._strings_cover_all = is_shared and any(map(_takes_any_string, terms))
        has_containers = not self._strings_cover_all and types_of(terms) & {"array", "object"}
        quotings: list[Quoting] = []
        for quote in parameters.quotes:
            # The reader takes the longest opening, so no content may lengthen its own.
            longer = [q.opening for q in parameters.quotes if q.opening.startswith(quote.opening)]
            not_first = [
                literal(text[len(quote.opening) :]) for text in longer if text != quote.opening
            ]
            not_first += (
                [_OPENS_CONTAINER] if has_containers and parameters.is_shared(quote) else []
            )
            quotings += calls.raw_quotings(quote, *not_first)
        self.quotings = tuple(quotings) or calls.quotings

    @property
    def nested(self) -> RuleBuilder:
        return self._calls

    def scalar(self, type_name: str, pattern: Node) -> Node:
        """One terminal holds it all, so that a lexer can follow it beside a string."""
        if (enclosure := self._enclosures.get(json_type(type_name))) is None:
            return pattern if type_name == "string" else NOTHING
        opening = frame_pattern(enclosure.opening, self._calls.stand_ins)
        closing = frame_pattern(enclosure.closing, self._calls.stand_ins)
        if not isinstance(pattern, tree.Intersection):
            return seq(opening, pattern, closing)
        required = [seq(opening, node, closing) for node in pattern.required]
        return tree.intersection(required, [seq(opening, n, closing) for n in pattern.excluded])

    def container(self, type_name: str, body: Node) -> Node:
        enclosure = self._enclosures.get(type_name)
        if enclosure is None or self._strings_cover_all:
            return NOTHING
        # The opening is one terminal, or else a lexer would read on into that of a scalar.
        pattern = frame_pattern(enclosure.opening, self._calls.stand_ins)
        label = "".join(enclosure.opening).strip() or "white space"
        opening = self.terminal(tree.intersection([pattern], [EMPTY]), label)
        opening = tree.optional(opening) if pattern.nullable else opening
        return seq(opening, body, self._calls.frame(enclosure.closing))


def _takes_any_string(term: Conjunction) -> bool:
    if term.enum is not None or term.deferred or "string" not in term.types:
        return False
    deferred: list[Keyword] = []
    return string_pattern(term, deferred) is string_pattern(Conjunction()) and not deferred


class _MemberLowering(Lowering):
    """Writes an object as parameters. It adds to the rules of the lowering that it is given."""

    def __init__(self, calls: _CallLowering, parameters: Parameters) -> None:
        vars(self).update(vars(calls))
        self._calls, self._parameters = calls, parameters
        hole = parameters.key.index(KEY)
        self._before_key = calls.frame(parameters.key[:hole])
        self.colon = calls.frame(parameters.key[hole + 1 :])
        self.comma, self.gap = calls.frame(parameters.separator), EMPTY
        self.key_quotings = (_bare_keys(parameters),)

    def enclosed(self, brackets: str, inside: Node) -> Node:
        return inside

    def key_matching(self, pattern: Node, label: str) -> Node:
        return seq(self._before_key, self.terminal(pattern, label))

    def value(self, subschemas: AllOf) -> Node:
        if any(subschema.schema is False for subschema in subschemas):
            return NOTHING
        terms = to_dnf(subschemas)
        values = _ValueLowering(self._calls, self._parameters, terms)
        return self.rule(alt(*map(values.lower_term, terms)))

    def lower_term(self, term: Conjunction) -> Node:
        if term.enum is None:
            return super().lower_term(term)
        # Each listed object becomes a schema with a constant for each of its properties.
        (origin, *_) = term.keywords("const", "enum")
        options = []
        for listed in term.enum:
            constants = {key: synthesize(origin, {"const": listed[key]}) for key in listed}
            schema = {"type": "object", "properties": constants, "required": list(listed)}
            closed = synthesize(origin, schema | {"additionalProperties": False})
            options.append(super().lower_term(Conjunction((closed,))))
        return alt(*options)
