"""Serve all who wait for logits: single tokens as one batch, and long texts in turns."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from playground.core.trace import Prompt
from playground.models import clock
from playground.models.base import Cost, Row, Wanted
from playground.models.local.kv_cache.forward import Forward, Piece
from playground.models.local.kv_cache.memory import Memory, PooledReading, Tokens
from playground.models.local.kv_cache.network import Network
from playground.models.local.kv_cache.pool import Pool, Slots

LONGEST_TURN = 512
_LARGEST_BATCH = 64


@dataclass(eq=False)
class _Job:
    reading: PooledReading
    tokens: Tokens
    rows: int
    spans: list[clock.Span] = field(default_factory=list)
    result: list[Row] | Exception | None = None


@dataclass(frozen=True)
class _Turn:
    """A job's part in one pass: the tokens from `start` to `end`. Some may have `known` slots."""

    job: _Job
    known: Slots
    start: int
    end: int

    @property
    def is_last(self) -> bool:
        return self.end == len(self.job.tokens)

    @property
    def is_step(self) -> bool:
        return self.is_last and self.end - self.start == 1


class PooledPasses:
    """Whichever waiting thread finds the model free runs the next pass, for the others too."""

    def __init__(self, network: Network, static: bool = False) -> None:
        self._device = network.device
        self._pool = Pool()
        self._memory = Memory(self._pool)
        self._forward = Forward(network, self._pool, static)
        self._waiting: list[_Job] = []
        self._busy = False
        self._changed = threading.Condition()

    def read(self, prompt: Prompt) -> PooledReading:
        return PooledReading(prompt)

    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        jobs = []
        for reading, completion, rows in wanted:
            assert isinstance(reading, PooledReading)
            jobs.append(_Job(reading, reading.prompt.token_ids + completion, rows))
        try:
            with self._changed:
                self._waiting += jobs
            while waiting := self._await_turn(jobs):
                try:
                    self._serve(waiting)
                finally:
                    with self._changed:
                        self._busy = False
                        # The first has had its turn, and goes to the back if it needs another.
                        queue = sorted(self._waiting, key=lambda job: job is waiting[0])
                        self._waiting = [job for job in queue if job.result is None]
                        self._changed.notify_all()
        finally:
            with self._changed:
                self._waiting = [job for job in self._waiting if job not in jobs]
        results = []
        for job in jobs:
            if not isinstance(job.result, list):
                raise job.result or AssertionError
            results.append(job.result)
        return results

    def _await_turn(self, jobs: list[_Job]) -> list[_Job]:
        """All who wait, if this thread is to serve them. None of them once `jobs` are done."""
        with self._changed:
            while any(job.result is None for job in jobs):
                if not self._busy:
                    self._busy = True
                    return list(self._waiting)
                self._changed.wait()
            return []

    @torch.inference_mode()
    def _serve(self, waiting: list[_Job]) -> None:
        began, served = clock.now(self._device), waiting[:1]
        try:
            turns = self._next_turns(waiting)
            served = [turn.job for turn in turns]
            self._pass(turns, began)
        except Exception as error:
            for job in served:
                job.result = error

    def _next_turns(self, waiting: list[_Job]) -> list[_Turn]:
        first = self._turn(waiting[0])
        turns, longest = {(first.job.reading, first.job.tokens): first}, first.end
        for job in waiting[1:] if first.is_step else ():
            turn = self._turn(job)
            gathered = max(longest, turn.end) * (len(turns) + 1)
            if turn.is_step and len(turns) < _LARGEST_BATCH and gathered <= self._memory.run_slots:
                turns.setdefault((job.reading, job.tokens), turn)
                longest = max(longest, turn.end)
        return list(turns.values())

    def _turn(self, job: _Job) -> _Turn:
        self._memory.use(job.reading)
        known, length = job.reading.known(job.tokens, job.rows), len(job.tokens)
        start, fixed = min(len(known), length - job.rows), job.reading.fixed
        # A pass always ends where the prefix does, so a cached one gives the very same numbers.
        end = fixed if start < fixed else length
        if end - start > LONGEST_TURN and start < length - job.rows:
            end = min(start + LONGEST_TURN, length - job.rows)
        return _Turn(job, known, start, end)

    def _pass(self, turns: list[_Turn], began: object) -> None:
        in_use: dict[PooledReading, list[Tokens]] = {}
        for turn in turns:
            in_use.setdefault(turn.job.reading, []).append(turn.job.tokens)
        self._memory.make_room(sum(turn.end - len(turn.known) for turn in turns), in_use)
        pieces, paths = [], {reading: dict[Tokens, Slots]() for reading in in_use}
        for turn in turns:
            new = np.array(self._pool.take(turn.end - len(turn.known)), np.int64)
            slots, tokens = np.concatenate([turn.known, new]), turn.job.tokens[: turn.end]
            pieces.append(Piece(slots, tokens[turn.start :]))
            paths[turn.job.reading][tokens] = slots
        first, fresh = turns[0], len(pieces[0].fresh)
        logits, recorded = self._forward(pieces, first.job.rows if first.is_last else 1)
        rows = [[row.to(self._device, torch.float32, copy=True) for row in own] for own in logits]
        span = clock.Span(began, clock.now(self._device))
        for reading, its_paths in paths.items():  # Not before: a pass may be interrupted.
            reading.learn(its_paths, fresh)
        for turn, piece, own in zip(turns, pieces, rows, strict=True):
            job = turn.job
            job.spans.append(span)
            if turn.is_last:
                warm_up = recorded or len(job.spans) > 1 or fresh > job.rows
                cost = Cost(tuple(job.spans), len(turns) * job.rows, warm_up)
                job.result = [Row(row, cost) for row in own]
            elif turn.end == job.reading.fixed:
                self._memory.keep_prefix(job.tokens[: turn.end], piece.slots, job.spans)
