import math

import numpy as np
import pytest
import torch

import playground as pg
from playground.engines import ENGINES
from playground.models import clock
from playground.models.clock import StepTimer
from playground.models.local.full_logits import FullLogits
from playground.models.local.runner import ForwardTime, LogitsRow
from tests.oracles import vocabulary_of

WORDS = pg.Regex("[a-z ]{12}")


def tokens(session):
    return [step.token_id for step in session.steps]


def test_the_figures_are_those_of_plain_transformers(smol):
    session = pg.Session(
        smol, pg.Regex(r" [A-Z][a-z]+\."), prompt="My name is", temperature=0.7, top_k=5
    )
    session.run(4)
    ids = torch.tensor([[*session.prompt.token_ids, *tokens(session)]])
    with torch.no_grad():
        rows = smol.network(ids).logits[0, len(session.prompt.token_ids) - 1 :].double().softmax(1)
    assert len(session.steps) >= 3
    for step, row in zip(session.steps, rows[:-1], strict=True):
        mask = torch.from_numpy(step.mask.copy())
        assert step.allowed_count == int(mask.sum())
        assert step.pruned_mass == pytest.approx(float(row[~mask].sum()), rel=1e-3)
        assert step.log_allowed_mass == pytest.approx(float(row[mask].sum().log()), rel=1e-3)
        assert [c.token_id for c in step.top] == row.topk(10).indices.tolist()
        assert [c.token_id for c in step.top_masked] == (row * ~mask).topk(10).indices.tolist()
        after = float(row[step.token_id] / row[mask].sum())
        assert step.probability_after_mask(step.chosen) == pytest.approx(after, rel=1e-3)
        timing = step.timing
        assert timing.overhead == timing.mask + timing.apply + timing.advance


def test_with_no_constraint_it_writes_what_generate_writes(gpt2):
    session = pg.Session(gpt2, None, prompt="The meaning of life is")
    session.run(8)
    prompt = torch.tensor([session.prompt.token_ids])
    expected = gpt2.network.generate(prompt, max_new_tokens=8, do_sample=False)[0, -8:]
    assert tokens(session) == expected.tolist()
    assert (session.stop_reason, session.valid, session.steps[0].pruned_mass) == ("length", None, 0)


@pytest.mark.parametrize("gap", [-200.0, -25.0, 25.0])
def test_neither_z_nor_its_complement_is_rounded_away(gap):
    vocabulary = vocabulary_of(["a"])
    logits = torch.tensor([0.0, -math.inf, gap, -math.inf])
    row = LogitsRow(logits, ForwardTime((clock.Duration(0.0, 0.0),), 1, False))
    scores = FullLogits(row, (), lambda token_ids: None, StepTimer(), is_first_step=True)
    scores.apply_mask(np.array([False, False, True, False]), vocabulary)
    measured = scores.measure(2)
    assert measured.log_allowed_mass == pytest.approx(-math.log1p(math.exp(-gap)), rel=1e-6, abs=0)


@pytest.mark.parametrize("engine", ENGINES)
def test_rewinding_and_stepping_again_gives_the_same_steps(tiny, engine):
    session = pg.Session(
        tiny, WORDS, prompt="go", temperature=1.5, top_p=0.9, seed=3, engine=engine
    )
    session.run()
    first = session.steps
    for keep in (len(first), 7, 0, 1):
        session.rewind(keep)
        assert session.steps == first[:keep]
        session.run()
        assert (session.steps, session.stop_reason) == (first, "eos")


def test_the_seed_decides_the_text(tiny):
    texts = [pg.Session(tiny, WORDS, prompt="go", temperature=2, seed=s).run() for s in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


def test_forcing_takes_all_of_a_text_or_none(tiny):
    session = pg.Session(tiny, pg.Regex("abc[0-9]"), prompt="go")
    with pytest.raises(pg.TokenRejected, match="'x' is masked: the regex expects"):
        session.force("abcx")
    assert session.steps == []
    session.force("abc")
    assert [(s.chosen.token_bytes, s.forced) for s in session.steps] == [
        (b"ab", True),
        (b"c", True),
    ]
    assert session.force(np.int64(tiny.vocabulary.encode("7")[0])).allowed_count == 10
    session.force(0)
    assert (session.text, session.stop_reason, session.valid) == ("abc7", "eos", True)
    with pytest.raises(pg.RunStopped, match="has ended"):
        session.step()


def test_a_cut_off_text_is_never_valid_and_can_go_on(tiny):
    session = pg.Session(tiny, pg.Regex("[0-9]{3}"), prompt="go")
    assert (session.stop_reason, session.valid) == (None, None)
    session.run(3)
    assert (len(session.text), session.stop_reason, session.valid) == (3, "length", False)
    session.step()
    assert (session.stop_reason, session.valid) == ("eos", True)


def test_a_full_context_cuts_the_run_off(tiny):
    session = pg.Session(tiny, pg.Regex("[0-9]{99}"), prompt="x" * 60)
    session.run()
    assert (len(session.steps), session.stop_reason, session.valid) == (5, "length", False)
    assert "context of 64" in session.outcome.message


def test_a_dead_end_stops_the_run_and_keeps_its_steps(smol):
    session = pg.Session(smol, pg.Regex("a\x04"), prompt="go")  # No token of it has the byte 4.
    assert session.run() == "a"
    assert (session.stop_reason, session.valid) == ("dead_end", False)
    with pytest.raises(pg.RunStopped, match="Dead end"):
        session.step()


def test_part_of_a_character_shows_as_a_replacement_until_it_is_whole(tiny):
    session = pg.Session(tiny, pg.Choice(["é"]), prompt="go")
    assert [session.run(1), session.run(1)] == ["\ufffd", "é"]


def test_the_validator_and_not_the_mask_has_the_last_word(tiny, monkeypatch):
    monkeypatch.setattr(pg.Regex, "validation_error", lambda self, text: "It is wrong.")
    session = pg.Session(tiny, pg.Regex("a"), prompt="go")
    session.run()
    assert (session.stop_reason, session.valid) == ("eos", False)


@pytest.mark.parametrize("temperature", [0, 1])
def test_an_inexact_matcher_strikes_tokens_and_still_ends_validly(tiny, temperature):
    session = pg.Session(tiny, pg.Regex(r"([!-~]{3})=\1"), prompt="go", temperature=temperature)
    text = session.run()
    assert (text[:3], session.valid) == (text[4:], True)
    assert any(step.struck for step in session.steps)
    assert not any(step.exact for step in session.steps)
    session.rewind(2)
    assert session.run() == text


def test_logits_that_are_not_numbers_stop_the_run(tiny_folder):
    model = pg.load_model(tiny_folder())
    model.network.lm_head.weight.data[:] = math.nan
    session = pg.Session(model, WORDS, prompt="go")
    session.run()
    assert (session.stop_reason, session.steps) == ("error", [])
    assert "not numbers" in session.outcome.message


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": math.nan}, {"top_p": 0}, {"top_k": 1.5}, {"seed": "x"}],
)
def test_a_bad_setting_is_named(tiny, options):
    with pytest.raises(pg.InputError, match=next(iter(options))):
        pg.Session(tiny, WORDS, prompt="go", **options)


@pytest.mark.parametrize("keep", [-1, 1, 0.0])
def test_rewinding_past_the_run_is_refused(tiny, keep):
    with pytest.raises(pg.InputError, match="Cannot keep"):
        pg.Session(tiny, WORDS, prompt="go").rewind(keep)
