"""Thinking, in the format of each real chat template, and in the plain form."""

import itertools
import json

import pytest

import playground as pg
from playground.core.reply import ReplyFormat
from playground.core.trace import steps_before_answer
from playground.models.chat.options import template_variables
from tests.real_templates import NAMES, model_with, needs_templates, real_model, source_of

ASKED = [{"role": "user", "content": "How old is she?"}]
AGE = {
    "type": "object",
    "properties": {"age": {"enum": [30, 34]}},
    "required": ["age"],
    "additionalProperties": False,
}
SCHEMA = pg.JsonSchema(AGE, "compact")
# What each family's own documentation gives as the marks around its reasoning.
FAMILIES = {
    "Qwen-Qwen3-0.6B": ("<think>", "</think>"),
    "Qwen3.5-4B": ("<think>", "</think>"),
    "GLM-4.7-Flash": ("<think>", "</think>"),
    "MiniMax-M2": ("<think>", "</think>"),
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": ("<think>", "</think>"),
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B": ("<think>", "</think>"),
    "deepseek-ai-DeepSeek-V3.1": ("<think>", "</think>"),
    "HuggingFaceTB-SmolLM3-3B": ("<think>", "</think>"),
    "google-gemma-4-31B-it": ("<|channel>thought", "<channel|>"),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("[THINK]", "[/THINK]"),
    "tencent-Hy3": ("<think:opensource>", "</think:opensource>"),
    "openai-gpt-oss-120b": ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
}
OPENS_ITSELF = (
    "{% for m in messages %}<{{ m.role }}>{% if m.reasoning_content %}<think>\n"
    "{{ m.reasoning_content }}\n</think>\n{% endif %}{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{{ tone }}{% if enable_thinking is false %}"
    "<think></think>{% else %}<think>{% endif %}{% endif %}"
)


@pytest.fixture(scope="module")
def thinker():
    return model_with(OPENS_ITSELF)


def reply_of(session):
    """All that stands after the question, whether the prompt or the model wrote it."""
    return (session.prompt.text + session.text).rpartition(ASKED[0]["content"])[2]


@needs_templates
@pytest.mark.parametrize("special", [True, False], ids=["special tokens", "plain tags"])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_answer_is_never_inside_the_thinking(name, special):
    model, (opening, closing) = real_model(name, special), FAMILIES[name]
    for thinking in (None, False, 12):
        session = pg.Session(model, SCHEMA, messages=ASKED, thinking=thinking, temperature=1.0)
        session.run(150)
        assert session.valid
        assert json.loads(session.answer) in ({"age": 30}, {"age": 34})
        before = reply_of(session).removesuffix(session.answer)
        assert before.rfind(opening) <= before.rfind(closing)
        if thinking:
            assert 0 <= before.find(opening) < before.find(session.reasoning) < before.find(closing)
            assert 0 < len(session.reasoning.encode()) <= 12 + 3  # A character is finished first.
            assert any(step.at_budget for step in session.steps)
        else:
            assert (session.text, session.reasoning) == (session.answer, "")
    assert "<|channel|>final<|message|>" in before or "gpt-oss" not in name


@needs_templates
def test_a_reply_as_any_template_writes_it_gets_through_and_is_read_back():
    reply = {"role": "assistant", "content": '{"age":34}', "reasoning_content": "She said so."}
    reply["thinking"] = reply["reasoning_content"]
    checked = []
    for name in NAMES:
        model = real_model(name)
        if not model.thinks:
            continue
        session = pg.Session(model, SCHEMA, messages=ASKED, thinking=True)
        whole = model.tokenizer.apply_chat_template(
            [*ASKED, reply], tokenize=False, enable_thinking=True, thinking=True
        )
        if "She said so." in whole and whole.startswith(session.prompt.text):
            written = whole.removeprefix(session.prompt.text).partition(model.tokenizer.eos_token)
            session.force(written[0].rstrip())
            session.force(model.tokenizer.eos_token_id)
            assert (session.reasoning, session.answer) == ("She said so.", '{"age":34}'), name
            assert session.valid
            checked.append(name)
    assert len(checked) >= 25


