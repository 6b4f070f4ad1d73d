"""What is shown of a remote run is a true bound or a clear message, and never a wrong figure."""

import csv
import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground.analysis.automaton import automaton
from playground.analysis.compare import PLAIN_GRAMMAR
from playground.examples.variables import DeclaredVariables
from playground.hosts.cli import main
from playground.inspector.controller import Controller
from playground.inspector.views import numbers
from playground.inspector.views.automaton import automaton_view
from playground.inspector.views.engines import engine_row
from playground.inspector.views.run import run_view
from tests.servers import Stocked, client_of, serving

PATTERN = "x=([a-z]{3}|[A-Z]{3}|[0-9]{3});[^\n]{2}"


@pytest.fixture
def runs(connect, tiny):
    """A remote run, and the local one with the same tokens."""
    server, model = connect()
    remote, local = (pg.Session(m, pg.Regex(PATTERN), prompt="ab") for m in (model, tiny))
    remote.run()
    local.retake(step.token_id for step in remote.steps)
    sent = len(server.requests)
    yield remote, local
    assert len(server.requests) == sent, "Looking at a past step made a request."


def holds(text, share):
    """Whether a percentage, a bound or an interval on the screen is true of `share`."""
    if text == numbers.UNKNOWN:
        return True
    figures = re.findall(r"[0-9.]+", text)
    low, high = float(figures[0]), float(figures[-1])
    if text[0] in "≤<":
        low = 0
    elif text[0] in "≥>":
        high = 100
    elif len(figures) == 1:
        half = 0.5 * 10 ** -len(figures[0].partition(".")[2])
        low, high = low - half, high + half
    return low - 1e-3 <= 100 * share <= high + 1e-3


def test_every_share_in_the_step_s_view_holds_the_true_one(runs):
    remote, local = runs
    view = run_view(remote.trace, remote.vocabulary)
    for shown, truth in zip(view.steps, local.steps, strict=True):
        probabilities = np.exp(local.log_probs(truth.index))
        assert holds(shown.figures["pruned"].value, truth.pruned_mass)
        bars = shown.points["only-end" if truth.only_end else "pruned"].y, shown.unsure_mass
        assert bars[0] - 1e-5 <= truth.pruned_mass <= sum(bars) + 1e-5
        for row in shown.candidates:
            assert holds(row.before_text, probabilities[row.token.id])
            if row.status != "masked":
                assert holds(row.after_text, probabilities[row.token.id] / truth.allowed_mass)
    values = [step.figures["pruned"].value for step in view.steps]
    assert "0–100%" in values
    assert any(re.fullmatch(r"[0-9]+\.[0-9]+–[0-9]+\.[0-9]+%", value) for value in values)
    assert float(
        re.search(r"≥ ([0-9.]+) bits", view.totals)[1]
    ) <= -local.trace.log_allowed_mass / math.log(2)
    assert f"{remote.usage.requests} requests" in view.server.summary


def test_any_token_has_its_true_standing_or_a_bound(runs):
    remote, local = runs
    bounded = []
    for token_id in range(0, remote.vocabulary.size, 5):
        courses = (pg.follow_token(session, token_id) for session in runs)
        for ours, theirs in zip(*courses, strict=True):
            bounded.append(ours.is_bound)
            assert ours.rank in (None, theirs.rank)
            assert ours.log_prob >= theirs.log_prob - 1e-4
            assert ours.is_bound or ours.log_prob == pytest.approx(theirs.log_prob, abs=1e-4)
    assert 0 < sum(bounded) < len(bounded)
    index = len(remote.steps) - 2
    known = [s.token for s in pg.allowed_tokens(remote, index) if not s.is_bound]
    assert known == [s.token for s in pg.allowed_tokens(local, index, limit=len(known))] != []


def test_the_automaton_s_ways_hold_their_true_probabilities(runs):
    remote, local = runs
    for step in remote.steps:
        truth = {way.label: way.probability for way in automaton(local, step.index).ways}
        for way in automaton_view(automaton(remote, step.index), step).transitions:
            assert holds(way.model, truth[way.label])
            assert holds(way.after, truth[way.label] / sum(truth.values()))


