"""Steps on the stand-in for vLLM, judged by plain transformers and by a local session."""

import math
import re
from collections import Counter

import numpy as np
import pytest
import transformers

import playground as pg
from playground.core.limits import limits
from playground.models.remote.logprob_list import LogprobList
from tests.models.remote.stand_in import Weights

PATTERN = r"[a-f]{2}-[0-9]{2}[^x\n]{3}(é|語|😀)"
SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 4}, "age": {"enum": [3, 34]}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
SERVERS = {
    "vLLM": {},
    "wide lists": {"max_logprobs": 1000},
    "five logprobs": {"max_logprobs": 5},
    "a short bias": {"most_biased": 3},
}
LESSER = {
    "text alone": {"takes_ids": False, "gives_ids": False, "strict": True, "detokenizes": False},
    "processed logprobs": {"processed": True},
    "no bias": {"takes_bias": False},
}


def stepped(session, count=40):
    while not session.stop_reason and len(session.steps) < count:
        session.step()
    return session


def hold_the_truth(session, weights):
    read = session.prompt.token_ids
    for step in session.steps:
        truth = np.exp(weights.log_probs(read))
        low, high = step.pruned_interval
        outside = np.sort(truth)[::-1][step.partial.listed :].sum()
        assert low - 1e-5 <= truth[~step.mask].sum() <= high + 1e-5
        assert high - low <= max(outside, step.partial.unlisted_mass) + 1e-5
        if step.chosen.is_bound:
            assert truth[step.token_id] <= step.chosen.probability + 1e-6
        else:
            assert truth[step.token_id] == pytest.approx(step.chosen.probability, rel=1e-3)
        read += (step.token_id,)


@pytest.mark.parametrize("kind", SERVERS)
def test_greedy_steps_take_the_local_tokens_and_bound_the_local_mass(kind, connect, tiny, weights):
    _, model = connect(**SERVERS[kind])
    remote, local = (stepped(pg.Session(m, pg.Regex(PATTERN), prompt="ab")) for m in (model, tiny))
    if kind != "a short bias":  # It would take more requests than a search may make.
        assert [s.token_id for s in remote.steps] == [s.token_id for s in local.steps]
        assert not any(step.partial.approximate for step in remote.steps)
    assert remote.valid
    hold_the_truth(remote, weights)


@pytest.mark.parametrize("kind", LESSER)
def test_a_lesser_server_gives_valid_text_true_bounds_and_a_note(kind, connect, weights):
    _, model = connect(**LESSER[kind])
    session = stepped(pg.Session(model, pg.Regex(r"[c-f]{2}-[0-9]{2}(é|語|😀)"), prompt="cd"))
    assert session.valid
    hold_the_truth(session, weights)
    note = {"text alone": "only text", "processed logprobs": "after bias", "no bias": "no bias"}
    assert any(note[kind] in text for text in session.trace.model.notes)


@pytest.mark.parametrize("engine", ["outlines", "llguidance", "csd"])
def test_every_engine_writes_the_local_text(engine, connect, tiny):
    _, model = connect()
    texts = {
        pg.Session(m, pg.Regex(PATTERN), prompt="ab", engine=engine).run(jump_forward=False)
        for m in (model, tiny)
    }
    assert len(texts) == 1


def test_what_a_callback_inserts_needs_no_request(connect, tiny):
    _, model = connect()
    settings = {"prompt": "ab", "callbacks": {"$.name": lambda *_: "Zoë"}}
    remote, local = (
        pg.Session(m, pg.JsonSchema(SCHEMA, "compact"), **settings) for m in (model, tiny)
    )
    assert remote.run() == local.run()
    assert '"Zoë"' in remote.text
    assert {step.partial.usage.requests for step in remote.steps[10:] if step.inserted} == {0}


