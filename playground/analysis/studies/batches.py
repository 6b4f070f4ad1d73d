"""Run many rows of one setup. Each row is a `Session`, and gets what it would get alone.

On a local model the rows step together, so one forward pass serves a token of each, and the text
before the first placeholder is read once, from the prefix cache. A server does its own batching,
and is given a few rows at a time.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, MutableMapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING

from playground.analysis.fields import field_rows
from playground.analysis.studies.answers import Output, read_answer
from playground.analysis.studies.rows import Cells, Rows, columns_of
from playground.analysis.studies.setup import StudySetup
from playground.analysis.studies.whole_labels import score_labels
from playground.core import interval
from playground.core.errors import Busy, InputError, PlaygroundError, RunStopped
from playground.core.limits import limits

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

Finished = dict[int, Output]
"""The outputs of some rows, by their indices."""

_BATCH_ROWS = 64
_BATCH_TOKENS = 8_192  # Of prompts, after their shared prefix. It bounds the key-value cache.
_POLL_SECONDS = 0.1


class RowRunner:
    """Runners that share `first_runs` also share the forward passes of equal prompts."""

    def __init__(
        self,
        model: Model,
        setup: StudySetup,
        rows: Rows,
        first_runs: MutableMapping[object, Session] | None = None,
    ) -> None:
        self._model, self._setup, self._rows, self._first_runs = model, setup, rows, first_runs
        self.columns = columns_of(setup.template, rows)
        # The user's own sampler or processor may keep state, which rows must not share.
        self._batch_rows = 1 if setup.has_own_draw else _BATCH_ROWS
        self._lock = Lock()  # Rows for a server start in several threads.
        self._prefix_stop = setup.shared_prefix(model, self.columns)

    def inputs(self, row: int) -> Cells:
        """The cells that the prompt uses, by their placeholders."""
        return {name: self._rows.cells[row].get(column) for name, column in self.columns.items()}

    def start(self, row: int) -> Session:
        """The row's session, before its first step."""
        inputs = self.inputs(row)
        if all(cell is None for cell in inputs.values()):
            raise InputError(f"{empty_cells(inputs)} The row was not run.")
        session = self._setup.session(self._model, inputs, self._prefix_stop)
        if self._first_runs is None:
            return session
        key = session.prompt.token_ids, session.prompt.reply
        with self._lock:
            first = self._first_runs.setdefault(key, session)
        engine = self._setup.options.get("engine", "auto")
        return session if first is session else first.under(session.constraint, engine)

    def run(self, rows: Iterable[int]) -> Iterator[Finished]:
        """Yields after each short stretch of work, with the rows that it has finished."""
        waiting = deque(rows)
        return self._on_server(waiting) if self._model.info.is_remote else self._batched(waiting)

    def _batched(self, waiting: deque[int]) -> Iterator[Finished]:
        from playground.decoding.batch import prefetch  # It imports torch.

        running: dict[int, Session] = {}
        while waiting or running:
            # New rows join in groups, so that their prompts can share passes too.
            has_room = len(running) <= self._batch_rows // 4
            finished = self._admit(waiting, running) if has_room else {}
            # If a pass fails, the row that is to blame fails again in its own step.
            with suppress(Exception):
                if self._lacks_prefix(running):
                    prefetch(list(running.values())[:1])
                prefetch(running.values())
            ended = {}
            for row, session in list(running.items()):
                try:
                    if self.step(session):
                        ended[row] = running.pop(row)
                except Exception as error:
                    finished[row] = _failed(error)
                    del running[row]
            if self._setup.whole_labels:  # Scoring them takes a pass for each row.
                yield from ({row: self._output(ended.pop(row))} for row in list(ended))
            yield finished | {row: self._output(ended.pop(row)) for row in list(ended)}

    def _lacks_prefix(self, running: dict[int, Session]) -> bool:
        """The first row reads the shared prefix alone, so that the others find it cached."""
        return not any(session.token_ids for session in running.values())

    def _admit(self, waiting: deque[int], running: dict[int, Session]) -> Finished:
        """Start rows until the batch is full. Returns those that cannot be started."""
        failed: Finished = {}
        while waiting and len(running) + len(failed) < self._batch_rows:
            prompts = [session.prompt for session in running.values()]
            if sum(len(p.token_ids) - p.prefix_length for p in prompts) > _BATCH_TOKENS:
                break
            row = waiting.popleft()
            try:
                running[row] = self.start(row)
            except Exception as error:
                failed[row] = _failed(error)
        return failed

    def step(self, session: Session) -> bool:
        """Take one step, as `Session.run` does. Returns whether the run is over."""
        with suppress(RunStopped):
            session.step()
            if len(session.token_ids) >= self._setup.max_tokens:
                session.cut_off()
        return session.stop_reason is not None

    def _on_server(self, waiting: deque[int]) -> Iterator[Finished]:
        concurrency = max(1, limits.remote_concurrency)
        threads = ThreadPoolExecutor(concurrency, "study")
        running: dict[Future[Output], int] = {}
        try:
            while waiting or running:
                while waiting and len(running) < concurrency:
                    row = waiting.popleft()
                    running[threads.submit(self._run_alone, row)] = row
                done, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
                yield {running.pop(future): future.result() for future in done}
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _run_alone(self, row: int) -> Output:
        try:
            session = self.start(row)
            session.run(self._setup.max_tokens)
        except Exception as error:
            return _failed(error)
        return self._output(session)

    def _output(self, session: Session) -> Output:
        outcome = session.outcome
        assert outcome is not None
        # With no constraint, a model often talks on after its answer.
        is_free = session.constraint is None
        may_talk_on = is_free and outcome.reason == "length" and bool(session.answer.strip())
        log_mass = interval.log_allowed_mass(*interval.counted_steps(session.steps))
        try:
            answer, valid = read_answer(self._setup, session)
            return Output(
                text=session.text,
                answer=answer,
                valid=valid,
                stop_reason=outcome.reason,
                error=None if outcome.reason == "eos" or may_talk_on else outcome.message,
                tokens=len(session.token_ids),
                pruned_bits=0.0 - log_mass.high / math.log(2),
                is_exact=log_mass.is_exact,
                field_bits=_field_bits(session, answer),
                labels=score_labels(self._setup, session),
            )
        except Exception as error:
            return _failed(error)


def _field_bits(session: Session, answer: object) -> tuple[tuple[str, float], ...]:
    if session.constraint is None or not isinstance(answer, dict | list):
        return ()
    return tuple((f.path, f.value_bits + f.structure_bits) for f in field_rows(session))


def _failed(error: Exception) -> Output:
    """A callback, an engine or a sampler of the user's may raise anything."""
    if isinstance(error, Busy):  # The row is not to blame, so it must not count as wrong.
        raise error
    return Output(error=error.message if isinstance(error, PlaygroundError) else repr(error))


def empty_cells(inputs: Cells) -> str:
    """A sentence for each empty cell."""
    return " ".join(f"The cell {name!r} is empty." for name, c in inputs.items() if c is None)
