"""The controller's answers for runs with reasoning, and for sequences."""

import json
import math
import re

import pytest

import playground as pg
from playground.core.share_link import SharedRun, read_link, write_link
from playground.core.trace_file import dumps
from playground.inspector.controller import Controller
from playground.inspector.model_registry import NoModels
from tests.inspector.test_controller import Client
from tests.models.chat.test_thinking import OPENS_ITSELF
from tests.real_templates import model_with, needs_templates, real_model
from tests.servers import Stocked

DIGITS = "[0-9]{3}"
ASKED = [{"role": "user", "content": "Room number"}]
SCHEMA = {"kind": "json_schema", "source": '{"properties": {"a": {"type": "integer"}}}'}
SEQUENCE = '[\n{"text": {"until": "=", "max_tokens": 4}},\n{"regex": "[0-9]{3}"}\n]'


@pytest.fixture(scope="module")
def thinker():
    return model_with(OPENS_ITSELF)


def client_for(model, **changes):
    client = Client(Controller.for_page(Stocked(model)), model.name)
    client.setup |= {"chat": True, "constraint": {"kind": "regex", "source": DIGITS}} | changes
    return client


def play(client):
    while not (reply := client.ask("step"))["problem"] and not reply["run"]["outcome"]:
        pass
    assert reply["problem"] is None
    return reply["run"]


def session_of(client):
    return client.controller.runs.tree.session


def marked(source, marks):
    return {source.split("\n")[mark["line"]][mark["start"] : mark["end"]] for mark in marks}


@pytest.mark.parametrize(
    ("changes", "thinking"),
    [
        ({}, True),
        ({"thinking": False, "thinking_budget": "5"}, False),
        ({"thinking": True, "thinking_budget": " 0 "}, 0),
        ({"thinking": None}, None),
        ({"chat": False}, None),
        ({"template_kwargs": '{"enable_thinking": false}'}, None),
        (
            {"constraint": SCHEMA, "callbacks": [{"path": "$.a", "kind": "constant", "text": "1"}]},
            True,
        ),
    ],
)
def test_a_model_that_thinks_does_so_unless_the_setup_says_otherwise(thinker, changes, thinking):
    client = client_for(thinker, **changes)
    run = client.ask("step")["run"]
    assert session_of(client).prompt.thinking is thinking
    assert (run["reasoning"] is not None) == (thinking is True or type(thinking) is int)
    assert read_link(client.query("link")["link"]).thinking is thinking


def test_a_model_with_no_thinking_format_answers_at_once(small):
    assert client_for(small).ask("step")["run"]["reasoning"] is None


def test_a_link_that_is_made_before_the_run_settles_auto(thinker):
    client = client_for(thinker)
    model_thinks = client.ask("load")["model"]["thinks"]
    assert read_link(client.query("link", model_thinks=model_thinks)["link"]).thinking is True


@pytest.mark.parametrize("thinking", [None, False, True, 0, 1, 5])
def test_a_link_and_a_saved_run_give_the_run_that_the_library_made(thinker, thinking):
    options = {"thinking": thinking, "template_kwargs": {"tone": "é"}}
    session = pg.Session(thinker, pg.Regex(DIGITS), messages=ASKED, **options)
    session.step()
    client = client_for(thinker)
    from_file = client.query("read_file", text=dumps(session.trace))["setup"]
    client.setup = client.query("read_link", link=write_link(SharedRun.of(session.trace)))["setup"]
    assert client.setup == from_file
    client.ask("step")
    assert session_of(client).prompt == session.prompt
    assert session_of(client).prompt.thinking is thinking


