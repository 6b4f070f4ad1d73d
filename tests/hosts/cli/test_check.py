import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from playground.core.limits import VARIABLE_PREFIX

CODE = "[A-Z]{3}[0-9]{3}"
PAGES = (Path(__file__).parents[3] / "docs").rglob("*.md")
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def test_each_text_gets_its_verdict_and_a_fault_its_place(command):
    Path("code.regex").write_text(CODE + "\n")
    assert command("check", "code.regex", "BIO433", "CSE101").code == 0
    done = command("check", "code.regex", "BIO433", "BIO43x", "BIO")
    lines = done.out.splitlines()
    assert done.code == 1
    assert lines[1][lines[2].index("^")] == "x"
    assert (lines[4].split()[0], lines[-1]) == ("incomplete", "1 of 3 accepted")
    assert "last newline" in done.err


def test_a_regex_that_looks_like_an_option_is_told_of_the_two_hyphens(command):
    done = command("check", r"-?\d+", "-5")
    assert (done.code, "Put -- before" in done.err) == (2, True)
    assert command("check", "--", r"-?\d+", "-5").code == 0
    assert "Put -- before" not in command("check", "a", "--jsn").err
    assert command("check").err.endswith("required: CONSTRAINT\n")


def test_json_holds_the_verdicts_in_order(command):
    done = command("check", CODE, "BIO433", "--json", "BIO43x")
    assert (done.code, done.data["ok"], done.data["kind"], done.err) == (1, False, "regex", "")
    verdicts = [(r["text"], r["ok"], r["status"], r["position"]) for r in done.data["results"]]
    assert verdicts == [("BIO433", True, "accepted", None), ("BIO43x", False, "rejected", 5)]


def test_texts_come_from_files_and_standard_input(command):
    Path("one.json").write_bytes('{\r\n  "a": 1\r\n}\r\n'.encode("utf-16"))
    words = '{"type": "object"}', "--file", "one.json", "--lines", "-", "--json"
    results = command("check", *words, stdin=b"{}\n\n[]\n").data["results"]
    assert [(r["file"], r["ok"]) for r in results] == [
        ("one.json", True),
        ("-:1", True),
        ("-:3", False),
    ]
    assert "write --file" in command("check", '{"type": "object"}', "one.json").err


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["[a-z-]+", "--", "-x", "--help"], 0),
        (["--kind", "regex", '["a"]', "a"], 0),
        (['a: "x"\nb: "y"', "y", "--start", "b"], 0),
        (['{"type": "array"}', "[1, 2]"], 0),
        (['{"type": "array"}', "[1, 2]", "--whitespace", "compact"], 1),
        (['{"properties": {"a": {}, "b": {}}}', '{"b":1,"a":1}'], 1),
        (['{"properties": {"a": {}, "b": {}}}', '{"b":1,"a":1}', "--any-order"], 0),
        (["a*", ""], 0),
        ([CODE], 0),
    ],
)
def test_the_options_say_how_the_constraint_is_meant(command, words, code):
    assert command("check", *words).code == code


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["schema.json", "{}"], "No such file"),
        (["rules/age", "3"], "No such file"),
        (["(a", "a"], "malformed"),
        (["a^b"], "No text satisfies"),
        (["a", "--lines", "-"], "no line to check"),
        (["a", "--file", "gone.txt"], "gone.txt"),
        (["a", "\udcff"], "surrogate|character"),
        (["a", "--any-order"], "for a schema"),
        (["a", "--start", "b"], "for a grammar"),
        (["a", "--limit", "nothing=1"], "No limit is called"),
    ],
)
def test_what_cannot_be_checked_exits_with_2(command, words, said):
    done = command("check", *words, "--json")
    assert (done.code, done.data["ok"]) == (2, False)
    assert re.search(said, done.data["error"]["message"])
    assert re.search(said, done.err)


def test_checking_needs_no_model_and_no_page():
    code = (
        "import atexit, sys; from playground.hosts.cli import main;"
        "atexit.register(lambda: print({'torch', 'gradio'} & set(sys.modules)));"
        "main(['check', 'a+', 'aa'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["accepted    'aa'", "set()"]


@pytest.mark.parametrize("words", [[], ["check"], ["run"]])
def test_every_option_is_in_the_help_and_the_manual(command, words):
    done = command(*words, "--help")
    flags = set(re.findall(r"^  (--[a-z-]+)", done.out, re.M))
    assert done.code == 0
    assert len(flags) > 8
    assert [flag for flag in flags if not re.search(rf"{flag}(?![a-z-])", MANUAL)] == []
    assert words or all(word in done.out for word in ("  check ", "  run ", "nesting=100"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no device that is full.")
@pytest.mark.parametrize(
    ("variables", "code", "message"),
    [({}, 3, "No space left"), ({VARIABLE_PREFIX + "TOKENS": "many"}, 2, "`tokens` must be")],
)
def test_a_full_output_or_a_bad_variable_is_no_verdict_on_the_text(variables, code, message):
    words = [
        sys.executable,
        "-c",
        "from playground.hosts.cli import main; main()",
        "check",
        "a",
        "a",
    ]
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            words, stdout=full, stderr=subprocess.PIPE, text=True, env=os.environ | variables
        )
    assert (done.returncode, message in done.stderr) == (code, True)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("closed", ["stdout", "stderr"])
def test_a_closed_stream_changes_neither_the_code_nor_the_other_stream(closed):
    program = f"import sys; sys.{closed} = None; from playground.hosts.cli import main; main()"
    words = [sys.executable, "-c", program, "check", "a", "a", "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0
    assert closed == "stdout" or json.loads(done.stdout)["ok"]


TICKETS = """
from pydantic import BaseModel, field_validator
print("imported")

class Ticket(BaseModel):
    seats: int

    @field_validator("seats")
    def is_even(cls, seats):
        assert seats % 2 == 0
        return seats
"""


@pytest.mark.parametrize("name", ["shop_a/tickets.py:Ticket", "shop_b.tickets:Ticket"])
def test_a_class_is_imported_and_validates_too(command, name, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path(name[:6]).mkdir()
    Path(name[:6], "__init__.py").touch()
    Path(name[:6], "tickets.py").write_text(TICKETS)
    texts = ['{"seats":2}', '{"seats":3}', '{"seats": 2}']
    done = command("check", name, *texts, "--whitespace", "compact", "--json")
    assert [result["ok"] for result in done.data["results"]] == [True, False, False]
    assert "It defines Ticket" in command("check", name + "s").err


def test_a_class_that_cannot_be_had_is_never_a_sound_regex(command, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("broken_module.py").write_text("1 / 0")
    Path("json.py").touch()
    for name, words in {
        "data.py:Ticket": "no file data.py",
        "no_such_module:Ticket": "No module named",
        "broken_module.py:Ticket": "ZeroDivisionError",
        "json.py:Ticket": "in use",
        "os:Path.x": "has no",
        "fractions:Fraction": "Name a pydantic class",
    }.items():
        done = command("check", name)
        assert (done.code, words in done.err) == (2, True), done.err
    assert command("check", "key:value", "key:value").code == 0
