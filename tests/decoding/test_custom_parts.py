"""A user's own engine, logits processors and sampler."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
import transformers

import playground as pg
from playground.analysis.findings import Fix
from playground.core.errors import Busy
from playground.decoding.batch import copies, prefetch
from tests.models.remote.stand_in import StandIn, Weights

LETTERS = pg.Regex("[a-h]{14}")
CHOICE = pg.Choice(["abba", "abc", "b"])
PROCESSORS = {
    "repetition": lambda: [transformers.RepetitionPenaltyLogitsProcessor(5.0)],
    "n-grams": lambda: [transformers.NoRepeatNGramLogitsProcessor(2)],
    "two": lambda: transformers.LogitsProcessorList(
        [
            transformers.RepetitionPenaltyLogitsProcessor(3.0),
            transformers.TypicalLogitsWarper(0.3),
        ]
    ),
}


class Prefixes(pg.Matcher):
    """An engine for choices. Its state is mutable, and it has no `fork`."""

    def __init__(self, constraint, vocabulary):
        super().__init__(vocabulary)
        if not isinstance(constraint, pg.Choice):
            raise pg.UnsupportedConstraint("It takes only choices.")
        self.choices = [choice.encode() for choice in constraint.choices]
        self.text = bytearray()

    def fits(self, token_id):
        text = self.text + self.vocabulary.token_bytes(token_id)
        return any(choice.startswith(text) for choice in self.choices)

    def compute_mask(self):
        return [self.fits(token_id) for token_id in range(self.vocabulary.size)]

    def consume_token(self, token_id):
        if fits := self.fits(token_id):
            self.text += self.vocabulary.token_bytes(token_id)
        return fits

    def is_accepting(self):
        return self.text in self.choices


def finished(model, constraint=LETTERS, **settings):
    session = pg.Session(model, constraint, prompt="hi abab", **settings)
    session.run()
    return session


@pytest.mark.parametrize("name", PROCESSORS)
def test_processors_give_the_tokens_that_generate_gives_with_them(small, name):
    session = finished(small, logits_processor=PROCESSORS[name]())
    prompt = torch.tensor([session.prompt.token_ids])
    masked = [pg.LogitsProcessor(LETTERS, small.vocabulary), *PROCESSORS[name]()]
    output = small.network.generate(prompt, logits_processor=masked, max_new_tokens=20)
    assert session.token_ids == tuple(output[0, prompt.shape[1] :].tolist())
    assert session.text != finished(small).text


def test_the_figures_stay_the_raw_model_s_and_the_mask_cannot_be_undone(tiny):
    def favour_z(input_ids, scores):
        scores[:] = 0.0
        scores[0, tiny.vocabulary.encode("z")] = math.inf
        scores[0, tiny.vocabulary.encode("h")] = 1.0
        return scores

    session = finished(tiny, logits_processor=favour_z)
    plain = pg.Session(tiny, LETTERS, prompt="hi abab")
    plain.force("h" * 14)
    assert session.text == plain.text
    for step, expected in zip(session.steps, plain.steps, strict=False):
        assert step.chosen.log_prob == pytest.approx(expected.chosen.log_prob, abs=1e-5)
        assert step.pruned_mass == pytest.approx(expected.pruned_mass, abs=1e-5)


def by_rng(logits, rng):
    return rng.choice(np.flatnonzero(logits.isfinite()))


def by_torch(logits, rng):
    return torch.multinomial(logits.softmax(0), 1)


def unseeded(logits, rng):
    return random.choice(logits.isfinite().nonzero().tolist())[0]


@pytest.mark.parametrize("sampler", [by_rng, by_torch, unseeded])
def test_a_sampler_s_run_repeats_after_a_rewind_in_a_branch_and_under_the_constraint(tiny, sampler):
    session = finished(tiny, sampler=sampler)
    text = session.text
    session.rewind(3)
    assert {session.run(), session.branch(1).run(), session.under(LETTERS).run()} == {text}
    assert session.restarted(seed=1).run() != text
    assert sampler is unseeded or session.restarted().run() == text


def test_a_sampler_sees_the_logits_after_top_k(tiny):
    counts = []

    def first(logits, rng):
        counts.append(int(logits.isfinite().sum()))
        return logits.argmax()

    assert finished(tiny, sampler=first, temperature=2.0, top_k=3).text == finished(tiny).text
    assert max(counts) == 3


def test_drafts_and_batches_change_no_token(tiny):
    settings = {"logits_processor": PROCESSORS["repetition"](), "temperature": 1.0}
    pattern = pg.Regex("[ab ]{20}")
    alone = [finished(tiny, pattern, seed=seed, **settings) for seed in range(3)]
    drafted = alone[0].restarted()
    assert drafted.run(drafts=True) == alone[0].text
    assert any(step.draft is not None for step in drafted.steps)
    batch = copies(alone[0].restarted(), 3)
    for _, session in itertools.product(range(21), batch):
        prefetch(batch)
        session.run(1)
    assert [session.text for session in batch] == [session.text for session in alone]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"logits_processor": lambda ids, scores: scores[0]}, "shape (1, 264), not torch.float32"),
        ({"logits_processor": lambda ids, scores: None}, "not None"),
        ({"logits_processor": lambda ids, scores: scores * math.nan}, "not numbers"),
        ({"logits_processor": lambda ids, scores: scores - math.inf}, "removed every token"),
        ({"logits_processor": lambda ids, scores: 1 / 0}, "<lambda> raised ZeroDivisionError"),
        ({"sampler": lambda logits: 1}, "The sampler <lambda> raised TypeError"),
        ({"sampler": lambda logits, rng: "a"}, "must return one token id"),
        ({"sampler": lambda logits, rng: -1}, "which the vocabulary lacks"),
        ({"sampler": lambda logits, rng: 0}, "it is masked"),
        ({"compute_mask": lambda self: np.ones(3, bool)}, "Own.compute_mask must return 264 bools"),
        ({"compute_mask": lambda self: np.ones(264)}, "of float64"),
        ({"compute_mask": lambda self: {}["x"]}, "Own.compute_mask raised KeyError"),
        ({"consume_token": lambda self, token_id: None}, "must return True or False, not None"),
        ({"consume_token": lambda self, token_id: False}, "of its own mask"),
    ],
)
def test_a_fault_of_the_user_s_code_ends_the_run_with_its_cause(small, settings, message):
    if not settings.keys() & {"sampler", "logits_processor"}:
        settings = {"engine": type("Own", (Prefixes,), settings)}
    session = finished(small, CHOICE, **settings)
    assert (session.stop_reason, session.steps) == ("error", [])
    assert message in session.outcome.message


def test_an_own_engine_that_is_crowded_out_leaves_the_run_open(small, monkeypatch):
    def crowded_out(*_):
        raise Busy("Every worker process is busy.")

    with pytest.raises(Busy):
        pg.compile(CHOICE, small.vocabulary, crowded_out)
    session = pg.Session(small, CHOICE, prompt="go", engine=Prefixes)
    with monkeypatch.context() as patch:
        patch.setattr(Prefixes, "compute_mask", crowded_out)
        with pytest.raises(Busy):
            session.run()
    assert session.outcome is None
    assert session.run() in CHOICE.choices


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler": "min_p"}, "sampler must be a function"),
        ({"logits_processor": transformers.MinPLogitsWarper}, "is a class"),
        ({"engine": lambda constraint, vocabulary: 1}, "returned a int, not a Matcher"),
        ({"engine": lambda vocabulary: 1}, "called with a constraint and a vocabulary"),
        ({"engine": ["csd"]}, "There is no engine called"),
        ({"engine": Prefixes, "tools": [{"name": "f"}]}, "Prefixes cannot take tools"),
    ],
)
def test_code_that_cannot_be_used_is_refused_at_once(small, settings, message):
    with pytest.raises(pg.PlaygroundError, match=message):
        pg.Session(small, CHOICE, prompt="a", **settings)


@pytest.mark.parametrize(
    ("constraint", "settings"),
    [(CHOICE, {}), (pg.Sequence("xa", CHOICE, "b."), {}), (CHOICE, {"thinking": 2})],
    ids=["alone", "in a sequence", "after reasoning"],
)
def test_an_own_engine_masks_as_a_built_in_one_does_in_every_branch(small, constraint, settings):
    for seed in range(4):
        settings |= {"temperature": 5.0, "seed": seed}
        own = finished(small, constraint, engine=Prefixes, **settings)
        built_in = finished(small, constraint, **settings)
        assert (own.engine.name, own.valid) == ("Prefixes", True)
        assert [s.packed_mask for s in own.steps] == [s.packed_mask for s in built_in.steps]
        assert {own.branch(keep).run() for keep in (0, 1)} == {own.text}


def test_a_fix_keeps_the_user_s_code_unless_the_engine_refuses(small):
    session = finished(small, CHOICE, engine=Prefixes, sampler=by_rng)
    kept = pg.apply_fix(session, Fix("Edit", pg.Choice(["c"]).describe()))
    assert kept.trace.unsaved == session.trace.unsaved
    other = pg.apply_fix(session, Fix("Edit", LETTERS.describe()))
    assert [code.name for code in other.trace.unsaved] == ["by_rng"]


def test_a_saved_run_names_its_code_and_draws_nothing_without_it(small, tmp_path):
    code = {"engine": Prefixes, "logits_processor": PROCESSORS["repetition"](), "sampler": by_rng}
    session = finished(small, CHOICE, **code)
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    assert [each.role for each in trace.unsaved] == list(code)
    assert pg.Session.from_trace(small, trace, **code).branch(0).run() == session.text
    without = pg.Session.from_trace(small, trace).branch(0)
    without.run()
    assert "RepetitionPenaltyLogitsProcessor, which a saved run cannot" in without.outcome.message
    assert "masked by the engine Prefixes" in without.engine.notes[-1]
    assert len(pg.code_for(trace, "playground").warnings) == 3


def test_distortion_is_of_the_model_and_the_mask_alone(small):
    own, plain = finished(small, CHOICE, sampler=by_rng), finished(small, CHOICE)
    assert pg.smc(own, 4).distribution == pg.smc(plain, 4).distribution


def test_a_server_takes_an_own_engine_and_refuses_a_sampler(small):
    with StandIn(Weights(small.name)) as server:
        model = pg.load_model(server.name, base_url=server.url, tokenizer=small.name)
        assert finished(model, CHOICE, engine=Prefixes).valid
        with pytest.raises(pg.InputError, match="needs every logit"):
            finished(model, sampler=by_rng)
