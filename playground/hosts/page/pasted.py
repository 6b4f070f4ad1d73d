"""From an API request that was pasted into the page to the setup that gives its run."""

from __future__ import annotations

from dataclasses import dataclass

from playground.core.documents import checked_documents
from playground.core.limits import limits
from playground.core.share_link import SharedRun
from playground.hosts.api import model_names
from playground.hosts.api.call import Call
from playground.hosts.api.chat_call import ChatCall
from playground.hosts.api.curl import json_in
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.api.response_call import ResponseCall
from playground.hosts.api.text_calls import CompletionCall
from playground.hosts.server.refusals import blamed_on
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.protocol import Setup
from playground.inspector.setups import setup_of_link

_CALLS: dict[str, type[Call]] = {"messages": ChatCall, "input": ResponseCall}


@dataclass(frozen=True)
class PastedRequest:
    """`notes` say where the page's run differs from what the request asked for."""

    setup: Setup
    max_tokens: int
    notes: tuple[str, ...]


def read_pasted_request(text: str, registry: ModelRegistry) -> PastedRequest:
    data = read_object(json_in(text))
    call = read_fields(next((c for key, c in _CALLS.items() if key in data), CompletionCall), data)
    call.check()
    notes, prompts, constraint = [], call.prompts(), call.constraint()[1]
    model = model_names.listed(call.model, registry.offered)
    if call.model and not model:
        notes.append(model_names.stand_in_note(call.model, registry.offered))
    if call.temperature and "seed" not in call.model_fields_set:
        notes.append("The request has no seed, so this is one of the runs that it can give.")
    if call.n * len(prompts) > 1:
        notes.append("This is the first of its completions. Each next one has the next seed.")
    if call.stops:
        notes.append("The page does not stop at the request's stop strings.")
    if constraint is None:
        notes.append(
            "The request has no constraint, so the page takes any text. That still masks special "
            "tokens and broken characters."
        )
    if call.jump_forward:
        notes.append("The page steps without jump-forward, so forced text may be split otherwise.")
    run = SharedRun(
        model or registry.offered[0],
        constraint.describe() if constraint else None,
        call.chosen_engine(registry.engine),
        sampling=call.sampling,
        documents=tuple(checked_documents(call.documents)),
        **prompts[0],
    )
    with blamed_on(call.PROMPT_FIELD):
        return PastedRequest(
            setup_of_link(run), call.asked_tokens[1] or limits.tokens, tuple(notes)
        )