@needs_templates
def test_left_unset_a_prompt_is_the_template_s_own_or_has_a_note_on_what_was_added():
    changed = []
    for name in NAMES:
        model = real_model(name)
        try:
            own = model.tokenizer.apply_chat_template(
                ASKED, tokenize=False, add_generation_prompt=True
            )
        except Exception:  # Some are templates for speech, which take no conversation.
            continue
        prompt = pg.Session(model, messages=ASKED).prompt
        assert prompt.text.startswith(own)
        assert (prompt.text != own) == bool(prompt.notes), name
        assert prompt.reply == ReplyFormat()
        changed += [name] * bool(prompt.notes)
    assert {"Qwen3.5-4B", "openai-gpt-oss-120b"} <= set(changed)
    assert not {"Qwen-Qwen3-0.6B", "meta-llama-Llama-3.1-8B-Instruct"} & set(changed)


def test_the_default_model_reasons_in_the_plain_form_and_then_answers(smol):
    session = pg.Session(smol, pg.Regex("[0-9]{1,2}"), messages=ASKED, thinking=8)
    session.run()
    assert session.text.startswith("Reasoning:")
    assert session.text.endswith(f"{session.reasoning}\nAnswer: {session.answer}")
    assert session.valid
    assert session.answer.isdigit()
    assert "no thinking format" in session.prompt.notes[0]
    first = session.steps[steps_before_answer(session.steps, session.prompt.reply)]
    assert first.chosen.token_bytes.decode() == session.answer[0]
    closing = next(step for step in session.steps if step.at_budget)
    assert "budget" in session.explain(" the", closing.index).reason


def test_a_run_with_thinking_is_saved_branched_and_explained_like_any_other(thinker, tmp_path):
    session = pg.Session(thinker, SCHEMA, messages=ASKED, thinking=5, template_kwargs={"tone": "!"})
    session.run(50)
    assert session.prompt.text.endswith("<assistant>!<think>")
    assert session.message["reasoning"] == session.reasoning != ""
    assert session.message["content"] == session.answer
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    assert trace == session.trace
    assert (trace.reasoning, trace.answer) == (session.reasoning, session.answer)
    again = pg.Session.from_trace(thinker, trace).branch(3)
    assert again.run(50) == session.text
    digit = len(session.steps) - 3
    assert session.explain("9", digit).spans == pg.check(SCHEMA, '{"age":39').spans != ()
    assert list(pg.compare(session, ["llguidance", "csd"]).disagreements()) == []
    assert pg.automaton(session, digit).kind == "json_schema"


@pytest.mark.parametrize("age", [30, 34])
def test_a_callback_supplies_its_value_in_the_answer_and_ignores_the_reasoning(thinker, age):
    asked = []
    callbacks = {"$.age": lambda state: asked.append(state.path) or age}
    session = pg.Session(thinker, SCHEMA, messages=ASKED, thinking=True, callbacks=callbacks)
    session.force('{"age":1} "[</think>')
    session.run()
    assert (session.reasoning, session.answer) == ('{"age":1} "[', f'{{"age":{age}}}')
    again = pg.Session.from_trace(thinker, session.trace, callbacks=callbacks)
    assert again.branch(len(session.steps) - 4).run() == session.text
    assert asked == ["$.age"]


def test_with_no_constraint_the_answer_is_free_and_the_budget_still_holds(thinker):
    session = pg.Session(thinker, messages=ASKED, thinking=0)
    session.force("</think>\nAnything.")
    assert (session.reasoning, session.answer, session.valid) == ("", "Anything.", None)


