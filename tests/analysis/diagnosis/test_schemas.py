"""Each kind of cause in a schema, on a scripted model whose wishes the test knows."""

import json

import pydantic
import pytest

import playground as pg
from playground.analysis.diagnosis.json_values import ABSENT
from playground.decoding.callbacks.lookup import Lookup
from tests.analysis.diagnosis.conftest import only_cause, record

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}
OPTIONAL = {"anyOf": [INTEGER, {"type": "null"}]}


def dumps(**members):
    return json.dumps(members, ensure_ascii=False)


@pytest.mark.parametrize(
    ("schema", "wanted", "got", "keyword", "label"),
    [
        (INTEGER, 12.75, 1275, "type", "Allow any number"),
        (INTEGER, None, 30, "type", "Allow null"),
        (INTEGER, "0831", 831, "type", "Allow a string"),
        (OPTIONAL, "5120", None, "type", "Allow a string"),
        (STRING, ["a", "b"], "a", "type", "Allow an array"),
        (INTEGER | {"maximum": 99}, 412, 41, "maximum", "Raise maximum to 1,000"),
        (INTEGER | {"minimum": 0}, -12, 12, "minimum", "Lower minimum to -100"),
        (
            INTEGER | {"exclusiveMinimum": 0},
            0,
            1,
            "exclusiveMinimum",
            "Lower exclusiveMinimum to -10",
        ),
        (INTEGER | {"multipleOf": 10}, 213, 2130, "multipleOf", "Remove multipleOf"),
        (STRING | {"maxLength": 2}, "東京都", "東京", "maxLength", "Raise maxLength to 6"),
        (STRING | {"minLength": 5}, "Rome", "Rome!", "minLength", "Lower minLength to 1"),
        (STRING | {"pattern": "^[a-z]+$"}, "Rex", "rex", "pattern", "Remove pattern"),
        (STRING | {"format": "date"}, "June 9", "6000-06-01", "format", "Remove format"),
        (STRINGS | {"maxItems": 1}, ["a", "b"], ["a"], "maxItems", "Raise maxItems to 4"),
        (STRINGS | {"minItems": 2}, ["a"], ["a", "z"], "minItems", "Lower minItems to 1"),
        (
            STRINGS | {"uniqueItems": True},
            ["a", "a"],
            ["a", "ab"],
            "uniqueItems",
            "Remove uniqueItems",
        ),
        ({"enum": ["red", "blue"]}, "green", "red", "enum", 'Add "green" to the enum'),
        ({"enum": ["red", "blue"]}, "Blue", "red", "enum", "Write the enum in sentence case"),
        ({"const": "USD"}, "EUR", "USD", "const", "Remove const"),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, 3, 1, "const", "Remove const"),
        (STRING | {"not": {"const": "x"}}, "x", "xy", "not", "Remove not"),
        ({"$ref": "#/$defs/small"}, 12, 1, "maximum", "Raise maximum to 100"),
        (STRING | {"pattern": "^[a-z]*$", "enum": ["no"]}, "Yes", "no", "pattern", None),
    ],
)
def test_a_keyword_that_changes_a_value_is_named_with_both_values(
    play, schema, wanted, got, keyword, label
):
    schema = record(a=STRING, b=schema) | {"$defs": {"small": INTEGER | {"maximum": 9}}}
    session = play(pg.JsonSchema(schema), dumps(a="x", b=wanted), dumps(a="x", b=got))
    cause, fixed = only_cause(session)
    assert json.loads(session.text)["b"] == got
    assert (cause.path, cause.keyword, cause.got, cause.without) == ("$.b", keyword, got, wanted)
    assert json.loads(fixed) == {"a": "x", "b": wanted}
    assert cause.fix.label == (label or "Remove pattern and enum")
    assert session.text.encode()[: cause.step] == fixed.encode()[: cause.step]
    assert all(f'"{keyword}"' in session.constraint.source[a:b] for a, b in cause.spans[:1])


