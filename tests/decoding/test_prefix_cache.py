import numpy as np
import pytest

import playground as pg
from playground.core.limits import limits
from playground.decoding.batch import copies, prefetch

WORDS = pg.Regex("[a-z ]{3,12}")
RULES = "Follow these rules.\n"


@pytest.fixture
def model(tiny_folder):
    return pg.load_model(tiny_folder(), device="cpu")


def ran(model, prompt, **options):
    session = pg.Session(model, WORDS, prompt=prompt, temperature=1.0, **options)
    session.run()
    return session


@pytest.mark.parametrize("stop", [len(RULES), np.int64(len(RULES)), "rules.\n"])
def test_a_cached_prefix_gives_the_very_steps_of_an_uncached_one(model, tiny_folder, stop):
    other = pg.load_model(tiny_folder(), device="cpu")
    uncached = ran(other, RULES + "two", prefix_stop=stop)
    assert ran(model, RULES + "one", prefix_stop=stop).cached.tokens == 0
    cached = ran(model, RULES + "two", prefix_stop=stop)
    assert (uncached.cached.tokens, cached.cached.tokens) == (0, len(RULES))
    assert cached.cached.seconds_saved > 0
    assert cached.steps == uncached.steps
    assert cached.text == ran(other, RULES + "two").text


def test_nothing_but_a_whole_prefix_is_shared(model):
    ran(model, RULES + "secret", prefix_stop="\n")
    assert ran(model, RULES + "secret").cached.tokens == 0
    assert ran(model, RULES + "secret", prefix_stop=5).cached.tokens == 0
    assert ran(model, RULES + "secret", prefix_stop="sec").cached.tokens == 0


def test_a_prefix_may_be_the_whole_prompt_or_end_inside_a_token(model):
    for prompt, stop, tokens in [("hello", 5, 4), ("xyabz", 3, 2), ("hello", 0, 0)]:
        first, second = (ran(model, prompt, prefix_stop=stop) for _ in range(2))
        assert (second.cached.tokens, second.steps) == (tokens, first.steps)


def test_past_the_bound_the_prefix_that_was_used_least_goes(model, monkeypatch):
    monkeypatch.setattr(limits, "prefix_cache_bytes", 25 * 512)
    hits = [ran(model, c * 10 + "?", prefix_stop=10).cached.tokens for c in "xyxzxy"]
    assert hits == [0, 0, 10, 0, 10, 0]


def test_a_chat_shares_its_system_text_unasked_and_a_saved_run_says_so(smol, tmp_path):
    system = {"role": "system", "content": "You answer in one word, about a prefix cache."}
    for question in ("Why?", "a"):
        session = pg.Session(smol, None, messages=[system, {"role": "user", "content": question}])
        session.step()
    shared = smol.tokenizer.decode(session.prompt.token_ids[: session.cached.tokens])
    assert shared == f"<|im_start|>system\n{system['content']}<|im_end|>\n<|im_start|>user\n"
    session.save(tmp_path / "run.json")
    assert pg.load_trace(tmp_path / "run.json").cached == session.cached


@pytest.mark.parametrize("stop", ["absent", "", -1, 6, 1.5, True])
def test_a_stop_that_is_not_in_the_prompt_is_refused(tiny, stop):
    with pytest.raises(pg.InputError, match="prefix_stop"):
        pg.Session(tiny, None, prompt="hello", prefix_stop=stop)


def test_a_batch_gives_what_its_sequences_give_singly(tiny):
    batch = copies(pg.Session(tiny, WORDS, prompt="go", temperature=1.0, seed=4), 5)
    batch.append(pg.Session(tiny, WORDS, prompt="a longer prompt", temperature=1.0, seed=9))
    while running := [session for session in batch if session.stop_reason is None]:
        prefetch(batch + batch)
        for session in running:
            session.step()
    assert len({session.text for session in batch}) == 6
    for seed, session in enumerate(batch, 4):
        alone = ran(tiny, session.prompt.text, seed=seed)
        assert (session.text, session.steps[1].timing.shared_by) == (alone.text, 6)
        ours, theirs = ([step.log_allowed_mass for step in s.steps] for s in (session, alone))
        assert ours == pytest.approx(theirs, abs=1e-4)