def test_the_template_s_own_switch_is_the_same_as_thinking(thinker):
    for is_on in (True, False):
        by_kwargs = pg.Session(thinker, messages=ASKED, template_kwargs={"enable_thinking": is_on})
        by_name = pg.Session(thinker, messages=ASKED, thinking=is_on)
        assert by_kwargs.prompt.text == by_name.prompt.text
        assert by_kwargs.prompt.reply == by_name.prompt.reply
        assert bool(by_name.prompt.reply.closing) == is_on


@pytest.mark.parametrize(("prefill", "closing"), [("She is ", ""), ("<think>Well,", "</think>")])
def test_a_prefill_is_continued_in_the_answer_or_in_the_reasoning(thinker, prefill, closing):
    messages = [*ASKED, {"role": "assistant", "content": prefill}]
    kwargs = {"continue_final_message": True}
    prompt = pg.Session(thinker, messages=messages, template_kwargs=kwargs).prompt
    assert prompt.text.endswith(f"<assistant>{prefill}")
    assert prompt.reply.closing == closing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thinking": -1}, "a budget of 0 or more tokens, not -1"),
        ({"thinking": "yes"}, "thinking must be True, False or a budget"),
        ({"template_kwargs": {"tones": 1}}, "no argument 'tones'.\nHint: Did you mean tone"),
        ({"template_kwargs": {"endif": 1}}, "no argument 'endif'"),
        ({"template_kwargs": {"m": 1}}, "no argument 'm'"),
        ({"template_kwargs": {"eos_token": "x"}}, "cannot set 'eos_token'"),
        ({"template_kwargs": {"chat_template": "{{ 1 }}"}}, "cannot set 'chat_template'"),
        ({"template_kwargs": {"tone": object()}}, "only JSON values"),
        ({"template_kwargs": {"enable_thinking": False}, "thinking": 5}, "contradicts"),
        ({"template_kwargs": {"continue_final_message": True}}, "must be the assistant's"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(thinker, options, message):
    with pytest.raises(pg.InputError, match=message):
        pg.Session(thinker, SCHEMA, messages=ASKED, **options)


def test_what_is_streamed_only_grows_and_ends_as_the_whole_is_read():
    reply = ReplyFormat("<a>", "</a>", "\n", "<b>", "</b>")
    text = "<a> so </ a </a>\n<b>x </ y</b>"
    seen = [reply.split(text[:end], final=False) for end in range(len(text) + 1)]
    for before, after in itertools.pairwise(seen):
        assert after.reasoning.startswith(before.reasoning)
        assert after.answer.startswith(before.answer)
    assert seen[-1] == reply.split(text) == ("so </ a", "x </ y", text.index("x"))


def test_findings_and_their_fixes_read_the_answer_behind_the_reasoning(smol):
    age = {"type": "integer", "maximum": 30}
    schema = pg.JsonSchema(AGE | {"properties": {"age": age}}, "spaced")
    asked = [{"role": "user", "content": "Maria is 34 years old. Give her age as JSON."}]
    session = pg.Session(smol, schema, messages=asked, thinking=True)
    session.force("Reasoning: First, the text says that Maria is 34.\nAnswer: ")
    session.run()
    [finding] = [each for each in pg.findings(session) if each.fix and each.fix.constraint]
    assert finding.step >= steps_before_answer(session.steps, session.prompt.reply)
    assert "It wanted `34`" in finding.text
    assert pg.apply_fix(session, finding.fix, 1).prompt == session.prompt


def test_exported_code_thinks_as_the_run_did(thinker, monkeypatch, capsys):
    constraint = pg.Sequence("n=", pg.AnyOf(pg.Regex("[0-9]"), pg.Text(until="!", max_tokens=2)))
    options = {"thinking": 3, "template_kwargs": {"tone": "?"}}
    session = pg.Session(thinker, constraint, messages=ASKED, **options)
    session.run()
    monkeypatch.setattr(pg, "load_model", lambda name: thinker)
    exec(pg.code_for(session, "playground").text, {})
    assert capsys.readouterr().out == session.text + "\n"
    under_schema = pg.code_for(session.under(SCHEMA), "vllm")
    assert "{'tone': '?', 'enable_thinking': True}" in under_schema.text
    assert "--reasoning-parser" in under_schema.warnings[-1]


@needs_templates
@pytest.mark.parametrize("name", ["Qwen-Qwen3-0.6B", "Qwen3.5-4B", "GLM-4.7-Flash"])
def test_a_prefill_has_one_thinking_block_or_a_note_that_it_is_too_late_for_one(name):
    def prompt_after(prefill):
        messages = [*ASKED, {"role": "assistant", "content": prefill}]
        options = {"thinking": 12, "template_kwargs": {"continue_final_message": True}}
        return pg.Session(real_model(name), messages=messages, **options).prompt

    inside = prompt_after("<think>\nLet me")
    assert (inside.text.count("think>"), inside.reply.budget) == (1, 12)
    assert "does not think" in prompt_after("The").notes[-1]


@needs_templates
def test_gpt_oss_cannot_begin_a_call_in_its_final_channel():
    model = real_model("openai-gpt-oss-120b")
    tools = [{"name": "f", "description": "Does it.", "parameters": AGE}]
    whole = pg.Session(model, messages=ASKED, tools=tools).whole_constraint
    call = ' to=functions.f<|channel|>commentary json<|message|>{"age":30}'
    final = "<|channel|>final<|message|>"
    assert "required" not in pg.check(whole, "Z").reason
    assert [pg.check(whole, t).ok for t in (call, final + "Hi", final + call)] == [
        True,
        True,
        False,
    ]


def test_the_next_turn_holds_a_prefill_and_its_completion_as_one_message(thinker):
    messages = [*ASKED, {"role": "assistant", "content": "I will"}]
    options = {"tools": [{"name": "f"}], "template_kwargs": {"continue_final_message": True}}
    session = pg.Session(thinker, messages=messages, **options)
    session.force(' look.<tool_call>{"name":"f","arguments":{}}</tool_call>')
    following = session.with_results(["34"]).prompt.messages
    assert [m["role"] for m in following] == ["user", "assistant", "tool"]
    assert following[1]["content"] == "I will look."


@needs_templates
def test_the_arguments_of_real_templates_are_found():
    assert "reasoning_effort" in real_model("openai-gpt-oss-120b").template_variables
    assert "thinking_budget" in real_model("ByteDance-Seed-OSS").template_variables
    assert [name for name in NAMES if "messages" not in template_variables(source_of(name))] == []


@needs_templates
@pytest.mark.parametrize("name", ["google-gemma-4-31B-it", "openai-gpt-oss-120b"])
def test_a_prefill_goes_on_in_a_thinking_channel_too(name):
    opening, _ = FAMILIES[name]
    for prefill in ({"content": f"{opening}\nhm"}, {"content": "", "reasoning": "hm"}):
        messages = [*ASKED, {"role": "assistant", **prefill}]
        kwargs = {"continue_final_message": True}
        prompt = pg.Session(real_model(name), messages=messages, template_kwargs=kwargs).prompt
        assert prompt.text.replace("\n", "").endswith(f"{opening}hm")
        assert (prompt.reply.opening, bool(prompt.reply.closing)) == ("", True)


@needs_templates
def test_llama_s_call_is_checked_after_white_space_and_its_result_is_left_alone():
    model = real_model("meta-llama-Llama-3.1-8B-Instruct")
    tools = [{"name": "f", "parameters": AGE}]
    for space in ("", " ", "\n"):
        session = pg.Session(model, messages=ASKED, tools=tools)
        call = space + '{"type": "function", "name": "f", "parameters": {"age": %d}}'
        with pytest.raises(pg.TokenRejected):
            session.force(call % 35)
        session.force(call % 34)
        assert [call.arguments for call in session.tool_calls] == [{"age": 34}]
    messages = [*ASKED, session.message, {"role": "tool", "content": "RESULT"}]
    text = pg.Session(model, messages=messages, tools=tools, thinking=1).prompt.text
    assert 0 < text.index("First reason") < text.index("RESULT")
