"""Each phase is given a known cost on a fake clock, and must be charged just that."""

import pytest

import playground as pg
from playground.decoding.batch import copies, prefetch
from playground.engines.llguidance import LLGuidanceMatcher
from playground.inspector.views.run import totals
from playground.models import clock
from playground.models.local import full_logits
from playground.models.sampler import Sampler

PASS, MASK, APPLY, SAMPLE, STATISTICS, ADVANCE = 1000.0, 100.0, 16.0, 4.0, 2.0, 1.0


class Machine:
    """A host, and a device that works its queue off behind it if `queues`."""

    def __init__(self):
        self.host = self.device = 0.0
        self.queues = False

    def now(self, device=clock.HOST):
        return self.host if device is clock.HOST else max(self.host, self.device)

    def work(self, seconds, on_device=False):
        if on_device and self.queues:
            self.device = max(self.host, self.device) + seconds
        else:
            self.host += seconds

    def wait(self):
        self.host = max(self.host, self.device)


@pytest.fixture
def machine(tiny, monkeypatch):
    fake = Machine()
    fake.pass_seconds = PASS

    def charge(owner, name, seconds, on_device=False, then=lambda: None):
        real = getattr(owner, name)

        def costly(*args, **options):
            fake.work(seconds, on_device)
            then()
            return real(*args, **options)

        monkeypatch.setattr(owner, name, costly)

    monkeypatch.setattr(clock, "now", fake.now)
    charge(LLGuidanceMatcher, "mask", MASK)
    charge(LLGuidanceMatcher, "try_advance", ADVANCE)
    charge(full_logits.MaskedLogits, "of", APPLY, on_device=True)
    charge(Sampler, "draw", SAMPLE, on_device=True)
    charge(full_logits, "summarize", STATISTICS, on_device=True, then=fake.wait)
    with tiny.network.register_forward_pre_hook(lambda *_: fake.work(fake.pass_seconds, True)):
        yield fake


def session_of(model, pattern="[0-9]{5}", prompt="go"):
    return pg.Session(model, pg.Regex(pattern), prompt=prompt, engine="llguidance")


def test_each_phase_is_charged_its_own_cost(tiny, machine):
    session = session_of(tiny)
    session.run()
    for timing in (step.timing for step in session.steps):
        assert (timing.forward, timing.mask, timing.apply) == (PASS, MASK, APPLY)
        assert (timing.sample, timing.statistics, timing.advance) == (SAMPLE, STATISTICS, ADVANCE)
        assert timing.overhead == timing.exposed == MASK + APPLY + ADVANCE


@pytest.mark.parametrize(("pass_seconds", "hidden"), [(PASS, MASK), (30.0, 30.0)])
def test_a_device_hides_as_much_of_the_mask_as_its_pass_lasts(tiny, machine, pass_seconds, hidden):
    machine.queues, machine.pass_seconds = True, pass_seconds
    timing = session_of(tiny).step().timing
    assert (timing.forward, timing.mask, timing.apply) == (pass_seconds, MASK, APPLY)
    assert timing.hidden == hidden
    assert machine.host == timing.forward + timing.exposed + timing.sample + timing.statistics


@pytest.mark.parametrize("switches", [{}, {"jump_forward": True}, {"drafts": True}])
def test_the_steps_times_add_up_to_the_runs(tiny, machine, switches):
    session = session_of(tiny, "(red |rod |blue ){5}", prompt="red blue rod red ")
    session.run(**switches)
    timings = [step.timing for step in session.steps]
    spent = sum(t.forward + t.overhead + t.sample + t.statistics for t in timings)
    assert spent == pytest.approx(machine.host)
    assert any(t.shared_by > 1 for t in timings) == bool(switches)


def test_a_batch_shares_its_pass_out(tiny, machine):
    first = session_of(tiny)
    batch = copies(first, 4)
    for digit, session in zip("1234", batch, strict=True):
        session.force(digit)
    prefetch(batch)
    assert [session.step().timing.forward for session in batch] == [PASS / 4] * 4


def test_warm_up_is_marked_and_left_out_of_the_summary(tiny, machine):
    session = session_of(tiny, prompt="g")
    session.run(3)
    assert [step.timing.warm_up for step in session.steps] == [True, False, False]
    assert f"overhead {2 * (MASK + APPLY + ADVANCE):.2f} s after warm-up" in totals(session.trace)
