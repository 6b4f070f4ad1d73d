"""The chat and Responses routes, through the official client."""

import json
from typing import Literal

import openai
import pydantic
import pytest

import playground as pg

ASK = [{"role": "user", "content": "What is the weather in Paris?"}]


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=20)
    age: int


class Weather(pydantic.BaseModel):
    city: Literal["Paris", "Zürich"]


WEATHER = openai.pydantic_function_tool(Weather, name="weather")
CLOCK = {"type": "function", "function": {"name": "clock", "parameters": {"enum": [{}]}}}


@pytest.fixture
def chat(client, small):
    def chat(**fields):
        defaults = {"model": small.name, "messages": ASK, "seed": 0, "max_tokens": 400}
        return client.chat.completions.create(**defaults | fields)

    return chat


def test_parse_gives_a_pydantic_model(client, smol):
    question = "Maria López is 34 years old. Give her name and age as JSON."
    answer = client.chat.completions.parse(
        model=client.models.list().data[0].id,
        messages=[{"role": "user", "content": question}],
        response_format=Person,
        temperature=0,
    )
    assert answer.choices[0].message.parsed == Person(name="Maria López", age=34)
    assert (answer.model, answer.choices[0].finish_reason) == (smol.name, "stop")


def test_a_tool_call_is_streamed_in_pieces(client, chat, small):
    fields = {"tools": [WEATHER], "tool_choice": "required", "parallel_tool_calls": False}
    with client.chat.completions.stream(model=small.name, messages=ASK, seed=0, **fields) as stream:
        pieces = [e for e in stream if e.type == "tool_calls.function.arguments.delta"]
        (choice,) = stream.get_final_completion().choices
    (call,) = choice.message.tool_calls
    assert len(pieces) > 5
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert isinstance(call.function.parsed_arguments, Weather)
    whole = chat(**fields).choices[0].message
    assert (whole.content, whole.tool_calls[0].function.arguments) == (
        None,
        call.function.arguments,
    )


def test_a_tools_result_comes_back_in_the_answer(client, smol):
    fields = {"model": smol.name, "tools": [WEATHER], "temperature": 0}
    named = {"type": "function", "function": {"name": "weather"}}
    first = client.chat.completions.parse(messages=ASK, tool_choice=named, **fields).choices[0]
    (call,) = first.message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Paris"}
    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees in Paris."}
    second = client.chat.completions.create(
        messages=[*ASK, first.message, result],
        tool_choice="none",
        extra_body={"guided_regex": r"It is \d\d degrees"},
        **fields,
    ).choices[0]
    assert (second.message.content, second.message.tool_calls) == ("It is 23 degrees", None)


def test_parallel_calls_stream_by_index(chat, small, request):
    def go_on(module, inputs, logits):
        logits[..., [i for i, t in enumerate(small.vocabulary.tokens) if not t.strip()]] -= 50

    request.addfinalizer(small.network.lm_head.register_forward_hook(go_on).remove)
    fields = {"tools": [WEATHER, CLOCK], "tool_choice": "required", "n": 2, "max_tokens": 160}
    streamed = {}
    for chunk in chat(stream=True, **fields):
        for call in chunk.choices[0].delta.tool_calls or ():
            entry = streamed.setdefault(
                (chunk.choices[0].index, call.index), [call.function.name, ""]
            )
            entry[1] += call.function.arguments
    whole = {
        (choice.index, index): [call.function.name, call.function.arguments]
        for choice in chat(**fields).choices
        for index, call in enumerate(choice.message.tool_calls)
    }
    assert streamed == whole
    assert {(0, 1), (1, 1)} <= whole.keys()


def test_a_call_that_is_cut_off_does_not_pass_for_a_whole_one(chat):
    answer = chat(tools=[WEATHER], tool_choice="required", max_tokens=45)
    assert answer.choices[0].finish_reason == "length"


def test_documents_decide_the_answer(client, smol):
    def code(number):
        documents = [{"title": "Door", "text": f"The door code is {number}."}]
        answer = client.chat.completions.create(
            model=smol.name,
            messages=[{"role": "user", "content": "What is the door code?"}],
            temperature=0,
            extra_body={"documents": documents, "guided_regex": r"The door code is \d{4}"},
        )
        assert any("document" in note for note in answer.playground["notes"])
        return answer.choices[0].message.content[-4:]

    assert [code(4821), code(7305)] == ["4821", "7305"]


