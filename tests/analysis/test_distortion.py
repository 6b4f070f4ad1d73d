"""Distortion and sequential Monte Carlo, against exact enumeration with plain transformers."""

import functools
import itertools
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import regex
import tokenizers
import torch
import transformers

import playground as pg
from playground.analysis.smc import systematic_sample
from playground.core.limits import limits

PIECES = ["<end>", "a", "b", "c", "ab", "ba", "aba", "<stop>"]
ENDS = [0, 7]
PROMPT = "cab"
WORDS = ["".join(w) for n in range(7) for w in itertools.product("abc", repeat=n)]
STRUCK = r"([ab]{1,2})c\1"
DEAD_ENDS = r"([ab])([abc])(?!\1)\2"
FINITE = ["aba|bab|c|abab|cc", "(ab|ba){0,2}c?", "[ab]{3}", STRUCK, DEAD_ENDS]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """So few tokens that every text has several likely spellings, and two that end it."""
    folder = tmp_path_factory.mktemp("toy")
    tokenizer = transformers.GPT2Tokenizer(
        {piece: i for i, piece in enumerate(PIECES)},
        [("a", "b"), ("b", "a"), ("ab", "a")],
        unk_token=None,
        bos_token=None,
        eos_token="<end>",
    )
    tokenizer.add_tokens([tokenizers.AddedToken("<stop>", special=True)], special_tokens=True)
    tokenizer.chat_template = "{{ messages[0].content }}"
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(
        vocab_size=len(PIECES),
        num_attention_heads=2,
        max_position_embeddings=16,
        eos_token_id=ENDS,
        initializer_range=0.3,
        **sizes,
    )
    torch.manual_seed(1)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return pg.load_model(folder, device="cpu")


@pytest.fixture(autouse=True)
def validate_each_text_once(monkeypatch):
    """Hundreds of runs write the same few texts, and each verdict is a trip to a worker process."""
    monkeypatch.setattr(pg.Regex, "validation_error", functools.cache(pg.Regex.validation_error))


def session_of(toy, pattern, **options):
    return pg.Session(toy, pg.Regex(pattern), prompt=PROMPT, **options)


@functools.cache
def enumerated(toy, pattern, count_end, max_tokens=None):
    """Both distributions by their definitions, over every sequence of at most `max_tokens`."""
    texts = [word for word in WORDS if re.fullmatch(pattern, word)]
    masked, weights, prompt = Counter(), Counter(), toy.tokenizer(PROMPT).input_ids

    def begins(text):
        if max_tokens:
            return regex.fullmatch(pattern, text, partial=True)
        return any(accepted.startswith(text) for accepted in texts)

    def visit(ids, text, raw, share):
        if len(ids) == max_tokens:
            return
        with torch.no_grad():
            p = toy.network(torch.tensor([prompt + ids])).logits[0, -1].double().softmax(0).tolist()
        allowed = [i for i in range(len(p)) if i not in ENDS and begins(text + PIECES[i])]
        end = sum(p[i] for i in ENDS) if re.fullmatch(pattern, text) else 0
        z = end + sum(p[i] for i in allowed)
        if end:
            masked[text] += share * end / z
            weights[text] += raw * end if count_end else raw
        for i in allowed:
            visit([*ids, i], text + PIECES[i], raw * p[i], share * p[i] / z)

    visit([], "", 1.0, 1.0)
    return masked, {text: weight / weights.total() for text, weight in weights.items()}


def apart(first, second):
    return sum(abs(first.get(t, 0) - second.get(t, 0)) for t in {*first, *second}) / 2


@pytest.mark.parametrize("count_end", [True, False])
@pytest.mark.parametrize("pattern", FINITE)
def test_a_search_equals_the_enumeration(toy, pattern, count_end):
    session = session_of(toy, pattern)
    assert session.engine.exact == (pattern not in (STRUCK, DEAD_ENDS))
    masked, conditional = enumerated(toy, pattern, count_end)
    found = pg.distortion(session, count_end=count_end, tolerance=0)
    assert found.masked == pytest.approx(dict(masked), rel=1e-4)
    assert found.conditional == pytest.approx(conditional, rel=1e-4)
    assert found.distance == pytest.approx(apart(masked, conditional), abs=1e-5)
    assert found.distance > 0.05
    assert (found.unexplored, found.samples, found.count_end) == (0, None, count_end)


@pytest.mark.parametrize("count_end", [True, False])
@pytest.mark.parametrize("tolerance", [0.3, 0.05])
def test_what_is_unexplored_bounds_the_error(toy, monkeypatch, tolerance, count_end):
    monkeypatch.setattr("playground.analysis.language_search._CANONICAL_TEXTS", 1)
    masked, conditional = enumerated(toy, "[ab]{0,5}c?", count_end)
    found = pg.distortion(session_of(toy, "[ab]{0,5}c?"), count_end=count_end, tolerance=tolerance)
    assert 0 < found.unexplored <= tolerance
    assert 1e-4 < apart(found.conditional, conditional) <= found.unexplored
    assert 1e-4 < 2 * apart(found.masked, masked) <= found.unexplored + 1e-6


