"""Several sessions as one batch: `prefetch` them, and then step each."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from playground.core.errors import ModelError
from playground.decoding.logit_store import rows_after
from playground.decoding.session import Session


def copies(session: Session, n: int) -> list[Session]:
    """The session and n − 1 independent ones, with the next seeds. They read the prompt once."""
    twins = [session.branch(len(session.steps)) for _ in range(n - 1)]
    for offset, twin in enumerate(twins, 1):
        twin.sampling = replace(session.sampling, seed=session.sampling.seed + offset)
    return [session, *twins]


def prefetch(sessions: Iterable[Session]) -> None:
    """Compute the logits of each one's next step, in one pass where it can be.

    They may differ in prompt, length and model. One that cannot step is passed over.
    """
    places = [(s._logits, s._course.token_ids) for s in sessions if s._can_step]
    with suppress(ModelError):  # The step of the session at fault meets it again, and says so.
        rows_after(places)
