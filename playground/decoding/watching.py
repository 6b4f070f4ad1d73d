"""Tell a widget when Python changes its session. A copy of a session is not watched."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, Protocol, TypeVar
from weakref import WeakKeyDictionary, WeakSet

if TYPE_CHECKING:
    from playground.decoding.session import Session

P = ParamSpec("P")
T = TypeVar("T")

# JupyterLab delivers clicks on a thread of their own, while a cell runs. A session can have several
# watchers and a watcher several sessions, so one lock for all leaves no order to get wrong.
TURN = threading.RLock()


class Watcher(Protocol):
    def _session_changed(self, session: Session) -> None: ...


_watchers: WeakKeyDictionary[object, WeakSet[Watcher]] = WeakKeyDictionary()


def watch(session: Session, watcher: Watcher) -> None:
    """The watcher must hold `TURN` whenever it uses the session."""
    _watchers.setdefault(session, WeakSet()).add(watcher)


def announced(method: Callable[P, T]) -> Callable[P, T]:
    """For a method that may change its session, even if it then raises."""

    @wraps(method)
    def announcing(*args: P.args, **options: P.kwargs) -> T:
        if not (watchers := _watchers.get(args[0])):
            return method(*args, **options)
        with TURN:
            try:
                return method(*args, **options)
            finally:
                for watcher in list(watchers):
                    watcher._session_changed(args[0])  # type: ignore[arg-type]

    return announcing
