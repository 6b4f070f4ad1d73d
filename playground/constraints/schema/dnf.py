"""Rewrite subschemas in disjunctive normal form (DNF): alternatives, each a `Conjunction`.

A grammar has a rule for "or", and none for "and" or "not". So the logic is multiplied out:

>>> from playground.constraints.schema.document import SchemaDocument
>>> schema = {"type": "integer", "anyOf": [{"maximum": 0}, {"not": {"maximum": 9}}]}
>>> for term in to_dnf((SchemaDocument(schema, source="").root,)):
...     print(set(term.types), term.values("maximum"), term.values("exclusiveMinimum"))
{'integer'} [0] []
{'integer'} [] [9]

The first pass expands `$ref`, `allOf`, `anyOf` and `oneOf`, and sets the conditions aside. The
second splits each term on its conditions, when enough is known of it to drop impossible cases. A
DNF can be exponentially large, so a keyword that would give too many terms is deferred.
"""

from collections.abc import Iterator
from dataclasses import replace

from playground.automata.graph import TooManyStates, reachable
from playground.automata.regex.dfa import is_empty
from playground.constraints.schema import numbers, strings
from playground.constraints.schema.conjunction import AllOf, Condition, Conjunction, all_of
from playground.constraints.schema.document import Keyword, Subschema
from playground.constraints.schema.keywords import (
    BRANCHING_APPLICATORS,
    DEPENDENCIES,
    DYNAMIC_REFERENCES,
    IN_PLACE_APPLICATORS,
)
from playground.constraints.schema.negation import negate, ways_to_fail
from playground.constraints.schema.synthetic import synthesize

MAX_PRODUCT_TERMS = 2_000
MAX_SPLIT_TERMS = 48
_MAX_SATISFIABILITY_DEPTH = 4
_UNEVALUATED = {"unevaluatedProperties": "object", "unevaluatedItems": "array"}
_LOGIC = IN_PLACE_APPLICATORS.union(_UNEVALUATED, DYNAMIC_REFERENCES, ["$ref", "$not"])


def to_dnf(subschemas: AllOf) -> list[Conjunction]:
    if not subschemas:
        return [Conjunction()]
    cache: dict[AllOf, list[Conjunction]] = subschemas[0].document.dnf_cache
    if subschemas not in cache:
        cache[subschemas] = _split_on_conditions(_expand_all(subschemas))
    return cache[subschemas]


def terms_of(alternatives: list[AllOf]) -> Iterator[Conjunction]:
    return (term for subschemas in alternatives for term in to_dnf(subschemas))


def _expand_all(subschemas: AllOf) -> list[Conjunction]:
    terms = [Conjunction()]
    for subschema in subschemas:
        terms = _product(terms, _expand(subschema), Keyword(subschema, "allOf").origin)
    return terms


def _expand(subschema: Subschema) -> list[Conjunction]:
    # The subschema itself joins where its `properties` is written. That decides whether its own
    # properties come before or after those of an `allOf` or a `$ref`.
    itself = [Conjunction(all_of([subschema]))]
    terms = [Conjunction()] if "properties" in subschema.keywords else itself
    for name, value in subschema.keywords.items():
        origin = Keyword(subschema, name).origin
        if name == "properties":
            factor = itself
        elif name == "$ref":
            factor = _expand(subschema.target)
        elif name == "allOf":
            factor = _expand_all(tuple(subschema.children(name)))
        elif name in ("anyOf", "oneOf"):
            branches = subschema.children(name)
            # Under oneOf, an instance of one branch must also fail each of the others.
            fail = [Condition(origin, "not", branch) for branch in branches if name == "oneOf"]
            factor = [
                term & Conjunction(conditions=(*fail[:index], *fail[index + 1 :]))
                for index, branch in enumerate(branches)
                for term in _expand(branch)
            ]
        elif name in ("not", "$not"):
            factor = [Conjunction(conditions=(Condition(origin, "not", subschema.child(name)),))]
        elif name in DEPENDENCIES:
            conditions = tuple(Condition(origin, name, subschema, key) for key in value)
            factor = [Conjunction(conditions=conditions)]
        elif name == "if" or name in _UNEVALUATED:
            factor = [Conjunction(conditions=(Condition(origin, name, subschema),))]
        elif name in DYNAMIC_REFERENCES or (name == "$deferred" and value):
            factor = [Conjunction(deferred=(origin,))]
        else:
            continue
        terms = _product(terms, factor, origin)
    return terms


def _product(
    left: list[Conjunction], right: list[Conjunction], origin: Keyword
) -> list[Conjunction]:
    """Distribute "and" over "or". `origin` is the keyword that `right` comes from."""
    if len(left) * len(right) > MAX_PRODUCT_TERMS and min(len(left), len(right)) > 1:
        right = [Conjunction(deferred=(origin,))]
    terms = dict.fromkeys(a & b for a in left for b in right)
    return [term for term in terms if term.types]


def _split_on_conditions(terms: list[Conjunction]) -> list[Conjunction]:
    done: dict[Conjunction, None] = {}
    pending = terms[::-1]
    budget = MAX_SPLIT_TERMS
    while pending:
        term = pending.pop()
        # The values of an enum are each checked by the validator, conditions and all.
        if not term.conditions or term.enum is not None:
            done[term] = None
            continue
        condition = term.conditions[0]
        rest = replace(term, conditions=term.conditions[1:])
        narrowed: list[Conjunction] = []
        for case in _cases(condition, rest):
            joint = (rest & extra for extra in _expand_all(case))
            narrowed += (new for new in joint if not case or not is_unsatisfiable(new))
            if len(narrowed) > budget + 1:
                narrowed = [rest & Conjunction(deferred=(condition.origin,))]
                break
        budget -= max(len(narrowed) - 1, 0)
        pending += reversed(narrowed)
    return list(done)


