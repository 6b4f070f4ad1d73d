"""OLD: session.observers."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

TURN = threading.RLock()


class _Adapter:
    def __init__(self, watcher: Any) -> None:
        self._watcher = weakref.ref(watcher)

    @contextmanager
    def observe(self, session: Any) -> Iterator[None]:
        with TURN:
            try:
                yield
            finally:
                if watcher := self._watcher():
                    watcher._session_changed(session)


def watch(session: Any, watcher: Any) -> None:
    session.observers.add(vars(watcher).setdefault("_adapter", _Adapter(watcher)))
