"""Any token at any step: its probability, its rank, and what removed it."""

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import torch

from playground.analysis.logprobs import from_logits, in_mask, logprobs_at, step_at
from playground.core.arguments import as_token_id, check_types
from playground.core.errors import InputError
from playground.core.trace import Sampling, Step
from playground.core.vocabulary import Mask, Token, Vocabulary, utf8
from playground.decoding.session import Session
from playground.models.sampler import Sampler, truncate
from playground.models.scorer import require_logits

Fate = Literal["chosen", "allowed", "masked", "struck", "min-p", "top-k", "top-p"]


@dataclass(frozen=True)
class TokenStats:
    """A token at a step. `rank` counts from 1 under the raw model; equal logits share a rank.

    `fate` is "min-p", "top-k" or "top-p" for an allowed token that sampling removes.
    `log_prob` and `rank` are None where `follow_token` would need a forward pass for them. For
    a token that a server did not list, `log_prob` is an upper bound and `rank` is None.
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
class TokenShare:
    """Some tokens: how many, and their probability under the raw model."""

    count: int
    mass: float


@dataclass(frozen=True)
class Removed:
    """What each filter removed at a step, in their order, and what is left. The masses sum to 1."""

    constraint: TokenShare
    top_k: TokenShare
    top_p: TokenShare
    left: TokenShare
    min_p: TokenShare = TokenShare(0, 0.0)  # It comes before top-k.


@check_types()
def search_tokens(vocabulary: Vocabulary, query: str, limit: int | None = 50) -> list[Token]:
    """Tokens that hold the text: exact ones, then those that differ by case or a space, then more.

    `#123` also finds the token with that id, and a special token is found by its name.
    """
    exact = utf8(query)
    if not exact:
        return []
    loose = exact.lower().strip() or exact
    distances = {}
    for token_id, token in enumerate(vocabulary.tokens):
        text = token or (vocabulary.special_name(token_id) or "").encode()
        if loose in (lower := text.lower()):
            is_prefix = lower.lstrip().startswith(loose)
            distances[token_id] = text != exact, lower.strip() != loose, not is_prefix, len(text)
    found = sorted(distances, key=distances.__getitem__)
    if (number := re.fullmatch(r"#(\d{1,8})", query)) and int(number[1]) < vocabulary.size:
        found.insert(0, int(number[1]))
    return [vocabulary.token(token_id) for token_id in list(dict.fromkeys(found))[:limit]]


def token_stats(session: Session, token_id: int, step: int) -> TokenStats:
    return _stats(session, step_at(session, step), [token_id], recompute=True)[0]


@check_types()
def follow_token(session: Session, token_id: int) -> list[TokenStats]:
    """The token at every step of the run. It takes no forward pass."""
    followed = [as_token_id(token_id)]
    return [_stats(session, step, followed, recompute=False)[0] for step in session.steps]


@check_types()
def allowed_tokens(
    session: Session, step: int, offset: int = 0, limit: int = 50
) -> list[TokenStats]:
    """A page of the tokens in a step's mask, likeliest first. `Step.allowed_count` is the total."""
    if offset < 0 or limit < 0:
        raise InputError("A page's offset and limit cannot be negative.")
    record = step_at(session, step)
    ranked = logprobs_at(session, step).ranked(np.flatnonzero(record.mask))
    return _stats(session, record, ranked[offset : offset + limit].tolist(), recompute=True)


@check_types()
def removed(session: Session, step: int) -> Removed:
    """What the constraint removed, apart from what min-p, top-k and top-p then removed."""
    record = step_at(session, step)
    if _is_processed(session):
        raise InputError("What top-k and top-p removed is not known behind a logits processor.")
    (logits,) = require_logits(session.scorer, [session.token_ids[:step]])
    probabilities = np.exp(from_logits(logits).log_probs)
    after_min, after_k, after_p = _left_by_sampling(session, record, logits).values()
    groups = after_min & ~after_k, after_k & ~after_p, after_p, record.mask & ~after_min
    pruned = TokenShare(record.vocabulary_size - record.allowed_count, record.pruned_mass)
    shares = (TokenShare(int(group.sum()), float(probabilities[group].sum())) for group in groups)
    return Removed(pruned, *shares)


def _stats(session: Session, step: Step, token_ids: list[int], recompute: bool) -> list[TokenStats]:
    """From the best that there is: logits, a server's top logprobs, or the step's candidates."""
    scorer = session.scorer
    completion = session.token_ids[: step.index]
    rows = scorer.logits([completion]) if recompute or scorer.is_cached(completion) else None
    logits = rows[0] if rows else None
    listed = None if scorer.max_logprobs is None else logprobs_at(session, step.index)
    log_total = 0.0 if logits is None else float(logits.logsumexp(0))
    recorded = {c.token_id: c.log_prob for c in (*step.top_masked, *step.top_allowed, step.chosen)}
    left_by_sampling = cache(lambda: _left_by_sampling(session, step, logits))

    def fate(token_id: int) -> Fate:
        if token_id == step.token_id:
            return "chosen"
        if not in_mask(step, token_id):
            return "masked"
        if token_id in step.struck:
            return "struck"
        cuts = (cut for cut, left in left_by_sampling().items() if not left[token_id])
        return next(cuts, "allowed")

    def figures(token_id: int) -> tuple[float | None, int | None, bool]:
        if listed:
            is_bound = not listed.known[token_id]
            return float(listed.log_probs[token_id]), listed.rank(token_id), is_bound
        if logits is None:
            return recorded.get(token_id), None, False
        # The rank comes from the logits, since rounding makes some distinct logprobs equal.
        rank = 1 + int((logits > logits[token_id]).count_nonzero())
        return min(0.0, float(logits[token_id]) - log_total), rank, False

    token = session.vocabulary.token
    return [TokenStats(token(i), step.index, fate(i), *figures(i)) for i in token_ids]


def _is_processed(session: Session) -> bool:
    """Whether top-k and top-p see other logits than the model's own."""
    return bool(session.custom_draw and session.custom_draw.processors)


def _left_by_sampling(
    session: Session, step: Step, logits: torch.Tensor | None
) -> dict[Fate, Mask]:
    """The tokens left after each cut and those before it. Greedy decoding applies none."""
    sampling, mask = session.sampling, step.mask
    cuts: dict[Fate, Sampling] = {
        "min-p": replace(sampling, top_k=0, top_p=1.0),
        "top-k": replace(sampling, top_p=1.0),
        "top-p": sampling,
    }
    if not sampling.temperature or logits is None or _is_processed(session):
        return dict.fromkeys(cuts, mask)
    before = session.prompt.token_ids, session.token_ids[: step.index]
    masked = logits.masked_fill(torch.from_numpy(~mask).to(logits.device), -math.inf)
    scores = Sampler(sampling, step.index, 0, *before).processed(masked)
    return {
        cut: truncate(scores, each).isfinite().cpu().numpy() if each.truncates else mask
        for cut, each in cuts.items()
    }
