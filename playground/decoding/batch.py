"""Step several sessions as one batch: `prefetch` them all, and then step each."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from playground.core.errors import ModelError
from playground.decoding.session import Session


def copies(session: Session, n: int) -> list[Session]:
    """The session and n − 1 branches with the next seeds. They read the prompt only once."""
    branches = [session.branch(len(session.steps)) for _ in range(n - 1)]
    for offset, branch in enumerate(branches, 1):
        branch.sampling = replace(session.sampling, seed=session.sampling.seed + offset)
    return [session, *branches]


def prefetch(sessions: Iterable[Session]) -> None:
    """Cache the scores of each one's next step, in one pass for each model.

    The sessions may differ in prompt and length. Leave out those that will jump or draft, since
    such a step makes a longer pass of its own.
    """
    ready = [s for s in sessions if s.stop_reason not in ("eos", "dead_end") and s.context_left > 0]
    for model in dict.fromkeys(session.model for session in ready):
        # If the pass fails, the step that is to blame fails again by itself, and says why.
        with suppress(ModelError):
            model.prefetch([(s.scorer, s.token_ids) for s in ready if s.model is model])