def test_a_search_that_reaches_its_limit_says_so(toy, monkeypatch):
    monkeypatch.setattr(limits, "searched_nodes", 12)
    found = pg.distortion(session_of(toy, "[ab]{0,5}c?"), count_end=True)
    assert found.unexplored > 0.01
    assert "searched_nodes (12)" in found.notes[0]


def test_spellings_too_long_for_the_context_stay_unexplored(toy):
    session = pg.Session(toy, pg.Regex("abaab|c"), prompt="c" * 13)
    found = pg.distortion(session, count_end=True)
    assert found.unexplored > 1e-5
    assert "the end of the context" in found.notes[0]


def test_an_exact_mask_that_leads_where_no_token_goes_on_loses_those_runs(toy):
    session = pg.Session(toy, pg.Choice(["az", "c"]), prompt=PROMPT)
    found, p = pg.distortion(session), torch.tensor(session.log_probs()).exp().tolist()
    assert found.conditional == {"c": 1}
    assert [found.unfinished, found.distance] == pytest.approx([p[1] / (p[1] + p[3])] * 2, rel=1e-5)


@pytest.mark.parametrize(
    ("pattern", "max_tokens", "count_end"),
    [("a*b|c+", 3, True), ("a*b|c+", 3, False), (STRUCK, None, False), (DEAD_ENDS, None, True)],
)
def test_samples_approach_the_enumeration(toy, pattern, max_tokens, count_end):
    masked, conditional = enumerated(toy, pattern, count_end, max_tokens)
    found = pg.distortion(
        session_of(toy, pattern), count_end=count_end, samples=600, max_tokens=max_tokens or 12
    )
    assert apart(found.masked, masked) < 0.06
    assert apart(found.conditional, conditional) < 0.08 < apart(masked, conditional) / 1.5
    assert found.unfinished == pytest.approx(1 - masked.total(), abs=0.05)
    assert (found.samples, found.unexplored) == (600, None)
    assert 20 < found.effective_samples < 600


def test_a_large_language_is_sampled_unasked_and_equal_weights_are_all_effective(toy):
    found = pg.distortion(session_of(toy, "[abc]*"), count_end=True, max_tokens=12)
    assert found.samples == 64
    assert found.effective_samples == pytest.approx(64 * (1 - found.unfinished))
    assert found.distance == pytest.approx(found.unfinished, abs=1e-9)


def test_the_end_token_counts_by_default_only_in_a_chat(toy):
    chat = pg.Session(toy, pg.Regex(FINITE[0]), messages=[{"role": "user", "content": PROMPT}])
    for session, counts in ((chat, True), (session_of(toy, FINITE[0]), False)):
        found = pg.distortion(session)
        assert found.conditional == pytest.approx(enumerated(toy, FINITE[0], counts)[1], abs=1e-4)
        assert found.count_end is pg.smc(session).count_end is counts
        assert f"The end token counts for {'every' if counts else 'no'} text." in str(found)


@pytest.mark.parametrize(
    "run", [pg.distortion, pg.smc, lambda *a, **k: pg.distortion(*a, samples=40, **k)]
)
def test_a_prefix_is_pointed_out_where_the_end_token_does_not_count(toy, run):
    assert "'a' is a prefix of" in run(session_of(toy, "a|ac|b")).notes[0]
    assert "prefix" not in str(run(session_of(toy, "a|ac|b"), count_end=True).notes)
    assert "prefix" not in str(run(session_of(toy, "aa|ac|b")).notes)


@pytest.mark.parametrize("count_end", [True, False])
@pytest.mark.parametrize("pattern", FINITE)
def test_particles_approach_the_conditional_distribution(toy, pattern, count_end):
    masked, conditional = enumerated(toy, pattern, count_end)
    found = pg.smc(session_of(toy, pattern), 3000, count_end=count_end)
    assert apart(found.distribution, conditional) < 0.015 < apart(masked, conditional) / 3
    assert found.text == max(found.distribution, key=found.distribution.get)
    assert (found.session.stop_reason, found.session.valid) == ("eos", True)


def test_resampling_copies_particles_in_proportion_to_their_weight(toy):
    pattern = "abbbbb|cacaca|bcc"
    found = pg.smc(session_of(toy, pattern), 1000, count_end=True)
    resampled = [round for round in found.rounds if round.parents]
    assert resampled
    for round in resampled:
        assert round.effective == pytest.approx(1 / sum(w * w for w in round.weights))
        assert round.effective < 500
        copies = Counter(round.parents)
        assert all(abs(copies[i] - 1000 * w) < 1 for i, w in enumerate(round.weights))
    assert apart(found.distribution, enumerated(toy, pattern, True)[1]) < 0.02


