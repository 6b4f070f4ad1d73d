"""Decide how a reply begins: what the prompt writes for the model, and what is left to the mask.

With thinking on, the model writes its own format, and the mask holds it to that. With thinking off,
the prompt goes as far as the answer, so that the completion is the answer alone.
"""

from dataclasses import replace
from typing import NamedTuple

from playground.core.reply import ReplyFormat
from playground.models.chat.messages import Message
from playground.models.chat.options import ChatOptions
from playground.models.chat.thinking import ThinkingFormat

PLAIN_REQUEST = 'First reason in one paragraph. Then write a line that begins with "Answer:".'
"""Added to the question for a model that has no thinking format."""
_PLAIN_OPENING = "Reasoning: First,"
_PLAIN_BUDGET = 128


class ReplyStart(NamedTuple):
    text: str  # The whole prompt.
    format: ReplyFormat
    notes: tuple[str, ...] = ()


def plain_start(prompt: str, options: ChatOptions) -> ReplyStart:
    """One paragraph of reasoning and then "Answer: ", which any model can follow."""
    budget = _PLAIN_BUDGET if options.budget is None else options.budget
    note = (
        "This model has no thinking format here, so it reasons in one plain paragraph of at most "
        f'{budget:,} tokens, and then writes "Answer:".'
    )
    separator = "\n" if prompt and not prompt[-1].isspace() else ""
    reply = ReplyFormat(separator + _PLAIN_OPENING, closing="\n", gap="Answer: ", budget=budget)
    return ReplyStart(prompt, reply, (note,))


def begun_reasoning(prefill: Message, learnt: ThinkingFormat) -> str | None:
    """What a prefill has of the reasoning, if it stops inside that."""
    content: str = prefill["content"]
    if not content:
        return prefill.get("reasoning") if learnt.closing else None
    return content.partition(learnt.open_tag)[2].lstrip("\n") if learnt.is_open(content) else None


def native_start(
    prompt: str, turn: str, learnt: ThinkingFormat, options: ChatOptions, may_call: bool
) -> ReplyStart:
    """`turn` is the end of the prompt, from the last message before the reply on."""
    is_open = learnt.is_open(turn)
    is_on = options.is_on
    if options.is_prefill:
        notes = ["The prefill has begun the answer, so the model does not think."] * bool(is_on)
        notes += ["A call that the prefill has begun is neither checked nor read."] * may_call
        return ReplyStart(prompt, ReplyFormat(), tuple(notes))
    around_answer = ReplyFormat(
        answer_opening=learnt.answer_opening,
        # Left unset, the completion is the answer and nothing else.
        answer_closing="" if is_on is None else learnt.answer_closing,
    )
    if is_on:
        closing = learnt.closing.strip()
        if not is_open and learnt.is_closed(turn):  # The template has no switch that we know.
            prompt, turn = prompt.rpartition(closing)[0], turn.rpartition(closing)[0]
        reply = replace(
            around_answer,
            opening="" if learnt.is_open(turn) else learnt.opening,
            closing=closing,
            gap=learnt.closing.partition(closing)[2],
            budget=options.budget,
        )
        return ReplyStart(prompt, reply)

    notes = []
    if is_open:
        prompt += learnt.closing
        notes.append(
            "The chat template opens a thinking block, so it was closed before the answer. "
            "Turn thinking on to let the model reason first."
        )
    if learnt.answer_opening and not may_call:
        prompt += learnt.answer_opening
        around_answer = replace(around_answer, answer_opening="")
        notes.append(f"An answer begins with {learnt.answer_opening!r}, so the prompt writes that.")
    return ReplyStart(prompt, around_answer, tuple(notes))
