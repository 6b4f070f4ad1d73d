"""Open a request for the HTTP API that is pasted into the page, as JSON or as a curl command.

The command is never run, and no file that it names is opened.
"""

import re
import shlex
from contextlib import suppress

from playground.core.documents import checked_documents
from playground.core.errors import ModelError
from playground.core.limits import limits
from playground.core.share_link import SharedRun
from playground.hosts.api import protocol as api
from playground.hosts.api.fields import read_fields, read_object
from playground.hosts.server.errors import HttpError, errors_in_field
from playground.inspector.model_registry import ModelRegistry
from playground.inspector.protocol import OpenedSetup
from playground.inspector.setups import setup_of_link

# A body comes without its route, so a field that only one route has tells which it is for.
_REQUEST_WITH_FIELD: dict[str, type[api.GenerationRequest]] = {
    "messages": api.ChatCompletionRequest,
    "input": api.ResponsesRequest,
}
_BODY_OPTION = re.compile(
    r"(?:-[a-zA-Z]*d|--data(?:-raw|-binary|-ascii)?|--json)(?:=?(\{.*))?", re.S
)
_HERE_DOCUMENT = re.compile(r"<<-? *(['\"]?)(\w+)\1[^\n]*\n(.*?)\n\s*\2\b", re.S)
_ANSI_QUOTED = re.compile(r"(?<=\s)\$'((?:[^'\\]|\\.)*)'", re.S)


def read_pasted_request(text: str, registry: ModelRegistry) -> OpenedSetup:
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
    name = model or registry.offered[0]
    loaded = None
    if getattr(request, "effort", None) not in (None, "none"):
        with suppress(ModelError):  # The page reports that when it asks for the model.
            _, loaded = registry.fetch(name)
        if loaded is None:
            notes.append("The model has not loaded, so its template is not told the effort.")
    run = SharedRun(
        name,
        constraint.describe() if constraint else None,
        request.chosen_engine(registry.engine),
        sampling=request.sampling,
        documents=tuple(checked_documents(request.documents)),
        **prompts[0],
        **request.chat_options(loaded.template_variables if loaded else ()),
    )
    _, max_tokens = request.asked_tokens
    with errors_in_field(request.PROMPT_FIELD):
        return OpenedSetup(setup_of_link(run), max_tokens or limits.tokens, notes=tuple(notes))


def json_in(text: str) -> str:
    """The request's body if the text is a curl command, and otherwise the text itself."""
    text = re.sub(r"\A```\w*\n|\n```\Z", "", text.replace("\r\n", "\n").strip("\ufeff \t\n"))
    if not re.match(r"(?:\$ +)?curl(?:\.exe)?\s", text):
        return text
    if document := _HERE_DOCUMENT.search(text):
        return document[3]
    try:
        # Browsers write $'…' in "Copy as cURL", which shlex does not know.
        words = shlex.split(_ANSI_QUOTED.sub(_plainly_quoted, text).replace("\\\n", ""))
    except ValueError as error:
        raise HttpError(f"The curl command cannot be read: {error}.") from None
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if (option := _BODY_OPTION.fullmatch(word)) and not following.startswith("@"):
            return option[1] or following
    raise HttpError("The curl command holds no body. If it sends a file, paste that file's text.")


def _plainly_quoted(match: re.Match[str]) -> str:
    return shlex.quote(match[1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
