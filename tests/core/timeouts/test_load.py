"""Other work on the machine may delay a job or crowd it out, but never changes its verdict."""

import contextlib
import itertools
import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

import playground as pg
from playground.analysis.findings import edits
from playground.constraints import relaxation
from playground.core.errors import Busy, OverLimit
from playground.core.limits import limits
from playground.core.timeouts import deadline as deadlines
from playground.core.timeouts.deadline import (
    Deadline,
    check_deadline,
    cpu_clock,
    deadline_paused,
    has_deadline,
)
from playground.core.timeouts.workers import ReservedWorker, run_in_worker
from playground.engines.shipped import libraries, llama_server
from playground.inspector.controller import Controller
from tests.core.timeouts import slow_work
from tests.oracles import vocabulary_of


def working():
    return Deadline("step_seconds", "Working")


def test_only_the_time_that_a_job_computes_is_counted(monkeypatch):
    monkeypatch.setattr(limits, "step_seconds", 0.2)
    with working():
        began = cpu_clock()
        for _ in range(3):
            time.sleep(0.15)
            check_deadline()
        run_in_worker(time.sleep, 0.4)
        with pytest.raises(OverLimit, match="Working takes too long"):  # noqa: PT012
            while True:
                check_deadline()
        assert cpu_clock() - began >= 0.2


def test_a_workers_cpu_time_counts_however_short_its_calls_are(monkeypatch):
    monkeypatch.setattr(limits, "step_seconds", 0.2)
    with working(), pytest.raises(OverLimit, match="step_seconds"):  # noqa: PT012
        for _ in range(40):
            run_in_worker(slow_work.compute, 0.01)
            check_deadline()


def test_a_job_waits_for_a_worker_longer_than_its_own_limit(monkeypatch):
    monkeypatch.setattr(limits, "workers", 1)
    grammar = pg.Grammar('start: "a"+')
    with working(), ReservedWorker() as only, ThreadPoolExecutor() as pool:
        only.call(len, "")
        monkeypatch.setattr(limits, "step_seconds", 0.5)
        waiting = pool.submit(grammar.validation_error, "aa")
        time.sleep(0.7)
        assert not waiting.done()
        only.release()
        assert waiting.result() is None


def test_a_job_that_gets_no_worker_is_busy_and_not_at_fault(monkeypatch):
    monkeypatch.setattr(limits, "workers", 0)
    monkeypatch.setattr(limits, "wait_seconds", 0)
    with pytest.raises(pg.EngineError, match="Every worker process is busy") as caught:
        pg.Grammar('start: "a"')
    assert not isinstance(caught.value, pg.ConstraintError)


def test_a_worker_that_is_stuck_is_busy_and_not_too_slow(monkeypatch):
    monkeypatch.setattr(limits, "wait_seconds", 0.2)
    with pytest.raises(Busy, match="stuck"), working():
        run_in_worker(time.sleep, 600)


@pytest.mark.parametrize(
    ("sent", "error", "words"),
    [
        (signal.SIGKILL, Busy, r"killed from outside \(SIGKILL\)"),
        (signal.SIGTERM, Busy, r"killed from outside \(SIGTERM\)"),
        (signal.SIGABRT, OverLimit, r"Working crashed \(SIGABRT\)"),
    ],
)
def test_of_a_dead_worker_only_what_is_known_is_said(sent, error, words):
    with pytest.raises(error, match=words), working():
        run_in_worker(signal.raise_signal, sent)


@pytest.mark.parametrize(("others", "error"), [(0, OverLimit), (1, Busy)])
def test_a_job_is_blamed_for_memory_only_if_it_works_alone(monkeypatch, others, error):
    """In this made-up process, each thread at work adds 200 MB with each second of CPU time."""
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(deadlines, "perf_counter", lambda: now.seconds)
    monkeypatch.setattr(deadlines, "thread_time", lambda: now.seconds)
    monkeypatch.setattr(deadlines, "process_time", lambda: now.seconds * (1 + others))
    usage = lambda _: SimpleNamespace(rss=now.seconds * (1 + others) * 200_000_000)  # noqa: E731
    monkeypatch.setattr(psutil.Process, "memory_info", usage)
    with pytest.raises(error, match="working_bytes"), working():  # noqa: PT012
        for now.seconds in range(7):
            check_deadline()
    assert now.seconds == 4


