"""Make the `Trace` of a logged answer, from its logprobs, a tokenizer or a model."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from playground import engines
from playground.analysis.audit.alignment import Aligned, align, unknown, unlogged
from playground.analysis.audit.logprobs import Position
from playground.analysis.audit.loose_json import text_at
from playground.analysis.audit.masking import is_after_mask
from playground.analysis.audit.recovery import State, states_before
from playground.analysis.audit.requests import Request, prompt_of
from playground.analysis.audit.responses import LoggedReply
from playground.analysis.audit.result import Output
from playground.analysis.audit.steps import (
    masks_at,
    steps_of_model,
    steps_with_masks,
    steps_without_masks,
    without_allowed_mass,
)
from playground.analysis.audit.violations import Inspection, inspect_text
from playground.constraints.base import Constraint
from playground.constraints.explain.check import Explanation, explain
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.providers import tools_in
from playground.core.errors import InputError
from playground.core.reply import ReplyFormat
from playground.core.sampling import Sampling
from playground.core.trace import LOG_DEVICE, EngineInfo, ModelInfo, Outcome, Prompt, Step, Trace
from playground.core.vocabulary import Vocabulary

if TYPE_CHECKING:
    from playground.models.base import Model

_AFTER_MASK = (
    "The logprobs seem to be from after the server's mask or sampler, so they do not tell what the "
    "mask pruned. Have the server log raw ones, or give the model."
)
_PAST_VIOLATION = (
    "After a violation, the masks go on as if it were mended, or without the broken keyword."
)


@dataclass(frozen=True)
class Instruments:
    """What an audit has beside the log. A model brings its own vocabulary."""

    model: Model | None = None
    vocabulary: Vocabulary | None = None

    @property
    def end_id(self) -> int:
        """Of several end tokens, the one that a log with no ids is taken to mean."""
        assert self.vocabulary is not None
        usual = self.model.tokenizer.eos_token_id if self.model else None
        return usual if usual in self.vocabulary.eos_ids else max(self.vocabulary.eos_ids)

    @staticmethod
    def of(model: Any, tokenizer: Any) -> Instruments:
        """Each may be a name or a folder. A tokenizer may also be transformers' own."""
        if isinstance(model, str | os.PathLike):
            from playground.models.loading import load_model

            model = load_model(model)
        if model is not None:
            if not hasattr(model, "scorer"):
                hint = "Pass what load_model returns, or its name."
                raise InputError(f"A {type(model).__name__} is not a model.", hint=hint)
            return Instruments(model, model.vocabulary)
        if tokenizer is None or isinstance(tokenizer, Vocabulary):
            return Instruments(None, tokenizer)
        from playground.models.tokenizer import load_vocabulary, vocabulary_of

        if isinstance(tokenizer, str | os.PathLike):
            return Instruments(None, load_vocabulary(tokenizer))
        if not hasattr(tokenizer, "get_vocab"):
            hint = "Pass its name, a tokenizer of transformers, or what load_vocabulary returns."
            raise InputError(f"A {type(tokenizer).__name__} is not a tokenizer.", hint=hint)
        return Instruments(None, vocabulary_of(tokenizer, tokenizer.name_or_path, None, None))


def measured(
    output: Output, inspection: Inspection, request: Request, reply: LoggedReply, given: Instruments
) -> Output:
    """The output with its trace, if there is anything to measure by."""
    notes: list[str] = []
    logged = _logged_tokens(reply, inspection.text, given.vocabulary, notes)
    states = _states(inspection, logged.answer)
    after_mask = is_after_mask(logged.answer, states)
    if after_mask and not given.model:
        notes.append(_AFTER_MASK)

    if given.vocabulary and (given.model or _fits(logged)):
        tokens = _in_vocabulary(logged, inspection.text, reply, given)
        states = _states(inspection, tokens.answer)
        trace = _trace_with_masks(tokens, states, output, request, given, notes)
    elif logged.answer:
        trace = _trace(output, request, steps_without_masks(logged.answer, states))
    else:
        return replace(output, notes=(*output.notes, *notes))

    if after_mask and not given.model:
        trace = replace(trace, steps=tuple(map(without_allowed_mass, trace.steps)))
    trace = replace(trace, prompt=replace(trace.prompt, reply=_around_json(inspection)))
    notes += _mask_notes(output, states, trace.steps)
    return replace(output, trace=trace, after_mask=after_mask, notes=(*output.notes, *notes))


