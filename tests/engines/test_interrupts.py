"""Ctrl-C at any line of a step leaves a run that goes on as if nothing had happened."""

import itertools
import linecache
import sys
from contextlib import suppress

import pytest

import playground as pg
from playground.core.timeouts.deadline import has_deadline
from playground.engines import ENGINES, compile_anew
from tests.oracles import allowed, vocabulary_of

VOCABULARY = vocabulary_of(["a", "b", ":", "1", "a:", ":1"])
GRAMMAR = pg.Grammar('start: NAME ":" NUM\nNAME: /[ab]+/\nNUM: /1+/')
REGEX = pg.Regex("[ab]+:1+")
SEQUENCE = pg.Sequence(pg.Regex("[ab]+"), ":", pg.Regex("1+"))
AFTER_A = {b"a", b"b", b":", b"a:", b":1"}
AFTER_COLON = {b"1"}
CASES = [(engine, GRAMMAR if ENGINES[engine].has_parser else REGEX) for engine in ENGINES]


def interrupted(work, line_number, seen):
    """Runs the work with Ctrl-C at the nth distinct line of ours. False if it ended first."""
    count, lines = itertools.count(), set()

    def trace(frame, event, _):
        place = frame.f_code.co_filename, frame.f_lineno
        if "playground" not in place[0]:
            return None
        # Python takes no signal at `try:`, nor as it leaves a `with`, though it traces both.
        is_safe = linecache.getline(*place).lstrip().startswith(("with ", "try:"))
        if event == "line" and place not in lines and not is_safe:
            lines.add(place)
            if next(count) == line_number:
                seen.append(place)
                raise KeyboardInterrupt
        return trace

    before = len(seen)
    with suppress(KeyboardInterrupt):
        sys.settrace(trace)
        try:
            work()
        finally:
            sys.settrace(None)
    assert not has_deadline(), seen[-1]
    return len(seen) > before


@pytest.mark.parametrize(("engine", "constraint"), [*CASES, ("csd", SEQUENCE)], ids=str)
def test_an_interrupted_mask_or_advance_spoils_no_other_fork(engine, constraint):
    compiled, seen = compile_anew(constraint, VOCABULARY, engine), []
    a, colon = (VOCABULARY.ids_by_bytes[token][0] for token in (b"a", b":"))
    for line_number in itertools.count():
        start = compiled.cold_copy()
        start.warm_up()
        start.advance(a)
        victim = start.fork()
        if not interrupted(
            lambda v=victim: (v.mask(), v.advance(colon), v.mask()), line_number, seen
        ):
            break
        assert allowed(start) == AFTER_A, seen[-1]
        start.advance(colon)
        assert allowed(start) == AFTER_COLON, seen[-1]
    assert len(seen) > 10


def test_an_interrupted_step_is_taken_again_with_the_same_result(tiny):
    def session():
        return pg.Session(tiny, GRAMMAR, prompt="a", temperature=1.0, engine="csd")

    expected, seen = session(), []
    expected.run(3)
    for line_number in itertools.count(step=7):
        run = session()
        run.step()
        if not interrupted(run.step, line_number, seen):
            break
        run.run(3 - len(run.steps))
        assert run.token_ids == expected.token_ids, seen[-1]
        assert [s.packed_mask for s in run.steps] == [s.packed_mask for s in expected.steps]
        masses = [step.log_allowed_mass for step in expected.steps]
        assert [step.log_allowed_mass for step in run.steps] == pytest.approx(masses, abs=1e-4)
    assert len(seen) > 50
