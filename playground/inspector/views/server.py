"""What is said only of a model on a server: its requests, and what its top logprobs left out.

No other view looks at `Step.partial`. They read figures as intervals, and ask here for the rest.
"""

import math
from dataclasses import dataclass

from playground.core import interval
from playground.core.interval import Interval
from playground.core.trace import Step, Trace
from playground.inspector.views.numbers import counted, duration, probability


@dataclass(frozen=True)
class ServerView:
    summary: str
    notes: tuple[str, ...]


def server_view(trace: Trace) -> ServerView | None:
    """What the run has cost in requests. None for a local model."""
    if not trace.model.is_remote and not any(map(is_remote, trace.steps)):
        return None
    usage = trace.usage
    parts = [
        f"{counted(usage.requests, 'request')} for this prompt",
        f"{counted(usage.prompt_tokens, 'token')} read, {usage.completion_tokens:,} written",
        f"network {duration(sum(step.timing.network for step in trace.steps))}",
    ]
    if unmeasured := sum(map(is_unmeasured, trace.steps)):
        parts.append(f"{counted(unmeasured, 'step')} not measured")
    if approximate := sum(map(interval.is_approximate, trace.steps)):
        parts.append(f"≈ {counted(approximate, 'approximate choice')}")
    return ServerView(f"Server: {' · '.join(parts)}.", trace.model.notes)


def is_remote(step: Step) -> bool:
    return step.partial is not None


def logprobs_listed(step: Step) -> int | None:
    """How many tokens the server listed at this step. None for a local model."""
    return step.partial.listed if step.partial else None


def is_unmeasured(step: Step) -> bool:
    """Whether the server listed no token, as when a forced text was taken with no request."""
    return logprobs_listed(step) == 0


def unsure_mass(step: Step) -> float:
    """How much more than `pruned_mass` may have been pruned, among the unlisted tokens."""
    least, most = step.pruned_interval
    return most - least if is_remote(step) else 0.0


def approximation_note(step: Step) -> str:
    """A sentence to follow the step's own, if its token was drawn from an incomplete list."""
    if not interval.is_approximate(step):
        return ""
    if step.chosen.is_bound:
        return " ≈ The choice is approximate: the server told nothing of the allowed tokens."
    text = " ≈ The choice is approximate: it was made among the tokens in view"
    log_z = interval.log_allowed_mass(step)
    unseen = -math.expm1(log_z.low - log_z.high)
    if log_z.bound or not unseen > 0:
        return f"{text}."
    most = probability(Interval(0.0, unseen)).replace("0–", "at most ", 1)
    return f"{text}, and the others hold {most} of the allowed mass."


def request_time(step: Step) -> str:
    assert step.partial
    if not step.partial.usage.requests:
        return "no request" if is_unmeasured(step) else "no request: an earlier one served it"
    requests = counted(step.partial.usage.requests, "request")
    network = duration(step.timing.network)
    if not step.timing.forward:  # The server does not report its own time.
        return f"{requests} · network and model {network}"
    return f"{requests} · model {duration(step.timing.forward)} · network {network}"
