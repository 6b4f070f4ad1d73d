"""Large schemas take little work, which is counted here. What would take much is checked late."""

import itertools
import json
import random

import jsonschema
import pytest

import playground as pg
from playground.automata.parsing.bnf import BNF
from playground.automata.regex import dfa, tree
from playground.constraints.schema import builder, dnf
from playground.constraints.schema.document import Subschema
from playground.constraints.schema.metaschemas import inlined_metaschema
from tests.oracles import accepts, bytes_and, schema_oracle

VOCABULARY = bytes_and()
ZONES = [f"zone{number}" for number in range(2400)]


@pytest.fixture
def calls(monkeypatch):
    """Counts the calls of a function: the list grows by one for each."""

    def calls(owner, name):
        function, made = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *a, **k: made.append(1) or function(*a, **k))
        return made

    return calls


def assert_judges_as_jsonschema(schema, values, exact=True, **options):
    matcher = pg.compile(pg.JsonSchema(schema, **options), VOCABULARY)
    texts = list(map(json.dumps, values))
    verdicts = list(map(schema_oracle(schema), texts))
    assert set(verdicts) == {True, False}
    assert [accepts(matcher, text) for text in texts] == verdicts
    assert (matcher.engine, matcher.exact) == ("llguidance", exact)


@pytest.mark.parametrize(
    "use",
    [
        {"$ref": "#/$defs/zone"},
        {"oneOf": [{"$ref": "#/$defs/zone"}, {"type": "null"}]},
        {"type": "string", "enum": ZONES},
    ],
    ids=["by reference", "or null", "inline"],
)
def test_an_enum_that_is_used_many_times_is_lowered_once(use, calls):
    properties = {f"p{number}": use | {"title": str(number)} for number in range(20)}
    schema = {"$defs": {"zone": {"enum": ZONES}}, "properties": properties}
    spelt, validated = calls(builder.RuleBuilder, "scalar_pattern"), calls(Subschema, "accepts")
    assert_judges_as_jsonschema(schema, [{"p19": "zone2399"}, {"p19": "zone2400"}])
    assert len(spelt) + len(validated) < 1.1 * len(ZONES)


@pytest.mark.parametrize(
    ("one", "other", "value"),
    [
        ({"const": 1}, {"const": True}, 1),
        ({"items": [{"const": 1}]}, {"items": {"const": 1}}, [1, 2]),
        ({"properties": {"a": False}}, {"properties": {"b": False}}, {"b": 1}),
        ({"dependencies": {"a": ["b"]}}, {"dependencies": {"a": ["c"]}}, {"a": 1, "b": 1}),
        (
            {"$id": "a", "allOf": [{"$ref": "#/definitions/x"}], "definitions": {"x": True}},
            {"$id": "b", "allOf": [{"$ref": "#/definitions/x"}], "definitions": {"x": False}},
            1,
        ),
    ],
)
def test_subschemas_that_only_look_alike_are_not_shared(one, other, value):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "$id": "http://test/root"}
    schema["properties"] = {"one": one, "other": other}
    assert_judges_as_jsonschema(schema, [{"one": value}, {"other": value}])


def _tagged(number):
    return {"properties": {"kind": {"const": number}, "size": {"minimum": number}}}


@pytest.mark.parametrize(
    "logic",
    [
        {"oneOf": [_tagged(number) for number in range(40)]},
        {"allOf": [{"if": _tagged(n), "then": {"required": ["size"]}} for n in (0, 7)]},
        {
            "allOf": [
                {"if": {"properties": {"kind": {"const": number}}}, "then": _tagged(number)}
                for number in range(40)
            ]
        },
    ],
    ids=["oneOf", "two ifs", "forty ifs"],
)
def test_branches_with_tags_are_not_tested_in_pairs(logic, calls):
    properties = {"kind": {"enum": list(range(40))}, "size": {"type": "integer"}}
    schema = {"type": "object", "properties": properties, "required": ["kind"], **logic}
    tests = calls(dnf, "_cases")
    values = [{"kind": 7, "size": 7}, {"kind": 7, "size": 6}, {"kind": 7}, {"kind": 40}]
    assert_judges_as_jsonschema(schema, values)
    assert len(tests) <= 2 * 40


def test_a_constant_with_a_title_is_not_tried_on_the_other_branches(calls):
    schema = {"oneOf": [{"const": zone, "title": zone} for zone in ZONES[:300]]}
    constraint = pg.JsonSchema(schema)
    comparisons = calls(jsonschema._keywords, "equal")
    assert pg.compile(constraint, VOCABULARY).exact
    assert len(comparisons) <= 300


