"""Findings about the first token, where the prompt meets the constraint."""

from __future__ import annotations

from collections.abc import Iterator

from playground.analysis.findings import edits
from playground.analysis.findings.finding import Finding, Fix
from playground.analysis.findings.reading import Reading, denied
from playground.analysis.findings.wording import code, percent, pruned, token, weighed
from playground.core.trace import ConstraintSource

_FIGHT = 0.5
_NOUNS = {"choice": "each choice", "regex": "the regex", "lark": "the grammar"}


def opening(run: Reading) -> Iterator[Finding]:
    step = run.steps[0]
    if step.pruned_mass >= _FIGHT and not step.only_end:
        finding = _trailing_space(run) or _leading_space(run) or _first_token(run)
        yield from [finding] if finding else []


def _trailing_space(run: Reading) -> Finding | None:
    prompt, step = run.session.prompt, run.steps[0]
    bare = prompt.text.removesuffix(" ")
    if prompt.messages or bare == prompt.text or not bare[-1:].strip():
        return None
    word = run.onward(0, 40).decode(errors="ignore").removeprefix(" ")
    joined = run.vocabulary.tokens[run.vocabulary.encode(" " + word)[0]]
    if joined.isspace():  # This tokenizer keeps the space apart here, as many do before a digit.
        return None
    fix = None
    if run.takes(0, joined):
        fix = Fix("Drop the space from the prompt", prompt=bare)
    elif spaced := _spaced(run):
        fix = Fix("Move the space into the constraint", spaced, bare)
    elif run.source and run.source.kind not in _NOUNS:
        fix = Fix("End the prompt with a line break", prompt=bare + "\n")
    text = (
        f"The tokenizer joins that space to what follows, as in {code(joined)}, and the prompt "
        f"has spent it. The first mask prunes {pruned(step)}."
    )
    return Finding("trailing_space", 0, "The prompt ends in a space.", text, fix)


def _leading_space(run: Reading) -> Finding | None:
    prompt, step = run.session.prompt, run.steps[0]
    if not denied(step) or prompt.text[-1:].isspace() or run.takes(0, b" "):
        return None
    spaced = [c for c in step.top_masked if c.token_bytes[:1] == b" " and c.token_bytes.strip()]
    fitting = [c for c in spaced if run.takes(0, c.token_bytes[1:])]
    if fitting and sum(c.probability for c in fitting) > step.allowed_mass:
        text = f"The model gave {token(fitting[0])} {percent(fitting[0].probability)}, and it is "
        text += "masked only for the space in front."
    elif step.allowed_mass < 0.01 and all(c in spaced for c in step.top[:3]):
        text = f"The model’s likeliest tokens begin with a space, as {weighed(spaced[0])} does, "
        text += "and the constraint cannot."
    else:
        return None
    text += f" The first mask prunes {pruned(step)}"
    text += "." if step.forced else f", and the model got {weighed(step.chosen)}."
    fix = None
    if source := _spaced(run):
        fix = Fix(f"Put a space before {_NOUNS[source.kind]}", source)
    elif not prompt.messages:
        fix = Fix("End the prompt with a line break", prompt=prompt.text + "\n")
    return Finding("leading_space", 0, "A leading space is missing.", text, fix)


def _first_token(run: Reading) -> Finding | None:
    step = run.steps[0]
    if not (wanted := denied(step)):
        return None
    text = f"It wanted to begin with {weighed(wanted)}, and the first mask prunes {pruned(step)}."
    text += "" if step.forced else f" It got {weighed(step.chosen)}."
    text += " A prompt that shows the format may help."
    return Finding("first_token", 0, "The first token fights the model.", text)


def _spaced(run: Reading) -> ConstraintSource | None:
    source = run.source and edits.with_leading_space(run.source)
    return source if source and edits.begins(source, b" " + run.before(1)) else None
