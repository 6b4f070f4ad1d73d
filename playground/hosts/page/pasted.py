"""Turn a request for the HTTP API, pasted into the page as JSON or as curl, into a `Setup`."""

from dataclasses import dataclass

from playground.core.documents import checked_documents
from playground.core.limits import limits
from playground.core.share_link import SharedRun
from playground.hosts.api import protocol as api
from playground.hosts.api.curl import json_in
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.server.errors import errors_in_field
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.protocol import Setup
from playground.inspector.setups import setup_of_link

# A body comes without its route, so a field that only one route has tells which it is for.
_REQUEST_WITH_FIELD: dict[str, type[api.GenerationRequest]] = {
    "messages": api.ChatCompletionRequest,
    "input": api.ResponsesRequest,
}


@dataclass(frozen=True)
class PastedRequest:
    """`notes` say where the page's run differs from what the request asked for."""

    setup: Setup
    max_tokens: int
    notes: tuple[str, ...]


def read_pasted_request(text: str, registry: ModelRegistry) -> PastedRequest:
    body = read_object(json_in(text))
    classes = (cls for field, cls in _REQUEST_WITH_FIELD.items() if field in body)
    request = read_fields(next(classes, api.CompletionRequest), body)
    request.check()
    prompts = request.prompts()
    _, constraint = request.constraint()
    model = api.find_model(request.model, registry.offered)
    notes = []
    if request.model and not model:
        notes.append(api.stand_in_note(request.model, registry.offered))
    if request.temperature and "seed" not in request.model_fields_set:
        notes.append("The request has no seed, so this is one of the runs that it can give.")
    if request.n * len(prompts) > 1:
        notes.append("This is the first of its completions. Each next one has the next seed.")
    if request.stops:
        notes.append("The page does not stop at the request's stop strings.")
    if constraint is None:
        notes.append(
            "The request has no constraint, so the page takes any text. That still masks special "
            "tokens and broken characters."
        )
    if request.jump_forward:
        notes.append("The page steps without jump-forward, so forced text may be split otherwise.")
    run = SharedRun(
        model or registry.offered[0],
        constraint.describe() if constraint else None,
        request.chosen_engine(registry.engine),
        sampling=request.sampling,
        documents=tuple(checked_documents(request.documents)),
        **prompts[0],
    )
    _, max_tokens = request.asked_tokens
    with errors_in_field(request.PROMPT_FIELD):
        return PastedRequest(setup_of_link(run), max_tokens or limits.tokens, tuple(notes))