@pytest.mark.parametrize(
    ("changes", "place", "message"),
    [
        ({"thinking": True, "thinking_budget": "-1"}, "thinking", "0 or more, not '-1'"),
        ({"thinking": True, "thinking_budget": "1.5"}, "thinking", "a whole number"),
        ({"template_kwargs": "{tone}"}, "thinking", "not JSON"),
        ({"template_kwargs": "[1]"}, "thinking", "no names"),
        ({"template_kwargs": "[" * 100_000}, "thinking", "too large"),
        ({"template_kwargs": '{"tones": 1}'}, "thinking", "no argument 'tones'"),
        ({"template_kwargs": '{"tone": 1}', "chat": False}, "thinking", "a raw prompt"),
        ({"thinking": True, "prompt": "x" * 40_000}, "prompt", "more than the model's context"),
        (
            {"constraint": {"kind": "sequence", "source": '[\n"a",\n{"regex": "("}]'}},
            "constraint",
            "",
        ),
    ],
)
def test_an_error_is_shown_where_its_cause_was_typed(thinker, changes, place, message):
    problem = client_for(thinker, **changes).ask("step")["problem"]
    assert problem["place"] == place
    assert message in problem["message"]
    assert place != "constraint" or problem["line"] == 3


def test_the_reasoning_and_the_answer_are_counted_apart(thinker):
    client = client_for(thinker, thinking=True, thinking_budget="5")
    view = play(client)["reasoning"]
    steps = session_of(client).steps
    assert view["step_count"] == len(steps) - len("123") - 1
    for totals, part in ((view["totals"], steps[:-4]), (view["answer_totals"], steps[-4:])):
        count, bits = re.match(r"(\d+) tokens.*? · ([\d.]+) bits pruned", totals).groups()
        expected = -sum(math.log2(step.allowed_mass) for step in part if not step.only_end)
        assert (int(count), float(bits)) == (len(part), pytest.approx(expected, abs=0.5))
    assert view["totals"].endswith("closed at its budget of 5")
    closing = [step["summary"]["headline"] for step in client.steps if step["at_budget"]]
    assert set(closing) == {"The token budget is used up."}


@pytest.mark.parametrize(
    "name",
    [
        None,
        *(pytest.param(n, marks=needs_templates) for n in ("Qwen3.5-4B", "openai-gpt-oss-120b")),
    ],
)
def test_every_query_follows_the_whole_reply_and_marks_only_the_answer(thinker, name):
    client = client_for(real_model(name) if name else thinker, thinking=True, thinking_budget="5")
    start = play(client)["reasoning"]["step_count"]
    session = session_of(client)
    replayed = Client(Controller.for_page(NoModels()), "")
    replayed.ask("open_file", args={"text": dumps(session.trace)})
    for index in range(len(session.steps)):
        why = client.query("why", step=index)
        assert why == replayed.query("why", step=index)
        for token_id, reason in why["reasons"].items():
            assert reason["text"] == session.explain(int(token_id), index).reason
        assert index >= start or not why["active"]["marks"]
        assert client.query("automaton", step=index)["transitions"]
    assert DIGITS in marked(DIGITS, client.query("why", step=start)["active"]["marks"])
    (letter,) = session.vocabulary.encode("x")
    assert DIGITS in marked(
        DIGITS, client.query("token_stats", token_id=letter, step=start)["reason"]["marks"]
    )
    assert {row["tone"] for row in client.query("engines")["rows"]} <= {
        "agrees",
        "differs",
        "refuses",
    }
    assert client.query("unconstrained", step=start)["tokens"]

    assert "allows every token" in client.query("check", run=client.run_id)["run"]
    client.setup["constraint"] = {"kind": "regex", "source": "[a-z]"}
    checked = client.query("check", run=client.run_id, texts=["a"])
    assert f"at step {start}:" in checked["run"]
    assert checked["verdicts"][0]["status"] == "accepted"
    assert client.query("replay")["fork"] == start


def test_a_call_after_reasoning_is_listed(small):
    tools = json.dumps(
        [{"name": "ping", "parameters": {"type": "object", "additionalProperties": False}}]
    )
    calls = {"kind": "tools", "source": tools, "tool_choice": "required", "parallel": False}
    client = client_for(small, constraint=calls, thinking=True, thinking_budget="2")
    play(client)
    turn = client.query("turn")
    assert [(call["name"], call["closed"]) for call in turn["calls"]] == [("ping", True)]
    assert turn["message"]["reasoning"] == session_of(client).reasoning


