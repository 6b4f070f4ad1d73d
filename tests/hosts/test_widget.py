"""The widget's Python side. `page/test_jupyterlab.py` drives it in a browser."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import playground as pg


class View:
    """Stands where the renderer does: it holds a setup, and hears what the widget sends."""

    def __init__(self, widget):
        self.widget, self.heard = widget, []
        widget.send = lambda message: message.get("started") or self.heard.append(message)
        self.setup = None
        self.opened = self.ask("open")
        self.setup = self.opened["restored"]

    def ask(self, action, **rest):
        request = json.dumps({"action": action, "setup": self.setup, **rest})
        self.widget._handle_custom_msg({"id": "1", "request": request}, [])
        return json.loads(self.heard.pop()["text"])

    def play(self):
        while not (reply := self.ask("step"))["problem"] and not reply["run"]["outcome"]:
            pass
        assert reply["problem"] is None
        return reply["run"]["outcome"]["label"]

    def step_counts(self):
        runs = [json.loads(message["news"])["run"] for message in self.heard]
        self.heard.clear()
        return [run["known"] + len(run["steps"]) for run in runs]


@pytest.fixture
def session(tiny):
    return pg.Session(tiny, pg.Regex("[0-9]{4}"), prompt="Pi is 3.")


def test_it_shows_the_steps_so_far_and_takes_more_up_to_its_limit(session):
    session.step()
    view = View(pg.Playground(session, max_tokens=1))
    assert len(view.opened["run"]["steps"]) == 1
    assert view.play() == "cut off"
    assert (len(session.steps), session.valid) == (2, False)


@pytest.mark.parametrize("thinking", [None, False, 0, 3])
def test_it_steps_the_session_itself_however_that_thinks(small, thinking):
    session = pg.Session(small, pg.Regex("[0-9]{4}"), prompt="Pi is 3.", thinking=thinking)
    view = View(pg.Playground(session))
    assert view.play() == "finished, valid by re"
    assert view.widget.session is session
    assert (view.ask("show")["run"]["reasoning"] is None) == (session.text == session.answer)


def test_it_takes_the_arguments_of_a_session(tiny):
    widget = pg.Playground(tiny, pg.Choice(["a"]), prompt="x", temperature=0.5, seed=3)
    assert View(widget).play() == "finished, valid by the list of choices"
    assert (widget.session.text, widget.session.sampling.seed) == ("a", 3)
    assert pg.Playground(model=tiny, constraint=None, prompt="x").session.constraint is None


def test_each_call_in_python_sends_what_is_new_and_a_copy_sends_nothing(session):
    view = View(pg.Playground(session))
    session.step()
    session.force("12")
    session.rewind(1)
    assert view.step_counts() == [1, 2, 3, 1]
    session.branch(1).run()
    assert view.step_counts() == []
    session.run(2)
    assert json.loads(view.heard[-1]["news"])["run"]["outcome"]["label"] == "cut off"
    assert view.step_counts() == [2, 3, 3]


def test_reset_rewinds_the_session_itself_and_a_branch_leaves_it_alone(session):
    view = View(pg.Playground(session))
    view.play()
    view.ask("reset")
    assert (view.widget.session, session.steps) == (session, [])
    view.ask("step")
    view.ask("branch", args={"step": 0, "text": "98"})
    assert (view.widget.session.text, len(session.steps)) == ("98", 1)
    view.widget.session.step()
    assert view.step_counts() == [3]


@pytest.mark.parametrize("first", ["step", "reset"])
def test_an_edit_before_the_first_step_keeps_the_session_as_a_branch(session, first):
    view = View(pg.Playground(session))
    view.setup["prompt"] = "e is 2."
    view.ask(first)
    assert (view.widget.session.prompt.text, session.steps) == ("e is 2.", [])
    session.step()
    assert view.widget.session is session
    assert view.step_counts() == [1]


@pytest.mark.parametrize("on_show", ["A", "B"])
def test_reset_rewinds_the_session_once_it_has_a_branch_which_is_kept(session, on_show):
    view = View(pg.Playground(session))
    view.play()
    view.ask("branch", args={"step": 2, "text": "98"})
    branch = view.widget.session
    view.ask("switch", args={"name": on_show})
    names = [each["name"] for each in view.ask("reset")["branches"]]
    assert (view.widget.session, session.steps, names) == (session, [], ["A", "B"])
    assert branch.text.endswith("98")


def test_reset_under_an_edit_leaves_the_session_alone(session):
    view = View(pg.Playground(session))
    view.ask("step")
    view.setup["prompt"] = "e is 2."
    view.ask("step")
    view.ask("reset")
    assert (len(view.widget.session.steps), len(session.steps)) == (0, 1)


def test_a_click_in_another_widget_on_the_same_session_does_not_change_the_branch(session):
    first, second = View(pg.Playground(session)), View(pg.Playground(session))
    first.ask("step")
    assert second.step_counts() == [1]
    second.ask("branch", args={"step": 0, "text": "98"})
    first.ask("step")
    assert second.widget.session.text == "98"


def test_a_click_waits_for_the_step_that_a_cell_is_taking(tiny):
    began, release = threading.Event(), threading.Event()

    def stall(state):
        began.set()
        return release.wait(60)

    session = pg.Session(
        tiny, pg.JsonSchema({"type": "boolean"}), prompt="x", callbacks={"$": stall}
    )
    view = View(pg.Playground(session))
    with ThreadPoolExecutor() as pool:
        cell = pool.submit(session.step)
        assert began.wait(60)
        click = pool.submit(view.ask, "step")
        with pytest.raises(TimeoutError):
            click.result(timeout=0.2)
        release.set()
        assert cell.result().index == 0
        assert [step["index"] for step in click.result()["run"]["steps"]] == [0, 1]


def test_a_completion_engine_survives_an_edit_of_the_prompt(tiny):
    class Word(pg.LarkCompletionEngine):
        def __init__(self, word):
            super().__init__(f'start: "{word}"')

    views = {word: View(pg.Playground(tiny, Word(word), prompt="x")) for word in ("one", "two")}
    for word, view in views.items():
        assert view.opened["choices"]["programs"][0] == "Word"
        checked = view.ask("query", name="check", args={"texts": [word]})["answer"]
        assert checked["verdicts"][0]["status"] == "accepted"
        view.setup["prompt"] = "y"
        view.play()
        assert (view.widget.session.text, view.widget.session.prompt.text) == (word, "y")


def test_two_lambdas_survive_an_edit_of_the_prompt(tiny):
    schema = {
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
        "type": "object",
        "required": ["a", "b"],
        "additionalProperties": False,
    }
    callbacks = {"$.a": lambda state: 1, "$.b": lambda state: 2}
    widget = pg.Playground(tiny, pg.JsonSchema(schema, "compact"), prompt="x", callbacks=callbacks)
    view = View(widget)
    view.setup["prompt"] = "y"
    view.play()
    assert (widget.session.text, widget.session.prompt.text) == ('{"a":1,"b":2}', "y")


def test_a_conversation_with_tools_and_documents_steps_the_session_itself(small):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    tools = [{"type": "function", "function": {"name": "wave"}}]
    session = pg.Session(small, messages=messages, tools=tools, documents=["One text."])
    view = View(pg.Playground(session))
    assert (view.setup["messages"], view.setup["constraint"]["kind"]) == (messages, "tools")
    view.ask("step")
    assert (view.widget.session, len(session.steps)) == (session, 1)


def test_a_dead_end_is_a_message(tiny):
    assert View(pg.Playground(tiny, pg.Regex(r"(a)(?!\1)\1"), prompt="Say")).play() == "dead end"


def test_wrong_arguments_are_named(session):
    with pytest.raises(pg.InputError, match="Regex is not a session or a model"):
        pg.Playground(pg.Regex("a"))
    with pytest.raises(pg.InputError, match="has its constraint and settings already"):
        pg.Playground(session, prompt="x")


def test_a_saved_notebook_holds_the_text_and_not_the_renderer(session):
    session.force("12")
    widget = pg.Playground(session)
    assert len(json.dumps(widget.get_state())) < 10_000  # The adapter, and not the renderer.
    assert "<kbd>2</kbd>" in widget._repr_mimebundle_()[0]["text/html"]


def test_the_widget_needs_no_gradio():
    code = "import sys, playground as pg; pg.Playground; sys.exit('gradio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
