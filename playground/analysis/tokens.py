"""Any token at any step: its probability, its rank, and what removed it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from playground.analysis.odds import odds_at
from playground.core.errors import InputError
from playground.core.trace import Step
from playground.core.vocabulary import Mask, Token, Vocabulary, utf8
from playground.decoding.sampling import truncated
from playground.decoding.session import Session
from playground.decoding.statistics import Masked

Fate = Literal["chosen", "allowed", "masked", "struck", "top-k", "top-p"]


@dataclass(frozen=True)
class Standing:
    """A token at a step. `rank` counts from 1 under the raw model; equal logits share a rank.

    `fate` is "top-k" or "top-p" for a token that the constraint allows and sampling removes.
    `log_prob` and `rank` are None where `follow_token` would need a forward pass for them. For
    a token that a server did not list, `log_prob` `is_bound`, an upper one, and `rank` is None.
    """

    token: Token
    step: int
    fate: Fate
    log_prob: float | None
    rank: int | None
    is_bound: bool = False

    @property
    def probability(self) -> float | None:
        return None if self.log_prob is None else math.exp(self.log_prob)


@dataclass(frozen=True)
class Share:
    """Some tokens: how many, and their probability under the raw model."""

    count: int
    mass: float


@dataclass(frozen=True)
class Removed:
    """The vocabulary at a step, in the order in which it is cut down. The masses add up to 1."""

    constraint: Share
    top_k: Share
    top_p: Share
    left: Share


def search_tokens(vocabulary: Vocabulary, query: str, limit: int = 50) -> list[Token]:
    """Tokens that hold the text: exact ones, then those that differ by case or a space, then more.

    `#123` also finds the token with that id, and a special token is found by its name.
    """
    exact = utf8(query)
    if not exact:
        return []
    loose = exact.lower().strip() or exact
    ranked = []
    for token_id, token in enumerate(vocabulary.tokens):
        text = token or (vocabulary.special_name(token_id) or "").encode()
        if loose in (folded := text.lower()):
            kind = text != exact, folded.strip() != loose, not folded.lstrip().startswith(loose)
            ranked.append((*kind, len(text), token_id))
    found = [entry[-1] for entry in sorted(ranked)]
    number = query.removeprefix("#")
    if number != query and number.isdecimal() and len(number) < 9 and int(number) < vocabulary.size:
        found.insert(0, int(number))
    return [vocabulary.token(token_id) for token_id in list(dict.fromkeys(found))[:limit]]


def token_standing(session: Session, token_id: int, step: int) -> Standing:
    return _View(session, step, compute=True).standing(token_id)


def follow_token(session: Session, token_id: int) -> list[Standing]:
    """The token at every step of the run. It takes no forward pass."""
    return [_View(session, step.index, compute=False).standing(token_id) for step in session.steps]


def allowed_tokens(session: Session, step: int, offset: int = 0, limit: int = 50) -> list[Standing]:
    """A page of the tokens in a step's mask, likeliest first. `Step.allowed_count` is the total."""
    if offset < 0 or limit < 0:
        raise InputError("A page's offset and limit cannot be negative.")
    view = _View(session, step, compute=True)
    ranked = odds_at(session, step).ranked(np.flatnonzero(view.step.mask))
    return [view.standing(i) for i in ranked[offset : offset + limit].tolist()]


def removed(session: Session, step: int) -> Removed:
    """What the constraint removed, apart from what top-k and top-p then removed."""
    view = _View(session, step, compute=True)
    mask, (after_k, after_p) = view.step.mask, view.survivors()
    probabilities = np.exp(session.log_probs(step).astype(np.float64))
    groups = mask & ~after_k, after_k & ~after_p, after_p
    pruned = Share(len(mask) - view.step.allowed_count, view.step.pruned_mass)
    return Removed(pruned, *(Share(int(g.sum()), float(probabilities[g].sum())) for g in groups))


class _View:
    def __init__(self, session: Session, index: int, compute: bool) -> None:
        steps = session.steps
        if not 0 <= index < len(steps):
            raise InputError(f"There is no step {index} in a run of {len(steps)}.")
        self._listed = None if session.model.whole_logits else odds_at(session, index)
        if compute and not self._listed:
            session.log_probs(index)
        self.step: Step = steps[index]
        self._session = session
        self._logits = session.kept_logits(index)
        self._total = 0.0 if self._logits is None else float(self._logits.logsumexp(0))
        self._survivors: tuple[Mask, Mask] | None = None

    def standing(self, token_id: int) -> Standing:
        token, logits = self._session.vocabulary.token(token_id), self._logits
        if odds := self._listed:
            known = float(odds.log_probs[token_id]), odds.rank(token_id), not odds.known[token_id]
            return Standing(token, self.step.index, self._fate(token_id), *known)
        if logits is None:
            listed = (self.step.chosen, *self.step.top_allowed, *self.step.top_masked)
            log_prob = next((c.log_prob for c in listed if c.token_id == token_id), None)
            return Standing(token, self.step.index, self._fate(token_id), log_prob, None)
        rank = 1 + int(torch.count_nonzero(logits > logits[token_id]))
        log_prob = min(0.0, float(logits[token_id]) - self._total)
        return Standing(token, self.step.index, self._fate(token_id), log_prob, rank)

    def survivors(self) -> tuple[Mask, Mask]:
        """The tokens left after top-k, and after top-p too. Greedy decoding uses neither."""
        if self._survivors is None:
            sampling, mask = self._session.sampling, self.step.mask
            after_k = after_p = mask
            if sampling.temperature and self._logits is not None:
                logits = Masked.of(self._logits, mask).logits
                if sampling.top_k:
                    after_k = after_p = _finite(truncated(logits, replace(sampling, top_p=1.0)))
                if sampling.top_p < 1:
                    after_p = _finite(truncated(logits, sampling))
            self._survivors = after_k, after_p
        return self._survivors

    def _fate(self, token_id: int) -> Fate:
        if token_id == self.step.token_id:
            return "chosen"
        if not self.step.packed_mask[token_id // 8] >> token_id % 8 & 1:
            return "masked"
        if token_id in self.step.struck:
            return "struck"
        after_k, after_p = self.survivors()
        return "allowed" if after_p[token_id] else "top-p" if after_k[token_id] else "top-k"


def _finite(scores: torch.Tensor) -> Mask:
    return scores.isfinite().cpu().numpy()
