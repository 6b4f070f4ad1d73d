"""Limits are set low here, so that a refusal is quick. `benchmarks/explosions.py` has the times."""

import builtins
import os
import queue
import re
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import jsonschema
import pytest

import playground as pg
from playground.automata.regex.tree import literal, optional, seq, symbol
from playground.automata.syntax import Syntax, Terminal
from playground.constraints.tools import ToolCalls
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline, has_deadline
from playground.core.timeouts.workers import run_in_worker
from playground.engines import llguidance
from tests.oracles import allowed, vocabulary_of

LETTERS = vocabulary_of([*"abc", "aa"])
FORTY_OPTIONS = "start:" + "".join(f' "a{n}"?' for n in range(40))
COPRIME = {"minLength": 2, "allOf": [{"pattern": f"^(a{{{n}}})*$"} for n in (97, 101, 103)]}
BACKTRACKS, LONG_RUN = "(?:a|a)+b|a+c", "a" * 60 + "c"


@pytest.fixture(autouse=True)
def restored_limits():
    before = asdict(limits)
    yield
    pg.set_limits(**before)


def nested(depth):
    schema = {}
    for _ in range(depth):
        schema = {"items": schema}
    return schema


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: pg.Regex("(" * 5000 + "a" + ")" * 5000), "nesting"),
        (lambda: pg.Regex("(" * 120 + "a" + ")b" * 120), "nesting"),
        (lambda: pg.Grammar("start: " + "(" * 5000 + '"a"' + ")" * 5000), "nesting"),
        (lambda: pg.JsonSchema(nested(5000)), "nesting"),
        (lambda: pg.JsonSchema("[" * 100_000), "nesting"),
        (lambda: pg.Regex("a" * 2_000_001), "constraint_characters"),
        (lambda: pg.Choice(["a" * 1000] * 2000 + ["b" * 2_000_000]), "constraint_characters"),
    ],
)
def test_a_constraint_past_a_limit_of_size_is_refused_by_its_name(make, limit):
    with pytest.raises(pg.ConstraintError, match=f"the limit `{limit}` is"):
        pg.compile(make(), LETTERS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pg.Grammar(FORTY_OPTIONS),
        lambda: pg.Grammar('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x'),
        lambda: pg.JsonSchema(COPRIME),
        lambda: pg.Regex("".join(f"(?=.*a.{{{n}}}|.*b.{{{n}}})" for n in range(30)) + ".*"),
    ],
)
def test_a_compile_that_explodes_is_stopped_and_the_next_one_works(make):
    pg.set_limits(compile_seconds=0.3)
    with pytest.raises(pg.ConstraintError, match=r"the limit `compile_seconds` is 0\.3"):
        pg.compile(make(), LETTERS)
    pg.set_limits(compile_seconds=7)
    assert allowed(pg.compile(pg.Grammar('start: "b" | "c"'), LETTERS)) == {b"b", b"c"}


@pytest.mark.parametrize("engine", ["auto", "csd"])
@pytest.mark.parametrize(
    "pattern", ["a?" * 1500, "((a{1,100}){1,100}){1,100}", "a{4000000000}", "((){60000}){60000}a*"]
)
def test_long_rows_and_nested_counts_are_followed(pattern, engine):
    matcher = pg.compile(pg.Regex(pattern), LETTERS, engine)
    for _ in range(8):
        assert allowed(matcher) - {"<end>"} == {b"a", b"aa"}
        matcher.advance(2)


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (pg.Regex(BACKTRACKS), LONG_RUN),
        (pg.JsonSchema({"pattern": f"^(?:{BACKTRACKS})"}), f'"{LONG_RUN}"'),
        (pg.JsonSchema({"patternProperties": {"^(a|a)+$": False}}), f'{{"{LONG_RUN}":1}}'),
    ],
)
def test_a_validator_that_backtracks_for_ever_gives_an_error_and_no_verdict(constraint, text):
    pg.set_limits(match_seconds=0.1)
    with pytest.raises(pg.ConstraintError, match=r"backtracks too long.*`match_seconds`"):
        pg.check(constraint, text)


