"""A request's completions, from its fields to the runs that its links open."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from playground.constraints.base import Constraint
from playground.core.errors import ConstraintError
from playground.core.limits import limits
from playground.core.trace import Candidate, Step, Trace
from playground.core.vocabulary import Token
from playground.hosts.api.call import Call
from playground.hosts.api.completion import Completion, Piece
from playground.hosts.server.refusals import Json, Refusal, blamed_on

if TYPE_CHECKING:
    from playground.models.base import Model


class Generation:
    """`link_to` keeps a run, and returns the address that opens it."""

    def __init__(self, call: Call, engine: str, link_to: Callable[[Trace], str]) -> None:
        """Checks all that needs no model."""
        call.check()
        self.call = call
        self.id, self.created = secrets.token_hex(12), int(time.time())
        self.completions: list[Completion] = []
        self._engine = call.chosen_engine(engine)
        self._field, self._constraint = call.constraint()
        self.notes = list(self._constraint.notes if self._constraint else ())
        self._link_to = link_to
        self._runs: dict[int, Json] = {}

    def begin(self, model: Model) -> None:
        from playground.decoding.batch import copies  # The server is up before torch is imported.
        from playground.decoding.session import Session

        call = self.call
        if call.top_count is not None and not model.whole_logits:
            message = "The model is on another server, which gives only bounds for some tokens."
            raise Refusal(f"{message} `figures` has them.", "logprobs")
        settings: dict[str, Any] = vars(call.sampling) | {"engine": self._engine}
        settings |= {"prefix_stop": call.prefix_stop, "documents": call.documents}
        for prompt in call.prompts():
            with blamed_on(call.PROMPT_FIELD), blamed_on(self._field or "", ConstraintError):
                session = Session(model, self._constraint, **prompt, **settings)
            self.notes += [*session.prompt.notes, *session.engine.notes]
            for copy in copies(session, call.n):
                self.completions.append(Completion(len(self.completions), copy, call))

    @property
    def open(self) -> list[Completion]:
        return [completion for completion in self.completions if not completion.finish]

    @property
    def _written(self) -> int:
        return sum(completion.length for completion in self.completions)

    def advance(self, completions: list[Completion]) -> list[Piece]:
        pieces = [completion.advance() for completion in completions]
        if self._written >= limits.tokens and self.open:
            pieces += [completion.cut_off() for completion in self.open]
            self.notes.append(f"The limit `tokens` cut the request off at {self._written:,}.")
        for ended in dict.fromkeys(piece.completion for piece in pieces if piece.finish):
            run = self._runs[ended.index] = self._run(ended)
            if ended.finish == "error":
                message = f"{run['outcome']} The run so far is at {run['link']}"
                field, status = ("model", 502) if ended.model_failed else (self._field, 422)
                raise Refusal(message, field, status, "run_failed")
        return pieces

    def heading(self, prefix: str, kind: str) -> Json:
        model = self.completions[0].session.model.name
        return {"id": prefix + self.id, "object": kind, "created": self.created, "model": model}

    def usage(self) -> Json:
        firsts = [completion.session for completion in self.completions[:: self.call.n]]
        read = sum(len(session.prompt.token_ids) for session in firsts)
        return {
            "prompt_tokens": read,
            "completion_tokens": self._written,
            "total_tokens": read + self._written,
            "prompt_tokens_details": {"cached_tokens": sum(s.cached.tokens for s in firsts)},
        }

    def report(self) -> Json:
        """What the playground adds to an answer, once all completions have ended."""
        runs = [self._runs[completion.index] for completion in self.completions]
        saved = sum(c.session.cached.seconds_saved for c in self.completions[:: self.call.n])
        notes = list(dict.fromkeys(self.notes))
        return {"link": runs[0]["link"], "notes": notes, "seconds_saved": saved, "runs": runs}

    def _run(self, completion: Completion) -> Json:
        trace, stop = completion.session.trace, completion.stopped_at
        run: Json = {
            "link": self._link_to(trace),
            "seed": trace.sampling.seed,
            "engine": trace.engine.name,
            "exact": trace.engine.exact and all(map(_is_exact, trace.steps)),
            "compile_seconds": trace.engine.compile_seconds,
            "valid": _verdict(completion, self._constraint) if stop else trace.valid,
            "outcome": f"It reached {stop!r}." if stop else trace.outcome and trace.outcome.message,
            "log_allowed_mass": _finite(trace.log_allowed_mass),
        }
        return run | ({"steps": list(map(_figures, trace.steps))} if self.call.figures else {})


def spelling(token: Token) -> str:
    """A special token goes by its name, and part of a character as in OpenAI's answers."""
    try:
        return token.special_name or token.token_bytes.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in token.token_bytes)


def _verdict(completion: Completion, constraint: Constraint | None) -> bool | None:
    return None if constraint is None else constraint.fault(completion.text) is None


def _figures(step: Step) -> Json:
    return {
        **_candidate(step.chosen),
        "allowed_count": step.allowed_count,
        "pruned_mass": step.pruned_mass,
        "log_allowed_mass": _finite(step.log_allowed_mass),
        "only_end": step.only_end,
        "pruned_interval": step.pruned_interval,
        "exact": _is_exact(step),
        "top_masked": _candidate(step.top_masked[0]) if step.top_masked else None,
        "overhead_seconds": step.timing.overhead,
        "forward_seconds": step.timing.forward,
        "network_seconds": step.timing.network,
        "approximate": bool(step.partial and step.partial.approximate),
    }


def _is_exact(step: Step) -> bool:
    """An inexact mask makes the figures bounds, and so does a server that lists few tokens."""
    return step.exact and step.least_log_allowed_mass == step.log_allowed_mass


def _candidate(candidate: Candidate) -> Json:
    return {
        "token_id": candidate.token_id,
        "token": spelling(candidate.token),
        "logprob": _finite(candidate.log_prob),
        "logprob_is_bound": candidate.is_bound,
    }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
