"""The law of tool calls, on every real chat template.

A call as the template itself writes it gets through the mask, and is read back as the same call.
One with a wrong argument does not get through.
"""

import functools
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.turn import read_turn
from playground.models.chat.thinking import without_common_start
from tests.oracles import schema_oracle
from tests.real_templates import NAMES, needs_templates, real_model, source_of

pytestmark = needs_templates

PROPERTIES = {
    "title": {"type": "string", "maxLength": 12},
    "note": {"type": "string"},
    "nights": {"type": "integer", "maximum": 9},
    "price": {"type": "number"},
    "paid": {"type": "boolean"},
    "board": {"type": "string", "enum": ["half", "full"]},
    "guests": {"type": "array", "items": {"type": "string"}},
    "room": {
        "type": "object",
        "properties": {"number": {"type": "integer"}, "beds": {"type": "array", "items": {}}},
        "required": ["number"],
        "additionalProperties": False,
    },
}
CODE = {"code": {"type": "string", "pattern": "^[0-9]+$"}}
ARGUMENTS = {
    "title": "Café 12",
    "note": 'It\'s "late" & <b>\n\n  {"a": 1} C:\\x',
    "nights": -3,
    "price": 79.5,
    "paid": True,
    "board": "full",
    "guests": ["Ann", "O'Neill"],
    "room": {"number": 4, "beds": ["big", False]},
}
CALLS = [("book", ARGUMENTS), ("book_again", {"code": "007"})]
WRONG_VALUES = [
    {"title": "Far too long a title"},
    {"nights": 10},
    {"nights": "many"},
    {"paid": 1},
    {"board": "none"},
    {"guests": [1]},
    {"room": {"beds": []}},
    {"pets": "none"},
]
WRONG = [ARGUMENTS | change for change in WRONG_VALUES]
WRONG.append({key: value for key, value in ARGUMENTS.items() if key != "paid"})
ASKED = [{"role": "user", "content": "QUESTION"}]
MANUAL = Path(__file__).parents[3] / "docs/reference/tools.md"