def test_a_stream_holds_what_the_whole_answer_does(chat):
    fields = {"n": 2, "logprobs": True, "top_logprobs": 3, "extra_body": {"regex": "[aé€]{5}"}}
    whole = chat(**fields)
    *chunks, last = chat(stream=True, stream_options={"include_usage": True}, **fields)
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    assert len(chunks[-1].playground["runs"]) == 2
    for choice in whole.choices:
        its = [c.choices[0] for c in chunks if c.choices[0].index == choice.index]
        assert [c.delta.role for c in its] == ["assistant"] + [None] * (len(its) - 1)
        assert [c.finish_reason for c in its] == [None] * (len(its) - 1) + ["stop"]
        assert "".join(c.delta.content or "" for c in its) == choice.message.content
        tokens = [token for c in its for token in c.logprobs.content]
        assert [t.bytes for t in tokens] == [t.bytes for t in choice.logprobs.content]
        assert b"".join(bytes(t.bytes) for t in tokens).decode() == choice.message.content
        assert {len(token.top_logprobs) for token in tokens} == {3}


def test_what_real_clients_add_changes_nothing(chat):
    plain = chat(max_tokens=8).choices[0].message.content
    parts = [{"role": "user", "content": [{"type": "text", "text": ASK[0]["content"]}]}]
    answer = chat(
        messages=parts,
        max_tokens=None,
        max_completion_tokens=8,
        frequency_penalty=0,
        presence_penalty=0.0,
        logit_bias={},
        stop=None,
        tools=[],
        user="u",
        store=True,
        metadata={"a": "b"},
        modalities=["text"],
        response_format={"type": "text"},
        extra_body={"top_k": -1, "repetition_penalty": 1.0, "min_p": 0, "best_of": 1, "x": None},
    )
    assert answer.choices[0].message.content == plain


def test_json_object_opens_an_object(chat):
    answer = chat(response_format={"type": "json_object"}, max_tokens=3)
    assert answer.choices[0].message.content.startswith("{")


def test_a_hosted_models_name_gets_the_default_model_and_a_note(chat, smol, small, client):
    answer = chat(model="gpt-4o", max_tokens=1)
    assert answer.model == smol.name
    assert "gpt-4o" in answer.playground["notes"][0]
    assert chat(model=small.name.rpartition("/")[2], max_tokens=1).model == small.name
    assert client.models.retrieve(smol.name).id == smol.name


def test_responses_parse_gives_a_pydantic_model(client, small):
    fields = {"model": small.name, "input": "Where?", "instructions": "Be brief."}
    response = client.responses.parse(text_format=Weather, **fields)
    assert isinstance(response.output_parsed, Weather)
    cut = client.responses.create(
        max_output_tokens=2, text={"format": {"type": "json_object"}}, **fields
    )
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


@pytest.mark.parametrize("target", ["vllm", "openai"])
@pytest.mark.parametrize(
    ("constraint", "prompt"),
    [
        (pg.Regex(r"\d{2}"), {"prompt": "Pick a number:"}),
        (pg.Choice([" yes", " no"]), {"messages": ASK}),
        (pg.Grammar('answer: "n" DIGIT\n%import common.DIGIT', start="answer"), {"prompt": "n"}),
        (pg.JsonSchema({"type": "boolean"}), {"messages": ASK}),
    ],
)
def test_the_exported_snippets_run_here(
    target, constraint, prompt, client, small, monkeypatch, capsys
):
    session = pg.Session(small, constraint, temperature=0.8, seed=5, **prompt)
    session.run()
    monkeypatch.setattr(openai, "OpenAI", lambda **address: client)
    exec(pg.code_for(session.trace, target).text, {})
    printed = capsys.readouterr().out.removesuffix("\n")
    assert constraint.validation_error(printed) is None
    if target == "vllm":  # The snippet for OpenAI carries no seed, so it may give another text.
        assert printed == session.text
