"""Synchromesh's economy, for a model on a server: few requests for a whole run.

The server writes many tokens at once, with the list at each. Steps use those lists for as long as
they choose its tokens. The first that chooses another has made the correction, and the next asks
again.
"""

from __future__ import annotations

from playground.core.limits import limits
from playground.decoding.history import Course
from playground.decoding.jumps import forced_tokens
from playground.decoding.place import Plan
from playground.models.remote.reading import RemoteReading

_SHORTEST_DRAFT = 4


def remote_plan(
    reading: RemoteReading, course: Course, jump: bool | None, drafts: bool | None, most: int
) -> Plan:
    """For at most `most` steps. With `jump` None, it jumps only where that spares a request."""
    if course.plan.tokens and jump is not False:
        return course.plan
    wanted = not reading.kept(course.token_ids) if jump is None else jump
    if wanted and not course.detour.struck and (tokens := forced_tokens(course.matcher)[:most]):
        return Plan(tokens, jump=True)
    ahead = 1 if drafts is False else min(most, _worth_asking(course))
    return Plan(jump=jump is not False, ahead=ahead)


def _worth_asking(course: Course) -> int:
    """What follows a correction is wasted. So after many, ask for about two stretches' worth."""
    recent = course.steps[: -limits.remote_draft_tokens - 1 : -1]
    corrected = [
        back for back, step in enumerate(recent) if step.draft not in (None, step.token_id)
    ]
    return max(_SHORTEST_DRAFT, corrected[2] + 1) if corrected[2:] else limits.remote_draft_tokens
