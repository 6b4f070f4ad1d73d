"""Continuous batching: one forward pass serves the next token of everyone who is decoding.

As in vLLM's engine loop, the batch is formed anew in each iteration, so a client may join or leave
at any token (iteration-level scheduling; Yu et al., "Orca", OSDI 2022). If A and B ask for a step
while C asks a query, an iteration is:

    1. C's query                 the first waiting task of each client that does not step
    2. a pass over [A, B]        `prefetch` caches the logits of both sessions
    3. A's step, then B's step   each finds its logits cached, and masks and samples

Tasks run one at a time, since a thread that waits for the GIL would measure that wait as its
constraint's overhead. But a task that takes long is left to go on in the background.
"""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from playground.core.errors import PlaygroundError
from playground.core.limits import limits
from playground.hosts.server.errors import HttpError

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")
_log = logging.getLogger(__name__)
# How long the loop waits for a task (for each session that it steps) and for a forward pass.
_TASK_WAIT_SECONDS = 0.05
_PASS_WAIT_SECONDS = 2.0
_JOIN_SECONDS = 0.005


@dataclass(eq=False)
class _Task:
    client: Hashable
    work: Callable[[], Any]
    sessions: Sequence[Session]
    started: asyncio.Future[asyncio.Future[Any]]  # Gives the future of the work's result.


class Scheduler:
    """Each client has its turn in each iteration, however many tasks it submits. Use it from one
    event loop."""

    def __init__(self) -> None:
        self._waiting: list[_Task] = []
        self._unfinished: set[_Task] = set()  # Those that wait, and those that run.
        self._loop: asyncio.Task[None] | None = None
        # A thread is started only when none is idle, and `require_room` bounds the tasks.
        self._threads = ThreadPoolExecutor(sys.maxsize, "task")

    def count_others(self, client: Hashable) -> int:
        """How many other clients have an unfinished task."""
        return len({task.client for task in self._unfinished} - {client})

    def require_room(self, in_flight: int = 0) -> None:
        """Admission control for a new request. One that was admitted is never refused later."""
        count = max(len(self._unfinished), in_flight)
        if count > limits.queue_length:
            raise HttpError.over_limit(
                "queue_length", f"The server is busy with {count} requests", 429
            )

    async def submit(
        self, client: Hashable, work: Callable[[], T], sessions: Sequence[Session] = ()
    ) -> T:
        """Run `work` in a thread when it is scheduled. It will step each of `sessions` once."""
        task = _Task(client, work, sessions, asyncio.get_running_loop().create_future())
        self._waiting.append(task)
        self._unfinished.add(task)
        if self._loop is None or self._loop.done():
            self._loop = asyncio.create_task(self._run_loop())
        try:
            result: T = await asyncio.shield(await task.started)  # A thread cannot be cancelled.
            return result
        finally:
            self._unfinished.discard(task)

    async def _run_loop(self) -> None:
        while self._waiting:
            for task in self._schedule(stepping=False):
                await self._execute(task)
            batch = self._schedule(stepping=True)
            if not batch:
                continue
            # Prefill is not batched. A long prompt would stall the pass, but not its own task.
            decoding = [session for task in batch for session in task.sessions if session.steps]
            if decoding:
                forward_pass = self._in_thread(partial(_prefetch, decoding))
                await asyncio.wait([forward_pass], timeout=_PASS_WAIT_SECONDS)
            for task in batch:
                await self._execute(task)
            # Let those just served ask again. Else two who are out of phase never share a pass.
            if self._waiting:
                await asyncio.sleep(_JOIN_SECONDS)

    def _schedule(self, stepping: bool) -> list[_Task]:
        """Take each client's oldest task, of those that step or of those that do not."""
        oldest: dict[Hashable, _Task] = {}
        for task in self._waiting:
            if bool(task.sessions) == stepping:
                oldest.setdefault(task.client, task)
        self._waiting = [task for task in self._waiting if oldest.get(task.client) is not task]
        return list(oldest.values())

    async def _execute(self, task: _Task) -> None:
        if not task.started.cancelled():
            running = self._in_thread(task.work)
            task.started.set_result(running)
            await asyncio.wait([running], timeout=_TASK_WAIT_SECONDS * max(1, len(task.sessions)))

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)


def _prefetch(sessions: Sequence[Session]) -> None:
    from playground.decoding.batch import prefetch  # It imports torch.

    try:
        prefetch(sessions)
    except PlaygroundError as error:  # Each step then makes its own pass, and reports its error.
        _log.warning("A shared forward pass failed: %s", error)