def test_an_edit_of_the_budget_is_a_branch_with_its_own_setup(thinker):
    client = client_for(thinker, thinking=True, thinking_budget="5")
    client.ask("step")
    assert client.ask("step", thinking_budget="2")["branches"][-1]["label"] == "thinking edited"
    assert client.ask("switch", args={"name": "A"})["restored"]["thinking_budget"] == "5"


def test_a_sequence_has_marks_test_texts_and_samples(thinker):
    client = client_for(
        thinker, constraint={"kind": "sequence", "source": SEQUENCE}, thinking=False
    )
    assert play(client)["outcome"]["tone"] == "valid"
    why = client.query("why", step=len(client.steps) - 2)
    assert DIGITS in marked(SEQUENCE, why["active"]["marks"])
    samples = client.query("samples")
    assert samples
    assert all(re.fullmatch("[^=]*=[0-9]{3}", text) for text in samples)
    verdicts = client.query("check", texts=["a=123", "a=1", "a=b"])["verdicts"]
    assert [verdict["status"] for verdict in verdicts] == ["accepted", "incomplete", "rejected"]

    tag = json.dumps({"type": "structural_tag", "format": {"type": "regex", "pattern": "a"}})
    for kind in ("sequence", "regex"):
        tab = {"kind": kind, "source": ""}
        read = client.query("read_constraint", text=tag, constraint=tab)
        assert "sequence" in [found["source"]["kind"] for found in (read, *read["offers"])]

    client.setup["constraint"]["source"] = SEQUENCE.replace("4", "1")
    assert "Only a replay checks its max_tokens" in client.query("check", run=client.run_id)["run"]
    assert client.query("replay")["fork"] in range(1, 4)


class Word(pg.LarkCompletionEngine):
    def __init__(self, word):
        super().__init__(f'start: "{word}"')


def edited_widget(model, constraint):
    """The editor of a notebook's session, in which "<" has been changed to ">"."""
    session = pg.Session(model, constraint, prompt="x")
    client = Client(Controller.for_session(session), model.name)
    client.setup = client.ask("open")["restored"]
    client.setup["constraint"]["source"] = session.constraint.source.replace("<", ">")
    return client


def test_each_widget_keeps_its_own_engine_inside_an_edited_sequence(tiny):
    for word in ("no", "yes"):
        client = edited_widget(tiny, pg.Sequence("<", pg.AnyOf(Word(word))))
        assert client.query("check", texts=[f">{word}"])["verdicts"][0]["status"] == "accepted"
        play(client)
        assert session_of(client).text == f">{word}"


def test_two_engines_of_one_name_are_never_mistaken_for_each_other(tiny):
    client = edited_widget(tiny, pg.Sequence(Word("no"), "<", Word("yes")))
    assert "'Word'" in client.ask("step")["problem"]["message"]


@pytest.mark.parametrize("name", ["first-mask", "answer-at-once", "reason-then-answer"])
def test_with_no_model_a_link_to_an_example_opens_and_can_be_shared_again(name):
    client = Client(Controller.for_page(NoModels()), "")
    examples = client.ask("open")["choices"]["examples"]
    client.setup = next(example["setup"] for example in examples if example["name"] == name)
    client.ask("step")
    link = client.query("link")["link"]
    client = Client(Controller.for_page(NoModels()), "")
    client.setup = Client(client.controller, "").query("read_link", link=link)["setup"]
    assert client.ask("step")["problem"] is None
    assert client.query("link")["link"] == link


def test_a_display_folds_finished_reasoning_and_marks_the_budget(thinker):
    session = pg.Session(thinker, pg.Regex(DIGITS), messages=ASKED, thinking=3)
    session.step()
    assert "<details open>" in session._repr_html_()
    session.run()
    folded, _, answer = (
        session.trace._repr_html_().partition("<details>")[2].partition("</details>")
    )
    answer = answer.partition("finished")[0]
    assert (folded.count("<bdi"), answer.count("<bdi")) == (len(session.steps) - 4, 4)
    assert folded.count("<b>⊣</b>") == sum(step.at_budget for step in session.steps) > 0
