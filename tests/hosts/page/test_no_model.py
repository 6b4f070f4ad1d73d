"""`--no-model`: the examples and saved runs replay, and nothing pretends to run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import playground as pg
from playground.core.trace_file import dumps, loads
from playground.examples import load_examples
from playground.inspector.recordings import recorded
from playground.inspector.replay_controller import NoModels, ReplayController
from tests.hosts.page.conftest import Screen

APP = Path(__file__).parents[3] / "app.py"
# A module that is None cannot be imported.
WITHOUT_TORCH = (
    "import runpy, sys; sys.modules.update(torch=None, transformers=None);"
    f"sys.argv[1:] = ['--no-model', '--port', '0']; runpy.run_path({str(APP)!r}, None, '__main__')"
)


class Tab:
    def __init__(self, name="bound"):
        self.controller, self.typed = ReplayController(NoModels()), {}
        examples = {e["name"]: e for e in self.ask("open")["choices"]["examples"]}
        self.typed = {key: examples[name][key] for key in ("setup", "max_tokens")}

    def ask(self, action, **rest):
        request = {"action": action, **self.typed, **rest}
        return json.loads(self.controller.answer(json.dumps(request)))

    def query(self, name, **args):
        reply = self.ask("query", name=name, args=args)
        assert reply["problem"] is None
        return reply["answer"]

    def trace(self):
        return loads(self.query("save")["text"])


@pytest.mark.parametrize("name", load_examples())
def test_each_example_in_the_menu_replays_with_its_reasons(name):
    tab, whole = Tab(name), recorded(name).recording.trace
    assert "No model is running" in tab.ask("step")["recorded"]
    assert (tab.trace().steps, tab.trace().outcome) == (whole.steps[:1], None)
    rest = [step.token_id for step in whole.steps[1:]]
    assert tab.ask("retake", args={"token_ids": rest})["problem"] is None
    assert tab.trace() == whole
    step = max(whole.steps, key=lambda step: step.pruned_mass)
    assert str(step.top_masked[0].token_id) in tab.query("why", step=step.index)["reasons"]


def test_what_was_not_recorded_is_refused_and_the_run_stays():
    tab = Tab()
    tab.ask("step")
    edited = {**tab.typed["setup"], "prompt": "Another prompt"}
    for reply in (
        tab.ask("step", setup=edited),
        tab.ask("branch", args={"step": 0, "text": "{"}),
        tab.ask("retake", args={"token_ids": [0]}),
        tab.ask("query", name="engines"),
    ):
        assert "needs a model" in reply["problem"]["message"]
    assert len(tab.trace().steps) == 1


def test_a_lower_limit_cuts_the_replay_off_and_a_higher_one_lets_it_go_on():
    tab = Tab()
    assert tab.ask("step", max_tokens=1)["run"]["outcome"]["label"] == "cut off"
    assert len(tab.ask("step", max_tokens=1)["run"]["steps"]) == 1
    assert len(tab.ask("step")["run"]["steps"]) == 2


def test_a_saved_run_of_any_model_replays(tiny):
    session, tab = pg.Session(tiny, pg.Regex("[0-9]{3}"), prompt="x"), Tab()
    session.run()
    tab.typed["setup"] = tab.ask("open_file", args={"text": dumps(session.trace)})["restored"]
    assert tab.trace() == session.trace
    tab.ask("reset")
    tab.ask("step")
    assert list(tab.trace().steps) == session.steps[:1]


@pytest.fixture
def address():
    command = [sys.executable, "-c", WITHOUT_TORCH]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=APP.parent) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.kill()


def test_the_app_replays_and_judges_texts_where_torch_cannot_be_imported(context, address):
    page = context.new_page()
    page.goto(address)
    screen = Screen(page).settle()
    expect(page.get_by_role("note")).to_contain_text("A recording. No model is running.")
    screen.press("Play")
    screen.tokens.get_by_text("0", exact=True).click()
    expect(screen.banner).to_contain_text("It wanted 34")
    expect(screen.rows.first).to_contain_text("34 is over maximum: 30")
    expect(page.get_by_role("button", name="Force")).to_be_hidden()
    assert b"dp-data" in screen.download("Run as HTML").read_bytes()

    # In large type on a projector, the run and its first candidates are on one screen.
    page.set_viewport_size({"width": 1280, "height": 720})
    small = screen.tokens.first.bounding_box()["height"]
    screen.press("Large type")
    assert screen.tokens.first.bounding_box()["height"] > 1.3 * small
    expect(screen.rows.nth(4)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280

    screen.write("Regex", "a+b")
    page.get_by_label("Test text 1", exact=True).fill("aab")
    expect(page.locator(".dp-tests li")).to_have_attribute("data-status", "accepted")
    screen.press("Step")
    expect(page.get_by_role("alert")).to_contain_text("was not recorded")
    screen.example("greedy-trap")
    screen.press("Play")
    assert screen.text() == "·New·Zealandend"
    page.get_by_role("tab", name="Distortion").click()
    screen.press("Measure distortion")
    expect(page.locator(".dp-weighing tbody")).to_contain_text(["Manhattan"])
    screen.example("college")
    expect(page.get_by_role("tab", name="Distortion")).to_be_hidden()
    expect(page.locator(".dp-timeline")).to_be_visible()
    page.close()