@pytest.mark.parametrize(
    ("schema", "wanted", "got"),
    [
        (record(a=INTEGER), '```json\n{"a": 1}', '{"a": 1}'),
        (record(a=INTEGER), '{"a":  1}', '{"a": 1}'),
        (record(a=INTEGER), '{"A": 1}', '{"a": 1}'),
        (record(a=INTEGER), '{"a": "412 metres"}', '{"a": 412}'),
        (record(a=INTEGER), '{"a": [{"age": 7}]}', '{"a": 1}'),
        (record(a=INTEGER), '{"a": ["Tom"]}', '{"a": 1}'),
        (record(a=INTEGER), '{"a": 3.0}', '{"a": 3}'),
        (record(a={"type": "boolean"}), '{"a": "yes"}', '{"a": true}'),
        (record(a=STRINGS), '{"a": "x and y"}', '{"a": ["x", "y"]}'),
        (record(a={"enum": ["up", "down"]}), '{"a": "up", "why": "sun"}', '{"a": "up"}'),
        (record(a=INTEGER, b=INTEGER), '{"b": 2, "a": 1}', '{"a": 1, "b": 2}'),
        (record(a=STRINGS | {"maxItems": 1}), '{"a": [' + '"x", ' * 40, '{"a": ["x"]}'),
        (record(a=INTEGER | {"maximum": 99}), '{"a": 1' + "0" * 90, '{"a": 10}'),
    ],
)
def test_form_is_no_value_and_a_bound_that_stops_a_loop_is_no_cause(play, schema, wanted, got):
    session = play(pg.JsonSchema(schema), wanted, got, prompt="a is 1, b is 2.")
    diagnosis = pg.diagnose(session)
    assert session.text == got
    assert (diagnosis, diagnosis.summary) == ([], "The constraint changed no value.")


def test_the_order_of_optional_properties_loses_two(play):
    schema = record(name=STRING, age=INTEGER, city=STRING) | {"required": []}
    wanted = dumps(city="Oslo", name="Ann", age=31)
    cause, fixed = only_cause(play(pg.JsonSchema(schema), wanted, dumps(city="Oslo")))
    assert (cause.path, cause.keyword, cause.got) == ("$", "properties", {"city": "Oslo"})
    assert cause.title == "The order of properties lost `name` and `age`."
    assert fixed == wanted
    assert list(json.loads(cause.fix.constraint.source)["properties"]) == ["city", "name", "age"]


@pytest.mark.parametrize(
    ("wanted", "label"),
    [([dumps(name="Ann")], "Make mail optional"), ([dumps(name="Ann", pet="cat")], "Remove mail")],
)
def test_a_required_property_that_the_input_lacks_is_invented(play, wanted, label):
    schema = pg.JsonSchema(record(name=STRING, mail=STRING))
    replies = [*wanted, dumps(name="Ann", mail="a@b"), dumps(name="Ann")]
    cause, fixed = only_cause(play(schema, *dict.fromkeys(replies), prompt="Ann has a cat."))
    assert (cause.path, cause.keyword, cause.got) == ("$.mail", "required", "a@b")
    assert (cause.without, cause.fix.label, fixed) == (ABSENT, label, dumps(name="Ann"))
    assert pg.diagnose(play(schema, *dict.fromkeys(replies), prompt="Ann is at a@b.")) == []


def test_a_required_property_that_the_model_names_otherwise_is_no_cause(play):
    schema = pg.JsonSchema(record(name=STRING, mood=STRING))
    session = play(schema, dumps(name="Ann", feeling="glad"), dumps(name="Ann", mood="glad"))
    assert pg.diagnose(session) == []


def test_an_inner_quote_closes_a_string_early(play):
    whole = dumps(text='He said "hi" to me')
    replies = '{"text": "He said "hi" to me"}', dumps(text="He said "), whole
    cause, fixed = only_cause(play(pg.JsonSchema(record(text=STRING)), *replies))
    assert (cause.path, cause.got, cause.without) == ("$.text", "He said ", 'He said "hi" to me')
    assert fixed == whole