def _cases(condition: Condition, term: Conjunction) -> Iterator[AllOf]:
    """An instance of the term meets the condition if and only if it meets one of these.

    The empty case means that it always does.
    """
    origin, kind, subschema, key = condition
    if kind == "not":
        if all(is_unsatisfiable(term & other) for other in _expand_all((subschema,))):
            yield ()
        else:
            yield from ((way,) for way in ways_to_fail(origin, subschema, term))
    elif kind == "if":
        tests = {"then": subschema.child("if"), "else": negate(origin, subschema.child("if"))}
        if not subschema.keywords.keys() & tests.keys():
            yield ()
            return
        for branch, test in tests.items():
            yield (test, subschema.child(branch)) if branch in subschema.keywords else (test,)
    elif _UNEVALUATED.get(kind, "object") not in term.types:  # It is about another type.
        yield ()
    elif kind in _UNEVALUATED:
        yield (_rewrite_unevaluated(origin, subschema),)
    else:  # A dependency: the property is absent, or it is present with all that it needs.
        yield (synthesize(origin, {"properties": {key: False}}),)
        needs = subschema.keywords[kind][key]
        if isinstance(needs, list):
            yield (synthesize(origin, {"type": "object", "required": [key, *needs]}),)
        else:
            present = synthesize(origin, {"type": "object", "required": [key]})
            yield present, subschema.child(kind, key)


def _rewrite_unevaluated(origin: Keyword, owner: Subschema) -> Subschema:
    """Rewrite `unevaluatedProperties` as `additionalProperties`, or `unevaluatedItems` as `items`.

    The rewrite covers the members that no subschema in place could evaluate. That is exact unless
    a branch decides which members are evaluated, and then the keyword is deferred as well.
    """

    def in_place(subschema: Subschema) -> list[Subschema]:
        targets = [subschema.target] if "$ref" in subschema.keywords else []
        return [*subschema.applied(IN_PLACE_APPLICATORS), *targets]

    name = next(
        n for n in (origin.name, *_UNEVALUATED) if n in _UNEVALUATED and n in owner.keywords
    )
    scope = Conjunction(tuple(reachable([owner], in_place, len(owner.document.subschemas) + 1)))
    used = {k for s in scope.subschemas for k in s.keywords if (s, k) != (owner, name)}
    if name in used or used & DYNAMIC_REFERENCES:
        return synthesize(origin, {"$deferred": True})
    draft_2019 = "$recursiveRef" in owner.draft.VALIDATORS  # jsonschema reads it differently there.
    inexact = draft_2019 or "contains" in used or bool(used & BRANCHING_APPLICATORS)
    keywords: dict[str, object] = {}
    if name == "unevaluatedItems":
        all_evaluated = any(not isinstance(value, list) for value in scope.values("items"))
        if not all_evaluated and used & {"contains", "additionalItems"}:
            inexact = True
        elif not all_evaluated:
            keywords = {"prefixItems": [True] * scope.prefix_length, "items": owner.child(name)}
    elif "additionalProperties" not in used:
        keywords = {
            "properties": {key: True for keys in scope.values("properties") for key in keys},
            "patternProperties": dict.fromkeys(scope.name_patterns, True),
            "additionalProperties": owner.child(name),
        }
    return synthesize(origin, keywords | {"$deferred": inexact})


def is_unsatisfiable(term: Conjunction, ancestors: tuple[AllOf, ...] = ()) -> bool:
    """True only if surely no instance meets the term. When in doubt, it is False."""

    def member_is_unsatisfiable(step: str | int) -> bool:
        member = term.member(step)
        if member in ancestors:
            return False
        return all(is_unsatisfiable(inner, (*ancestors, member)) for inner in _expand_all(member))

    def has_no_array() -> bool:
        least, most = term.size_range("Items")
        if most is not None and most < least:
            return True
        return any(map(member_is_unsatisfiable, range(min(least, term.prefix_length + 1))))

    def has_no_object() -> bool:
        least, most = term.size_range("Properties")
        if most is not None and most < max(least, len(term.required)):
            return True
        return any(member_is_unsatisfiable(name) for name in term.names if name in term.required)

    if any(c.kind == "not" and not c.subschema.keywords for c in term.conditions):
        return True  # {"not": {}}
    if term.enum is not None:
        # At the top, the validator would apply the very condition that is being split. Drop it.
        plain = term if ancestors else Conjunction(tuple(map(_without_logic, term.subschemas)))
        return not plain.enum
    types = term.types
    if len(ancestors) >= _MAX_SATISFIABILITY_DEPTH or types & {"null", "boolean"}:
        return False
    try:  # The cheaper tests come first.
        return (
            ("object" not in types or has_no_object())
            and ("array" not in types or has_no_array())
            and (not types & {"integer", "fraction"} or is_empty(numbers.number_pattern(term)))
            and ("string" not in types or is_empty(strings.string_pattern(term, formats=False)))
        )
    except TooManyStates:
        return False


def _without_logic(subschema: Subschema) -> Subschema:
    if not subschema.keywords.keys() & _LOGIC:
        return subschema
    plain = {name: value for name, value in subschema.keywords.items() if name not in _LOGIC}
    return replace(subschema, schema=plain)
