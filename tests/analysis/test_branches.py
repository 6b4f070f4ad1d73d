"""Other runs from the same prompt: branches, replays and saved runs."""

import pytest
import torch

import playground as pg
from playground.analysis.branches import Branches, compare_branches, unconstrained
from playground.analysis.replay import first_refused_step, replay
from tests.analysis.conftest import probabilities
from tests.decoding.test_reference_runs import MARIA, person

LETTERS = pg.Regex("[a-z]{6}")


def test_branches_form_a_tree_and_lose_nothing(tiny):
    tree = Branches(pg.Session(tiny, LETTERS, prompt="go"))
    text = tree.current.session.run()
    with pytest.raises(pg.TokenRejected):
        tree.branch(2, "7")
    tree.branch(2, "qq").session.run()
    tree.branch(3, "z")
    assert [(b.name, b.parent, b.step) for b in tree.all] == [
        ("A", None, 0),
        ("B", "A", 2),
        ("C", "B", 3),
    ]
    assert tree.switch("A").session.text == text
    alone = pg.Session(tiny, LETTERS, prompt="go")
    alone.run(2)
    alone.force("qq")
    assert alone.run() == tree["B"].session.text
    fork = compare_branches(tree["A"].session, tree["B"].session)
    expected = sum(
        float(probabilities(alone, s.index)[s.token_id].log()) for s in alone.steps[2:-1]
    )
    assert (fork.shared, fork.second.log_prob) == (2, pytest.approx(expected, rel=1e-3))


def test_the_unconstrained_continuation_is_that_of_generate(gpt2):
    session = pg.Session(gpt2, pg.Regex(" [a-z]+ [0-9]+"), prompt="The capital of France is")
    session.run(3)
    ids = torch.tensor([[*session.prompt.token_ids, session.steps[0].token_id]])
    expected = gpt2.network.generate(ids, max_new_tokens=4, do_sample=False)[0, -4:].tolist()
    assert [step.token_id for step in unconstrained(session, 1, 4).steps[1:]] == expected
    assert len(session.steps) == 3


def test_a_replay_stops_at_the_refused_token_with_no_forward_pass(tiny, passes):
    session = pg.Session(tiny, LETTERS, prompt="go")
    session.force("cdefgh")
    before, edited = len(passes), pg.Regex("[a-e]{6}")
    result = replay(session, edited)
    assert (result.refused_at, result.diverges_at, result.session.text) == (3, 3, "cde")
    assert (result.session.steps[0].allowed_count, len(passes)) == (6, before)
    assert first_refused_step(edited, session.steps) == (3, result.refusal)
    assert first_refused_step(pg.Regex("[a-z]+"), session.steps) is None
    session.step()
    assert first_refused_step(pg.Regex("[a-z]{7}"), session.steps)[0] == 6


def test_raising_the_maximum_refuses_nothing_and_gives_34(smol):
    session = pg.Session(smol, person(maximum=30), messages=MARIA)
    session.run()
    result = replay(session, person(maximum=120))
    assert (result.refused_at, result.session.text) == (None, session.text)
    assert session.steps[result.diverges_at].chosen.token_bytes == b"0"
    assert '"age": 34' in result.session.branch(result.diverges_at).run()
    explanation = session.explain("4", step=result.diverges_at)
    assert str(explanation) == "'4' is masked: 34 is over maximum: 30 at $.age."
    assert [session.constraint.source[a:b] for a, b in explanation.spans] == ['"maximum": 30']


def test_a_saved_run_goes_on_as_it_would_have(tiny, gpt2, tmp_path):
    session = pg.Session(tiny, LETTERS, prompt="go", temperature=1.0, seed=5)
    session.run(2)
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    assert pg.Session.from_trace(tiny, trace).run() == session.run()
    with pytest.raises(pg.InputError, match="other tokens"):
        pg.Session.from_trace(gpt2, trace)