@pytest.mark.parametrize(
    ("schema", "looping", "bounded", "keyword"),
    [
        (INTEGER, "1" * 300, 111111, "maximum"),
        (INTEGER, "-" + "1" * 300, -111111, "minimum"),
        ({"type": "number"}, "0." + "5" * 300, 0.555, "multipleOf"),
        (STRINGS, '["a", ' + '"b", ' * 60, ["a", "b"], "maxItems"),
        ({"type": "array"}, "[" + '{"x": 1}, ' * 40, [{"x": 1}], "maxItems"),
        (STRING, '"Oh ' + "la " * 99, "Oh la", "maxLength"),
        (
            STRING,
            '"Moon”} and then ' + "abcdefghijklmnopqrstuvwxyz0123456789" * 9,
            "Moon",
            "maxLength",
        ),
        ({"type": "object"}, '{"x": 1' + ', "y": 2' * 40, {}, "additionalProperties"),
    ],
)
def test_a_loop_gets_a_bound_and_no_higher_limit(play, schema, looping, bounded, keyword):
    session = play(pg.JsonSchema(record(a=schema)), '{"a": ' + looping, dumps(a=bounded), limit=70)
    cause, fixed = only_cause(session)
    assert (cause.path, cause.keyword, cause.without) == ("$.a", keyword, bounded)
    assert (fixed, cause.fix.max_tokens) == (dumps(a=bounded), None)


def test_a_run_that_only_had_too_low_a_limit_has_no_cause(play):
    schema = pg.JsonSchema(record(a={"type": "array"}))
    assert pg.diagnose(play(schema, dumps(a=[0, 0, 0, 0, 0]), limit=18)) == []


def test_a_pattern_that_makes_a_loop_is_blamed_and_no_bound(play):
    schema = pg.JsonSchema(record(a=STRING | {"pattern": "^[0-9]+$"}))
    cause, fixed = only_cause(play(schema, dumps(a="noon"), '{"a": "' + "0" * 200, limit=60))
    assert (cause.keyword, fixed) == ("pattern", dumps(a="noon"))


def test_causes_come_most_harmful_first_and_a_rule_of_many_items_once(play):
    schema = record(a={"enum": ["red"]}, b={"type": "array", "items": INTEGER})
    replies = [dumps(a=a, b=b) for a in ("Red", "red") for b in ([1.5, 2.5], [15, 2.5], [15, 25])]
    causes = pg.diagnose(play(pg.JsonSchema(schema), *replies, prompt="Red, 1.5 and 2.5."))
    assert [(c.path, c.got, c.without) for c in causes] == [
        ("$.b[0]", 15, 1.5),
        ("$.a", "red", "Red"),
    ]


def test_a_fix_changes_nothing_else_of_the_typed_source(play):
    source = '{ "maximum" : 99,\n\t"type":"integer" }'
    cause, _ = only_cause(play(pg.JsonSchema(source, "compact"), "412", "41"))
    assert cause.fix.constraint.source == source.replace("99", "1000")
    assert (cause.path, cause.fix.constraint.whitespace) == ("$", "compact")


def test_a_pydantic_class_is_diagnosed(play):
    class Order(pydantic.BaseModel):
        order_id: int | None

    cause, fixed = only_cause(play(Order, dumps(order_id="5120"), dumps(order_id=None)))
    assert (cause.got, cause.without, fixed) == (None, "5120", dumps(order_id="5120"))


def test_json_within_a_sequence_is_edited_in_its_place(play):
    schema = pg.JsonSchema(record(a=INTEGER))
    whole = pg.Sequence(pg.Text(until=": "), pg.AnyOf("none", schema), ".")
    cause, fixed = only_cause(play(whole, 'So: {"a": 1.5}.', 'So: {"a": 15}.'))
    assert (cause.path, cause.got, fixed) == ("$.a", 15, 'So: {"a": 1.5}.')
    assert [whole.source[a:b] for a, b in cause.spans] == ['"type": "integer"']


