"""Write a link, and read a link or a saved run as far as that needs no model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from playground.core.share_link import SharedRun, read_link, write_link
from playground.core.trace import Trace
from playground.core.trace_file import loads
from playground.examples.engines import constraint_for
from playground.inspector.conversations import prompt_of
from playground.inspector.messages import Setup
from playground.inspector.queries.question import Question
from playground.inspector.setups import sampling_of, setup_of_link, setup_of_trace

_LONG_LINK = 8_000
_ROOM = 128


@dataclass(frozen=True)
class Link:
    link: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Tokens:
    """As the action `retake` wants them."""

    token_ids: tuple[int, ...]
    forced: tuple[int, ...]
    jumped: tuple[int, ...]
    vocabulary: str | None


@dataclass(frozen=True)
class Arrival:
    setup: Setup
    max_tokens: int
    tokens: Tokens | None = None

    def __post_init__(self) -> None:
        if self.setup.constraint.kind == "python":  # The editor can hold only a known program.
            constraint_for(self.setup.constraint)


def _link(question: Question) -> Link:
    with question.lock:
        shown = question.latest
        ran = shown.runs.session.trace if shown and shown.runs.setup == question.typed else None
    return link_to(question, ran)


def link_to(question: Question, ran: Trace | None) -> Link:
    """`ran` is the run of what is typed, if it has one."""
    setup, notes = question.typed, []
    typed = setup.model, setup.constraint, setup.engine
    sampling = sampling_of(setup.sampling)
    run = SharedRun(*typed, **prompt_of(setup), sampling=sampling, max_tokens=question.max_tokens)
    run = replace(run, callbacks=setup.callbacks)
    if ran:
        taken = SharedRun.of(ran)
        run = replace(run, token_ids=taken.token_ids, forced=taken.forced, jumped=taken.jumped)
        run = replace(run, vocabulary_fingerprint=taken.vocabulary_fingerprint)
    else:
        notes.append("What is typed has not run yet, so the link holds it without tokens.")
    link = write_link(replace(run, documents=setup.documents, top_documents=setup.top_documents))
    if len(link) > _LONG_LINK and len(run.documents) < len(setup.documents):
        link = write_link(run)
        notes.append("To keep it short, it holds only the documents that were picked.")
    if len(link) > _LONG_LINK:
        notes.append(f"It has {len(link):,} characters, and some programs cut a link that long.")
    return Link(link, tuple(notes))


def _read_link(question: Question) -> Arrival:
    run = read_link(question.args.link)
    tokens = Tokens(run.token_ids, run.forced, run.jumped, run.vocabulary_fingerprint)
    return Arrival(setup_of_link(run), run.max_tokens or len(run.token_ids) + _ROOM, tokens)


def _read_file(question: Question) -> Arrival:
    trace = loads(question.args.text)
    room = 0 if trace.stop_reason == "length" else _ROOM
    return Arrival(setup_of_trace(trace), max(1, len(trace.steps) + room))


LINK_QUERIES: dict[str, Callable[[Question], object]] = {
    "link": _link,
    "read_link": _read_link,
    "read_file": _read_file,
}
