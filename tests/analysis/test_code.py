import ast
import json
import re

import pytest
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseInputParam
from outlines_core.json_schema import build_regex_from_schema
from pydantic import TypeAdapter

import playground as pg
from playground.analysis.code import TARGETS, code_for
from playground.constraints.portable import as_regex, with_start
from playground.core.trace import CallbackSource
from playground.decoding.callbacks.declared import declared_callbacks
from tests.oracles import CASES, lark_oracle, schema_oracle

CONSTRAINTS = [
    pg.Regex(r"(?i)C|C\+\+"),
    pg.Choice(["'''", '"""\n', "$name"]),
    pg.JsonSchema(
        {
            "type": "object",
            "properties": {"a": {"enum": [None, True]}},
            "additionalProperties": False,
        },
        "compact",
    ),
    pg.Grammar('top: "a" start\nstart: "start" | "b"\n', "top"),
]


@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=lambda c: type(c).__name__)
def test_the_code_for_this_library_repeats_the_run(tiny, constraint, capsys):
    session = pg.Session(tiny, constraint, prompt="a\n'b'", temperature=0.9, top_k=5, seed=7)
    text = session.run()
    exec(code_for(session.trace, "playground").text, {})
    assert capsys.readouterr().out == text + "\n"
    for target in TARGETS:
        ast.parse(code_for(session.trace, target).text)


@pytest.mark.parametrize("constraint", CONSTRAINTS[:3], ids=lambda c: type(c).__name__)
def test_the_code_for_outlines_runs_and_writes_the_same(gpt2, constraint, capsys, monkeypatch):
    pytest.importorskip("outlines", reason="outlines needs Python 3.13 or older.")
    monkeypatch.setattr(
        "transformers.AutoModelForCausalLM.from_pretrained", lambda *a, **k: gpt2.network
    )
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")  # Its kernels would wait for a C++ compiler.
    session = pg.Session(gpt2, constraint, prompt="The language is")
    text = session.run()
    exec(code_for(session.trace, "outlines").text, {})
    assert capsys.readouterr().out == text + "\n"


@pytest.mark.parametrize("case", [c for c in CASES if c["kind"] == "regex"], ids=lambda c: c["id"])
def test_an_exported_regex_means_the_same(case):
    constraint = pg.Regex(case["source"])
    source = as_regex(constraint)
    for text in case["accept"] + case["reject"]:
        assert bool(re.fullmatch(source, text)) == (text in case["accept"])


def test_another_start_rule_becomes_start():
    oracle = lark_oracle(with_start(CONSTRAINTS[3]))
    assert [oracle(text) for text in ("astart", "ab", "b")] == [True, True, False]


def closed(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False}


def warnings_of(model, schema, target):
    return code_for(pg.Session(model, pg.JsonSchema(schema), prompt="go"), target).warnings


def test_a_warning_comes_from_lint_with_an_example_that_the_engine_really_takes(tiny):
    schema = closed(age={"type": "integer", "maximum": 5})
    (warning,) = (w for w in warnings_of(tiny, schema, "outlines") if "maximum" in w)
    example = ast.literal_eval(warning.partition("For example: ")[2])
    assert re.fullmatch(build_regex_from_schema(json.dumps(schema)), example)
    assert not schema_oracle(schema)(example)


@pytest.mark.parametrize(
    ("target", "member", "word"),
    [
        ("openai", {"type": "string", "pattern": "^(?!a).$"}, "lookaround"),
        ("openai", {"$ref": "#/$defs/a", "description": "It"}, "beside `description`"),
        ("outlines", {"type": "string", "pattern": "[0-9]"}, "pattern"),
    ],
)
def test_lookaround_a_described_reference_and_an_unanchored_pattern_are_warned_of(
    tiny, target, member, word
):
    schema = closed(a=member) | {"$defs": {"a": {"type": "string"}}}
    assert any(word in warning for warning in warnings_of(tiny, schema, target))


def test_a_schema_within_the_target_has_no_warning(tiny, monkeypatch):
    monkeypatch.setattr("playground.analysis.code.caveats.find_spec", lambda name: True)
    for target in ("playground", "outlines", "openai"):
        assert warnings_of(tiny, closed(a={"type": "boolean"}), target) == ()


def test_the_code_for_outlines_says_so_where_outlines_is_missing(tiny, monkeypatch):
    monkeypatch.setattr("playground.analysis.code.caveats.find_spec", lambda name: None)
    (warning,) = warnings_of(tiny, closed(a={"type": "boolean"}), "outlines")
    assert "Python 3.13 or older" in warning


def test_a_warning_cannot_break_out_of_its_comment(tiny):
    schema = closed(**{"a\nraise SystemExit": {"type": "null"}}) | {"required": []}
    code = code_for(pg.Session(tiny, pg.JsonSchema(schema), prompt="go").trace, "openai")
    assert any("\nraise" in warning for warning in code.warnings)
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(code.text)))


def test_callbacks_that_are_data_are_carried_and_all_others_are_named(tiny, capsys):
    sources = [
        CallbackSource("$.a", "constant", '"it\'s"'),
        CallbackSource("$.b", "template", "{a}!"),
    ]
    schema = pg.JsonSchema(closed(a={"type": "string"}, b={"type": "string"}), "compact")
    session = pg.Session(tiny, schema, prompt="go", callbacks=declared_callbacks(sources))
    assert json.loads(session.run()) == {"a": "it's", "b": "it's!"}
    code = code_for(session, "playground")
    exec(code.text, {})
    assert (capsys.readouterr().out, code.warnings) == (session.text + "\n", ())
    assert sum("callback" in warning for warning in code_for(session, "openai").warnings) == 2

    def price(state):
        return "9"

    with_function = pg.Session(tiny, schema, prompt="go", callbacks={"$.a": price})
    (warning,) = code_for(with_function, "playground").warnings
    assert "price at $.a" in warning


EARLIER_CALL = [
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": {"city": "Oslo"}}]},
    {"role": "tool", "content": {"degrees": 3}},
]
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": closed()}}


def sent(code, name):
    (assignment,) = (n for n in ast.parse(code.text).body if ast.unparse(n).startswith(f"{name} ="))
    return ast.literal_eval(assignment.value)


def test_earlier_calls_go_to_each_api_in_its_own_form(small):
    session = pg.Session(small, pg.Choice(["cold"]), messages=EARLIER_CALL)
    items = sent(code_for(session, "openai"), "prompt")
    assert TypeAdapter(ResponseInputParam).validate_python(items) == items
    _, call, result = items
    assert (call["type"], json.loads(call["arguments"])) == ("function_call", {"city": "Oslo"})
    assert (result["type"], result["call_id"]) == ("function_call_output", call["call_id"])

    _, asked, answered = sent(code_for(session, "vllm"), "messages")
    ChatCompletionMessage.model_validate(asked)
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]


def test_code_with_tools_names_the_flags_that_the_server_needs(small):
    session = pg.Session(small, prompt="Go", tools=[WEATHER])
    assert "--enable-auto-tool-choice" in code_for(session, "vllm").text
    assert "--tool-call-parser" in code_for(session, "vllm").text
    assert "--jinja" in code_for(session, "llama.cpp").text
