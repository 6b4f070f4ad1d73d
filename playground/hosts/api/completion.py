"""One session's text as a client gets it: in whole characters, and cut at a stop string."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from playground.constraints.tools.turn import Turn
from playground.core.errors import ModelError, RunStopped
from playground.core.trace import Step
from playground.core.vocabulary import Token
from playground.decoding.turns import turn_of

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.hosts.api.call import Call

_NEVER = -9999.0  # What OpenAI writes for a token with no probability, since JSON has no infinity.


@dataclass(frozen=True)
class Scored:
    """A token and its rivals under the raw model. `start` counts bytes, `offset` characters."""

    token: Token
    log_prob: float
    top: tuple[tuple[Token, float], ...]
    start: int
    offset: int


@dataclass(frozen=True)
class Piece:
    """What a completion has added since its last piece."""

    completion: Completion
    text: str
    scored: list[Scored]
    first: bool
    finish: str | None


class Completion:
    """`finish` is None until it ends, then "stop", "length", "dead_end" or "error"."""

    def __init__(self, index: int, session: Session, call: Call) -> None:
        self.index, self.session = index, session
        self.text = ""
        self.scored: list[Scored] = []
        self.finish: str | None = None
        self.stopped_at: str | None = None
        self.model_failed = False
        self._call = call
        self._stops = [stop.encode() for stop in call.stops]
        self._bytes = b""
        self._released = 0
        self._begun = False
        self._taken: list[Step] = []
        self._held: list[Scored] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def length(self) -> int:
        """In tokens."""
        return len(self._taken)

    @property
    def whole(self) -> Piece:
        return Piece(self, self.text, self.scored, True, self.finish)

    @property
    def turn(self) -> Turn:
        """The content and the tool calls in the text so far."""
        return turn_of(self.session, self.text, final=bool(self.finish))

    def advance(self) -> Piece:
        """Take a step, and release the text that can no longer turn into a stop string."""
        session, call = self.session, self._call
        try:
            session.step(jump_forward=call.jump_forward, drafts=call.drafts)
        except RunStopped as stopped:  # The outcome says why.
            self.model_failed = isinstance(stopped.__cause__, ModelError)
        steps = session.steps
        if not session.engine.exact and steps[: len(self._taken)] != self._taken:
            self._bytes, self._taken, self._held = b"", [], []
        for step in steps[len(self._taken) :]:
            self._take(step)
        if self.stopped_at or session.stop_reason == "eos":
            self.finish = "stop"
        elif session.stop_reason is None and self.length == call.asked_tokens[1]:
            return self.cut_off()
        else:
            self.finish = session.stop_reason
        return self._release(len(self._bytes) - (0 if self.finish else self._undecided()))

    def cut_off(self) -> Piece:
        self.session.cut_off()
        self.finish = "length"
        return self._release(len(self._bytes))

    def _take(self, step: Step) -> None:
        start = len(self._bytes)
        self._taken.append(step)
        if self._call.top_count is not None and not step.chosen.is_end:
            offset = len(self._bytes.decode(errors="ignore"))
            log_prob, top = max(step.chosen.log_prob, _NEVER), self._top(step)
            self._held.append(Scored(step.chosen.token, log_prob, top, start, offset))
        self._bytes += step.chosen.token_bytes
        places = ((self._bytes.find(stop, self._released), stop) for stop in self._stops)
        # The one that was whole first, so that it does not matter how the text fell into tokens.
        if found := [(at + len(stop), at, stop) for at, stop in places if at >= 0]:
            end, at, stop = min(found)
            self._bytes = self._bytes[: end if self._call.include_stop_str_in_output else at]
            self.stopped_at = stop.decode()

    def _top(self, step: Step) -> tuple[tuple[Token, float], ...]:
        count = self._call.top_count or 0
        if count <= len(step.top):
            return tuple((rival.token, rival.log_prob) for rival in step.top[:count])
        log_probs, vocabulary = self.session.log_probs(step.index), self.session.vocabulary
        best = np.argsort(-log_probs, kind="stable")[:count]
        return tuple((vocabulary.token(i), max(float(log_probs[i]), _NEVER)) for i in best)

    def _undecided(self) -> int:
        """How many of the last bytes begin a stop string, or may yet be taken back."""
        held = self._bytes[self._released :]
        if not self.session.engine.exact:
            return len(held)
        tails = (held[start:] for start in range(len(held)))
        return next((len(t) for t in tails if any(s.startswith(t) for s in self._stops)), 0)

    def _release(self, end: int) -> Piece:
        # The decoder is never flushed: half a character at the very end is left out.
        text = self._decoder.decode(self._bytes[self._released : end])
        scored = [held for held in self._held if held.start < end]
        self._held, self._released = self._held[len(scored) :], end
        self.text += text
        self.scored += scored
        first, self._begun = not self._begun, True
        return Piece(self, text, scored, first, self.finish)
