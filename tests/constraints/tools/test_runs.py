"""Whole runs with tools and documents, and the stories of their examples."""

import ast
import json

import jsonschema
import pytest
import torch

import playground as pg
from playground.core.share_link import SharedRun, read_link, write_link
from playground.examples import load_examples
from playground.examples.completion_engines import constraint_for
from playground.inspector.menus import setup_of_example
from playground.inspector.setups import differences, setup_of_link, setup_of_trace
from tests.oracles import DATA

DOCUMENTS = [{"title": "A", "text": "abab ba"}, {"title": "B", "text": "é b"}]
PARAMETERS = {
    "type": "object",
    "properties": {"n": {"type": "integer", "minimum": 0, "maximum": 5}},
    "required": ["n"],
    "additionalProperties": False,
}
TOOLS = [{"name": "pick", "parameters": PARAMETERS}, {"name": "stop"}]


def played(smol, name):
    example = load_examples()[name]
    constraint = constraint_for(example.constraint)
    session = pg.Session(smol, constraint, prompt=example.prompt, documents=example.documents)
    session.run(example.max_tokens, drafts=True)
    assert session.valid
    # The page leaves thinking to the model, and a run has settled it.
    setup = setup_of_example(example, smol.name).model_copy(update={"thinking": None})
    assert setup_of_trace(session.trace) == setup
    return session


def test_a_forced_call_answers_a_joke(smol):
    session = played(smol, "forced-call")
    assert [call.name for call in session.tool_calls] == ["get_weather"]
    assert session.steps[0].pruned_mass > 0.99
    free = session.under(session.constraint.under("auto"))
    assert "<" not in free.run(8)


def test_a_quote_is_drafted_and_owes_its_hours_to_the_documents(smol):
    session = played(smol, "quote")
    assert session.text == session.prompt.documents[0]["text"]
    assert session.steps[1].top[0].token_bytes == b" library"
    assert sum(step.draft == step.token_id for step in session.steps) > 15
    assert pg.document_effect(session).bits > 50


def test_the_effect_of_documents_is_what_plain_transformers_computes(small):
    session = pg.Session(small, pg.Regex("[a-z]{70}"), prompt="Why?", documents=DOCUMENTS)
    session.run()
    effect, written = pg.document_effect(session), [step.token_id for step in session.steps]
    bare = small.tokenizer.encode("user: Why?\nassistant:")
    for prompt, side in [(session.prompt.token_ids, "chosen"), (bare, "without")]:
        with torch.no_grad():
            logits = small.network(torch.tensor([[*prompt, *written]])).logits[0]
        expected = logits[len(prompt) - 1 :].log_softmax(-1)[range(len(written)), written]
        measured = [getattr(token, side).log_prob for token in effect.tokens]
        assert measured == pytest.approx(expected.tolist(), abs=1e-3)
    assert effect.log_prob_without == pytest.approx(float(expected.sum()), abs=1e-2)
    with pytest.raises(pg.InputError, match="no documents"):
        pg.document_effect(pg.Session(small, prompt="Why?"))


@pytest.mark.parametrize("switches", [{}, {"jump_forward": True}, {"drafts": True}])
def test_a_random_model_calls_only_the_named_tool_with_valid_arguments(small, switches):
    named = {"type": "function", "function": {"name": "pick"}}
    session = pg.Session(small, prompt="Go", tools=TOOLS, tool_choice=named, temperature=1)
    session.run(600, **switches)
    call = json.loads(session.text.removeprefix("<tool_call>").strip().removesuffix("</tool_call>"))
    assert call["name"] == "pick"
    jsonschema.validate(call["arguments"], PARAMETERS)
    assert [made.arguments for made in session.tool_calls] == [call["arguments"]]


@pytest.mark.parametrize(
    "settings",
    [
        {"tools": TOOLS, "tool_choice": "pick"},
        {"tools": TOOLS, "constraint": pg.Grammar('start: "a"+'), "parallel_tool_calls": False},
        {"constraint": pg.Quotes(DOCUMENTS, prose=True)},
        {"constraint": pg.Citations(DOCUMENTS, required=True)},
    ],
    ids=["named", "answer", "quotes", "citations"],
)
def test_a_link_and_exported_code_give_the_same_run(small, settings, capsys, monkeypatch):
    session = pg.Session(small, prompt="Go", documents=DOCUMENTS, temperature=1, **settings)
    session.run(12)
    run = read_link(write_link(SharedRun.of(session.trace)))
    setup = setup_of_link(run)
    assert (setup.prompt, setup.documents) == ("Go", tuple(DOCUMENTS))
    assert constraint_for(setup.constraint) == session.constraint

    monkeypatch.setattr(pg, "load_model", lambda name: small)
    names = {}
    exec(pg.code_for(session.trace, "playground", 12).text, names)
    assert names["session"].trace.steps == session.trace.steps
    assert names["session"].prompt == session.prompt
    if "tools" in settings:
        for target in ("vllm", "openai"):
            code = pg.code_for(session.trace, target)
            ast.parse(code.text)
            assert "abab ba" in code.text
            assert any("no call" in note for note in code.warnings) == ("constraint" in settings)
    if not isinstance(session.constraint, pg.Citations):
        with pytest.raises(pg.InputError, match="outlines has no constraint for"):
            pg.code_for(session.trace, "outlines")


def test_a_stored_link_with_tools_and_documents_still_opens():
    setup = setup_of_link(read_link((DATA / "link-v1-tools.txt").read_text()))
    calls = constraint_for(setup.constraint)
    assert (calls.only, calls.parallel, calls.answer) == ("stop", True, pg.Quotes(DOCUMENTS))
    assert (setup.documents, setup.top_documents) == (tuple(DOCUMENTS), 1)
    assert [message["role"] for message in setup.messages] == ["system", "user"]


def test_an_edit_of_the_tools_is_no_replay_since_the_model_reads_them(small):
    def setup(tools, choice):
        return setup_of_trace(pg.Session(small, prompt="", tools=tools, tool_choice=choice).trace)

    assert differences(setup(TOOLS, "auto"), setup(TOOLS, "none")) == ["constraint"]
    assert differences(setup(TOOLS, "auto"), setup(TOOLS[:1], "auto")) == ["tools"]
