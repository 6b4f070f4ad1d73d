import json
import time

import pytest

import playground as pg
from playground.ui.controller import Controller
from playground.ui.shelf import Shelf
from playground.ui.tabs import Tabs


class Client:
    """Asks as the renderer does, and keeps what it has been sent."""

    def __init__(self, controller, model):
        self.controller, self.run_id, self.steps = controller, None, []
        constraint = {"kind": "regex", "source": " [0-9]{3}"}
        self.setup = {"model": model, "constraint": constraint, "prompt": "Room number"}

    def ask(self, action, max_tokens=128, **changes):
        seen = {"run": self.run_id, "steps": len(self.steps)}
        request = {"action": action, "seen": seen, "setup": self.setup | changes}
        reply = json.loads(self.controller.answer(json.dumps(request | {"max_tokens": max_tokens})))
        if reply["model"] and not reply["model"]["ready"]:
            time.sleep(0.02)
            return self.ask(action, max_tokens, **changes)
        if run := reply["run"]:
            self.run_id, self.steps = reply["run_id"], self.steps[: run["known"]] + run["steps"]
        return reply


@pytest.fixture
def client(shelf, smol):
    return Client(Controller(shelf), smol.name)


def test_each_reply_carries_only_the_new_step(client):
    replies = [client.ask("step") for _ in range(5)]
    assert [[s["index"] for s in r["run"]["steps"]] for r in replies] == [[0], [1], [2], [3], [4]]
    assert replies[-1]["run"]["outcome"]["label"] == "finished, valid by re"
    assert client.ask("step")["run"]["steps"] == []


def test_a_reply_that_was_lost_is_made_up_for(client):
    client.ask("step")
    client.ask("step")
    client.steps.pop()
    client.ask("step")
    assert [step["index"] for step in client.steps] == [0, 1, 2]


def test_a_changed_setup_starts_a_new_run(client):
    first = client.ask("step")["run_id"]
    assert client.ask("step", prompt="Flight")["run_id"] != first
    assert len(client.steps) == 1


def test_a_run_is_cut_off_at_its_limit_and_goes_on_when_that_is_raised(client):
    client.ask("step", max_tokens=2)
    assert client.ask("step", max_tokens=2)["run"]["outcome"]["label"] == "cut off"
    assert client.ask("step", max_tokens=2)["run"]["steps"] == []
    assert client.ask("step", max_tokens=9)["run"]["outcome"] is None
    assert len(client.steps) == 3


@pytest.mark.parametrize(
    ("changes", "place", "words"),
    [
        ({"constraint": {"kind": "regex", "source": "a(b"}}, "constraint", "missing )"),
        ({"constraint": {"kind": "regex", "source": "a^b"}}, "constraint", "No text satisfies"),
        ({"constraint": {"kind": "choice", "source": "[]"}}, "constraint", "No text satisfies"),
        ({"engine": "nope"}, "constraint", "no engine"),
        ({"prompt": "word " * 9000}, "prompt", "context"),
        ({"prompt": "\ud83d"}, "prompt", "surrogate"),
        ({"sampling": {"top_p": 2}}, "sampling", "top_p"),
        ({"sampling": {"temperature": None}}, "sampling", "Temperature is empty"),
        ({"sampling": {"seed": 1.5}}, "sampling", "whole number"),
        ({"max_tokens": None}, "sampling", "token limit"),
        ({"model": "not a model"}, "model", "No model called"),
        ({"prompt": 3}, "run", "cannot be read"),
    ],
)
def test_bad_input_gets_a_message_at_its_place_and_leaves_the_run(client, changes, place, words):
    client.ask("step")
    reply = client.ask("step", **changes)
    assert (reply["problem"]["place"], reply["run"]) == (place, None)
    assert words in reply["problem"]["message"]
    assert [step["index"] for step in client.ask("step")["run"]["steps"]] == [1]


@pytest.mark.parametrize("text", ["", "[]", '{"action": "fly"}', '{"action": "save"}', None])
def test_a_senseless_request_is_answered_plainly(shelf, caplog, text):
    assert json.loads(Controller(shelf).answer(text))["problem"]["place"] == "run"
    assert caplog.records == []


def test_a_server_can_be_held_to_the_models_that_it_offers(loading, smol, gpt2):
    client = Client(Controller(Shelf([smol.name], "cpu", any_model=False)), gpt2.name)
    assert "does not offer" in client.ask("load")["problem"]["message"]


def test_a_saved_run_opens_without_the_page(client, tmp_path):
    client.ask("step")
    (tmp_path / "run.json").write_text(client.ask("save")["file"]["text"], encoding="utf-8")
    assert pg.load_trace(tmp_path / "run.json") == client.controller.session.trace


def test_a_tab_that_made_room_for_another_is_told_and_can_start_again(shelf, smol):
    tabs = Tabs(shelf, most=1)
    client = Client(tabs.controller("a"), smol.name)
    client.ask("step")
    tabs.controller("b")
    client.controller = tabs.controller("a")
    assert "no longer holds" in client.ask("step")["problem"]["message"]
    client.ask("reset")
    assert client.ask("step")["run"]["steps"][0]["index"] == 0