def _logged_tokens(
    reply: LoggedReply, answer: str, vocabulary: Vocabulary | None, notes: list[str]
) -> Aligned:
    """With the vocabulary's ids if they are its tokens, else without. They may be none."""
    if not reply.positions:
        return Aligned([], [])
    try:
        return align(reply.positions, answer, vocabulary)
    except InputError as error:
        notes.append(error.message)
    with suppress(InputError):
        positions = [p._replace(written=p.written._replace(token_id=None)) for p in reply.positions]
        return align(positions, answer, None)
    return Aligned([], [])


def _fits(logged: Aligned) -> bool:
    """Whether the vocabulary's masks are those of the logged tokens, if there are any."""
    return all(p.written.token_id is not None for p in logged.answer if p.written.data)


def _in_vocabulary(logged: Aligned, answer: str, reply: LoggedReply, given: Instruments) -> Aligned:
    """The logged tokens, or else the usual ones, and the end token if the model wrote it."""
    assert given.vocabulary is not None
    if not (logged.answer and _fits(logged)):
        logged = Aligned([], unlogged(answer, given.vocabulary))
    written = [position for position in logged.answer if position.written.data]
    ends = logged.answer[len(written) :]
    if not (ends or reply.interruption or reply.stop_string or logged.goes_on):
        ends = [unknown(b"")]
    for end in ends:
        token_id = given.end_id if end.written.token_id is None else end.written.token_id
        written.append(end._replace(written=end.written._replace(token_id=token_id)))
    return logged._replace(answer=written)


def _states(inspection: Inspection, positions: list[Position]) -> list[State | None]:
    tokens = [position.written.data or b"" for position in positions]
    return list(states_before(inspection, tokens)) if tokens else []


def _trace_with_masks(
    tokens: Aligned,
    states: list[State | None],
    output: Output,
    request: Request,
    given: Instruments,
    notes: list[str],
) -> Trace:
    model, vocabulary = given.model, given.vocabulary
    assert vocabulary is not None
    start = engines.compile(output.constraint, vocabulary)
    engine = EngineInfo(start.engine, start.exact, start.compile_seconds)
    masks = masks_at(states, vocabulary)
    if model is None:
        trace = _trace(output, request, steps_with_masks(tokens.answer, masks, vocabulary))
        size, fingerprint = vocabulary.size, vocabulary.fingerprint
        info = replace(trace.model, vocabulary_size=size, vocabulary_fingerprint=fingerprint)
        return replace(trace, model=info, engine=engine)
    prompt, before = _prompt(model, request, output.reasoning, tokens.before, notes)
    token_ids = tuple(position.written.token_id or 0 for position in tokens.answer)
    length = len(prompt.token_ids) + len(before) + len(token_ids) - 1
    if length > (model.context_length or length):
        raise InputError(f"The context of {model.name} has no room for {length:,} tokens.")
    steps = steps_of_model(model.scorer(prompt), before, token_ids, masks, vocabulary)
    return replace(_trace(output, request, steps), model=model.info, engine=engine, prompt=prompt)