def _overlapping_objects(depth):
    """Each branch must fail the others, which it can do at any depth."""
    inner = _overlapping_objects(depth - 1) if depth else {"type": "integer"}
    return {
        "type": "object",
        "oneOf": [
            {"properties": {name: inner, f"{name}2": {"type": "null"}}, "required": [name]}
            for name in "abc"
        ],
    }


_NAMES = [f"p{number}" for number in range(120)]
_NULLS = {name: {"type": "null"} for name in _NAMES}
COSTLY = {
    "overlapping oneOf": (
        _overlapping_objects(3),
        {"a": {"b": {"c": {"a": 1}}}},
        {"a": {"b": {"c": {"a": 1, "b": 1}}}},
    ),
    "a product of anyOf": (
        {
            "properties": dict(itertools.islice(_NULLS.items(), 30)),
            "allOf": [
                {"anyOf": [{"required": [name]} for name in _NAMES[start : start + 3]]}
                for start in range(0, 30, 3)
            ],
        },
        dict.fromkeys(_NAMES[:30:3]),
        dict.fromkeys(_NAMES[:27:3]),
    ),
    "a high maxProperties": (
        {"properties": _NULLS, "maxProperties": 100},
        dict.fromkeys(_NAMES[:100]),
        dict.fromkeys(_NAMES[:101]),
    ),
    "overlapping patternProperties": (
        {"patternProperties": {letter: {"type": "null"} for letter in "abcdefghijkl"}},
        {"al": None, "z": 1},
        {"zl": 1},
    ),
}


@pytest.mark.parametrize("name", COSTLY)
def test_what_is_too_costly_to_make_exact_is_checked_late(name, calls):
    schema, *values = COSTLY[name]
    nodes = calls(tree, "_intern")
    assert len(pg.JsonSchema(schema).syntax.rules) < 3_000
    assert len(nodes) < 100_000
    assert_judges_as_jsonschema(schema, values, exact=False)


@pytest.mark.parametrize("keyword", ["properties", "propertyNames"])
def test_listed_values_still_meet_a_subschema_that_is_too_costly_to_multiply_out(keyword):
    def one_of(names):
        listed = {"anyOf": [{"const": name} for name in names]}
        return {keyword: {"zone": listed} if keyword == "properties" else listed}

    schema = {"allOf": [one_of(ZONES[:40]), one_of(ZONES[30:70])]}
    tried = ["zone0", "zone35", "zone69"]
    values = [{"zone": name} if keyword == "properties" else {name: 1} for name in tried]
    assert_judges_as_jsonschema(schema, values)


def test_a_branch_that_repeats_another_keeps_its_own_conditions():
    base = {"type": "object", "not": {"required": ["a"]}}
    schema = {"oneOf": [base, {"allOf": [base, {"required": ["b"]}]}]}
    assert_judges_as_jsonschema(schema, [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}])


def test_a_large_grammar_gets_no_more_rules_for_subsets(monkeypatch):
    monkeypatch.setattr(builder, "_MANY_RULES", 40)
    arrays = [{"uniqueItems": True, "items": {"enum": ZONES[n : n + 6]}} for n in range(3)]
    schema = {"properties": dict(zip("abc", arrays, strict=True))}
    values = [{"c": ["zone3", "zone2"], "a": []}, {"c": ["zone2", "zone2"]}]
    assert_judges_as_jsonschema(schema, values, exact=False, any_order=True)


def test_patterns_whose_joint_automaton_is_too_large_are_checked_late(monkeypatch):
    monkeypatch.setattr(dfa, "MAX_SEARCHED_STATES", 50)
    schema = {"minLength": 2, "allOf": [{"pattern": f"^(a{{{n}}})*$"} for n in (11, 13)]}
    assert_judges_as_jsonschema(schema, ["a" * 143, "a" * 11, ""], exact=False)


def test_thousands_of_optional_properties_make_a_shallow_grammar():
    schema = {"properties": {zone: {"type": "null"} for zone in ZONES[:1500]}}
    schema["additionalProperties"] = False
    assert_judges_as_jsonschema(schema, [{"zone0": None, "zone1499": None}, {"zone1500": None}])


def test_few_rules_wait_for_the_comma_after_a_property():
    """Each is an item that a parser makes for every token that could end the value."""
    schema = {"type": "object", "properties": _NULLS, "additionalProperties": False}
    syntax = pg.JsonSchema(schema, "compact").syntax
    users = {used: name for name, body in BNF(syntax).productions for used in body}
    (symbol,) = (name for name, each in syntax.terminals.items() if each.label == '"p119"')
    levels = 0
    while symbol := users.get(symbol):
        levels += 1
    assert levels < 30


