import json
import os
import signal
import sys
from pathlib import Path

import pytest

import playground as pg
from playground.core.errors import OverLimit
from playground.models import loading

CITIES = ["Tokyo", "Kyoto", "Osaka"]
JAPAN = json.dumps(CITIES), "--prompt", "The capital of Japan is"


@pytest.fixture
def run(command, small):
    return lambda *words, **given: command("run", "--model", small.name, *words, **given)


def test_the_text_and_the_figures_are_those_of_the_reference_run(command, smol, monkeypatch):
    monkeypatch.setattr(loading, "load_model", lambda name, *_, **__: {smol.name: smol}[name])
    done = command("run", *JAPAN, "--steps")
    assert (done.code, done.out) == (0, "Kyoto\n")
    assert all(words in done.err for words in ("99.999", "·Tokyo (61.6%)", "accepts it"))
    data = command("run", *JAPAN, "--json").data
    assert (data["ok"], data["valid"], data["stop_reason"]) == (True, True, "eos")
    assert data["steps"][0]["allowed_count"] == 5
    assert 1 - data["steps"][0]["pruned_mass"] == pytest.approx(9.26e-6, rel=0.01)


def test_the_options_give_the_run_that_the_library_gives(run, small):
    settings = {"temperature": 1.5, "top_k": 20, "top_p": 0.9, "seed": 7, "engine": "csd"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    words = "abab[a-z]{9}", "--prompt-file", "-", "--system", "Be brief.", "--jump-forward"
    done = run(*words, *flags, "--save", "run.json", stdin=b"Hi\n")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    session = pg.Session(small, pg.Regex(words[0]), messages=messages, **settings)
    assert done.out == session.run(jump_forward=True) + "\n"
    saved = pg.load_trace("run.json")
    assert (saved.prompt, saved.sampling) == (session.prompt, session.sampling)
    assert (saved.engine.name, saved.steps[0].jumped) == ("csd", True)


def test_show_schema_puts_the_constraint_into_the_prompt(run):
    run("x+", "--prompt", "a", "--show-schema", "--max-tokens", "1", "--save", "run.json")
    assert pg.load_trace("run.json").prompt.text.endswith("regular expression:\nx+\n\na")
    refused = run("--prompt", "a", "--show-schema")
    assert (refused.code, "no constraint to show" in refused.err) == (2, True)


def test_the_model_is_loaded_in_the_dtype_that_is_asked_for(run):
    run("x", "--prompt", "a", "--dtype", "bfloat16", "--save", "run.json")
    assert pg.load_trace("run.json").model.dtype == "bfloat16"


def test_documents_and_tools_come_from_files(run):
    Path("notes.csv").write_text("title;text\nPool;It opens at 8.\nCafe;It sells tea.\n")
    parameters = {"type": "object", "properties": {"n": {"const": 1}}, "required": ["n"]}
    tool = {"name": "order", "parameters": parameters | {"additionalProperties": False}}
    Path("tools.py").write_text(f"tools = {[{'type': 'function', 'function': tool}]!r}\n")
    files = "--documents", "notes.csv", "--top-documents", 1, "--tools", "tools.py"
    done = run("--prompt", "Tea?", *files, "--tool-choice", "order", "--save", "a.json", "--json")
    assert done.data["tool_calls"] == [{"name": "order", "arguments": {"n": 1}}]
    prompt = pg.load_trace("a.json").prompt.text
    assert ("It sells tea." in prompt, "It opens" in prompt) == (True, False)


def test_a_column_is_named_after_the_file_of_documents(run):
    Path("faq.csv").write_text("question,answer,author\nWhen?,At 8.,Kim\n")
    run("a", "--prompt", "When?", "--documents", "faq.csv#answer", "--save", "a.json")
    assert pg.load_trace("a.json").prompt.documents == ({"title": "When?", "text": "At 8."},)


def test_a_text_that_is_cut_off_fails_only_under_a_constraint(run):
    done = run("x{9}", "--prompt", "a", "--max-tokens", 3)
    assert (done.code, done.out) == (1, "xxx\n")
    assert "cut off" in done.err
    assert run("--prompt", "a", "--max-tokens", 3, "--json").data["ok"] is True


def test_ctrl_c_keeps_the_text_so_far(run, monkeypatch):
    def interrupted(session, *_, **__):
        session.step()
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(pg.Session, "run", interrupted)
    done = run("x{9}", "--prompt", "a", "--save", "run.json")
    assert (done.code, done.out, pg.load_trace("run.json").text) == (130, "x\n", "x")


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["(a"], 2, "malformed"),
        (["a^b"], 2, "No text satisfies"),
        (["--temperature", "-1"], 2, "temperature"),
        (["--max-tokens", "99999999"], 2, "limit `tokens`"),
        (["--save", "gone/run.json"], 2, "folder"),
        (["--save", "."], 2, "folder"),
        (["--documents", "gone.md"], 2, "gone.md"),
        (["--top-documents", "2"], 2, "needs --documents"),
        ([], 3, "model"),
    ],
)
def test_bad_input_is_found_before_the_model_loads(command, tmp_path, words, code, said):
    done = command("run", "--model", tmp_path, "--prompt", "a", *words, "--json")
    assert done.code == code
    assert said in done.data["error"]["message"]


def test_with_thinking_the_answer_alone_goes_to_standard_output(run, small):
    words = "[0-9]", "--chat", "--prompt", "How many?", "--thinking", "4"
    messages = [{"role": "user", "content": "How many?"}]
    session = pg.Session(small, pg.Regex("[0-9]"), messages=messages, thinking=4)
    session.run()
    done = run(*words)
    assert (done.code, done.out) == (0, session.answer + "\n")
    assert "no thinking format" in done.err
    data = run(*words, "--json").data
    assert [data[key] for key in ("text", "reasoning")] == [session.text, session.reasoning]
    unknown = run(*words, "--template-kwargs", '{"tone": 1}')
    assert (unknown.code, "no argument 'tone'" in unknown.err) == (2, True)
    assert run(*words[:-1], "-1").code == 2


def test_a_validator_that_hits_a_limit_gives_no_verdict(run, monkeypatch):
    def busy(self, text):
        raise OverLimit("Every worker process is busy.")

    monkeypatch.setattr(pg.Regex, "validation_error", busy)
    done = run("ab", "--prompt", "a", "--json", "--save", "run.json")
    assert (done.code, done.data["ok"], done.data["valid"]) == (3, False, None)
    assert done.data["message"].endswith("re gave no verdict: Every worker process is busy.")
    assert pg.load_trace("run.json").outcome.is_unjudged


def test_a_closed_pipe_does_not_lose_the_run(run, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run("ab", "--prompt", "a", "--save", "run.json").code == 141
    assert pg.load_trace("run.json").text == "ab"
