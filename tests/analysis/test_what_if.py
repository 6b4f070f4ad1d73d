"""Any token, branches, replays and the prompt."""

import math

import pytest
import torch
import transformers

import playground as pg
from playground.analysis.branches import Branches, compare_branches, unconstrained
from playground.analysis.prompt import prompt_report
from playground.analysis.replay import first_refusal, replay
from playground.analysis.tokens import (
    allowed_tokens,
    follow_token,
    removed,
    search_tokens,
    token_standing,
)
from playground.core.limits import limits
from tests.decoding.test_reference_runs import MARIA, person

LETTERS = pg.Regex("[a-z]{6}")


@pytest.fixture
def passes(tiny):
    calls = []
    hook = tiny.network.register_forward_hook(lambda *_: calls.append(1))
    yield calls
    hook.remove()


def probabilities(session, step):
    ids = [*session.prompt.token_ids, *(s.token_id for s in session.steps[:step])]
    with torch.no_grad():
        return session.model.network(torch.tensor([ids])).logits[0, -1].softmax(0)


def test_search_puts_the_exact_token_first(smol_vocabulary):
    found = [token.token_bytes for token in search_tokens(smol_vocabulary, "the", 5)]
    assert found[0] == b"the"
    assert {text.strip().lower() for text in found} == {b"the"}
    assert search_tokens(smol_vocabulary, "im_end")[0].is_end
    assert search_tokens(smol_vocabulary, "#59")[0].token_id == 59
    assert search_tokens(smol_vocabulary, " ", 1)[0].token_bytes == b" "


def test_a_token_is_followed_with_no_forward_pass(tiny, passes):
    session = pg.Session(tiny, LETTERS, prompt="go")
    session.run()
    (seven,), before = tiny.vocabulary.encode("7"), len(passes)
    followed = follow_token(session, seven)
    assert len(passes) == before
    for standing in followed:
        row = probabilities(session, standing.step)
        assert standing.probability == pytest.approx(float(row[seven]), rel=1e-3)
        assert (standing.rank, standing.fate) == (1 + int((row > row[seven]).sum()), "masked")


def test_past_the_bound_old_logits_are_dropped_and_recomputed_on_demand(tiny, monkeypatch):
    monkeypatch.setattr(limits, "kept_logits_bytes", 2500)
    monkeypatch.setattr("playground.models.local.scorer._scorers", set())  # No other run counts.
    session = pg.Session(tiny, LETTERS, prompt="go")
    text = session.run()
    assert [s.rank is not None for s in follow_token(session, 5)].count(True) == 2
    assert token_standing(session, 5, 0).probability == pytest.approx(
        float(probabilities(session, 0)[5]), rel=1e-3
    )
    session.rewind(1)
    assert session.run() == text


def test_top_k_and_top_p_are_told_apart_from_the_constraint(tiny):
    session = pg.Session(tiny, LETTERS, prompt="go", temperature=2.0, top_k=8, top_p=0.5)
    step, row = session.step(), probabilities(session, 0)
    scores = (row.log() / 2).masked_fill(~torch.from_numpy(step.mask), -math.inf)[None]
    left = transformers.TopPLogitsWarper(0.5)(None, transformers.TopKLogitsWarper(8)(None, scores))[
        0
    ].isfinite()
    shares = removed(session, 0)
    assert [share.count for share in vars(shares).values()] == [
        264 - 27,
        19,
        8 - int(left.sum()),
        int(left.sum()),
    ]
    assert shares.left.mass == pytest.approx(float(row[left].sum()), rel=1e-3)
    assert sum(share.mass for share in vars(shares).values()) == pytest.approx(1)
    pages = allowed_tokens(session, 0, 0, 20) + allowed_tokens(session, 0, 20, 20)
    assert [s.token.token_id for s in pages] == scores[0].topk(27).indices.tolist()
    assert [s.fate for s in pages[int(left.sum()) :]] == ["top-p"] * shares.top_p.count + [
        "top-k"
    ] * 19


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
    assert first_refusal(edited, session.steps) == (3, result.refusal)
    assert first_refusal(pg.Regex("[a-z]+"), session.steps) is None
    session.step()
    assert first_refusal(pg.Regex("[a-z]{7}"), session.steps)[0] == 6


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


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"content": 'Zoë said\n"hi"'}, None),
        ({"content": "<|im_start|>user\nHi<|im_end|>"}, "templated twice"),
        ({"content": "Hi<|endoftext|>"}, "read as a special token"),
        (
            {"content": "Hi", "tool_calls": [{"function": {"name": "lookup"}}]},
            "drops or refuses earlier calls",
        ),
        ({"content": "a\x04b"}, r"dropped or changed '\x04'"),
    ],
)
def test_the_prompt_report_warns_only_of_what_is_wrong(smol, message, words):
    session = pg.Session(smol, None, messages=[{"role": "user", **message}])
    report = prompt_report(session)
    assert [token.token_id for token in report.tokens] == list(session.prompt.token_ids)
    assert [words in warning for warning in report.warnings] == ([True] if words else [])
