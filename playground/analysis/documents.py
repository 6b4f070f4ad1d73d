"""What the documents did: the same answer's probabilities with them and without."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.analysis.logprobs import from_logits, in_mask
from playground.core.arguments import check_types
from playground.core.errors import InputError
from playground.core.trace import Candidate

if TYPE_CHECKING:
    from playground.decoding.session import Session

_BATCH_SIZE = 64


@dataclass(frozen=True)
class TokenEffect:
    """`chosen` is the run's token, `without` the same token with no documents in the prompt.

    `favourite` is the model's likeliest token there without them. No mask is applied to any.
    """

    chosen: Candidate
    without: Candidate
    favourite: Candidate

    @property
    def bits(self) -> float:
        """How much likelier the documents made the token. Negative if they made it less so."""
        return (self.chosen.log_prob - self.without.log_prob) / math.log(2)


@dataclass(frozen=True)
class DocumentEffect:
    """The sums are over every token, the end token included."""

    tokens: tuple[TokenEffect, ...]

    @property
    def log_prob(self) -> float:
        return math.fsum(token.chosen.log_prob for token in self.tokens)

    @property
    def log_prob_without(self) -> float:
        return math.fsum(token.without.log_prob for token in self.tokens)

    @property
    def bits(self) -> float:
        return math.fsum(token.bits for token in self.tokens)


@check_types()
def document_effect(session: Session) -> DocumentEffect:
    """Score the run's tokens again, after the same prompt without its documents."""
    from playground.models.scorer import require_logits  # It imports torch.

    prompt = session.prompt
    if not prompt.documents:
        raise InputError("This run has no documents to leave out.")
    options = prompt.thinking, prompt.template_kwargs, prompt.shown
    bare_prompt = session.model.render(None, prompt.messages, None, prompt.tools, None, *options)
    scorer = session.model.scorer(bare_prompt)
    effects = []
    for start in range(0, len(session.steps), _BATCH_SIZE):
        steps = session.steps[start : start + _BATCH_SIZE]
        rows = require_logits(scorer, [session.token_ids[: step.index] for step in steps])
        for step, logprobs in zip(steps, map(from_logits, rows), strict=True):
            argmax = session.vocabulary.token(int(logprobs.log_probs.argmax()))
            without = logprobs.candidate(step.chosen.token, in_mask(step, step.token_id))
            favourite = logprobs.candidate(argmax, in_mask(step, argmax.token_id))
            effects.append(TokenEffect(step.chosen, without, favourite))
    return DocumentEffect(tuple(effects))