@pytest.mark.parametrize("seed", range(12))
def test_every_subset_of_seven_properties_is_judged_by_its_names_and_its_count(seed):
    rng, names = random.Random(seed), _NAMES[:7]
    schema = {"properties": dict.fromkeys(names, True), "required": rng.sample(names, seed % 3)}
    schema["additionalProperties"] = seed % 2 == 0
    schema |= {"minProperties": 1 if seed % 2 == 0 else rng.randint(1, 4)}
    schema |= {"maxProperties": rng.randint(4, 7)} if seed < 8 else {}
    subsets = (itertools.combinations([*names, "other"], count) for count in range(9))
    assert_judges_as_jsonschema(schema, list(map(dict.fromkeys, itertools.chain(*subsets))))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [("^[a-z]+-[0-9]+$", "a-1"), (r"^\w+@\w+\.\w{2,3}$", "a@b.cd"), (r"\d+\.\d+\.\d+", "v1.2.3")],
)
def test_a_pattern_under_a_long_max_length_is_not_searched_to_that_length(pattern, text):
    schema = {"type": "string", "pattern": pattern, "maxLength": 65535}
    assert_judges_as_jsonschema(schema, [text, "a"])
    assert pg.check(pg.JsonSchema(schema), json.dumps(text)).ok
    assert accepts(pg.compile(pg.JsonSchema(schema), VOCABULARY, "csd"), json.dumps(text))


@pytest.mark.parametrize("name", ["4", "6", "7", "201909", "202012"])
def test_an_inlined_metaschema_judges_as_the_published_one(name):
    draft = getattr(jsonschema, f"Draft{name}Validator")
    inlined, published = draft(inlined_metaschema(draft)), draft(draft.META_SCHEMA)
    keywords = {*draft.VALIDATORS, "$id", "$anchor", "$defs", "definitions", "title", "then"}
    values = [True, -1, 1.5, "a#b", [], ["a", "a"], [{}], {"a": ["b"]}, {"a": 1}, {"type": 1}]
    schemas = [{"not": {keyword: value}} for keyword in sorted(keywords) for value in values]
    verdicts = list(map(published.is_valid, schemas))
    assert list(map(inlined.is_valid, schemas)) == verdicts
    assert 0.05 < sum(verdicts) / len(verdicts) < 0.6


def test_no_reference_is_looked_up_to_check_a_subschema(calls):
    pg.JsonSchema({})
    lookups = calls(jsonschema.validators.referencing._core.Resolver, "lookup")
    pg.JsonSchema({"properties": _NULLS})
    assert not lookups


@pytest.mark.parametrize("engine", ["llguidance", "csd"])
@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (
            {"properties": dict(itertools.islice(_NULLS.items(), 70)), "maxProperties": 60},
            dict.fromkeys(_NAMES[:60]),
            dict.fromkeys(_NAMES[:61]),
        ),
        (
            {"patternProperties": {name: {"minimum": n} for n, name in enumerate("abcd")}},
            {"abcd": 3},
            {"abcd": 2},
        ),
    ],
    ids=["over the budget", "four patterns on one name"],
)
def test_a_named_engine_is_exact_where_auto_saves_work(schema, valid, invalid, engine):
    constraint = pg.JsonSchema(schema)
    assert not pg.compile(constraint, VOCABULARY).exact
    matcher = pg.compile(constraint, VOCABULARY, engine)
    assert matcher.exact
    assert [accepts(matcher, json.dumps(value)) for value in (valid, invalid)] == [True, False]


def test_a_chain_of_hundreds_of_definitions_does_not_nest_too_deeply():
    def linked(number):
        following = {"$ref": f"#/$defs/{(number + 1) % 600}"}
        return {"properties": {"id": {"const": number}, "next": following}}

    schema = {"$ref": "#/$defs/0", "$defs": {str(number): linked(number) for number in range(600)}}
    matcher = pg.compile(pg.JsonSchema(schema), VOCABULARY)
    assert [accepts(matcher, json.dumps({"next": {"id": n}})) for n in (1, 2)] == [True, False]


def test_listed_numbers_beside_a_bound_are_not_compared_in_pairs(calls):
    schema = {"enum": [True, *range(2000)], "minimum": 1}
    comparisons = calls(jsonschema._keywords, "equal")
    pg.compile(pg.JsonSchema(schema), VOCABULARY)
    assert len(comparisons) < 100
    assert_judges_as_jsonschema(schema, [True, False, 0, 1, 1999, 1999.0, 2000, None])
