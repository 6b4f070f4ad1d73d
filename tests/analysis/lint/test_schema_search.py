"""The search against a validator that lacks one keyword, where the right answer is known."""

import copy
import json
from itertools import count

import pytest
import regress

import playground as pg
from playground.analysis.lint.evidence import Evidence
from playground.analysis.lint.schema.edits import edited
from playground.analysis.lint.search import differences, search
from playground.analysis.lint.subject import Predicate
from playground.core.limits import limits
from tests.oracles import schema_oracle

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ARRAY = {"type": "array", "items": INTEGER}
OBJECT = {"type": "object", "properties": {"a": INTEGER, "b": STRING}}
KEYWORDS = [
    ({}, "type", "boolean"),
    (STRING, "enum", ["a", "b"]),
    (STRING, "const", "a"),
    (STRING | {"pattern": "^[x-z]+$"}, "minLength", 3),
    (STRING | {"pattern": "^[x-z]+$"}, "maxLength", 30),
    (STRING | {"maxLength": 3}, "pattern", "^[^!]*$"),
    (STRING, "format", "uuid"),
    (INTEGER | {"multipleOf": 10}, "minimum", -500),
    ({"type": "number"}, "exclusiveMaximum", 12345.5),
    ({"type": "number"}, "multipleOf", 0.01),
    (ARRAY, "minItems", 1),
    (ARRAY, "maxItems", 20),
    (ARRAY, "uniqueItems", True),
    (ARRAY, "contains", {"const": 7}),
    (ARRAY | {"contains": {"const": 7}}, "minContains", 2.0),
    (OBJECT, "required", ["b"]),
    (OBJECT, "additionalProperties", False),
    (OBJECT, "minProperties", 1),
    (OBJECT, "maxProperties", 5),
    (OBJECT, "propertyNames", {"maxLength": 10}),
    (OBJECT, "patternProperties", {"^n_": INTEGER}),
    (OBJECT, "dependentRequired", {"a": ["b"]}),
    (OBJECT, "not", {"required": ["a", "b"]}),
    (
        OBJECT | {"then": {"required": ["b"]}},
        "if",
        {"properties": {"a": {"const": 9}}, "required": ["a"]},
    ),
]


def buried(schema):
    """Behind an optional property, an array, a branch and a `$ref`."""
    items = {
        "anyOf": [{"type": "null"}, {"type": "object", "properties": {"b": {"$ref": "#/$defs/b"}}}]
    }
    return {"properties": {"a": {"type": "array", "items": items}}, "$defs": {"b": schema}}


def problems_between(ours, theirs):
    return differences(pg.JsonSchema(ours), Predicate(schema_oracle(theirs)), "It")


@pytest.mark.parametrize(("rest", "keyword", "value"), KEYWORDS, ids=[k for _, k, _ in KEYWORDS])
def test_each_keyword_that_is_ignored_is_found_where_it_is_buried(rest, keyword, value):
    strict, loose = buried(rest | {keyword: value}), buried(rest)
    problems = problems_between(strict, loose)
    assert problems
    for problem in problems:
        assert problem.kind == "admits"
        assert not schema_oracle(strict)(problem.example)
        assert schema_oracle(loose)(problem.example)
        assert problem.path.startswith("$.a[0]")
    assert problems_between(strict, strict) == ()


def test_a_schema_that_nothing_satisfies_still_gets_examples():
    assert {problem.keyword for problem in problems_between({"not": {}}, {})} == {"not"}


def test_a_number_that_the_validator_rounds_is_no_example():
    class Rounding(Predicate):
        def own_texts(self, count):
            return ["0.99999999999999999999", "-1e99999999999999999999"]

    schema = {"type": "number", "exclusiveMaximum": 1}
    subject = Rounding(lambda text: text.startswith("0.99999999") or schema_oracle(schema)(text))
    assert differences(pg.JsonSchema(schema), subject, "It") == ()


@pytest.mark.parametrize(
    ("schema", "keyword", "is_edited"),
    [
        (INTEGER | {"exclusiveMinimum": 0, "maximum": 20, "multipleOf": 5}, "multipleOf", True),
        (INTEGER | {"exclusiveMinimum": 0, "minimum": 5}, "minimum", False),
        ({"oneOf": [INTEGER, STRING]}, "oneOf", True),
        ({"oneOf": [INTEGER, {"type": "number"}]}, "oneOf", False),
        ({"allOf": [OBJECT, {"properties": {"c": ARRAY}, "required": ["c"]}]}, "allOf", True),
        ({"allOf": [OBJECT, {"additionalProperties": False}]}, "allOf", False),
        (STRING | {"pattern": "^a[b$]"}, "pattern", True),
        (STRING | {"pattern": "b$"}, "pattern", True),
        (STRING | {"pattern": "^a|b"}, "pattern", False),
        (STRING | {"format": "isbn"}, "format", True),
    ],
)
def test_an_edit_keeps_the_meaning_or_is_not_made(schema, keyword, is_edited):
    before = copy.deepcopy(schema)
    after, edits = edited(pg.JsonSchema(schema), {keyword})
    assert bool(edits) == (json.dumps(after) != json.dumps(before)) == is_edited
    assert problems_between(before, after) == problems_between(after, before) == ()


def test_an_edited_ecmascript_pattern_keeps_its_line_breaks_and_its_hyphen():
    anchored, _ = edited(pg.JsonSchema(STRING | {"pattern": r"^\p{Lu}"}), {"pattern"})
    assert regress.Regex(anchored["pattern"], "u").find("A\r\u2028")
    spelt_out, _ = edited(pg.JsonSchema(STRING | {"pattern": r"^[\w-.]$"}), {"pattern"})
    assert [c for c in "a_-.`/" if regress.Regex(spelt_out["pattern"]).find(c)] == [*"a_-."]


def test_the_search_stops_within_a_batch_once_its_time_is_up(monkeypatch):
    clock = count()
    monkeypatch.setattr("playground.analysis.lint.evidence.cpu_clock", lambda: next(clock))
    evidence = Evidence(Predicate(lambda text: True), "It")
    search(pg.JsonSchema({"enum": list(range(30))}), evidence)
    assert 0 < evidence.texts_tried <= limits.compile_seconds
    assert "ran out of time" in evidence.gaps[0]
