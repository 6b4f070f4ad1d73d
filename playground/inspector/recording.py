"""A run with all that is needed to show and explain it where there is no model."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from playground.analysis.findings import Finding, findings
from playground.constraints.base import Constraint
from playground.core.errors import InputError
from playground.core.trace import Trace
from playground.core.vocabulary import Vocabulary
from playground.examples.engines import constraint_for
from playground.inspector.messages import ModelStatus, Reply
from playground.inspector.views import reasons
from playground.inspector.views.prompt import PromptTokens, prompt_tokens
from playground.inspector.views.run import run_view
from playground.inspector.views.vocabulary_map import VocabularyMap, vocabulary_map

if TYPE_CHECKING:
    from playground.decoding.session import Session


@dataclass(frozen=True)
class Recording:
    """All but the trace take the tokenizer or the model to make, so a saved run has none of them.

    `measured` holds the answers to slow queries, by name.
    """

    trace: Trace
    kinds: VocabularyMap | None = None
    findings: tuple[Finding, ...] | None = None
    prompt: PromptTokens | None = None
    measured: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(session: Session) -> Recording:
        kinds = vocabulary_map(session.model.vocabulary)
        return Recording(session.trace, kinds, tuple(findings(session)), prompt_tokens(session))

    def show(self, reply: Reply, run_id: str, known: int = 0) -> None:
        trace, model = self.trace, self.trace.model
        reply.run_id, reply.run = run_id, run_view(trace, self._spelt_tokens(), known)
        reply.model = ModelStatus(model.name, True, "recorded", chat=True)
        where = f"{model.device}, {model.dtype}"
        reply.recorded = f"No model is running. These figures and times were recorded on {where}."
        reply.measured = tuple(self.measured)
        if not known:
            one_kind = base64.b64encode(bytes(model.vocabulary_size)).decode()
            unsorted = VocabularyMap(model.vocabulary_fingerprint, ("all tokens",), one_kind)
            reply.vocabulary = self.kinds or unsorted

    def why(self, step: int, constraint: Constraint | None = None) -> reasons.Why:
        """`constraint` is the run's own, for one that its source cannot make again."""
        if step >= len(self.trace.steps):
            raise InputError(f"There is no step {step} in a run of {len(self.trace.steps)}.")
        if constraint is None and self.trace.constraint:
            constraint = constraint_for(self.trace.constraint)
        return reasons.why(constraint, self.trace.steps, step)

    def _spelt_tokens(self) -> Vocabulary:
        """Enough to name the struck tokens. One that no step lists goes by its id."""
        size, steps = self.trace.model.vocabulary_size, self.trace.steps
        struck = [step for step in steps if step.struck]
        tokens, ends = [b""] * (size + 1 if struck else 1), set()
        names = {i: f"#{i}" for step in struck for i in step.struck if i < size}
        for candidate in (c for step in struck for c in (*step.top_allowed, *step.top_masked)):
            tokens[candidate.token_id] = candidate.token_bytes
            ends |= {candidate.token_id} if candidate.is_end else set()
        return Vocabulary(tokens, {len(tokens) - 1, *ends}, special_names=names)
