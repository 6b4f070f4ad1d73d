"""The completions of one request, stepped together, and the playground's report on them."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from playground.core import interval
from playground.core.errors import ConstraintError
from playground.core.limits import limits
from playground.core.trace import Candidate, Step, Trace
from playground.core.vocabulary import Token
from playground.hosts.api.completion import Completion, Delta
from playground.hosts.api.protocol import GenerationRequest
from playground.hosts.server.refusals import Json, Refusal, blamed_on

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model


class Generation:
    """A request has `n` completions for each of its prompts."""

    def __init__(
        self, request: GenerationRequest, default_engine: str, link_to: Callable[[Trace], str]
    ) -> None:
        """Checks all that needs no model. `link_to` stores a run, and returns its address."""
        request.check()
        self.request = request
        self.id = secrets.token_hex(12)
        self.created = int(time.time())
        self.completions: list[Completion] = []
        self._engine = request.chosen_engine(default_engine)
        self._constraint_field, self._constraint = request.constraint()
        self.notes = list(self._constraint.notes if self._constraint else ())
        self._link_to = link_to
        self._run_reports: dict[int, Json] = {}

    def start(self, model: Model) -> None:
        from playground.decoding.batch import copies  # The server is up before torch is imported.
        from playground.decoding.session import Session

        request = self.request
        if request.num_logprobs is not None and not model.whole_logits:
            message = "The model is on another server, which gives only bounds for some tokens."
            raise Refusal(f"{message} `figures` has them.", "logprobs")
        settings: dict[str, Any] = asdict(request.sampling) | {"engine": self._engine}
        settings |= {"prefix_stop": request.prefix_stop, "documents": request.documents}
        for prompt in request.prompts():
            blame_constraint = blamed_on(self._constraint_field or "", ConstraintError)
            with blamed_on(request.PROMPT_FIELD), blame_constraint:
                session = Session(model, self._constraint, **prompt, **settings)
            self.notes += [*session.prompt.notes, *session.engine.notes]
            for copy in copies(session, request.n):
                self.completions.append(Completion(len(self.completions), copy, request))

    @property
    def unfinished(self) -> list[Completion]:
        return [completion for completion in self.completions if not completion.finish_reason]

    @property
    def _num_tokens(self) -> int:
        return sum(completion.num_tokens for completion in self.completions)

    @property
    def _prompt_sessions(self) -> list[Session]:
        """One session for each prompt, since a prompt's completions read it only once."""
        return [completion.session for completion in self.completions[:: self.request.n]]

    def step(self, completions: list[Completion]) -> list[Delta]:
        deltas = [completion.step() for completion in completions]
        if self._num_tokens >= limits.tokens and self.unfinished:
            deltas += [completion.cut_off() for completion in self.unfinished]
            self.notes.append(f"The limit `tokens` cut the request off at {self._num_tokens:,}.")
        for ended in (delta.completion for delta in deltas if delta.finish_reason):
            run = self._run_reports[ended.index] = self._run_report(ended)
            if ended.finish_reason == "error":
                message = f"{run['outcome']} The run so far is at {run['link']}"
                if ended.model_failed:
                    raise Refusal(message, "model", 502, "run_failed")
                raise Refusal(message, self._constraint_field, 422, "run_failed")
        return deltas

    def usage(self) -> Json:
        prompt_tokens = sum(len(session.prompt.token_ids) for session in self._prompt_sessions)
        cached_tokens = sum(session.cached.tokens for session in self._prompt_sessions)
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": self._num_tokens,
            "total_tokens": prompt_tokens + self._num_tokens,
            "prompt_tokens_details": {"cached_tokens": cached_tokens},
        }

    def report(self) -> Json:
        """The field `playground` of the answer, once all completions have ended."""
        runs = [self._run_reports[completion.index] for completion in self.completions]
        saved = sum(session.cached.seconds_saved for session in self._prompt_sessions)
        notes = list(dict.fromkeys(self.notes))
        return {"link": runs[0]["link"], "notes": notes, "seconds_saved": saved, "runs": runs}

    def _run_report(self, completion: Completion) -> Json:
        trace = completion.session.trace
        run: Json = {
            "link": self._link_to(trace),
            "seed": trace.sampling.seed,
            "engine": trace.engine.name,
            "exact": trace.engine.exact and all(map(_is_exact, trace.steps)),
            "compile_seconds": trace.engine.compile_seconds,
            "valid": trace.valid,
            "outcome": trace.outcome and trace.outcome.message,
            "log_allowed_mass": _finite(trace.log_allowed_mass),
        }
        if completion.stop_string:  # The session has not ended, so judge the text that is sent.
            run["valid"] = self._constraint and self._constraint.fault(completion.text) is None
            run["outcome"] = f"It reached {completion.stop_string!r}."
        if self.request.figures:
            run["steps"] = list(map(_figures, trace.steps))
        return run


def token_text(token: Token) -> str:
    r"""A special token goes by its name. Part of a character is `bytes:\xe2`, as at OpenAI."""
    try:
        return token.special_name or token.token_bytes.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in token.token_bytes)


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
        "approximate": interval.is_approximate(step),
    }


def _is_exact(step: Step) -> bool:
    """The figures are only bounds under an inexact mask, or if a server lists too few tokens."""
    return interval.log_allowed_mass(step).is_exact


def _candidate(candidate: Candidate) -> Json:
    return {
        "token_id": candidate.token_id,
        "token": token_text(candidate.token),
        "logprob": _finite(candidate.log_prob),
        "logprob_is_bound": candidate.is_bound,
    }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
