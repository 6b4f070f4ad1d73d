"""The widget's Python side. `ui/test_widget_in_browser.py` runs its module."""

import json
import subprocess
import sys

import pytest

import playground as pg


def ask(widget, action):
    sent = []
    widget.send = sent.append
    widget._handle_custom_msg({"id": "1", "request": json.dumps({"action": action})}, [])
    (message,) = sent
    return json.loads(message["text"]), message["changed"]


def test_the_widget_shows_the_steps_so_far_and_takes_more_up_to_its_limit(smol):
    session = pg.Session(smol, pg.Regex("[0-9]{9}"), prompt="Pi is 3.")
    session.step()
    widget = pg.Playground(session, max_tokens=1)
    reply, changed = ask(widget, "open")
    assert (len(reply["run"]["steps"]), reply["choices"], changed) == (1, None, False)
    reply, changed = ask(widget, "step")
    assert (reply["run"]["outcome"]["label"], changed) == ("cut off", True)
    assert (len(session.steps), session.valid) == (2, False)


def test_a_dead_end_is_a_message(smol):
    session = pg.Session(smol, pg.Regex(r"(a)(?!\1)\1"), prompt="Say")
    widget = pg.Playground(session)
    replies = (ask(widget, "step")[0] for _ in range(20))  # It backtracks before it gives up.
    last = next(reply for reply in replies if reply["problem"] or reply["run"]["outcome"])
    assert (last["problem"], last["run"]["outcome"]["label"]) == (None, "dead end")


def test_only_a_session_can_be_shown():
    with pytest.raises(pg.InputError, match="not a session"):
        pg.Playground(pg.Regex("a"))


def test_the_widget_needs_no_gradio():
    code = "import sys, playground as pg; pg.Playground; sys.exit('gradio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
