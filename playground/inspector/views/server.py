"""What is said of a run on a server: what it cost, and what was not seen."""

from __future__ import annotations

import math
from dataclasses import dataclass

from playground.core.trace import REMOTE, Step, Trace
from playground.inspector.views import intervals, numbers


@dataclass(frozen=True)
class ServerView:
    summary: str
    notes: tuple[str, ...]


def server_view(trace: Trace) -> ServerView | None:
    partial = [step.partial for step in trace.steps if step.partial]
    if trace.model.device != REMOTE and not partial:
        return None
    usage = trace.usage
    network = numbers.duration(sum(step.timing.network for step in trace.steps))
    parts = [
        f"{_counted(usage.requests, 'request')} for this prompt",
        f"{_counted(usage.prompt_tokens, 'token')} read, {usage.completion_tokens:,} written",
        f"network {network}",
    ]
    if unasked := sum(not its.listed for its in partial):
        parts.append(f"{_counted(unasked, 'step')} not measured")
    if approximate := sum(its.approximate for its in partial):
        parts.append(f"≈ {_counted(approximate, 'approximate choice')}")
    return ServerView(f"Server: {' · '.join(parts)}.", trace.model.notes)


def caveat(step: Step) -> str:
    """For the end of a step's sentence."""
    if not (step.partial and step.partial.approximate):
        return ""
    if step.chosen.is_bound:
        return " ≈ The choice is approximate: the server told nothing of the allowed tokens."
    text = " ≈ The choice is approximate: it was made among the tokens in view"
    unseen = -math.expm1(step.least_log_allowed_mass - step.log_allowed_mass)
    if not step.exact or not unseen > 0:
        return f"{text}."
    most = intervals.share(0.0, unseen).replace("0–", "at most ", 1)
    return f"{text}, and the others hold {most} of the allowed mass."


def request_time(step: Step) -> str:
    assert step.partial
    timing, requests = step.timing, step.partial.usage.requests
    if not requests:
        return "no request" + (": an earlier one served it" if step.partial.listed else "")
    model, network = map(numbers.duration, (timing.forward, timing.network))
    times = (
        f"model {model} · network {network}" if timing.forward else f"network and model {network}"
    )
    return f"{_counted(requests, 'request')} · {times}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
