"""Which tokens a step expects after its own, so that they can share its pass or its request."""

from __future__ import annotations

from playground.decoding.drafts import draft_tokens
from playground.decoding.economy import remote_plan
from playground.decoding.history import Course
from playground.decoding.jumps import forced_tokens
from playground.decoding.logit_store import LogitStore
from playground.decoding.place import Plan
from playground.models.remote.reading import RemoteReading


def plan(
    store: LogitStore, course: Course, jump: bool | None, drafts: bool | None, left: int, room: int
) -> Plan:
    """The plan under way, else a jump, else a draft.

    At most `left` more steps are wanted, and the context has `room` for so many.
    """
    if isinstance(store.reading, RemoteReading):
        return remote_plan(store.reading, course, jump, drafts, min(left, room))
    if course.plan.tokens and (jump if course.plan.jump else drafts):
        return course.plan
    most = min(left, room - 1)
    if jump and not course.detour.struck and (tokens := forced_tokens(course.matcher)[:most]):
        return Plan(tokens, jump=True)
    if drafts and not store.kept(course.token_ids):
        read = store.reading.prompt.token_ids + course.token_ids
        return Plan(draft_tokens(read, course.matcher)[: min(most, left - 1)])
    return Plan()