def test_an_inexact_mask_backtracks_as_it_does_locally(connect, tiny):
    _, model = connect()
    letter = {"type": "string", "pattern": "[abc]", "maxLength": 1}
    unique = {"type": "array", "items": letter, "uniqueItems": True, "minItems": 3, "maxItems": 3}
    for session in (
        pg.Session(m, pg.JsonSchema(unique, "compact"), prompt="go") for m in (tiny, model)
    ):
        session.force('["a","b","')
        assert session.run() == '["a","b","c"]'
        assert any(step.backtracks for step in session.steps)
    assert {step.pruned_interval[1] for step in session.steps} == {1}


def test_no_bias_is_over_1024_tokens_long_however_many_are_allowed(connect, smol, tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        vocab_size=49152, num_hidden_layers=1, eos_token_id=2, **sizes
    )
    transformers.set_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    smol.tokenizer.save_pretrained(tmp_path)
    weights = Weights(tmp_path)
    server, model = connect(weights, max_logprobs=1)
    session = pg.Session(model, pg.Regex("[A-Z][a-z]{3,}"), prompt="The")
    step, truth = session.step(), weights.log_probs(session.prompt.token_ids)
    assert step.allowed_count > 2048
    assert not step.top_allowed
    assert max(len(request["logit_bias"]) for request in server.requests) == 1024
    assert not server.dead
    assert step.token_id == np.where(step.mask, truth, -np.inf).argmax()
    assert not step.partial.approximate


def test_a_search_that_reaches_its_limit_says_that_it_is_approximate(connect, monkeypatch):
    server, model = connect(max_logprobs=1, most_biased=2)
    monkeypatch.setattr(limits, "remote_searches", 2)
    step = pg.Session(model, pg.Regex("[0-9]"), prompt="ab").step()
    assert step.partial.approximate
    assert step.partial.usage.requests == len(server.requests)


def test_a_draw_is_marked_where_an_allowed_token_was_out_of_view(connect, tiny):
    _, model = connect()
    settings = {"prompt": "ab", "temperature": 1.0, "seed": 5}
    assert pg.Session(model, None, **settings).step().partial.approximate
    _, wide = connect(max_logprobs=1000)
    for remote, options in ((model, {"top_k": 3}), (wide, {"constraint": pg.Regex("[0-9]{6}")})):
        ours, theirs = (stepped(pg.Session(m, **settings, **options), 6) for m in (remote, tiny))
        same = [a.token_id == b.token_id for a, b in zip(ours.steps, theirs.steps, strict=True)]
        certain = next((s.index for s in ours.steps if s.partial.approximate), 6)
        assert certain > 0
        assert all(same[:certain])


def test_tokens_out_of_view_are_drawn_by_their_probabilities(connect, weights):
    _, model = connect(max_logprobs=1)
    start = pg.Session(model, pg.Regex("[0-3]"), prompt="ab")
    truth = np.exp(weights.log_probs(start.prompt.token_ids)) * start.step().mask
    sessions = (
        pg.Session(model, start.constraint, prompt="ab", temperature=1, seed=i) for i in range(80)
    )
    counts = Counter(session.step().token_id for session in sessions)
    assert sum(abs(counts[i] / 80 - share) for i, share in enumerate(truth / truth.sum())) < 0.3


def test_a_forced_token_is_measured_in_one_request(connect, weights):
    server, model = connect()
    session = pg.Session(model, None, prompt="ab")
    session.force("~|")
    assert len(server.requests) == 2
    assert not any(step.chosen.is_bound for step in session.steps)
    hold_the_truth(session, weights)