def tool(name, properties):
    described = {key: schema | {"description": "It."} for key, schema in properties.items()}
    parameters = {"type": "object", "properties": described, "required": list(properties)}
    function = {"name": name, "description": "It books.", "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [tool("book", PROPERTIES), tool("book_again", CODE)]
# Even a template that transformers cannot apply to a call counts, if it has code for one.
WRITERS = [name for name in NAMES if re.search(r"\btool_calls\b", source_of(name))]


@functools.lru_cache(maxsize=2)
def model_of(name, special):
    return real_model(name, special)


def rendered(model, calls, content="", reasoning=None, **kwargs):
    """What the template writes after the question, in the first shape of call that it takes."""
    thoughts = dict.fromkeys(["reasoning_content", "thinking"], reasoning) if reasoning else {}
    for tools in (TOOLS, None):
        for spell, more in [(dict, {}), (json.dumps, {}), (dict, {"reasoning_content": ""})]:
            listed = [
                {"id": f"call0000{n}", "function": {"name": name, "arguments": spell(arguments)}}
                for n, (name, arguments) in enumerate(calls)
            ]
            listed = [call | {"type": "function"} for call in listed]
            reply = {"role": "assistant", "content": content, "tool_calls": listed}
            try:
                text = model.tokenizer.apply_chat_template(
                    [*ASKED, reply | more | thoughts], tools=tools, tokenize=False, **kwargs
                ).rpartition("QUESTION")[2]
            except Exception:
                continue
            if calls[0][0] in text:
                return text if calls[-1][0] in text else None
    return None


def completion(session, calls):
    """The calls as the template writes them, from the end of the prompt to the end token."""
    model, reply = session.model, session.prompt.reply
    is_on = bool(reply.closing)
    text = rendered(model, calls, reasoning="REASONING" if is_on else None, enable_thinking=is_on)
    if text is None:
        return None
    prompt = session.prompt.text.rpartition("QUESTION")[2]
    if "<|SYSTEM_TOKEN|>" in prompt:  # One template moves its instructions behind the last turn.
        prompt = "<|END_OF_TURN_TOKEN|><|START_OF_TURN_TOKEN|><|CHATBOT_TOKEN|>"
    text = without_common_start(text, prompt)
    before_call = text.partition(calls[0][0])[0]
    closing = model._renderer.thinking_format.closing
    if closing and closing.strip() in before_call:
        # Where a template keeps no reasoning, or an empty block, the mask has its own frame.
        gap = closing.partition(closing.strip())[2]
        text = text.partition(closing.strip())[2].removeprefix(gap)
    thinking = reply.opening + "REASONING" + reply.closing + reply.gap if is_on else ""
    return thinking + text.partition(model.tokenizer.eos_token)[0]


def gets_through(start, text):
    token_ids = [*start.vocabulary.encode(text), min(start.vocabulary.eos_ids)]
    return all(map(start.fork().try_advance, token_ids))


def check_law(name, special, thinking, tool_choice, wrong_calls=WRONG):
    """Returns how many calls the template can write at once."""
    model = model_of(name, special)
    session = pg.Session(
        model, messages=ASKED, tools=TOOLS, tool_choice=tool_choice, thinking=thinking
    )
    calls, split = session.constraint, session.prompt.reply.split
    start = pg.compile(session.whole_constraint, model.vocabulary)
    texts = {count: text for count in (1, 2) if (text := completion(session, CALLS[:count]))}
    assert texts, "transformers cannot make the template write a call"
    for count, text in texts.items():
        assert gets_through(start, text), pg.check(session.whole_constraint, text)
        assert calls.validation_error(split(text).answer) is None
        turn = read_turn(calls, split(text).answer, True, 0)
        assert [(call.name, call.arguments) for call in turn.calls] == CALLS[:count]
        assert not turn.content
    for arguments in wrong_calls:
        wrong = completion(session, [("book", arguments)])
        assert not gets_through(start, wrong), wrong
        assert calls.validation_error(split(wrong).answer), wrong
    return max(texts)


@functools.cache
def standings():
    """For each template in the manual's table, whether the law is said to hold for it."""
    section = MANUAL.read_text("utf-8").partition("### Each family's standing")[2]
    rows = re.findall(r"^\| (holds|holds for one call|fails) \|(.*)$", section, re.MULTILINE)
    return {name: standing for standing, row in rows for name in re.findall(r"`([\w.-]+)`", row)}


def test_the_manual_lists_every_template_and_nine_in_ten_hold():
    assert sorted(standings()) == WRITERS
    assert sum(standing != "fails" for standing in standings().values()) >= 0.9 * len(WRITERS)


@pytest.mark.parametrize("name", WRITERS)
def test_the_law_holds_just_where_the_manual_says_so(name):
    if standings()[name] == "fails":
        with pytest.raises((AssertionError, pg.InputError)):
            check_law(name, True, None, "required")
        return
    thinks = bool(model_of(name, True)._renderer.thinking_format.closing)
    for special, choices in [(True, ["auto", "required"]), (False, ["required", "auto"])]:
        count = check_law(name, special, None, choices[0])
        assert (count == 1) == (standings()[name] == "holds for one call")
        for thinking, choice in zip([False, True], choices[::-1], strict=True) if thinks else ():
            check_law(name, special, thinking, choice, WRONG[:1])


def test_random_walks_are_valid_calls_and_the_engines_agree_on_each_mask():
    optional = {"type": ["array", "null"], "items": {"enum": ["a", None]}, "maxItems": 1}
    small = {"properties": {"s": {"type": "string", "maxLength": 2}, "o": optional}}
    tools = [{"name": "f", "parameters": small}, {"name": "f.g", "parameters": small}]
    is_valid, rng, walked = schema_oracle(small), random.Random(0), set()
    for name in WRITERS:
        model = model_of(name, True)
        if (style := model._renderer.call_format({}).style) in walked:
            continue
        walked.add(style)
        calls = ToolCalls(tools, "required", style=style.source)
        matchers = [pg.compile(calls, model.vocabulary, each) for each in ("llguidance", "csd")]
        tokens, end, text = matchers[0].vocabulary.tokens, min(model.vocabulary.eos_ids), b""
        while not (mask := matchers[0].mask())[end]:
            assert np.array_equal(mask, matchers[1].mask()), (name, text)
            token_id = rng.choice(np.flatnonzero(mask))
            text += tokens[token_id]
            for matcher in matchers:
                matcher.advance(token_id)
        assert calls.validation_error(text.decode()) is None, (name, text)
        read = read_turn(calls.under("auto"), text.decode(), True, 0).calls
        assert read, (name, text)
        assert all(is_valid(call.text) for call in read), (name, text)


@pytest.mark.parametrize("name", ["MiniMax-M3", "Kimi-K2-Instruct", "LFM2-8B-A1B"])
def test_a_syntax_that_is_not_learnt_is_asked_for_only_once(name):
    model = model_of(name, True)
    prompt = pg.Session(model, messages=ASKED, tools=TOOLS).prompt
    own = model.tokenizer.apply_chat_template(ASKED, tools=TOOLS, tokenize=False)
    without = model.tokenizer.apply_chat_template(ASKED, tokenize=False)
    section = set(own.splitlines()) - set(without.splitlines())
    assert max(section, key=len) not in prompt.text
    assert prompt.text.count("It books.") == len(TOOLS)
    assert "could not be learnt" in prompt.notes[0]


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        (
            "meta-llama-Llama-3.1-8B-Instruct",
            '{"type": "function", "name": "book_again", "parameters": %s}',
        ),
        (
            "meta-llama-Llama-3.3-70B-Instruct",
            '<|python_tag|>{"type": "function", "name": "book_again", "parameters": %s}',
        ),
        (
            "openai-gpt-oss-120b",
            "<|channel|>commentary to=functions.book_again <|constrain|>json<|message|>%s",
        ),
        (
            "mistralai-Mistral-Nemo-Instruct-2407",
            '[TOOL_CALLS] [{"name": "book_again", "arguments": %s}]',
        ),
        ("Mistral-Small-3.2-24B-Instruct-2506", "[TOOL_CALLS]book_again[ARGS]%s"),
    ],
)
def test_a_documented_spelling_that_the_template_does_not_write_is_a_call_too(name, frame):
    session = pg.Session(model_of(name, True), messages=ASKED, tools=TOOLS)
    with pytest.raises(pg.TokenRejected, match="pattern"):
        session.force(frame % '{"code": "x"}')
    session.force(frame % '{"code": "1"}')
    session.force(min(session.vocabulary.eos_ids))
    assert session.valid
    assert [(c.name, c.arguments) for c in session.tool_calls] == [("book_again", {"code": "1"})]