def test_the_table_and_the_figure_have_both_ends(runs):
    remote, local = runs
    rows = list(csv.DictReader(io.StringIO(pg.steps_csv(remote))))
    for row, truth in zip(rows, local.steps, strict=True):
        assert float(row["pruned_mass"]) - 1e-5 <= truth.pruned_mass
        assert truth.pruned_mass <= float(row["pruned_mass_upper"]) + 1e-5
    assert rows[0]["probability"] == ""
    assert sum(int(row["requests"]) for row in rows) == remote.usage.requests
    series = [{trace.meta for trace in pg.timeline_figure(run).data} for run in runs]
    assert series[0] - series[1] == {"unsure", "time-network"}


def test_what_needs_every_token_says_so(runs):
    remote, _ = runs
    for analysis in (
        remote.log_probs,
        lambda: pg.removed(remote, 2),
        lambda: pg.distortion(remote),
    ):
        with pytest.raises(pg.PlaygroundError, match="every token"):
            analysis()


def test_an_engine_s_disputed_tokens_have_their_true_stake_or_a_bound(connect, tiny):
    _, model = connect()
    remote, local = (pg.Session(m, DeclaredVariables(), prompt="ab") for m in (model, tiny))
    remote.run(24, jump_forward=False)
    local.run(24)
    comparison = pg.compare(remote)
    ours, theirs = (
        engine_row(comparison, comparison.engines[PLAIN_GRAMMAR], s) for s in (remote, local)
    )
    assert ours.disputed
    for shown, truth in zip(ours.disputed, theirs.disputed, strict=True):
        assert holds(shown.stake_text, truth.stake)


def test_a_finding_gives_a_bound_as_a_bound(connect, weights):
    _, model = connect(takes_bias=False)
    log_probs = weights.log_probs(model.render("ab", None).token_ids)
    digits = sorted("0123456789", key=lambda digit: log_probs[model.vocabulary.encode(digit)[0]])
    session = pg.Session(model, pg.Choice(digits[:2]), prompt="ab")  # Neither is listed.
    session.step()
    (finding,) = pg.findings(session)
    assert "prunes at least" in finding.text
    assert session.steps[0].chosen.is_bound
    assert "at most" in finding.text


def test_the_widget_s_play_uses_drafts_and_its_step_does_not(connect):
    server, model = connect()
    controller = Controller.for_session(pg.Session(model, None, prompt="cd"), 64)
    for drafts in (False, None, None, None):  # The Step button, and then Play.
        request = {"action": "step", "args": {"drafts": drafts}}
        reply = json.loads(controller.answer(json.dumps(request)))
    assert [request["max_tokens"] for request in server.requests] == [1, 16]
    assert reply["run"]["server"]["summary"].startswith("Server: 2 requests")


def test_the_http_api_gives_the_intervals(connect, tiny):
    _, model = connect()
    body = {"prompt": "ab", "regex": "[a-z]{3}", "temperature": 0, "max_tokens": 8, "figures": True}
    with serving(Stocked(model, tiny)) as address, client_of(address) as client:
        ours, theirs = (
            client.post("/generate", json=body | {"model": m.name})
            .raise_for_status()
            .json()["playground"]["runs"][0]
            for m in (model, tiny)
        )
    for step, truth in zip(ours["steps"], theirs["steps"], strict=True):
        low, high = step["pruned_interval"]
        assert low - 1e-5 <= truth["pruned_mass"] <= high + 1e-5
    assert ours["steps"][0]["network_seconds"] > 0 == theirs["steps"][0]["network_seconds"]


def test_the_command_line_says_that_its_figures_are_bounds(connect, weights, capsys, tmp_path):
    (tmp_path / "word.regex").write_text("x[a-z]{3}")
    server, _ = connect()
    words = ["run", str(tmp_path / "word.regex"), "--prompt", "ab", "--model", "served"]
    words += ["--base-url", server.url, "--tokenizer", weights.folder]
    for extra in ("--json", "--steps"):
        with pytest.raises(SystemExit, match="0"):
            main([*words, extra])
    printed = capsys.readouterr()
    record = json.loads(printed.out[: printed.out.rindex("}") + 1])
    assert (record["valid"], record["exact"]) == (True, False)
    assert f"Server: {record['usage']['requests']} request" in printed.err
    assert "0–100%" in printed.err


def test_the_stored_sample_of_a_remote_run_still_opens():
    trace = pg.load_trace(Path(__file__).parents[2] / "data" / "run-v1-remote.json")
    assert (trace.text, trace.usage.requests) == (" New Zealand", 2)
    assert trace.steps[0].pruned_interval == pytest.approx((0.550, 0.566), abs=0.001)
    assert trace.steps[-1].pruned_interval == (0, 1)
