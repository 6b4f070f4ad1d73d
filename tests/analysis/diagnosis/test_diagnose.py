"""What holds for every diagnosis, on random models and on a real one."""

import json
import random

import pytest

import playground as pg
from playground.analysis.diagnosis.result import Diagnosis, Suspect
from playground.analysis.diagnosis.sameness import same_value
from playground.core.errors import EngineError
from tests.analysis.diagnosis.conftest import only_cause, record
from tests.models.remote.stand_in import StandIn, Weights
from tests.oracles import DATA

PRICE = pg.JsonSchema(record(a={"type": "integer"}, b={"type": "integer", "maximum": 9}))
REPLIES = [f'{{"a": {a}, "b": {b}}}' for a in (1.5, 15) for b in (12, 1)]
PLANTED = list(map(json.loads, (DATA / "planted.jsonl").read_text("utf-8").splitlines()))
RULES = {
    "string": {"pattern": "^[a-m]*$", "minLength": 2, "enum": ["ab", "cde"]},
    "integer": {"minimum": 20, "multipleOf": 3, "enum": [21, 300]},
}


@pytest.mark.parametrize("pair", PLANTED, ids=lambda pair: pair["id"])
def test_a_real_model_has_the_planted_cause_and_a_clean_run_has_none(smol, pair):
    messages = [{"role": "user", "content": pair["message"]}]
    session = pg.Session(smol, pg.JsonSchema(pair["planted"]), messages=messages)
    session.run()
    cause, fixed = only_cause(session)
    name = pair["path"].removeprefix("$.")
    assert (cause.path, cause.keyword) == (pair["path"], pair["keyword"])
    assert (cause.got, cause.without) == (pair["wrong"][name], pair["right"][name])
    assert json.loads(fixed) == pair["right"]
    clean = session.under(pg.JsonSchema(pair["clean"]))
    clean.run()
    assert pg.diagnose(clean).summary == "The constraint changed no value."


