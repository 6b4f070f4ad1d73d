"""The registry of typed requests, and what the controller promises for each kind of them."""

import json
import pkgutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter

import playground as pg
from playground.inspector import handlers
from playground.inspector.controller import HANDLERS, Controller, parse_request
from playground.inspector.handlers.registry import Index, handlers_in, query, slow_query


@pytest.fixture
def ask(tiny):
    controller = Controller.for_session(pg.Session(tiny, pg.Regex("[ab]{3}"), prompt="a"))

    def ask(action, name="", **args):
        request = {"action": action, "name": name, "args": args}
        return json.loads(controller.answer(json.dumps(request)))

    ask("step")
    return ask


def test_one_typed_function_is_a_whole_request(ask, monkeypatch):
    @query("repeat")
    def repeat(context, times: Index, separator: str = "-") -> str:
        return separator.join([context.snapshot.trace.prompt.text] * times)

    monkeypatch.setitem(HANDLERS, "repeat", repeat)
    assert ask("query", "repeat", times=3)["answer"] == "a-a-a"
    assert ask("query", "repeat", times=2, separator="")["answer"] == "aa"
    assert "times: Field required" in ask("query", "repeat")["problem"]["message"]
    assert (
        "times: Input should be greater" in ask("query", "repeat", times=-1)["problem"]["message"]
    )


def test_every_module_of_handlers_is_in_the_registry():
    names = [module.name for module in pkgutil.iter_modules(handlers.__path__)]
    declared = handlers_in(*(import_module(f"{handlers.__name__}.{name}") for name in names))
    assert declared.keys() == HANDLERS.keys() - {"html"}


def test_two_handlers_cannot_share_a_name():
    with pytest.raises(ValueError, match="Two handlers are called 'twin'"):
        handlers_in(SimpleNamespace(first=query("twin")(len), second=query("twin")(max)))


@pytest.mark.parametrize("name", HANDLERS)
def test_a_request_declares_the_types_of_its_arguments_and_result(name):
    handler = HANDLERS[name]
    arguments = handler.arguments.model_json_schema()["properties"]
    assert all({"type", "anyOf", "$ref"} & schema.keys() for schema in arguments.values())
    assert TypeAdapter(handler.result).json_schema()  # The schema of `Any` or `object` is empty.


@pytest.mark.parametrize(
    ("text", "is_plain_step"),
    [
        ('{"args": {"drafts": null}, "action" : "st\\u0065p"}', True),
        ('{"action": "step", "args": {"drafts": true}}', False),
        ('{"action": "step", "args": {"jump_forward": true}}', False),
        ('{"action": "reset", "args": {"action": "step"}}', False),
    ],
)
def test_a_step_that_can_share_a_pass_is_known_by_its_type_and_not_by_its_spelling(
    text, is_plain_step
):
    assert parse_request(text).is_plain_step == is_plain_step


def test_a_quick_query_overtakes_a_slow_one_and_a_step_waits_for_it(ask, monkeypatch):
    began, release = threading.Event(), threading.Event()

    @slow_query("stall")
    def stall(context) -> int:
        began.set()
        release.wait(60)
        return len(context.session.steps)

    monkeypatch.setitem(HANDLERS, "stall", stall)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(ask, "query", "stall")
        assert began.wait(60)
        assert ask("query", "why")["problem"] is None
        step = pool.submit(ask, "step")
        with pytest.raises(TimeoutError):
            step.result(timeout=0.2)
        assert not slow.done()
        release.set()
        assert (slow.result()["answer"], len(step.result()["run"]["steps"])) == (1, 2)


WITHOUT_TORCH = """
import json, sys
sys.modules.update(torch=None, transformers=None)
from playground.inspector.controller import HANDLERS, Controller
from playground.inspector.model_registry import NoModels

controller = Controller.for_page(NoModels())
def ask(**request):
    return json.loads(controller.answer(json.dumps(request)))
setup = ask(action="open")["choices"]["examples"][0]["setup"]
ask(action="step", setup=setup)
args = dict(step=0, page=0, after=0, token_id=1, count=2, engine="csd", name="", text="", link="")
queries = [name for name, handler in HANDLERS.items() if not handler.is_action]
replies = {name: ask(action="query", name=name, args=args, setup=setup) for name in queries}
print(json.dumps({name: reply["problem"] for name, reply in replies.items()}))
"""


def test_with_no_model_every_query_is_answered_or_refused_without_torch():
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True)
    assert done.stderr == ""  # A handler that fails is logged there.
    problems = json.loads(done.stdout)
    assert [problems[name] for name in ("why", "findings", "prompt", "save", "html")] == [None] * 5
    for name in ("tokens", "token_stats", "effect", "engines", "replay", "distortion"):
        assert "needs a model" in problems[name]["message"]
