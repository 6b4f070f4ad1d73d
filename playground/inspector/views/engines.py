"""The Engines tab's view of a comparison: a row for each engine, and pages of disagreements."""

from __future__ import annotations

import html
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING

from playground.analysis.compare import PLAIN_GRAMMAR, Comparison, Disagreement, EngineRun
from playground.analysis.odds import odds_at
from playground.core.errors import InputError
from playground.inspector.views.intervals import share
from playground.inspector.views.numbers import duration
from playground.inspector.views.tokens import TokenView, token_view

if TYPE_CHECKING:
    from playground.decoding.session import Session

PAGE_SIZE = 8
_STANDINGS = {
    "wrong": "wrong",
    "permitted": "left out, as permitted",
    "semantics": "more than the semantics allow",
    "unjudged": "that no engine can judge",
}


@dataclass(frozen=True)
class DisputedStep:
    """`stake` is the model's probability of the tokens in dispute. None if it is no longer kept."""

    step: int
    label: str
    stake: float | None
    stake_text: str


@dataclass(frozen=True)
class EngineRow:
    """`tone` is "agrees", "wrong", "differs" or "refuses". `hover` is plotly's markup."""

    name: str
    tone: str
    verdict: str
    notes: tuple[str, ...] = ()
    compile: str = ""
    median_mask: str = ""
    whole_run: str = ""
    mask_ms: tuple[float, ...] = ()
    hover: tuple[str, ...] = ()
    disputed: tuple[DisputedStep, ...] = ()


@dataclass(frozen=True)
class EnginesView:
    steps: int
    rows: tuple[EngineRow, ...]


@dataclass(frozen=True)
class TokenRow:
    token: TokenView
    probability: str
    verdict: str
    reason: str
    masked: bool


@dataclass(frozen=True)
class DisputePage:
    """One engine's disagreements at one step, likeliest first. `before` ends the text so far."""

    summary: str
    before: tuple[TokenView, ...]
    position: str
    page: int
    pages: int
    rows: tuple[TokenRow, ...]


def engines_view(comparison: Comparison, session: Session) -> EnginesView:
    runs = sorted(comparison.engines.values(), key=lambda run: run.refusal is not None)
    return EnginesView(
        len(session.steps), tuple(engine_row(comparison, run, session) for run in runs)
    )


def dispute_page(
    comparison: Comparison, session: Session, engine: str, step: int, page: int
) -> DisputePage:
    run = comparison.engines.get(engine)
    if run is None or not 0 <= step < len(run.differing) or not len(run.differing[step]):
        raise InputError(f"The comparison has no disagreement of {engine!r} at step {step}.")
    token_ids = run.differing[step]
    odds = odds_at(session, step)
    ranked = odds.ranked(token_ids)
    pages = -(-len(ranked) // PAGE_SIZE)
    page = max(0, min(page, pages - 1))
    first = page * PAGE_SIZE
    shown = ranked[first : first + PAGE_SIZE].tolist()
    rows = tuple(
        _token_row(comparison.disagreement(engine, step, token_id), share(*odds.mass([token_id])))
        for token_id in shown
    )
    count, stake = _tokens(len(ranked)), share(*odds.mass(ranked))
    summary = (
        f"The semantics prune {count} that the grammar allows, with {stake} of the probability."
        if engine == PLAIN_GRAMMAR
        else f"{engine} differs on {count}, with {stake} of the probability."
    )
    before = tuple(token_view(*s.chosen.token) for s in session.steps[max(0, step - 6) : step])
    position = f"{first + 1:,}–{first + len(shown):,} of {len(ranked):,}"
    return DisputePage(summary, before, position, page, pages, rows)


def engine_row(comparison: Comparison, run: EngineRun, session: Session | None = None) -> EngineRow:
    """With the `session`, it says how much probability is at stake."""
    if run.refusal:
        return EngineRow(run.name, "refuses", run.refusal)
    counts = comparison.counts(run.name)
    disputed = tuple(
        _disputed(run, step, session) for step, ids in enumerate(run.differing) if len(ids)
    )
    verdict = ", ".join(f"{_tokens(n)} {_STANDINGS[standing]}" for standing, n in counts.items())
    if disputed:
        verdict += f", over {len(disputed):,} step{'s' * (len(disputed) > 1)}"
    if run.name == PLAIN_GRAMMAR and disputed:
        verdict = _pruned_by_semantics(disputed, run.disagreement_count)
    tone = "wrong" if "wrong" in counts else "differs" if counts or run.stopped else "agrees"
    name = html.escape(run.name)
    return EngineRow(
        run.name,
        tone,
        verdict or ("As defined, until it stopped" if run.stopped else "As defined at every step"),
        (*filter(None, [run.stopped]), *run.notes),
        duration(run.compile_seconds),
        duration(median(run.mask_seconds)) if run.mask_seconds else "—",
        # A total over part of the run would look like a win.
        "—" if run.stopped else duration(sum(run.mask_seconds) + sum(run.advance_seconds)),
        tuple(seconds * 1000 for seconds in run.mask_seconds),
        tuple(
            f"{name}: {html.escape(duration(seconds))}, {count:,} allowed"
            for seconds, count in zip(run.mask_seconds, run.allowed_counts, strict=True)
        ),
        disputed,
    )


def _pruned_by_semantics(disputed: tuple[DisputedStep, ...], count: int) -> str:
    steps = f"{len(disputed):,} step{'s' * (len(disputed) > 1)}"
    verdict = f"The semantics prune {_tokens(count)} more, over {steps}"
    stakes = [
        (step.stake, step.step, step.stake_text) for step in disputed if step.stake is not None
    ]
    if not stakes:
        return verdict
    _, step, stake = max(stakes)
    return f"{verdict}: {stake} of the probability at step {step}"


def _disputed(run: EngineRun, step: int, session: Session | None) -> DisputedStep:
    token_ids = run.differing[step]
    label, stake, shown = f"Step {step} · {_tokens(len(token_ids))}", None, ""
    if session and not (session.model.whole_logits and session.kept_logits(step) is None):
        stake, most = odds_at(session, step).mass(token_ids)
        shown = share(stake, most)
        label += f" · {shown}"
    return DisputedStep(step, label, stake, shown)


def _token_row(found: Disagreement, percent: str) -> TokenRow:
    action = "allowed" if found.engine_allows else "masked"
    verdict = {
        "wrong": f"wrongly {action}",
        "permitted": f"{action}, as permitted",
        "semantics": "pruned by the semantics" if found.engine_allows else "added by the engine",
        "unjudged": f"{action}, and no exact mask can judge",
    }[found.standing]
    return TokenRow(token_view(*found.token), percent, verdict, found.reason, found.engine_allows)


def _tokens(count: int) -> str:
    return f"{count:,} token{'s' * (count != 1)}"
