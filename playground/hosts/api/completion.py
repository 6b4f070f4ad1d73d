"""One session's text as a client receives it: in whole characters, and cut at a stop string.

What a stream has sent cannot be taken back, so text is held until it is certain. With the stop
string "END", the tokens "1 E", "N" and "d" are released as "1 ", "" and "ENd". vLLM's incremental
detokenizer does the same job.
"""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from playground.core.errors import ModelError, RunStopped
from playground.core.trace import Step
from playground.core.vocabulary import Token
from playground.hosts.api.protocol import GenerationRequest

if TYPE_CHECKING:
    from playground.decoding.session import Session

_MIN_LOGPROB = -9999.0  # JSON has no infinity. OpenAI writes this for a probability of zero.


@dataclass(frozen=True)
class TokenLogprobs:
    """A token and the most likely ones at its step, by the model before any mask or temperature."""

    token: Token
    logprob: float
    top: tuple[tuple[Token, float], ...]
    byte_offset: int
    text_offset: int


@dataclass(frozen=True)
class Delta:
    """What a completion has released since its last delta."""

    completion: Completion
    text: str
    logprobs: list[TokenLogprobs]
    is_first: bool
    finish_reason: str | None


class Completion:
    """One of an answer's `choices`."""

    def __init__(self, index: int, session: Session, request: GenerationRequest) -> None:
        self.index = index
        self.session = session
        self.text = ""
        self.finish_reason: str | None = None  # Then "stop", "length", "dead_end" or "error".
        self.stop_string: str | None = None
        self.model_failed = False
        self._request = request
        self._stops = [stop.encode() for stop in request.stops]
        self._steps: list[Step] = []
        self._bytes = b""
        self._released = 0  # How many of the bytes the client may have seen.
        self._logprobs: list[TokenLogprobs] = []
        self._held_logprobs: list[TokenLogprobs] = []
        self._is_first = True
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def num_tokens(self) -> int:
        return len(self._steps)

    def as_delta(self) -> Delta:
        """All that was released, for an answer that is not streamed."""
        return Delta(self, self.text, self._logprobs, True, self.finish_reason)

    def step(self) -> Delta:
        session, request = self.session, self._request
        try:
            session.step(jump_forward=request.jump_forward, drafts=request.drafts)
        except RunStopped as stopped:  # The session's outcome says why.
            self.model_failed = isinstance(stopped.__cause__, ModelError)
        steps = session.steps
        if not session.engine.exact and steps[: self.num_tokens] != self._steps:
            # The session has backtracked. Nothing was released yet, so start again.
            self._bytes, self._steps, self._held_logprobs = b"", [], []
        for step in steps[self.num_tokens :]:
            self._append(step)
        _, max_tokens = request.asked_tokens
        if self.stop_string or session.stop_reason == "eos":
            self.finish_reason = "stop"
        elif session.stop_reason is None and self.num_tokens == max_tokens:
            return self.cut_off()
        else:
            self.finish_reason = session.stop_reason
        return self._release()

    def cut_off(self) -> Delta:
        self.session.cut_off()
        self.finish_reason = "length"
        return self._release()

    def _append(self, step: Step) -> None:
        self._steps.append(step)
        if self._request.num_logprobs is not None and not step.chosen.is_end:
            self._held_logprobs.append(self._logprobs_of(step, self._request.num_logprobs))
        self._bytes += step.chosen.token_bytes
        starts = ((self._bytes.find(stop, self._released), stop) for stop in self._stops)
        if found := [(start + len(stop), start, stop) for start, stop in starts if start >= 0]:
            # The stop string that ends first wins, so the cut does not depend on the tokenization.
            end, start, stop = min(found)
            self._bytes = self._bytes[: end if self._request.include_stop_str_in_output else start]
            self.stop_string = stop.decode()

    def _logprobs_of(self, step: Step, count: int) -> TokenLogprobs:
        if count <= len(step.top):
            top = [(candidate.token, candidate.log_prob) for candidate in step.top[:count]]
        else:  # A step records only its few best candidates.
            logprobs = self.session.log_probs(step.index)
            best = np.argsort(-logprobs, kind="stable")[:count]
            vocabulary = self.session.vocabulary
            top = [(vocabulary.token(i), max(float(logprobs[i]), _MIN_LOGPROB)) for i in best]
        logprob = max(step.chosen.log_prob, _MIN_LOGPROB)
        text_offset = len(self._bytes.decode(errors="ignore"))
        return TokenLogprobs(step.chosen.token, logprob, tuple(top), len(self._bytes), text_offset)

    def _certain_length(self) -> int:
        """How many bytes can neither be undone by backtracking nor turn into a stop string."""
        if self.finish_reason:
            return len(self._bytes)
        if not self.session.engine.exact:
            return self._released
        for start in range(self._released, len(self._bytes)):
            if any(stop.startswith(self._bytes[start:]) for stop in self._stops):
                return start
        return len(self._bytes)

    def _release(self) -> Delta:
        end = self._certain_length()
        # The decoder is never flushed, so half a character at the very end is left out.
        text = self._decoder.decode(self._bytes[self._released : end])
        logprobs = [held for held in self._held_logprobs if held.byte_offset < end]
        delta = Delta(self, text, logprobs, self._is_first, self.finish_reason)
        self.text += text
        self._logprobs += logprobs
        del self._held_logprobs[: len(logprobs)]
        self._released = end
        self._is_first = False
        return delta