def test_a_rewound_run_takes_the_same_steps_with_no_request(connect):
    server, model = connect()
    session = stepped(pg.Session(model, pg.Regex(PATTERN), prompt="ab", temperature=0.8))
    steps, sent = session.steps, len(server.requests)
    session.rewind(0)
    assert stepped(session).steps == steps
    assert len(server.requests) == sent


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_drafts_change_no_token(temperature, connect):
    _, model = connect()
    settings = {"prompt": "ab", "temperature": temperature}
    one_by_one, drafted = (pg.Session(model, pg.Regex(PATTERN), **settings) for _ in range(2))
    drafted.run(jump_forward=False)
    assert [(s.token_id, s.pruned_interval) for s in stepped(one_by_one).steps] == [
        (s.token_id, s.pruned_interval) for s in drafted.steps
    ]


def test_a_run_asks_for_many_tokens_at_once_and_reports_what_it_spent(connect, tiny, monkeypatch):
    server, model = connect()
    monkeypatch.setattr(limits, "remote_draft_tokens", 8)
    session = pg.Session(model, None, prompt="cd")
    assert session.run(20) == pg.Session(tiny, None, prompt="cd").run(20)
    assert len(server.requests) < 20 / 3
    read = sum(len(request["prompt"]) for request in server.requests)
    assert tuple(vars(session.usage).values()) == (len(server.requests), read, server.written)
    assert max(len(r["prompt"]) + r["max_tokens"] for r in server.requests) <= 2 + 20
    assert [s.timing.network > 0 for s in session.steps] == [
        s.partial.usage.requests > 0 for s in session.steps
    ]


def test_drafts_that_keep_failing_grow_short(connect):
    server, model = connect()
    pg.Session(model, pg.Regex("[0-9]{30}"), prompt="ab").run(30, jump_forward=False)
    drafts = [request["max_tokens"] for request in server.requests if request["max_tokens"] > 1]
    assert drafts[0] == 16
    assert max(drafts[5:]) < 10


def test_forced_text_needs_no_request(connect):
    server, model = connect()
    session = pg.Session(model, pg.Choice(["Grüße, 世界"]), prompt="ab")
    assert (session.run(), session.valid, server.requests) == ("Grüße, 世界", True, [])
    assert {step.pruned_interval for step in session.steps} == {(0, 1)}
    session = pg.Session(model, pg.Regex("The answer is [01], and that is all"), prompt="ab")
    assert re.fullmatch(session.constraint.describe().source, session.run())
    assert [step.index for step in session.steps if step.partial.usage.requests] == [14]


def test_a_run_stops_at_the_server_s_context(connect):
    _, model = connect()
    session = pg.Session(model, pg.Regex("[c-z]*!{99}"), prompt="c" * 55)
    session.run()
    assert (session.stop_reason, len(session.steps)) == ("length", 9)


def test_a_saved_run_keeps_its_intervals_and_goes_on_anywhere(connect, tiny, tmp_path):
    _, model = connect()
    session = pg.Session(model, pg.JsonSchema(SCHEMA, whitespace="compact"), prompt="ab")
    session.run(12)
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    assert (trace, trace.usage) == (session.trace, session.usage)
    assert [s.timing for s in trace.steps] == [s.timing for s in session.steps]
    assert {pg.Session.from_trace(m, trace).run() for m in (model, tiny)} == {session.run()}


def test_the_interval_holds_the_mass_of_any_set_and_is_no_wider_than_the_rest():
    random = np.random.default_rng(0)
    for _ in range(400):
        logits = random.normal(size=50) * random.choice([0.1, 3, 15])
        log_probs = logits - np.logaddexp.reduce(logits)
        top = np.argsort(-log_probs)[: random.choice([1, 5, 20, 50])]
        tokens = random.random(50) < random.choice([0.03, 0.5, 0.97])
        listing = LogprobList(top, log_probs[top], log_probs[top[-1]])
        low, high = listing.log_mass_interval(tokens)
        truth = np.logaddexp.reduce(log_probs[tokens])
        assert low - 2e-6 <= truth <= high + 2e-6
        assert math.exp(high) - math.exp(low) <= 1 - np.exp(log_probs[top]).sum() + 2e-6
        if set(np.flatnonzero(tokens)) <= set(top):
            assert low == high