@pytest.mark.parametrize("tool_choice", ["auto", "required"])
def test_the_arguments_of_a_call_are_diagnosed(small, play, tool_choice):
    def call(n):
        return f'<tool_call>\n{{"name": "set", "arguments": {{"n": {n}}}}}\n</tool_call>'

    parameters = {"type": "object", "properties": {"n": INTEGER | {"maximum": 9}}}
    tools = [{"name": "other"}, {"name": "set", "parameters": parameters}]
    options = {
        "tools": tools,
        "tool_choice": tool_choice,
        "messages": [{"role": "user", "content": "Go"}],
    }
    cause, fixed = only_cause(play(None, call(12), call(1), prompt=None, **options))
    assert (cause.path, cause.keyword, cause.got, fixed) == ("$.n", "maximum", 1, call(12))


def test_a_forced_call_in_place_of_words_is_not_said_to_change_nothing(play):
    call = '<tool_call>\n{"name": "set", "arguments": {}}\n</tool_call>'
    options = {"tools": [{"name": "set"}], "messages": [{"role": "user", "content": "A joke"}]}
    session = play(None, "Knock knock.", call, prompt=None, tool_choice="required", **options)
    diagnosis = pg.diagnose(session)
    assert (diagnosis, [suspect.keyword for suspect in diagnosis.untested]) == ([], ["tool_choice"])
    assert "Knock" in diagnosis.summary


def test_the_answer_after_thinking_is_diagnosed(play):
    probe = play(pg.JsonSchema(INTEGER), "x", thinking=True, limit=0)
    reply = probe.prompt.reply
    before = reply.opening + "Hm." + reply.closing + reply.gap
    session = play(pg.JsonSchema(INTEGER), before + "1.5", before + "15", thinking=True)
    cause, fixed = only_cause(session)
    assert (cause.got, cause.step, fixed) == (15, len(before) + 1, "1.5")


@pytest.mark.parametrize(
    ("schema", "wanted", "got"),
    [
        ({"type": "array", "maxItems": 3}, [5, 4, 5, 4, 3], [5, 4, 5]),
        ({"type": "array", "maxItems": 2}, [3, 5, 3], [3, 5]),
        (INTEGER | {"maximum": 2**31}, 1234567890123456789, 1234567890),
        (INTEGER, "5 million", 5),
    ],
)
def test_repeats_long_numbers_and_multipliers_are_values(play, schema, wanted, got):
    cause, fixed = only_cause(play(pg.JsonSchema(record(a=schema)), dumps(a=wanted), dumps(a=got)))
    assert (cause.got, cause.without, fixed) == (got, wanted, dumps(a=wanted))


@pytest.mark.parametrize("value", ["Monitor 24”, black", "„tak”, i wyszedł"])
def test_a_curly_quote_in_a_finished_string_is_a_letter(play, value):
    assert pg.diagnose(play(pg.JsonSchema(record(a=STRING)), dumps(a=value))) == []


def test_a_bound_that_cuts_more_than_a_loop_gets_no_verdict(play):
    schema = pg.JsonSchema(record(a=STRINGS | {"maxItems": 1}))
    diagnosis = pg.diagnose(play(schema, '{"a": ["x", ' + '"y", ' * 60, dumps(a=["x"])))
    assert [suspect.keyword for suspect in diagnosis.untested] == ["maxItems"]


def test_a_shown_schema_does_not_count_as_the_input(play):
    schema = pg.JsonSchema(record(name=STRING, size={"enum": ["big"]}))
    session = play(schema, dumps(name="Ann"), dumps(name="Ann", size="big"), show_schema=True)
    assert only_cause(session)[0].keyword == "required"


