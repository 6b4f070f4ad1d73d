"""Detectors for a constraint that cuts across the model's tokens.

Most tokenizers attach a space to the word after it. So after "The capital of Japan is" the model
wants " Tokyo", and a constraint that expects "Tokyo" masks it. A prompt that ends in the space is
no better, since the model has seldom seen a word follow a lone space. Token healing mends that, by
moving the space from the prompt into the constraint.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from playground.analysis.findings import edits, wording
from playground.analysis.findings.finding import Evidence, Finding, Fix, Force, masked_argmax
from playground.analysis.findings.wording import code, pruned, visible, with_probability
from playground.analysis.logprobs import in_mask
from playground.core.errors import InputError
from playground.core.trace import Candidate, ConstraintSource, Step

_TOKENS_SHOWN = 6


def first_token(run: Evidence) -> Iterator[Finding]:
    """The first step prunes half or more. This gives the most specific explanation that fits."""
    step = run.answer_steps[0]
    if step.pruned_mass < 0.5 or step.only_end or run.source is None:
        return
    follows_prompt = step.index == 0
    if follows_prompt and (
        finding := _trailing_space(run, run.source) or _leading_space(run, run.source)
    ):
        yield finding
    elif (wanted := masked_argmax(step)) and _is_open_choice(run, step, wanted):
        text = f"It wanted to begin with {with_probability(wanted)}, "
        text += f"and the first mask prunes {pruned(step)}."
        text += "" if step.forced else f" It got {with_probability(step.chosen)}."
        text += " A prompt that shows the format may help."
        yield Finding("first_token", step.index, "The model wanted to begin otherwise.", text)


def _is_open_choice(run: Evidence, step: Step, wanted: Candidate) -> bool:
    """Whether the step chose among answers, by the little probability that the mask had left.

    A fence or a sentence before a bracket is no answer, nor is one that leaves a clear winner.
    """
    written = run.text_from(step.index).strip()
    # A server that lists no allowed token leaves the choice blind, however much is allowed.
    is_strained = wanted.probability >= 0.25 or step.allowed_mass < 0.01 or step.chosen.is_bound
    if written.startswith((b"{", b"[", b"<")) or not is_strained:
        return False
    word = wanted.token_bytes.strip().lower()
    if word and written.lower().startswith(word):  # The model got its word.
        return False
    same = (c for c in step.top_allowed if written.startswith(c.token_bytes.strip()))
    return sum(map(step.probability_after_mask, same)) < 0.9


def _trailing_space(run: Evidence, source: ConstraintSource) -> Finding | None:
    prompt = run.trace.prompt
    stripped = prompt.as_given.removesuffix(" ")
    if prompt.messages or stripped == prompt.as_given or not stripped[-1:].strip():
        return None
    if run.vocabulary is None:
        run.needs_model("Whether the space at the end of the prompt belongs to the next token")
        return None
    word = run.text_from(0, 40).decode(errors="ignore").removeprefix(" ")
    joined = run.vocabulary.tokens[run.vocabulary.encode(" " + word)[0]]
    if joined.isspace():  # This tokenizer keeps the space apart here, as many do before a digit.
        return None
    fix = None
    if run.allows(0, joined):
        fix = Fix("Drop the space from the prompt", prompt=stripped)
    elif spaced := _with_leading_space(run, source):
        fix = Fix("Move the space into the constraint", spaced, stripped)
    elif edits.FINDING_SUPPORT[source.kind].add_leading_space is None:
        fix = Fix("End the prompt with a line break", prompt=stripped + "\n")
    text = (
        f"The tokenizer joins that space to what follows, as in {code(joined)}, and the prompt "
        f"has spent it. The first mask prunes {pruned(run.steps[0])}."
    )
    return Finding("trailing_space", 0, "The prompt ends in a space.", text, fix)


def _leading_space(run: Evidence, source: ConstraintSource) -> Finding | None:
    prompt = run.trace.prompt
    step = run.steps[0]
    if not masked_argmax(step) or prompt.text[-1:].isspace() or not run.refusal(0, b" "):
        return None
    words = [c for c in step.top_masked if c.token_bytes[:1] == b" " and c.token_bytes.strip()]
    fitting = [c for c in words if run.allows(0, c.token_bytes[1:])]
    if fitting and sum(c.probability for c in fitting) > step.allowed_mass:
        best = fitting[0]
        text = f"The model gave {wording.token(best)} {wording.percent(best.probability)}, "
        text += "and it is masked only for the space in front."
    elif step.allowed_mass < 0.01 and all(c in words for c in step.top[:3]):
        text = "The model’s likeliest tokens begin with a space, as "
        text += f"{with_probability(words[0])} does, and the constraint cannot."
    else:
        return None
    text += f" The first mask prunes {pruned(step)}"
    text += "." if step.forced else f", and the model got {with_probability(step.chosen)}."
    fix = None
    if spaced := _with_leading_space(run, source):
        fix = Fix(f"Put a space before {edits.FINDING_SUPPORT[source.kind].noun}", spaced)
    elif not prompt.messages:
        fix = Fix("End the prompt with a line break", prompt=prompt.as_given + "\n")
    return Finding("leading_space", 0, "A leading space is missing.", text, fix)


def _with_leading_space(run: Evidence, source: ConstraintSource) -> ConstraintSource | None:
    """The edited source, if the kind has such an edit and the result allows the first token."""
    edit = edits.FINDING_SUPPORT[source.kind].add_leading_space
    spaced = edit(source) if edit else None
    return spaced if spaced and run.edit_allows(spaced, b" " + run.text_before(1)) else None


def unusual_splits(run: Evidence) -> Iterator[Finding]:
    """Text that is not in its canonical tokenization, because of the mask or a forced token."""
    if run.vocabulary is None:
        if any(step.forced or masked_argmax(step) for step in run.answer_steps):
            run.needs_model("Whether the text is split into its usual tokens")
        return
    try:
        canonical_ids = run.vocabulary.encode(run.output.decode(errors="ignore"))
    except InputError:
        return
    canonical = [run.vocabulary.tokens[token_id] for token_id in canonical_ids]
    token_at = {offset: i for i, offset in enumerate([0, *accumulate(map(len, canonical))])}
    indices = range(run.answer_steps[0].index, run.answer_steps[-1].index + 2)
    step_at = {run.offsets[index]: index for index in reversed(indices)}
    has_split_marks = False
    # Compare the two tokenizations between the offsets at which both begin a token.
    for start, end in pairwise(sorted(step_at.keys() & token_at.keys())):
        steps = run.steps[step_at[start] : step_at[end]]
        tokens = canonical[token_at[start] : token_at[end]]
        may_still_change = end == len(run.output) and not run.finished
        if len(steps) == len(tokens) == 1 or may_still_change or run.output[start:end].isspace():
            continue
        if not any(step.forced or masked_argmax(step) for step in steps):
            continue
        if re.search(rb"[\w\x80-\xff]", run.output[start:end]):
            # A model spells out a key that it did not expect, which changes no value.
            if any(run.in_key(step.index) for step in steps):
                continue
        elif start == 0 or has_split_marks:  # Punctuation is split alike all through a text.
            continue
        else:
            has_split_marks = True
        text = (
            f"The run has {_listed([s.chosen.token_bytes for s in steps])}, where the tokenizer "
            f"writes {_listed(tokens)}. The model learnt from the tokenizer’s spelling."
        )
        force = Force(steps[0].index, canonical_ids[token_at[start]])
        fix = None
        if in_mask(steps[0], force.token_id):
            fix = Fix(f"Take {visible(tokens[0])} here", force=force)
        title = "The text is split into unusual tokens."
        yield Finding("unusual_split", force.step, title, text, fix)


def _listed(tokens: list[bytes]) -> str:
    more = " …" if len(tokens) > _TOKENS_SHOWN else ""
    return " ".join(map(code, tokens[:_TOKENS_SHOWN])) + more
