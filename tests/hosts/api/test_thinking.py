"""Reasoning, prefills and structural tags, through the official client."""

import json

import openai
import pytest

import playground as pg
from tests.real_templates import model_with
from tests.servers import Stocked, serving

ASK = [{"role": "user", "content": "Yes or no?"}]
TEMPLATE = (
    "{{ reasoning_effort }}{% for m in messages %}<{{ m.role }}>{% if m.reasoning_content %}<think>"
    "{{ m.reasoning_content }}</think>\n{% endif %}{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<assistant><think>"
    "{% if enable_thinking is false %}</think>\n{% endif %}{% endif %}"
)
CHOICE = {"structured_outputs": {"choice": ["yes", "no"]}}


@pytest.fixture(scope="module")
def model():
    return model_with(TEMPLATE)


@pytest.fixture(scope="module")
def client(model):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with serving(Stocked(model)) as address:
        yield openai.OpenAI(base_url=f"{address}/v1", api_key="-", http_client=direct)


@pytest.fixture
def chat(client):
    def chat(extra, **fields):
        defaults = {"model": "tiny", "messages": ASK, "seed": 3, "max_tokens": 60}
        return client.chat.completions.create(**defaults | fields, extra_body=extra)

    return chat


def test_the_reasoning_is_returned_and_streamed_apart_from_the_answer(chat, model):
    kwargs = {"reasoning_effort": "low"}
    alone = pg.Session(
        model,
        pg.Choice(["yes", "no"]),
        messages=ASK,
        thinking=9,
        template_kwargs=kwargs,
        temperature=1.0,
        seed=3,
    )
    alone.run()
    extra = CHOICE | {"thinking_token_budget": 9}
    answer = chat(extra, **kwargs)
    message = answer.choices[0].message
    assert (message.reasoning, message.content) == (alone.reasoning, alone.answer)
    assert message.reasoning_content == message.reasoning != ""
    usage = answer.usage
    assert usage.completion_tokens_details.reasoning_tokens == (
        usage.completion_tokens - len(alone.answer) - 1
    )
    deltas = [chunk.choices[0].delta for chunk in chat(extra, stream=True, **kwargs)]
    assert "".join(getattr(delta, "reasoning", "") for delta in deltas) == alone.reasoning
    assert "".join(delta.content or "" for delta in deltas) == alone.answer
    hidden = chat(extra | {"include_reasoning": False}, **kwargs).choices[0].message
    assert (getattr(hidden, "reasoning", None), hidden.content) == (None, alone.answer)


@pytest.mark.parametrize(
    ("extra", "is_noted"),
    [
        ({}, True),
        ({"reasoning_effort": "none"}, False),
        ({"reasoning_effort": "high", "chat_template_kwargs": {"enable_thinking": False}}, False),
    ],
)
def test_with_thinking_off_or_unset_the_answer_begins_at_once(chat, extra, is_noted):
    answer = chat(CHOICE | extra)
    assert answer.usage.completion_tokens == len(answer.choices[0].message.content) + 1
    assert any("thinking block" in note for note in answer.playground["notes"]) == is_noted


def test_a_prefill_is_continued_and_is_not_sent_back(chat, model):
    messages = [*ASK, {"role": "assistant", "content": "I say "}]
    extra = CHOICE | {"continue_final_message": True, "add_generation_prompt": False}
    answer = chat(extra, messages=messages)
    assert answer.choices[0].message.content in ("yes", "no")
    prompt = model.tokenizer.encode("<user>Yes or no?<|end|><assistant>I say ")
    assert answer.usage.prompt_tokens == len(prompt)


def test_the_responses_route_gives_the_reasoning_as_an_item_of_its_own(client):
    extra = CHOICE | {"thinking_token_budget": 5, "seed": 3}
    answer = client.responses.create(
        model="tiny", input="Yes or no?", reasoning={"effort": "low"}, extra_body=extra
    )
    assert [item.type for item in answer.output] == ["reasoning", "message"]
    assert answer.output_text in ("yes", "no")
    assert answer.usage.output_tokens_details.reasoning_tokens > 5


def test_a_structural_tag_is_taken_in_both_of_vllm_s_places(chat):
    content = {"type": "json_schema", "json_schema": {"enum": [7]}}
    tag = {"type": "structural_tag", "format": {"type": "tag", "begin": "<n>", "end": "</n>"}}
    tag["format"]["content"] = content
    for extra in (
        {"response_format": tag},
        {"structured_outputs": {"structural_tag": json.dumps(tag)}},
    ):
        assert chat(extra).choices[0].message.content == "<n>7</n>"


@pytest.mark.parametrize(
    ("extra", "param"),
    [
        ({"chat_template_kwargs": {"efort": 1}}, "chat_template_kwargs"),
        ({"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}, "chat_template_kwargs"),
        ({"thinking_token_budget": -1}, "thinking_token_budget"),
        ({"thinking_token_budget": 1, "reasoning_effort": "none"}, "thinking_token_budget"),
        ({"reasoning_effort": "some"}, "reasoning_effort"),
        ({"continue_final_message": True}, "messages"),
        ({"continue_final_message": True, "add_generation_prompt": True}, "add_generation_prompt"),
        ({"response_format": {"type": "structural_tag", "format": {}}}, "response_format"),
    ],
)
def test_a_bad_field_is_refused_by_name(chat, extra, param):
    with pytest.raises(openai.BadRequestError) as refused:
        chat(extra)
    assert refused.value.param == param