@pytest.mark.parametrize(
    "name",
    [
        "Qwen3.5-4B",
        "google-gemma-4-31B-it",
        "openai-gpt-oss-120b",
        "meetkai-functionary-medium-v3.2",
        "llama-cpp-deepseek-r1",
        "IFM-K2-Horizon",
    ],
)
def test_a_run_is_saved_and_its_calls_come_back_as_the_template_writes_them(name, tmp_path):
    model = model_of(name, True)
    session = pg.Session(model, messages=ASKED, tools=TOOLS, tool_choice="book_again")
    session.force(text := completion(session, CALLS[1:]))
    session.force(min(session.vocabulary.eos_ids))
    session.save(tmp_path / "run.json")
    opened = pg.Session.from_trace(model, pg.load_trace(tmp_path / "run.json"))
    assert (opened.valid, opened.trace) == (True, session.trace)
    following = opened.with_results(["RESULT"]).prompt
    assert text.removesuffix("<|tool_response>") in following.text
    assert "RESULT" in following.text
    assert not any("earlier calls" in note for note in following.notes)


def test_a_template_argument_that_chooses_the_syntax_is_followed():
    kwargs = {"tool_call_format": "json"}
    model = model_of("IFM-K2-Horizon", True)
    session = pg.Session(model, messages=ASKED, tools=TOOLS, template_kwargs=kwargs)
    session.force(
        '<ifm|tool_calls>\n<ifm|tool_call>{"name": "book_again", "arguments": {"code": "1"}'
    )
    assert session.tool_calls[0].arguments == {"code": "1"}
