"""Findings about the way that a run took through the tokens."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise

from playground.analysis.findings.finding import Finding, Fix, Force
from playground.analysis.findings.reading import Reading, allows, denied, squeezed
from playground.analysis.findings.wording import code, is_bounded, share_of, visible, weighed
from playground.core.errors import InputError
from playground.core.trace import Candidate

_TRAPPED = 0.9  # The pruned mass at the step where the trap shuts.
_SURE = 0.3
_LOOK_BACK = 4
_BETTER = 10  # How many times likelier the other way must be.
_WORTH_TAKING = 0.001


def greedy_traps(run: Reading) -> Iterator[Finding]:
    """A likely token that leads to little, where another allowed token was worth far more."""
    for step in run.steps[1:]:
        wanted = denied(step)
        if not wanted or wanted.probability < _SURE or step.pruned_mass < _TRAPPED:
            continue
        written = squeezed(run.onward(step.index))
        if step.only_end or written.startswith(squeezed(wanted.token_bytes)):
            continue
        # Every text that goes on from here has at most this probability, counted from the fork.
        log_left, at_most = step.log_allowed_mass, is_bounded(step)
        for fork in reversed(run.steps[max(0, step.index - _LOOK_BACK) : step.index]):
            log_left, at_most = log_left + fork.chosen.log_prob, at_most or fork.chosen.is_bound
            if fork.forced:
                break
            if other := _other_way(run, fork.index, _BETTER * math.exp(log_left)):
                text = (
                    f"At step {fork.index} it took {weighed(fork.chosen)}, and here it wants "
                    f"{weighed(wanted)}, which is masked. That leaves this path "
                    f"{share_of(math.exp(log_left), at_most)} in all, "
                    f"where {weighed(other)} was allowed."
                )
                label = f"Take {visible(other.token_bytes)} at step {fork.index}"
                fix = Fix(label, force=Force(fork.index, other.token_id))
                title = "The model walked into a greedy trap."
                yield Finding("greedy_trap", step.index, title, text, fix)
                break
            if fork.pruned_mass >= _TRAPPED:  # The path was lost here, whatever came before.
                break


def _other_way(run: Reading, index: int, least: float) -> Candidate | None:
    """The likeliest allowed token that leads to another text, not to another spelling of it."""
    taken = squeezed(run.onward(index))
    for other in run.steps[index].top_allowed:
        if other.probability < max(least, _WORTH_TAKING):
            break
        text = squeezed(other.token_bytes)
        differs = not taken.startswith(text) and not text.startswith(taken)
        if differs and run.takes(index, other.token_bytes):
            return other
    return None


def unusual_splits(run: Reading) -> Iterator[Finding]:
    """Text that is not in its usual tokens, where the mask or a forced token had a part."""
    try:
        usual = run.vocabulary.encode(run.output.decode(errors="ignore"))
    except InputError:
        return
    spelt = [run.vocabulary.tokens[token_id] for token_id in usual]
    theirs = {offset: i for i, offset in enumerate([0, *accumulate(map(len, spelt))])}
    ours = {offset: i for i, offset in reversed(list(enumerate(run.offsets)))}
    for start, end in pairwise(sorted(ours.keys() & theirs.keys())):
        steps, pieces = run.steps[ours[start] : ours[end]], spelt[theirs[start] : theirs[end]]
        # How the end of a text is split can change with what comes after it.
        if len(steps) == len(pieces) == 1 or (end == len(run.output) and not run.finished):
            continue
        if run.output[start:end].isspace() or not any(s.forced or denied(s) for s in steps):
            continue
        first, token_id = steps[0], usual[theirs[start]]
        text = (
            f"The run has {_spelling([s.chosen.token_bytes for s in steps])}, where the tokenizer "
            f"writes {_spelling(pieces)}. The model learnt from the tokenizer’s spelling."
        )
        fix = Fix(f"Take {visible(pieces[0])} here", force=Force(first.index, token_id))
        title = "The text is split into unusual tokens."
        yield Finding(
            "unusual_split", first.index, title, text, fix if allows(first, token_id) else None
        )


def _spelling(pieces: list[bytes]) -> str:
    return " ".join(map(code, pieces[:6])) + " …" * (len(pieces) > 6)
