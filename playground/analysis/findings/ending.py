"""Findings about how a run stopped."""

from __future__ import annotations

from collections.abc import Iterator

from playground.analysis.findings.characters import blank_stretches
from playground.analysis.findings.finding import Finding, Fix
from playground.analysis.findings.reading import Reading, denied
from playground.analysis.findings.wording import share_of, weighed

_UNWILLING = 0.1
# A model that wants one of these next agrees that the answer is whole.
_PUNCTUATION = (b".", b",", b";", b"!", b"?")


def forced_end(run: Reading) -> Iterator[Finding]:
    step = run.steps[-1]
    wanted = denied(step)
    if not step.chosen.is_end or not wanted or step.allowed_mass >= _UNWILLING:
        return
    if (step.forced and not step.only_end) or wanted.token_bytes.strip() in _PUNCTUATION:
        return
    share = share_of(step.chosen.probability, step.chosen.is_bound)
    text = "Only the end was allowed, and the model" if step.only_end else "The model"
    text += f" gave {'it' if step.only_end else 'the end'} {share}. "
    text += f"It wanted to go on with {weighed(wanted)}"
    in_a_word = run.output[-1:].isalnum() and wanted.token_bytes[:1].isalnum()
    text += ", so the text stops inside a word or a number." if in_a_word else "."
    yield Finding("forced_end", step.index, "The end was forced.", text)


def cut_off(run: Reading) -> Iterator[Finding]:
    if run.session.stop_reason != "length":
        return
    count, context = len(run.steps), run.session.model.context_length
    room = context - len(run.session.prompt.token_ids) + 1 if context else None
    text = f"It stopped after {count:,} token{'s' * (count > 1)}, before the end token."
    limit = max(2 * count, count + 32)
    limit = limit if room is None else min(limit, room)
    fix: Fix | None = Fix(f"Raise the limit to {limit:,} tokens", max_tokens=limit)
    if limit <= count:
        text, fix = f"{text} The model’s context of {context:,} tokens is full.", None
    elif any(stretch.stop == count for stretch in blank_stretches(run)):
        text, fix = f"{text} It was writing only white space by then.", None
    yield Finding("cut_off", count - 1, "The run was cut off.", text, fix)
