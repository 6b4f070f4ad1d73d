"""`/run` and `/check`, for `gradio_client`. They take turns with the page and the HTTP API."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr

from playground.constraints.explain.check import check as check_text
from playground.constraints.load.constraints import read_constraint
from playground.core.errors import InputError, PlaygroundError, RunStopped
from playground.core.limits import check_max_tokens, limits
from playground.hosts.api.generation import token_text
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.model_registry import ModelRegistry

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

_POLL_SECONDS = 0.1


def add_endpoints(registry: ModelRegistry, scheduler: Scheduler) -> None:
    """Call it inside a `gr.Blocks`. The functions' signatures and docstrings are their manual."""

    async def run(
        constraint: str,
        prompt: str,
        kind: str | None = None,
        chat: bool = False,
        max_tokens: int = 256,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Have the model write one text under a constraint, and give the figures of each step."""

        def start(model: "Model") -> "Session":
            from playground.decoding.session import Session  # It imports torch.

            messages = [{"role": "user", "content": prompt}]
            asked: dict[str, Any] = {"messages": messages} if chat else {"prompt": prompt}
            parsed = read_constraint(constraint, kind)
            return Session(
                model, parsed, **asked, engine=registry.engine, temperature=temperature, seed=seed
            )

        client = object()
        with _errors_for_the_client():
            _require_texts(constraint=constraint, prompt=prompt)
            if not isinstance(chat, bool):
                raise InputError(f"chat must be True or False, not {chat!r}.")
            check_max_tokens(max_tokens)
            scheduler.require_room()
            while (model := registry.fetch(registry.offered[0])[1]) is None:  # It is loading.
                await asyncio.sleep(_POLL_SECONDS)
            session = await scheduler.submit(client, partial(start, model))
            while session.stop_reason is None:
                await scheduler.submit(client, partial(_step, session, max_tokens), [session])
            return await scheduler.submit(client, partial(_report, session))

    async def check(constraint: str, text: str, kind: str | None = None) -> dict[str, Any]:
        """Say whether a constraint accepts a text and, if not, where and why. It needs no model."""

        def judge() -> dict[str, Any]:
            parsed = read_constraint(constraint, kind)
            verdict = check_text(parsed, text)
            said = {name: getattr(verdict, name) for name in ("ok", "status", "position", "reason")}
            return said | {"kind": parsed.describe().kind, "notes": list(parsed.notes)}

        with _errors_for_the_client():
            _require_texts(constraint=constraint, text=text)
            scheduler.require_room()
            return await scheduler.submit(object(), judge)

    for endpoint in (run, check):
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=limits.running_sequences)


@contextmanager
def _errors_for_the_client() -> Iterator[None]:
    try:
        yield
    except PlaygroundError as error:
        title = "Busy" if HttpError.of(error).is_busy else "Error"
        raise gr.Error(str(error), title=title, print_exception=False) from error


def _require_texts(**arguments: object) -> None:
    """Gradio publishes the arguments' types, and does not check them."""
    for name, value in arguments.items():
        if not isinstance(value, str):
            raise InputError(f"{name} must be a text, not {value!r}.")


def _step(session: "Session", max_tokens: int) -> None:
    with suppress(RunStopped):  # The run's outcome says why it stopped.
        session.step()
    if session.stop_reason is None and len(session.steps) >= max_tokens:
        session.cut_off()


def _report(session: "Session") -> dict[str, Any]:
    trace = session.trace
    steps = [
        {
            "token_id": step.token_id,
            "token": token_text(step.chosen.token),
            "allowed_count": step.allowed_count,
            "pruned_mass": step.pruned_mass,
        }
        for step in trace.steps
    ]
    read_as = session.constraint.notes if session.constraint else ()
    return {
        "text": trace.text,
        "valid": trace.valid,
        "outcome": trace.outcome and trace.outcome.message,
        "notes": list(dict.fromkeys([*read_as, *trace.prompt.notes, *trace.engine.notes])),
        "steps": steps,
    }