def _prompt(
    model: Model, request: Request, reasoning: str, before: list[Position], notes: list[str]
) -> tuple[Prompt, tuple[int, ...]]:
    """The prompt, and the tokens that the model wrote between that and its answer."""
    asked = prompt_of(request.body, notes)
    tools: Any = ()
    if request.tools:
        tools = ToolCalls(tools_in(request.body)).definitions
    thinks = bool(reasoning) and model.thinks and "messages" in asked
    prompt = model.render(
        asked.get("prompt"),
        asked.get("messages"),
        tools=tools,
        thinking=thinks or None,
        template_kwargs=_template_kwargs(request, model, thinks) if "messages" in asked else None,
    )
    notes += prompt.notes
    logged_ids = tuple(p.written.token_id for p in before if p.written.token_id is not None)
    if logged_ids or not reasoning:
        return prompt, logged_ids
    if not thinks:
        notes.append("The model has no thinking format here, so it does not read the reasoning.")
    reply = prompt.reply
    text = reply.opening + reasoning * thinks + reply.closing + reply.gap + reply.answer_opening
    return prompt, tuple(model.tokenizer.encode(text, add_special_tokens=False))


def _template_kwargs(request: Request, model: Model, thinks: bool) -> dict[str, Any]:
    """The request's arguments that this model's chat template reads."""
    from playground.models.chat.options import PREFILL
    from playground.models.chat.thinking import SWITCHES

    extra = request.body.get("extra_body")
    body = request.body | extra if isinstance(extra, dict) else request.body
    given = body.get("chat_template_kwargs")
    kwargs = dict(given) if isinstance(given, dict) else {}
    if effort := body.get("reasoning_effort"):
        kwargs.setdefault("reasoning_effort", effort)
    # A reply that has reasoning shows that thinking was on, whatever a switch says.
    known = set(model.template_variables) - (set(SWITCHES) if thinks else set())
    kwargs = {name: value for name, value in kwargs.items() if name in known}
    return kwargs | {PREFILL: True} if body.get(PREFILL) is True else kwargs


def _trace(output: Output, request: Request, steps: Iterable[Step]) -> Trace:
    """The trace of a model that is known only by its log."""
    assert output.constraint is not None
    message = "; ".join(map(str, output.violations)) or "The text is valid."
    reason = "length" if output.cut_off else "eos"
    return Trace(
        model=ModelInfo(text_at(request.body, "model") or "unnamed", LOG_DEVICE, "logged", 0, ""),
        constraint=output.constraint.describe(),
        engine=EngineInfo("none", exact=True, compile_seconds=0.0),
        prompt=Prompt("", ()),
        sampling=Sampling(),
        steps=tuple(steps),
        outcome=Outcome(reason, message, not output.violations, output.constraint.validators),
    )


def _around_json(inspection: Inspection) -> ReplyFormat:
    """Prose or a fence around the JSON belongs to no field."""
    span = inspection.document and inspection.document.values.get(())
    if not span:
        return ReplyFormat()
    before, after = inspection.text[: span.start], inspection.text[span.end :]
    return ReplyFormat(answer_opening=before, answer_closing=after if after.strip() else "")


def _mask_notes(output: Output, states: list[State | None], steps: Iterable[Step]) -> list[str]:
    """Where the masks are not simply those of the request's constraint."""
    refused = [step.index for step in steps if not step.chosen.allowed]
    notes = []
    if states and states[0] and states[0].constraint != output.constraint:
        notes.append("Its properties are not in the schema's order, so the masks allow any order.")
    if refused and any(states[refused[0] + 1 :]):
        notes.append(_PAST_VIOLATION)
    if unmasked := states.count(None):
        why = "" if output.violations else ", as it is valid in a spelling that ours leave out"
        notes.append(f"No mask is known at {unmasked:,} of its {len(states):,} steps{why}.")
    return notes


def explain_step(trace: Trace, constraint: Constraint, index: int) -> dict[int, Explanation]:
    """Why each masked candidate of a step of an audit's trace is masked, by its id."""
    tokens = [step.chosen.token_bytes for step in trace.steps[: index + 1]]
    *_, state = states_before(inspect_text(constraint, trace.text), tokens)
    step = trace.steps[index]
    masked = [each for each in (step.chosen, *step.top_masked) if not each.allowed]
    if state is None:
        return {}
    return {c.token_id: explain(state.constraint, state.prefix, c.token, False) for c in masked}
