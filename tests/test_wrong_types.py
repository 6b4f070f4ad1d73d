"""Every released argument is given values of the wrong type.

The arguments are read from `data/released-api.txt`, so a new one is tried as soon as it is listed.
"""

import copy
import inspect
import json
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import playground as pg
from playground.core.limits import limits
from playground.examples.sql import SqlEngine

LINES = (Path(__file__).parent / "data/released-api.txt").read_text("utf-8").splitlines()
# The user writes these, and only we call them.
CALLED_BY_US = (".complete", ".is_complete", ".narrow")
ARGUMENTS = [
    (subject, words[1])
    for subject, *words in map(str.split, LINES)
    if words[:1] == ["takes"] and not subject.endswith(CALLED_BY_US)
]
# Each of these is right for some arguments, so it may be taken, or refused with our error.
OF_COMMON_TYPES = [None, 2, 1.5, "x", b"x", [1, 2], ["x"], {"x": 1}, lambda *_: None]
# An object is read as its text here.
TAKE_ANYTHING = {("audit", "response")}
# What the messages call some arguments. Of `**options`, one is tried.
CALLED = {
    **dict.fromkeys(["settings", "options", "changes", "code"], "temperature"),
    "values": "limit `n`",
    "pattern": "regex",
    "read_as": "constraint",
    "result": "particles",
    "whitespace": "white space",
}


class Wrong:
    """No argument takes one of these."""


@pytest.fixture(scope="module")
def calls(small, tmp_path_factory):
    """For each subject, what to call and the arguments of a call that works."""
    folder = tmp_path_factory.mktemp("arguments")
    choice = pg.Choice(["ab", "ba"])
    session = pg.Session(small, choice, prompt="a")
    session.run()
    session.save(folder / "run.json")
    step = session.steps[0]
    quoting = pg.Session(small, pg.Quotes(["ab"]), prompt="a", documents=["ab"])
    quoting.run()
    calling = pg.Session(small, prompt="a", tools=[{"name": "f"}], tool_choice="f")
    calling.run()
    ruled_out = pg.Session(small, pg.Regex("a{9}"), prompt="a")
    ruled_out.run(max_tokens=2)
    rows = [{"n": n, "gold": "ab"} for n in range(4)]
    study = pg.Study(small, choice, rows, prompt="{n}", expected="gold").run()
    study.save(folder / "study.jsonl")
    (folder / "a.regex").write_text("a")

    # These are made anew for each call, which may change them.
    owners = {
        "Branches": lambda: pg.Branches(session.branch(1)),
        "Matcher": lambda: pg.compile(choice, small.vocabulary),
        "Session": lambda: session.branch(0),
        "Step": lambda: step,
        "Study": lambda: copy.copy(study),
        "Vocabulary": lambda: small.vocabulary,
        "comparison": lambda: pg.compare(session, ["csd"]),
    }
    usual = {
        **dict.fromkeys(["session", "run", "first", "second"], session),
        **dict.fromkeys(["step", "keep", "row"], 0),
        **dict.fromkeys(["text", "tokens", "token", "query", "question", "pattern"], "a"),
        **dict.fromkeys(["source", "grammar"], 'start: "a"'),
        **dict.fromkeys(["choices", "documents", "results"], ("a",)),
        "model": small,
        "constraint": choice,
        "vocabulary": small.vocabulary,
        "token_id": step.token_id,
        "trace": session.trace,
        "steps": session.steps,
        "candidate": step.chosen,
        "rows": rows,
        "other": study,
        "schema": {"type": "null"},
        "target": "openai",
        "name": small.name,
        "path": folder / "written",
        "fix": next(finding.fix for finding in pg.findings(ruled_out) if finding.fix),
        "result": pg.smc(session, 2),
        "request": {"prompt": "a", "guided_regex": "a"},
        "response": {"choices": [{"text": "a"}]},
        "database": sqlite3.connect(":memory:"),
    }
    exchange = {name: usual[name] for name in ("request", "response")}
    (folder / "log.jsonl").write_text(json.dumps(exchange))
    special = {
        "Branches.switch": {"name": pg.Branches(session).all[0].name},
        "GradioPlayground": {"model": small, "constraint": choice, "prompt": "a"},
        "Playground": {"session": small, "prompt": "a"},
        "Session": {"constraint": choice, "prompt": "a"},
        "Study": {"prompt": "{n}", "expected": "gold"},
        "Study.tune": {"progress": False},
        "Study.load": {"path": folder / "study.jsonl"},
        "Vocabulary": {"tokens": [b"", b"a"], "eos_ids": [0]},
        "apply_fix": {"session": ruled_out},
        "candidates_figure": {"step": step},
        "document_effect": {"session": quoting},
        "load_constraint": {"path": folder / "a.regex"},
        "load_trace": {"path": folder / "run.json"},
        "smc": {"particles": 2},
        "unconstrained": {"max_tokens": 1},
    }

    def call(subject, name, value):
        owner, _, method = subject.rpartition(".")
        if owner.startswith("playground."):
            function = SqlEngine
        else:
            holder = calling if method == "with_results" else owners[owner]() if owner else pg
            function = getattr(holder, method)
        parameters = inspect.signature(function).parameters
        needed = [p for p in parameters.values() if p.default is p.empty and p.name in usual]
        given = {p.name: usual[p.name] for p in needed if p.kind == p.POSITIONAL_OR_KEYWORD}
        given |= special.get(subject, {})
        if parameters[name].kind == inspect.Parameter.VAR_POSITIONAL:
            first = [given.pop("session")] if "session" in given else []
            return function(*first, value, **given)
        if parameters[name].kind == inspect.Parameter.VAR_KEYWORD:
            name = "n" if subject == "set_limits" else "temperature"
        logs = [folder / "log.jsonl"] if subject == "audit_log" else []
        return function(*logs, **given | {name: value})

    return call


