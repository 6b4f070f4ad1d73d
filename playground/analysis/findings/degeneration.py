"""Detectors for output that is allowed but was not meant: endless spaces, odd digits, no end."""

import re
import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from playground.analysis.findings import edits
from playground.analysis.findings.finding import Evidence, Finding, Fix, Force
from playground.analysis.findings.loops import Loop, find_loop
from playground.analysis.findings.wording import code, visible
from playground.analysis.logprobs import in_mask
from playground.core.errors import InputError
from playground.core.trace import ConstraintSource

_RUNAWAY_TOKENS = 8
_ARABIC_THREE = "٣"
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")


def runaway_white_space(run: Evidence) -> Iterator[Finding]:
    if stretch := max(_blank_stretches(run), key=len, default=None):
        text = f"From here, {len(stretch):,} tokens in a row are white space, "
        text += f"of {len(run.steps):,} in the run."
        fix = _bound_white_space(run, stretch) or _force_other_token(run, stretch)
        yield Finding("runaway_white_space", stretch.start, "White space ran away.", text, fix)


def _blank_stretches(run: Evidence) -> list[range]:
    """The steps of each long row of tokens that are all white space."""
    rows = groupby(run.answer_steps, lambda step: step.chosen.token_bytes.isspace())
    stretches = ([step.index for step in steps] for blank, steps in rows if blank)
    return [range(steps[0], steps[-1] + 1) for steps in stretches if len(steps) >= _RUNAWAY_TOKENS]


def _bound_white_space(run: Evidence, stretch: range) -> Fix | None:
    if run.source is None:
        return None
    bounded = edits.with_bounded_white_space(run.source)
    is_sound = bounded != run.source and run.edit_allows(bounded, b"")
    if is_sound and run.edit_allows(bounded, run.text_before(stretch.stop)) is False:
        return Fix(f"Allow at most {edits.MAX_SPACES} white space characters", bounded)
    unescaped = run.text_before(stretch.start).replace(b"\\\\", b"").replace(b'\\"', b"")
    in_string = unescaped.count(b'"') % 2 == 1  # A schema's `whitespace` has no effect there.
    if run.source.whitespace == "flexible" and not in_string:
        return Fix("Set white space to spaced", replace(run.source, whitespace="spaced"))
    return None


def _force_other_token(run: Evidence, stretch: range) -> Fix | None:
    for index in stretch[:_RUNAWAY_TOKENS]:
        for other in run.steps[index].top_allowed:
            text = other.token_bytes
            if text.strip() and (not run.source or run.allows(index, text)):
                label = f"Take {visible(text)} at step {index}"
                return Fix(label, force=Force(index, other.token_id))
    return None


def other_digits(run: Evidence) -> Iterator[Finding]:
    """A digit of another script was written or allowed, where `[0-9]` would have barred it."""
    if run.source is None or r"\d" not in run.source.source:
        return
    narrowed = edits.with_ascii_digits(run.source)
    if narrowed == run.source:
        return
    if found := _digit_written(run, narrowed) or _digit_allowed(run, narrowed):
        index, clause = found
        text = rf"`\d` matches every decimal digit in Unicode, {clause}."
        fix = Fix(r"Write [0-9] for \d", narrowed)
        yield Finding("other_digits", index, "The digits include other scripts.", text, fix)


def _digit_written(run: Evidence, narrowed: ConstraintSource) -> tuple[int, str] | None:
    output = run.output.decode(errors="ignore")
    for digit in _NON_ASCII_DIGIT.finditer(output):
        prefix = output[: digit.start()].encode()
        if _bars(run, narrowed, prefix, digit[0]):
            index = bisect_right(run.offsets, len(prefix)) - 1
            name = unicodedata.name(digit[0]).lower()
            return index, f"and the run wrote {code(digit[0])} ({name})"
    return None


def _digit_allowed(run: Evidence, narrowed: ConstraintSource) -> tuple[int, str] | None:
    def lets_it_in(index: int) -> bool:
        allowed = run.allows(index, _ARABIC_THREE.encode())
        return allowed and _bars(run, narrowed, run.text_before(index), _ARABIC_THREE)

    try:
        # The mask rules out most steps at once. A saved run has no vocabulary to look there.
        token_ids = run.vocabulary.encode(_ARABIC_THREE)[:1] if run.vocabulary else []
    except InputError:
        return None
    for step in run.answer_steps:
        index = step.index
        may_begin = not step.callback and all(in_mask(step, token_id) for token_id in token_ids)
        if may_begin and run.cached("digits", index, partial(lets_it_in, index)):
            return index, f"so {code(_ARABIC_THREE)} is allowed here beside 0 to 9"
    return None


def _bars(run: Evidence, source: ConstraintSource, prefix: bytes, digit: str) -> bool:
    is_viable = bool(run.edit_allows(source, prefix))
    return is_viable and run.edit_allows(source, prefix + digit.encode()) is False


def cut_off(run: Evidence) -> Iterator[Finding]:
    """A higher limit is offered only where the run could end under it."""
    outcome = run.trace.outcome
    if outcome is None or outcome.reason != "length":
        return
    count = len(run.steps)
    text = f"It stopped after {count:,} token{'s' if count > 1 else ''}, before the end token."
    is_reasoning = bool(run.trace.prompt.reply.closing and not run.answer_steps)
    room = run.session.context_left if run.session else sys.maxsize
    is_full = room <= 0 or "context" in outcome.message  # A saved run has only its message.
    fix = None
    if found := _endless_loop(run):
        text += f" It loops: from step {found[0]} it {found[1].symptom}."
        if not is_reasoning:
            text += " The cure is a bound, which `diagnose` finds for a constraint."
    elif any(stretch.stop == count for stretch in _blank_stretches(run)):
        text += " It was writing only white space by then."
    elif not is_full:
        limit = count + min(max(count, 32), room)
        fix = Fix(f"Raise the limit to {limit:,} tokens", max_tokens=limit)
    if is_reasoning:
        text += " It had not begun its answer. A budget for thinking would leave room for that."
    if is_full:
        size = len(run.trace.prompt.token_ids) + count - 1
        text += f" The model’s context of {size:,} tokens is full."
    yield Finding("cut_off", count - 1, "The run was cut off.", text, fix)


def _endless_loop(run: Evidence) -> tuple[int, Loop] | None:
    """The loop at the end of the run, unless the constraint will soon end it."""
    found = find_loop(run.answer_steps or run.steps)
    if found and run.answer_steps and run.refusal(run.answer_steps[0].index, found[1].continued):
        return None
    return found
