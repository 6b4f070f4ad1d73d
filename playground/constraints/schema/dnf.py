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
DNF can be exponentially large, so a keyword that would give too many terms, or take more work than
is left of a `Budget`, is deferred.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

from playground.automata.graph import TooManyStates, reachable
from playground.automata.regex.dfa import is_empty
from playground.constraints.schema import numbers, strings
from playground.constraints.schema.budget import Budget
from playground.constraints.schema.conjunction import AllOf, Condition, Conjunction, all_of
from playground.constraints.schema.document import Keyword, Subschema
from playground.constraints.schema.keywords import (
    BRANCHING_APPLICATORS,
    DEPENDENCIES,
    DYNAMIC_REFERENCES,
    IN_PLACE_APPLICATORS,
)
from playground.constraints.schema.negation import negate, ways_to_fail
from playground.constraints.schema.sharing import representative
from playground.constraints.schema.summary import Summary, listed_keys
from playground.constraints.schema.synthetic import synthesize
from playground.core.timeouts.deadline import check_deadline

MAX_PRODUCT_TERMS = 1_000
MAX_SPLIT_TERMS = 48
_MAX_SATISFIABILITY_DEPTH = 4
_UNEVALUATED = {"unevaluatedProperties": "object", "unevaluatedItems": "array"}


def to_dnf(subschemas: AllOf) -> list[Conjunction]:
    if not subschemas:
        return [Conjunction()]
    cache = subschemas[0].document.dnf_cache
    if subschemas not in cache:
        cache[subschemas] = to_dnf_within(subschemas, Budget())
    terms: list[Conjunction] = cache[subschemas]
    return terms


def to_dnf_within(subschemas: AllOf, budget: Budget) -> list[Conjunction]:
    """The same, for a caller that has one budget for many values."""
    return _split_on_conditions(_expand_within(subschemas, budget), budget)


def terms_of(alternatives: list[AllOf]) -> Iterator[Conjunction]:
    return (term for subschemas in alternatives for term in to_dnf(subschemas))


def _expand_within(subschemas: AllOf, budget: Budget) -> list[Conjunction]:
    """The expansion with the largest products of branches that the budget can pay for.

    The branches that the user wrote out are free. Only what multiplying them adds is paid for.
    """
    most = MAX_PRODUCT_TERMS
    while len(terms := _expand_all(subschemas, most)) > 1:
        as_written = _expand_all(subschemas, most=0)
        if budget.spend(max(_size(terms) - _size(as_written), 0)):
            break
        most //= 4
    return terms


def _size(terms: list[Conjunction]) -> int:
    return sum(term.size for term in terms)


def _expand_all(subschemas: AllOf, most: int = MAX_PRODUCT_TERMS) -> list[Conjunction]:
    """The first pass. No product of branches has more than `most` terms."""
    if not subschemas:
        return [Conjunction()]
    cache = subschemas[0].document.dnf_cache
    if (key := ("expansion", subschemas, most)) not in cache:
        if len(subschemas) == 1:
            cache[key] = [term for term in _expand(subschemas[0], most) if term.types]
        else:
            cache[key] = _expand_each(subschemas, most)
    terms: list[Conjunction] = cache[key]
    return terms


def _expand_each(subschemas: AllOf, most: int) -> list[Conjunction]:
    terms = [Conjunction()]
    for subschema in subschemas:
        # Even unexpanded it stays in the term, since an enum's values are validated by the term.
        origin = Keyword(subschema, "allOf").origin
        unexpanded = Conjunction(all_of([subschema]), deferred=(origin,))
        terms = _product(terms, _expand_all((subschema,), most), unexpanded, most)
    return terms


