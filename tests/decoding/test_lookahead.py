import random
import re

import pytest
import torch

import playground as pg
from playground.decoding.lookahead import fixed_text, jump_tokens

RECORD = {
    "type": "object",
    "properties": {"family_name": {"enum": ["Ito", "Ide"]}, "year_of_birth": {"enum": [1, 19]}},
    "required": ["family_name", "year_of_birth"],
    "additionalProperties": False,
}


@pytest.fixture
def passes(tiny):
    lengths = []
    with tiny.network.register_forward_pre_hook(
        lambda _, args, inputs: lengths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    ):
        yield lengths


@pytest.mark.parametrize("engine", ["llguidance", "csd", "outlines"])
def test_forced_text_is_what_all_accepted_texts_share(tiny, engine):
    rng = random.Random(0)
    for _ in range(40):
        texts = {"".join(rng.choices("aaabéè", k=rng.randint(1, 6))) for _ in range(3)}
        start = rng.choice(sorted(texts))[: rng.randrange(3)]
        matcher = pg.compile(pg.Choice(sorted(texts)), tiny.vocabulary, engine)
        for token_id in tiny.vocabulary.encode(start):
            matcher.advance(token_id)
        before = matcher.mask()
        rests = [text[len(start) :] for text in texts if text.startswith(start)]
        shared = max(n for n in range(8) if len({(rest + "$")[:n] for rest in rests}) == 1)
        assert fixed_text(matcher) == rests[0][:shared].encode()
        assert (matcher.mask() == before).all()


def test_a_jump_stops_where_a_token_could_reach_past_it(smol_vocabulary):
    def jump(pattern):
        tokens = jump_tokens(pg.compile(pg.Regex(pattern), smol_vocabulary))
        return "‧".join(smol_vocabulary.tokens[i].decode() for i in tokens)

    assert jump("The colour is (red|blue)") == "The‧ colour‧ is"
    assert jump("The colour is red") == "The‧ colour‧ is‧ red"
    assert jump("(The)? colour") == ""


def test_forced_text_takes_one_pass_and_its_tokens_get_their_figures(tiny, passes):
    pattern = "[0-9]-forced-[0-9]"
    session = pg.Session(tiny, pg.Regex(pattern), prompt="go")
    assert re.fullmatch(pattern, session.run(jump_forward=True))
    assert passes == [2, 9, 1]
    assert [step.jumped for step in session.steps] == [False, *[True] * 8, False, False]
    token_ids = [*session.prompt.token_ids, *(step.token_id for step in session.steps)]
    with torch.no_grad():
        logits = tiny.network(input_ids=torch.tensor([token_ids], device=tiny.device)).logits
    rows = logits[0, 1:].cpu().double().softmax(1)
    for step, row in zip(session.steps, rows, strict=False):
        assert step.allowed_mass == pytest.approx(float(row[step.mask.tolist()].sum()), rel=1e-3)
        assert step.chosen.probability == pytest.approx(float(row[step.token_id]), rel=1e-3)


def test_a_plain_step_never_jumps_and_a_limit_cuts_a_jump(tiny):
    session = pg.Session(tiny, pg.Regex("x{70}"), prompt="go")
    session.run(3, jump_forward=True)
    assert [session.step().jumped, session.step(jump_forward=True).jumped] == [False, True]
    assert (session.run(jump_forward=True), session.stop_reason) == ("x" * 63, "length")


def test_marks_survive_a_file_and_a_replay(tiny, tmp_path):
    session = pg.Session(tiny, pg.Regex("[0-9](ab){6}"), prompt="0abab", temperature=50.0)
    session.run(jump_forward=True)
    session.save(tmp_path / "run.json")
    assert list(pg.load_trace(tmp_path / "run.json").steps) == session.steps
    again = pg.replay(session, pg.Regex("[0-9](?:ab){6}")).session
    assert [(s.jumped, s.forced) for s in again.steps] == [(s.jumped, False) for s in session.steps]


@pytest.mark.parametrize("switch", ["jump_forward", "drafts"])
def test_looking_ahead_asks_no_callback(tiny_folder, switch):
    model, asked = pg.load_model(tiny_folder(max_position_embeddings=256), device="cpu"), []
    session = pg.Session(
        model,
        pg.JsonSchema(RECORD, whitespace="compact"),
        prompt='{"family_name":"Ito","year_of_birth":1}',
        callbacks={"$.family_name": lambda state: asked.append(session.text) or "Ide"},
    )
    assert session.run(**{switch: True}).startswith('{"family_name":"Ide"')
    assert (asked, session.valid) == (['{"family_name":'], True)


def test_a_jump_under_an_inexact_mask_ends_valid(tiny):
    for seed in range(8):
        constraint = pg.Regex(r"([xy]{2})--\1")
        session = pg.Session(tiny, constraint, prompt="go", temperature=1.0, seed=seed)
        session.run(jump_forward=True)
        assert session.valid
        assert any(step.jumped for step in session.steps)


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_drafts_change_no_token_and_no_figure(tiny, passes, temperature):
    constraint, verdicts = pg.Regex("(red |rod |blue ){5}"), set()
    for seed in range(6):
        options = {"prompt": "red blue rod red " + "x" * seed, "temperature": temperature}
        plain, drafted = (pg.Session(tiny, constraint, seed=seed, **options) for _ in range(2))
        plain.run()
        passes.clear()
        assert drafted.run(drafts=True) == plain.text
        accepted = [s.draft == s.token_id for s in drafted.steps if s.draft is not None]
        assert len(passes) == len(plain.steps) - sum(accepted)
        assert all(step.mask[step.draft] for step in drafted.steps if step.draft is not None)
        ours, theirs = ([step.log_allowed_mass for step in s.steps] for s in (drafted, plain))
        assert ours == pytest.approx(theirs, abs=1e-4)
        verdicts.update(accepted)
    assert verdicts == {True, False}