@pytest.fixture(autouse=True)
def _nothing_is_left_behind(monkeypatch, tmp_path):
    """The text "x" is also a file to write, a model to fetch and a server to ask."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    before = limits.n
    yield
    pg.set_limits(n=before)


@pytest.mark.parametrize(("subject", "name"), ARGUMENTS)
def test_a_value_of_the_wrong_type_gets_our_error_which_names_the_argument(calls, subject, name):
    for value in OF_COMMON_TYPES:
        with suppress(pg.PlaygroundError):
            calls(subject, name, value)
    if (subject, name) not in TAKE_ANYTHING:
        word = CALLED.get(name, name.removesuffix("s"))
        with pytest.raises(pg.PlaygroundError, match=f"(?i){word}"):
            calls(subject, name, Wrong())


@pytest.mark.parametrize(
    ("subject", "name", "value", "message"),
    [
        ("Session", "prompt", 5, "prompt must be a str or a list in which each is a whole number"),
        ("Session.force", "tokens", [1, 2], r"must be a whole number or a str, not \[1, 2\]"),
        ("Session.run", "drafts", "false", "drafts must be True or False, not 'false'"),
        ("Session", "model", "gpt2", "model must be a model from load_model, not 'gpt2'"),
        ("Session", "prompt", torch.tensor([[1, 2]]), "not a value of type Tensor"),
        ("Vocabulary", "tokens", [b"", "a"], "tokens must be a list in which each is bytes"),
        ("load_model", "name", None, "name must be a str or a path, not None"),
    ],
)
def test_the_error_says_what_is_needed_and_is_still_a_type_error(
    calls, subject, name, value, message
):
    with pytest.raises(pg.InputError, match=message) as raised:
        calls(subject, name, value)
    assert isinstance(raised.value, TypeError)


@pytest.mark.parametrize("as_ids", [list, tuple, np.array, torch.tensor])
def test_arrays_and_their_elements_stand_for_lists_and_numbers(small, as_ids):
    ids = as_ids(small.vocabulary.encode("ba"))
    session = pg.Session(small, pg.Regex("[ab]+"), prompt=ids, top_k=np.int64(2))
    session.force(ids[0])
    session.run(np.int32(1), drafts=np.False_, jump_forward=0)
    assert (session.prompt.text, session.text[0], len(session.steps)) == ("ba", "b", 2)
    assert pg.follow_token(session, ids[0])[0].fate == "chosen"
    assert pg.Vocabulary((b"", b"a"), iter([np.int64(0)])).token_bytes(torch.tensor(1)) == b"a"


def test_a_token_may_be_none_or_a_bytearray_and_a_dict_stands_for_its_keys():
    vocabulary = pg.Vocabulary([None, bytearray(b"a"), None], {0: "</s>"})
    assert vocabulary.tokens == (b"", b"a", b"")
    assert pg.compile(pg.Regex("a"), vocabulary).mask().tolist() == [False, True, False]


def test_false_is_no_progress_and_an_empty_list_is_no_callbacks(small):
    session = pg.Session(small, pg.Choice(["ab"]), prompt="a", callbacks=[])
    assert pg.smc(session, particles=2, progress=False)
    assert pg.distortion(session, progress=False)
    assert session.run() == "ab"


def test_a_misspelt_option_is_named_wherever_it_is_passed_on(small):
    for make in pg.Session, pg.Playground, partial(pg.Study, rows=[{"a": 1}]):
        with pytest.raises(pg.InputError, match="no argument called 'temprature'"):
            make(small, constraint=None, prompt="{a}", temprature=1)