def test_the_timeout_of_the_regex_package_decides_nothing(monkeypatch):
    """It counts the CPU time of all threads, so here it is made to strike at once."""
    monkeypatch.setattr(relaxation, "_QUICK_SECONDS", 0)
    matcher = pg.compile(pg.Regex(r"([ab])\1"), vocabulary_of(["a", "b"]))
    a, b = (matcher.vocabulary.ids_by_bytes[token][0] for token in (b"a", b"b"))
    matcher.advance(a)
    assert (matcher.allows(a), matcher.allows(b)) == (True, False)


def test_an_interrupt_at_any_line_leaves_no_deadline_behind(monkeypatch):
    def job():
        with working(), deadline_paused():
            pg.Regex("a")

    def interrupt_at(line_number, lines):
        def trace(frame, event, _):
            is_watched = frame.f_code.co_filename in (deadlines.__file__, contextlib.__file__)
            if event == "line" and next(lines) == line_number:
                raise KeyboardInterrupt
            return trace if is_watched else None

        return trace

    kept = []  # A notebook keeps the traceback, and with it every frame.
    for line_number in itertools.count():
        sys.settrace(interrupt_at(line_number, itertools.count()))
        try:
            job()
            break
        except KeyboardInterrupt as interrupt:
            kept.append(interrupt)
        finally:
            sys.settrace(None)
        assert not has_deadline(), line_number
        with pytest.raises(OverLimit, match="nests too deeply"), working():
            raise RecursionError  # Only the outermost deadline words this.
    assert len(kept) > 40


@pytest.fixture
def faulty(monkeypatch):
    library = libraries.Library("tests.analysis.lint.faulty_library", lambda: "1.0", "")
    monkeypatch.setitem(libraries.LIBRARIES, "outlines", library)


def test_lint_blames_no_library_for_being_killed(faulty):
    report = pg.lint(pg.Regex("killed"), "outlines")
    assert (report.status, report.problems) == ("not run", ())
    assert "killed from outside" in report.notes[0]


def test_lints_that_hold_every_worker_can_still_validate(monkeypatch):
    monkeypatch.setattr(limits, "workers", 1)
    monkeypatch.setattr(limits, "wait_seconds", 30)
    report = pg.lint(pg.Grammar('start: "a" | "b"'), "llguidance")
    assert (report.status, report.is_unfinished, report.texts_tried > 0) == ("run", False, True)


@pytest.mark.skipif(not llama_server.version(), reason="llama-server is not installed.")
def test_llama_server_is_held_to_the_limit_of_memory(monkeypatch):
    monkeypatch.setattr(limits, "working_bytes", 20_000_000)
    monkeypatch.setattr(limits, "compile_seconds", 60)
    with pytest.raises(OverLimit, match="llama-server needs too much memory"):
        llama_server.grammar_for("gbnf", "root ::= " + '"abcdefgh"{1,1500} ' * 1500)


def test_a_step_that_is_crowded_out_leaves_the_run_open(tiny, monkeypatch):
    def session():
        return pg.Session(tiny, pg.Regex(r"([ab])\1"), prompt="x")

    crowded = session()
    with monkeypatch.context() as patch:
        patch.setattr(relaxation, "_QUICK_SECONDS", 0)
        patch.setattr(limits, "workers", 0)
        patch.setattr(limits, "wait_seconds", 0)
        with pytest.raises(Busy):
            crowded.run()
        assert (crowded.outcome, crowded.valid) == (None, None)
        study = pg.Study(tiny, pg.Regex(r"([ab])\1"), [{"text": "x"}], prompt="{text}")
        with pytest.raises(Busy):
            study.run()
    assert crowded.run() == session().run() == study.run().answers[0]


def test_an_edit_that_meets_a_limit_is_not_taken_to_be_refused(tiny, monkeypatch):
    session = pg.Session(tiny, pg.Regex(r"\d+x"), prompt="x")
    session.force("٣")
    assert "other_digits" in [note.kind for note in pg.findings(session.trace)]

    def too_slow(source):
        raise OverLimit("It takes too long.")

    monkeypatch.setattr(edits, "_judge", too_slow)
    assert "A note or a fix may be missing. It takes too long." in pg.findings(session).untested

    # With no note left, the page does not say that there is nothing to note.
    monkeypatch.setattr("playground.analysis.findings._PRUNE_DETECTORS", ())
    controller = Controller.for_session(session)
    controller.answer('{"action": "open"}')
    reply = json.loads(controller.answer('{"action": "query", "name": "findings"}'))
    assert "A note or a fix may be missing" in reply["problem"]["message"]
