"""Lower a schema to grammar rules: one rule for each set of subschemas that a value must meet.

The rule has an alternative for each term of the subschemas' disjunctive normal form, and within
a term one for each type that it allows. A string or a number is a single terminal. An array or an
object refers to the rules of its members, which puts them on the worklist.
"""

import json

from playground.automata.graph import TooManyStates
from playground.automata.regex.tree import Node, alt, intersection
from playground.automata.syntax import Syntax
from playground.constraints.schema.arrays import lower_array
from playground.constraints.schema.builder import RuleBuilder, int_if_whole
from playground.constraints.schema.conjunction import NUMBER_TYPES, Conjunction, type_of
from playground.constraints.schema.dnf import to_dnf_within
from playground.constraints.schema.numbers import number_pattern
from playground.constraints.schema.objects import lower_object
from playground.constraints.schema.strings import Quoting, string_pattern


class Lowering(RuleBuilder):
    """Ask `value` for a schema's symbol, use it in a start rule, and give that to `syntax`."""

    def syntax(self, start: Node) -> Syntax:
        self.rules["start"] = start
        while self.worklist:
            # The outer values go first, so they are exact even if the budget runs out.
            name, subschemas = self.worklist.popleft()
            terms = to_dnf_within(subschemas, self.budget)
            self.rules[name] = alt(*map(self.lower_term, terms))
        self.deferred = list(dict.fromkeys(self.deferred))
        return Syntax("start", self.rules, self.terminals)

    @property
    def nested(self) -> RuleBuilder:
        """What writes the insides of arrays and objects."""
        return self

    def scalar(self, type_name: str, pattern: Node) -> Node:
        """A scalar's pattern with what stands around a value of its type. In JSON, nothing does."""
        return pattern

    def container(self, type_name: str, body: Node) -> Node:
        """The same for the symbols of an array or an object."""
        return body

    def lower_term(self, term: Conjunction) -> Node:
        if term.enum is not None:
            return self._lower_enum(term)
        self.defer(term.deferred)
        containers = term.types & {"array", "object"}  # Rules cannot leave out just one of these.
        self.defer(k for k in term.keywords("$notEnum") if containers & set(map(type_of, k.value)))
        at = f" at {term.subschemas[-1].pointer()}" if term.subschemas else ""
        options = []
        if "object" in term.types:
            options.append(self.container("object", lower_object(self.nested, term)))
        if "array" in term.types:
            options.append(self.container("array", lower_array(self.nested, term)))
        for quoting in self.quotings if "string" in term.types else ():
            options.append(self._lower_string(term, quoting, "the string" + at))
        if term.types & NUMBER_TYPES:
            pattern = number_pattern(term, self.deferred)
            options.append(self.terminal(self.scalar("integer", pattern), "the number" + at))
        for word in (True, False, None):
            if type_of(word) in term.types and not any(word is v for v in term.excluded_values):
                options.append(self.terminal(self._listed(word), json.dumps(word)))
        return alt(*options)

    def _lower_string(self, term: Conjunction, quoting: Quoting, label: str) -> Node:
        pattern = string_pattern(term, self.deferred, quoting=quoting)
        try:
            return self.terminal(self.scalar("string", pattern), label)
        except TooManyStates:  # It is not known whether any string meets all the keywords.
            self.defer(term.keywords("pattern", "format", "$notPattern", "$notEnum"))
            of_length = quoting.of_length(*term.size_range("Length"))
            pattern = intersection([of_length], quoting.excluded)
            return self.terminal(self.scalar("string", pattern), label)

    def _lower_enum(self, term: Conjunction) -> Node:
        scalars: list[Node] = []
        containers = []
        for value in term.enum or ():
            is_whole = type(value) in (int, float) and value % 1 == 0 and abs(value) < 2**53
            if isinstance(value, dict | list):
                containers.append(self.container(type_of(value), self.nested.constant(value)))
            elif is_whole and "fraction" in term.types:
                scalars += map(self._listed, _whole_number_forms(term, value))
            else:
                scalars.append(self._listed(int_if_whole(value)))
        return alt(self.terminal(alt(*scalars), "a listed value"), *containers)

    def _listed(self, value: object) -> Node:
        return self.scalar(type_of(value), self.scalar_pattern(value))


def _whole_number_forms(term: Conjunction, value: float) -> list[float]:
    """A listed 1 may be written as 1.0 too. Draft 4 tells the two apart, so each is validated."""
    rest = [s for s in term.subschemas if s.keywords.keys() - {"enum", "const", "type"}]
    return [form for form in (int(value), float(value)) if all(s.accepts(form) for s in rest)]