def test_a_union_is_diagnosed_in_the_branch_that_the_run_took(play):
    schema = pg.JsonSchema({"anyOf": [record(a=STRING, b=STRING), record(a=STRING, c=STRING)]})
    cause, fixed = only_cause(play(schema, dumps(a="x"), dumps(a="x", c="y")))
    assert (cause.path, fixed) == ("$.c", dumps(a="x"))


def test_the_label_of_a_discriminated_union_is_a_cause(play):
    kinds = {name: record(kind={"const": name}) for name in ("cat", "dog")}
    schema = {"oneOf": [{"$ref": f"#/$defs/{name}"} for name in kinds], "$defs": kinds}
    cause, fixed = only_cause(play(pg.JsonSchema(schema), dumps(kind="owl"), dumps(kind="cat")))
    assert (cause.keyword, fixed) == ("const", dumps(kind="owl"))


def test_a_code_with_a_zero_in_front_is_made_a_string(play):
    replies = '{"a": 0831}', dumps(a="0831"), dumps(a=0)
    cause, fixed = only_cause(play(pg.JsonSchema(record(a=OPTIONAL)), *replies))
    assert (cause.keyword, cause.fix.label, fixed) == ("type", "Make it a string", dumps(a="0831"))


@pytest.mark.parametrize(
    ("schema", "wanted", "got", "keyword", "whole"),
    [
        (STRING, '"He said "$5" ok"', "He said ", "quote", 'He said "$5" ok'),
        (STRING, '"one\ntwo"', "one", "newline", "one\ntwo"),
        (INTEGER, "1,200", 1, "number", 1200),
        (INTEGER, "0831", 0, "number", None),
    ],
)
def test_json_s_own_syntax_may_cut_a_value(play, schema, wanted, got, keyword, whole):
    replies = f'{{"a": {wanted}, "b": 2}}', dumps(a=got, b=2), dumps(a=whole, b=2)
    session = play(pg.JsonSchema(record(a=schema, b=INTEGER)), *replies, prompt="one two")
    cause, fixed = only_cause(session)
    assert (cause.path, cause.keyword, cause.got) == ("$.a", keyword, got)
    assert fixed == (whole and dumps(a=whole, b=2))


def test_a_repeated_key_and_an_unfinished_run_do_no_harm(play):
    schema = pg.JsonSchema({"type": "object"})
    replies = '{"a": "x", "b": 1, "a": "say "hi"}', '{"a": "x", "b": 1, "a": "say "}'
    assert pg.diagnose(play(schema, *replies)) == []
    assert pg.diagnose(play(schema, *replies, limit=1)).summary.endswith("no value so far.")


@pytest.mark.parametrize("wanted", ["I loved it, wonderful!", "very positive"])
def test_prose_in_place_of_a_label_is_no_cause(play, wanted):
    schema = pg.JsonSchema(record(a={"enum": ["positive", "negative"]}))
    assert pg.diagnose(play(schema, dumps(a=wanted), dumps(a="positive"))) == []


def test_two_long_values_are_shown_where_they_differ(play):
    start = "The quick brown fox jumps over the lazy dog, and then it "
    schema = pg.JsonSchema(STRING | {"maxLength": len(start) + 3})
    cause, _ = only_cause(play(schema, json.dumps(start + "rests"), json.dumps(start + "res")))
    assert cause.text.endswith('then it rests"`; with it, `…nd then it res"`.')


def test_a_value_that_a_lookup_supplied_has_no_cause(play):
    """The quote is masked before the lookup is asked, and with no type the cell is a text."""
    callbacks = {"$.price": Lookup("$.price", "item;price\ntea;2,5\nsofa;1.300")}
    schema = pg.JsonSchema(record(item={"type": "string"}, price={"type": "number"}))
    wanted, got = '{"item":"sofa","price":"1.300"}', '{"item":"sofa","price": 1300}'
    session = play(schema, wanted, got, callbacks=callbacks)
    assert session.text == got
    assert pg.diagnose(session).summary == "The constraint changed no value."
