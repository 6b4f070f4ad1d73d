"""A library that crashes, hangs or is killed in compiling, or else crashes at the first byte."""

import ctypes
import signal

from playground.engines.matcher import Unconstrained


class _Crashing(Unconstrained):
    def consume_token(self, token_id):
        return ctypes.string_at(0)


def build(source, vocabulary):
    if source.text == "crash":
        ctypes.string_at(0)
    if source.text == "killed":
        signal.raise_signal(signal.SIGKILL)
    while source.text == "hang":
        pass
    return _Crashing(vocabulary)