def test_a_regex_that_could_backtrack_is_still_judged_as_re_judges_it():
    for text in ("aaab", "a" * 40 + "b", "aaaac", "aaa", "b" * 40):
        assert (pg.Regex(BACKTRACKS).validation_error(text) is None) == bool(
            re.fullmatch(BACKTRACKS, text)
        )


def test_the_users_own_jsonschema_is_as_before():
    pg.JsonSchema({"pattern": "a"})
    pg.set_limits(match_seconds=0, step_seconds=0)
    assert jsonschema.Draft202012Validator({"pattern": "^(a|a)+$"}).is_valid("a" * 50)


def test_a_mask_that_was_interrupted_leaves_the_matcher_sound():
    words = [f"{first}{second}" for first in "abc" for second in "abc"]
    vocabulary = vocabulary_of([*"abc", *words])
    matcher = pg.compile(pg.Regex("(?=.*c)(?:ab|ba|c){3}"), vocabulary, "csd")
    matcher.advance(2)
    pg.set_limits(step_seconds=0)
    with pytest.raises(pg.ConstraintError, match="`step_seconds`"):
        matcher.mask()
    pg.set_limits(step_seconds=7)
    assert allowed(matcher) == {b"b", b"ba", b"bb", b"bc"}


def test_the_first_tools_do_not_pay_for_importing_jsonschema(monkeypatch):
    timed, plain_import = [], builtins.__import__

    def watched_import(name, *args, **kwargs):
        if name == "playground.constraints.schema.document":
            timed.append(has_deadline())
        return plain_import(name, *args, **kwargs)

    monkeypatch.setattr(builtins, "__import__", watched_import)
    ToolCalls([{"name": "ping"}])
    assert timed[:1] == [False]


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere untouched memory is not counted.")
def test_a_worker_that_needs_too_much_memory_is_refused():
    pg.set_limits(working_bytes=50_000_000)
    with pytest.raises(pg.ConstraintError, match="`working_bytes`"):  # noqa: SIM117
        with Deadline("step_seconds", "Working"):
            run_in_worker(bytearray, 100_000_000)


def test_others_go_on_while_a_grammar_explodes():
    pg.set_limits(compile_seconds=60, working_bytes=10**10)
    errors, deadlines = [], queue.Queue()

    def explode():
        with Deadline("compile_seconds", "Exploding") as deadline:
            deadlines.put(deadline)
            with pytest.raises(pg.ConstraintError) as caught:
                pg.Grammar(FORTY_OPTIONS)
        errors.append(caught.value)

    thread = threading.Thread(target=explode)
    thread.start()
    deadline = deadlines.get()
    try:
        assert pg.check(pg.Grammar('start: "a"+'), "aa").ok
        assert thread.is_alive()
    finally:
        deadline.allowed = 0  # Its time is up, so the test need not wait.
        thread.join()
    assert "`compile_seconds`" in str(errors[0])


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import playground as pg\nprint('began')\npg.set_limits(compile_seconds=0.3)\n"
        f"try:\n    pg.Grammar({FORTY_OPTIONS!r})\n"
        "except pg.ConstraintError as error:\n    print(error.message)\n"
    )
    root = str(Path(pg.__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": root}
    result = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, check=True, env=environment
    )
    refusal = "Reading the grammar takes too long: the limit `compile_seconds` is 0.3."
    assert (result.stdout.splitlines(), result.stderr) == (["began", refusal], "")


def test_outlines_builds_no_search_that_is_exponential():
    assert allowed(pg.compile(pg.Regex("[^b]{60}"), LETTERS, "outlines")) == {b"a", b"aa", b"c"}


def test_outlines_is_stopped_too():
    pg.set_limits(compile_seconds=0.5)
    with pytest.raises(pg.ConstraintError, match="`compile_seconds`"):
        pg.compile(pg.Regex(r"\w{2000}"), LETTERS, "outlines")


def test_a_chain_of_rules_that_would_overflow_llguidances_stack_is_refused():
    rules = {f"r{n}": seq(optional(symbol("A")), symbol(f"r{n + 1}")) for n in range(4000)}
    terminals = {"A": Terminal(literal("a"), "a"), "r4000": Terminal(literal("b"), "b")}
    with pytest.raises(pg.UnsupportedConstraint, match="stack would overflow"):
        llguidance.build(Syntax("r0", rules, terminals).pruned(), LETTERS)