def test_a_token_that_would_end_a_value_and_go_on_is_blamed_on_the_closed_object(smol):
    text = "Herman Melville wrote Moby Dick in 1851. Give the title, author and year as JSON."
    messages = [{"role": "user", "content": text}]
    session = pg.Session(smol, pg.JsonSchema(record(title={"type": "string"})), messages=messages)
    session.run()
    (cause,) = pg.diagnose(session)
    assert (cause.keyword, cause.got, cause.without) == (
        "additionalProperties",
        "Moby Dick,",
        "Moby Dick",
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_runs_have_a_cause_just_where_a_fresh_run_without_a_rule_differs(small, seed):
    """The oracle deletes each keyword, and runs a new session from the start on the same seed."""
    chance = random.Random(seed)
    kind = chance.choice(list(RULES))
    bound = {"string": {"maxLength": 4}, "integer": {"maximum": 999}}[kind]
    name = chance.choice(list(RULES[kind]))
    options = {"prompt": f"{seed}", "temperature": seed % 2, "seed": seed}

    def run(schema):
        session = pg.Session(small, pg.JsonSchema({"type": kind} | schema, "compact"), **options)
        session.run(120)
        return session

    session = run(bound | {name: RULES[kind][name]})
    got, free = json.loads(session.text), json.loads(run(bound).text)
    diagnosis = pg.diagnose(session, max_tokens=5000)
    assert diagnosis or same_value(got, free)
    assert (name in [suspect.keyword for suspect in diagnosis.cleared]) <= same_value(got, free)
    for cause in diagnosis:
        assert cause.got == got
        assert cause.keyword != name or cause.without == free
        if cause.fix:
            assert pg.apply_fix(session, cause.fix).text != session.text


def test_the_run_is_left_as_it_is_and_no_forward_pass_is_taken_twice(play):
    session = play(PRICE, *REPLIES)
    before, runner = session.trace, session.model.runner
    assert len(pg.diagnose(session)) == 2
    rows = runner.rows
    assert len(pg.diagnose(session)) == 2
    assert (session.trace, runner.rows) == (before, rows)


def test_a_budget_bounds_the_passes_and_the_summary_names_what_is_left(play):
    session = play(PRICE, *REPLIES)
    rows = session.model.runner.rows
    diagnosis = pg.diagnose(session, max_tokens=4)
    assert session.model.runner.rows - rows == 4
    assert [cause.path for cause in diagnosis] == ["$.a"]
    assert diagnosis[0].fix is None
    assert {suspect.path for suspect in diagnosis.untested} == {"$.b"}
    assert "`maximum: 9` at `$.b`" in diagnosis.summary
    assert "The budget of 4 tokens was used up." in diagnosis.summary


def test_progress_only_grows_and_an_interrupt_returns_what_is_proved(play):
    session = play(PRICE, *REPLIES)
    shares = []
    pg.diagnose(session, progress=lambda _, share: shares.append(share))
    assert shares == sorted(shares)
    assert 0 <= shares[0] < shares[-1] <= 1

    def interrupt(message, _):
        if "$.b" in message:
            raise KeyboardInterrupt

    diagnosis = pg.diagnose(session, progress=interrupt)
    assert [cause.path for cause in diagnosis] == ["$.a"]
    assert diagnosis.summary.endswith("The diagnosis was interrupted.")


def test_an_experiment_that_fails_clears_no_suspect(play, monkeypatch):
    session = play(PRICE, *REPLIES)

    def fail(*_):
        raise EngineError("Every worker process is busy.")

    monkeypatch.setattr(pg.Session, "under", fail)
    diagnosis = pg.diagnose(session)
    assert (diagnosis, diagnosis.cleared) == ([], [])
    assert diagnosis.summary.endswith("Every worker process is busy.")


def test_a_saved_run_gets_suspects_and_with_its_model_causes(play, tmp_path):
    session = play(PRICE, *REPLIES)
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    diagnosis = pg.diagnose(trace)
    assert diagnosis == []
    assert {("$.a", "type"), ("$.b", "maximum")} <= {
        (s.path, s.keyword) for s in diagnosis.untested
    }
    assert "Session.from_trace(model, trace)" in diagnosis.summary
    assert pg.diagnose(pg.Session.from_trace(session.model, trace)) == pg.diagnose(session)


def test_a_fix_keeps_what_the_user_forced(play):
    session = play(PRICE, *REPLIES, '{"a": 7, "b": 12}', '{"a": 7, "b": 1}', limit=0)
    session.force('{"a": 7,')
    session.run()
    assert only_cause(session)[1] == '{"a": 7, "b": 12}'


def test_a_value_that_the_run_has_not_finished_gets_no_verdict(play):
    schema = pg.JsonSchema({"type": "string", "pattern": "^[a-z]*$"})
    assert pg.diagnose(play(schema, '"abc1"', '"abcd"', limit=3)).untested == []
    assert "has not begun" in pg.diagnose(play(schema, '"a"', limit=0)).summary


def test_a_model_on_a_server_gets_the_causes_of_a_local_one(tiny):
    schema = pg.JsonSchema({"type": "string", "maxLength": 3, "pattern": "^[a-f]*$"})
    local = pg.Session(tiny, schema, prompt="ab")
    local.run()
    with StandIn(Weights(tiny.name)) as server:
        model = pg.load_model(server.name, base_url=server.url, tokenizer=tiny.name)
        remote = pg.Session(model, schema, prompt="ab")
        remote.run()
        found = [(c.keyword, c.got) for c in pg.diagnose(remote)]
    assert found == [(c.keyword, c.got) for c in pg.diagnose(local)] != []


def test_a_run_with_no_constraint_has_no_cause_and_wrong_arguments_are_named(play):
    session = play(None, "Hi")
    assert pg.diagnose(session).summary == "The run has no constraint."
    assert pg.diagnose(session) == []
    with pytest.raises(pg.InputError, match="max_tokens"):
        pg.diagnose(session, max_tokens=0)
    with pytest.raises(pg.InputError, match="str"):
        pg.diagnose("run.json")


def test_a_notebook_shows_the_model_s_text_as_text(play):
    schema = pg.JsonSchema({"enum": ["x"]})
    html = pg.diagnose(play(schema, '"<b>y</b>"', '"x"'))._repr_html_()
    assert "&lt;b&gt;y" in html
    assert "<b>y" not in html


def test_a_rule_with_no_verdict_at_several_steps_is_named_once():
    remarks = {0: "It begins prose.", 3: "It goes on in prose."}
    untested = [Suspect("$", "regex", "a+", step, remark=text) for step, text in remarks.items()]
    assert Diagnosis(untested=untested).summary == (
        "No cause was proved. No verdict on 2 suspects: `a+` (2 times). It begins prose."
    )
