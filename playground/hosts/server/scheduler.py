"""Serve everyone in rounds: one forward pass for all who step, then each one's work in turn.

Work is done one piece at a time, since a thread that waits for the interpreter would count that
wait as its constraint's overhead. A slow piece is left to go on alone, so it holds nobody up.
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
from playground.hosts.server.refusals import Refusal

if TYPE_CHECKING:
    from playground.decoding.session import Session

T = TypeVar("T")
_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 0.05
_PASS_PATIENCE_SECONDS = 2.0
_LINGER_SECONDS = 0.005


@dataclass(eq=False)
class _Turn:
    who: Hashable
    work: Callable[[], Any]
    sessions: Sequence[Session]
    result: asyncio.Future[Any]


class Scheduler:
    """Use it from one event loop."""

    def __init__(self) -> None:
        self._waiting: list[_Turn] = []
        self._unanswered: set[_Turn] = set()
        self._rounds: asyncio.Task[None] | None = None
        # A thread is made only when none is idle, and `require_room` bounds the work.
        self._threads = ThreadPoolExecutor(sys.maxsize, "turn")

    def others(self, who: Hashable) -> int:
        """How many others are waiting or being served."""
        return len({turn.who for turn in self._unanswered} - {who})

    def require_room(self, also_waiting: int = 0) -> None:
        """Call it before taking on something new. What has begun is never refused."""
        if (waiting := max(len(self._unanswered), also_waiting)) > limits.queue_length:
            raise Refusal.past("queue_length", f"The server is busy with {waiting} requests", 429)

    async def take(
        self, who: Hashable, work: Callable[[], T], sessions: Sequence[Session] = ()
    ) -> T:
        """Do `work` in a thread when it is `who`'s turn. `sessions` are those that it will step."""
        turn = _Turn(who, work, sessions, asyncio.get_running_loop().create_future())
        self._waiting.append(turn)
        self._unanswered.add(turn)
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._serve())
        try:
            result: T = await turn.result
            return result
        finally:
            self._unanswered.discard(turn)

    async def _serve(self) -> None:
        while self._waiting:
            for turn in self._one_each(stepping=False):
                await self._do(turn)
            if not (turns := self._one_each(stepping=True)):
                continue
            # A prompt may be long, so it is read in its owner's turn, which can be left behind.
            begun = [session for turn in turns for session in turn.sessions if session.steps]
            await asyncio.wait([self._start(partial(_pass, begun))], timeout=_PASS_PATIENCE_SECONDS)
            for turn in turns:
                await self._do(turn)
            if self._waiting:  # Else two who came at different times would never share a pass.
                await asyncio.sleep(_LINGER_SECONDS)

    def _one_each(self, stepping: bool) -> list[_Turn]:
        firsts: dict[Hashable, _Turn] = {}
        for turn in self._waiting:
            if bool(turn.sessions) == stepping:
                firsts.setdefault(turn.who, turn)
        self._waiting = [turn for turn in self._waiting if firsts.get(turn.who) is not turn]
        return list(firsts.values())

    async def _do(self, turn: _Turn) -> None:
        if not turn.result.cancelled():
            running = self._start(turn.work)
            running.add_done_callback(partial(_pass_on, turn.result))
            await asyncio.wait([running], timeout=_PATIENCE_SECONDS * max(1, len(turn.sessions)))

    def _start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)


def _pass(sessions: Sequence[Session]) -> None:
    if not sessions:
        return
    from playground.decoding.batch import prefetch

    try:
        prefetch(sessions)
    except PlaygroundError as error:  # Each step tries alone, and tells its owner.
        _log.warning("A shared forward pass failed: %s", error)


def _pass_on(result: asyncio.Future[T], done: asyncio.Future[T]) -> None:
    error = done.exception()
    if result.cancelled():
        return
    if error:
        result.set_exception(error)
    else:
        result.set_result(done.result())