def _expand(subschema: Subschema, most: int) -> list[Conjunction]:
    # The subschema itself joins where its `properties` is written. That decides whether its own
    # properties come before or after those of an `allOf` or a `$ref`.
    itself = [Conjunction(all_of([subschema]))]
    terms = [Conjunction()] if "properties" in subschema.keywords else itself
    for name, value in subschema.keywords.items():
        origin = Keyword(subschema, name).origin
        if name == "properties":
            factor = itself
        elif name == "$ref":
            factor = _expand_all((subschema.target,), most)
        elif name == "allOf":
            factor = _expand_all(tuple(subschema.children(name)), most)
        elif name in ("anyOf", "oneOf"):
            branches = subschema.children(name)
            # Under oneOf, an instance of one branch must also fail each of the others.
            must_fail = name == "oneOf" and not _list_different_values(branches)
            fail = [Condition(origin, "not", branch) for branch in branches if must_fail]
            factor = [
                term & Conjunction(conditions=(*fail[:index], *fail[index + 1 :]))
                for index, branch in enumerate(branches)
                for term in _expand_all((branch,), most)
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
        terms = _product(terms, factor, Conjunction(deferred=(origin,)), most)
    return terms


def _list_different_values(branches: list[Subschema]) -> bool:
    """Whether they are an enum in all but name, as when each value is to have a title."""
    lists = [listed_keys(_expand_all((branch,))) for branch in branches]
    keys = [key for keys in lists for key in keys or ()]
    return None not in lists and len(set(keys)) == len(keys)


def _product(
    left: list[Conjunction], right: list[Conjunction], fallback: Conjunction, most: int
) -> list[Conjunction]:
    """Distribute "and" over "or". If that is too large, `fallback` stands for `right`."""
    if len(left) * len(right) > most and min(len(left), len(right)) > 1:
        right = [fallback]
    terms = dict.fromkeys(a & b for a in left for b in right)
    return [term for term in terms if term.types]


def _split_on_conditions(terms: list[Conjunction], budget: Budget) -> list[Conjunction]:
    done: dict[Conjunction, None] = {}
    # Anything follows from a contradiction, so such a term would seem to meet all its conditions.
    possible = filterfalse(_must_fail_itself, reversed(terms))
    pending = list(map(_without_settled_conditions, possible))
    room = MAX_SPLIT_TERMS
    while pending:
        term = pending.pop()
        # The values of an enum are each checked by the validator, conditions and all.
        if not term.conditions or term.listed is not None:
            done[term] = None
        elif not budget.spend(_work_to_test(term)):
            origins = tuple(dict.fromkeys(condition.origin for condition in term.conditions))
            done[Conjunction(term.subschemas, deferred=term.deferred + origins)] = None
        else:
            narrowed = _split_on_first_condition(term, room + 1, budget)
            room -= max(len(narrowed) - 1, 0)
            pending += reversed(narrowed)
    return list(done)


def _split_on_first_condition(term: Conjunction, most: int, budget: Budget) -> list[Conjunction]:
    condition = term.conditions[0]
    rest = replace(term, conditions=term.conditions[1:])
    unsplit = [rest & Conjunction(deferred=(condition.origin,))]
    narrowed: list[Conjunction] = []
    for case in _cases(condition, rest):
        if not case:
            return [rest]
        extras = _expand_all(case)
        if not budget.spend(_work_to_test(rest) * len(extras)):
            return unsplit
        narrowed += (new for extra in extras if not is_unsatisfiable(new := rest & extra))
        if len(narrowed) > most:
            return unsplit
    if not budget.spend(_size(narrowed[1:])):
        return unsplit
    return list(map(_without_settled_conditions, narrowed))


def _work_to_test(term: Conjunction) -> int:
    return 2 + (len(term.subschemas) + len(term.conditions)) // 8


def _without_settled_conditions(term: Conjunction) -> Conjunction:
    """Of the many branches of a `oneOf`, or the many `if`s, most plainly do not fit the term."""
    if not term.conditions:
        return term
    summary = Summary(term, _expand_all)

    def is_settled(condition: Condition) -> bool:
        check_deadline()
        _, kind, subschema, _ = condition
        if kind == "if" and "else" not in subschema.keywords:
            return all(map(summary.excludes, _summaries(subschema.child("if"))))
        return kind == "not" and all(map(summary.excludes, _summaries(subschema)))

    conditions = tuple(filterfalse(is_settled, term.conditions))
    return term if conditions == term.conditions else replace(term, conditions=conditions)


def _summaries(subschema: Subschema) -> list[Summary]:
    cache = subschema.document.dnf_cache
    if (key := ("summaries", subschema)) not in cache:
        cache[key] = [Summary(term, _expand_all) for term in _expand_all((subschema,))]
    summaries: list[Summary] = cache[key]
    return summaries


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


def is_unsatisfiable(term: Conjunction, depth: int = 0) -> bool:
    """True only if surely no instance meets the term. When in doubt, it is False."""

    def member_is_unsatisfiable(step: str | int) -> bool:
        if not (member := tuple(map(representative, term.member(step)))):
            return False
        cache = member[0].document.dnf_cache
        if (key := ("unsatisfiable", member, depth)) not in cache:
            cache[key] = all(is_unsatisfiable(inner, depth + 1) for inner in _expand_all(member))
        return bool(cache[key])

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

    if _must_fail_itself(term):
        return True
    if term.listed is not None:
        # At the top, the validator would apply the very condition that is being split. Drop it.
        plain = term if depth else Conjunction(tuple(s.without_logic for s in term.subschemas))
        return not plain.enum
    types = term.types
    if depth >= _MAX_SATISFIABILITY_DEPTH or types & {"null", "boolean"}:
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


def _must_fail_itself(term: Conjunction) -> bool:
    """Whether it is to fail `{}`, or a subschema that it is also to meet."""
    failed = {representative(c.subschema) for c in term.conditions if c.kind == "not"}
    if not failed:
        return False
    met = map(representative, term.subschemas)
    return any(not subschema.keywords for subschema in failed) or not failed.isdisjoint(met)
