"""What the documents did: the same answer's probabilities with them and without."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from playground.core.errors import InputError
from playground.core.trace import Candidate
from playground.models.base import Wanted

if TYPE_CHECKING:
    from playground.decoding.session import Session

_ROWS_A_PASS = 64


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
    """The sums are over every token, the end among them."""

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


def document_effect(session: Session) -> DocumentEffect:
    """Read the run's tokens again, after the same prompt without its documents."""
    prompt, model, steps = session.prompt, session.model, session.steps
    if not prompt.documents:
        raise InputError("This run has no documents to leave out.")
    reading = model.read(model.render(None, prompt.messages, tools=prompt.tools))
    token_ids, effects = tuple(step.token_id for step in steps), []
    for start in range(0, len(steps), _ROWS_A_PASS):
        some = steps[start : start + _ROWS_A_PASS]
        (rows,) = model.compute([Wanted(reading, token_ids[: some[-1].index], len(some))])
        for step, row in zip(some, rows, strict=True):
            log_probs, pair = row.logits.log_softmax(0), []
            for token_id in (step.token_id, int(log_probs.argmax())):
                _, text, name, is_end = session.vocabulary.token(token_id)
                log_prob, allowed = float(log_probs[token_id]), bool(step.mask[token_id])
                pair.append(Candidate(token_id, text, log_prob, allowed, name, is_end))
            effects.append(TokenEffect(step.chosen, *pair))
    return DocumentEffect(tuple(effects))
