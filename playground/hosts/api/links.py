"""The runs that the API made, kept for the links that open them."""

from __future__ import annotations

import gzip
import logging
import secrets
import threading

from playground.core.limits import limits
from playground.core.trace import Trace
from playground.core.trace_file import dumps

_log = logging.getLogger(__name__)


class LinkedRuns:
    """Saved runs by a key that cannot be guessed. Past `linked_bytes` the oldest is dropped.

    They are kept gzipped, since most of a live step is its mask, and masks repeat.
    """

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._size = 0
        self._lock = threading.Lock()

    def keep(self, page: str, trace: Trace) -> str:
        """Returns the link, which begins with the address of the `page`."""
        key, file = secrets.token_urlsafe(16), gzip.compress(dumps(trace).encode(), 3)
        with self._lock:
            self._files[key] = file
            self._size += len(file)
            while self._size > limits.linked_bytes and len(self._files) > 1:
                self._size -= len(self._files.pop(next(iter(self._files))))
        _log.info("A request's run: %s", link := f"{page}#request={key}")
        return link

    def file(self, key: str) -> bytes | None:
        kept = self._files.get(key)
        return kept and gzip.decompress(kept)