def test_systematic_sampling_never_draws_a_weight_of_zero_even_at_the_last_point():
    class LargestOffset:
        def random(self):
            return np.nextafter(1.0, 0.0)

    assert systematic_sample(np.array([0.0, 1.0, 0.0]), 3, LargestOffset()).tolist() == [1, 1, 1]


def test_a_sampling_session_draws_its_text_by_weight(toy):
    masked, conditional = enumerated(toy, "a|bc|cca", True)
    session, texts = session_of(toy, "a|bc|cca", temperature=1.0), Counter()
    for seed in range(150):
        session.sampling = replace(session.sampling, seed=seed)
        texts[pg.smc(session, 30, count_end=True).text] += 1 / 150
    assert apart(texts, conditional) < 0.08 < apart(masked, conditional) / 1.5
    assert len(texts) > 1


def test_particles_are_one_batch_a_step(toy, monkeypatch):
    sizes = []
    execute = toy.runner.execute
    monkeypatch.setattr(
        toy.runner, "execute", lambda rows: sizes.append(len(rows)) or execute(rows)
    )
    found = pg.smc(session_of(toy, "[abc]{5}"), 16)
    assert len(sizes) == len(found.rounds)
    assert sizes[0] == 1 < max(sizes) <= 16


def test_particles_that_are_cut_off_say_so(toy):
    found = pg.smc(session_of(toy, "[abc]{30}"), 4, max_tokens=3)
    assert (found.distribution, found.session.stop_reason) == ({}, "length")
    assert "4 of 4 particles, with 100.0% of the weight, were cut off" in found.notes[0]


@pytest.mark.parametrize("run", [pg.distortion, pg.smc])
@pytest.mark.parametrize("pattern", ["[ab]{3}", "[ab]{2,}"])
def test_the_session_stays_as_it_is_and_its_steps_do_not_matter(toy, run, pattern):
    session, reports = session_of(toy, pattern, top_k=1, temperature=0.5), []
    before = run(session, progress=lambda message, share: reports.append(share))
    session.run(2)
    trace = session.trace
    assert repr(run(session)) == repr(before)
    assert session.trace == trace
    assert len(reports) > 1
    assert all(0 <= share <= 1 for share in reports)
    with pytest.raises(ZeroDivisionError):
        run(session, progress=lambda message, share: 1 / 0)


def test_bad_input_is_refused_by_name(toy, tiny):
    session = session_of(toy, "a|b")
    steered = pg.Session(
        tiny,
        pg.JsonSchema({"properties": {"a": {}}}),
        prompt="a",
        callbacks={"$.a": lambda _: None},
    )
    for cause, call in {
        "takes a Session": lambda: pg.distortion(session.trace),
        "needs a constraint": lambda: pg.smc(session.under(None)),
        "callbacks": lambda: pg.distortion(steered),
        "samples must": lambda: pg.distortion(session, samples=0),
        "particles must": lambda: pg.smc(session, 2.5),
        "max_tokens must": lambda: pg.smc(session, max_tokens=0),
        "tolerance must": lambda: pg.distortion(session, tolerance=float("nan")),
        "count_end must": lambda: pg.distortion(session, count_end="all"),
        "None of the 64 samples": lambda: pg.distortion(session_of(toy, "a{9}b+"), max_tokens=3),
        "can be spelt": lambda: pg.distortion(session_of(toy, "az")),
        "dead ends": lambda: pg.smc(session_of(toy, "az")),
    }.items():
        with pytest.raises(pg.PlaygroundError, match=cause):
            call()


@pytest.mark.parametrize("run", [pg.distortion, pg.smc])
def test_a_model_that_gives_only_its_likeliest_tokens_is_refused(toy, run, monkeypatch):
    session = session_of(toy, "a|b")
    monkeypatch.setattr(session.scorer, "max_logprobs", 20)
    with pytest.raises(pg.InputError, match="a remote model"):
        run(session)


def test_the_greedy_trap_and_its_cure(smol):
    choice = pg.Choice([" New Zealand", " Manhattan"])
    session = pg.Session(smol, choice, prompt="The Statue of Liberty is in")
    found = pg.distortion(session)
    ratio = found.conditional[" Manhattan"] / found.conditional[" New Zealand"]
    assert ratio == pytest.approx(185_000, rel=0.02)
    assert found.masked[" New Zealand"] == pytest.approx(found.distance, abs=1e-4)
    assert 0.9 < found.distance < 0.96
    cured = pg.smc(session)
    assert cured.text == " Manhattan"
    assert [step.forced for step in cured.session.steps] == [True, False]


def test_results_show_a_models_text_as_text(tiny):
    session = pg.Session(tiny, pg.Choice(["<b>", "<b>&"]), prompt="a")
    found = pg.smc(session)
    for shown in (pg.distortion(session)._repr_html_(), found._repr_html_()):
        assert "&lt;b&gt;" in shown
        assert "is a prefix of" in shown
        assert "<b>&" not in shown
    assert pg.particles_figure(found).data[-1].text[:3] == ("&lt; ×32", "b ×32", "&gt; ×32")
