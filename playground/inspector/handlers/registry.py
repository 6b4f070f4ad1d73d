"""Declare a request of the renderer as one typed function, as a route is declared in FastAPI.

The parameters after the context are the request's arguments, and the return type is its result:

>>> @query("token_count")
... def token_count(context: RequestContext, start: Index = 0) -> int:
...     return len(context.steps[start:])
>>> token_count.arguments.model_validate({"start": 2})
TokenCountArguments(start=2)
>>> token_count.result
<class 'int'>

In a module that `controller.HANDLERS` lists, that is all the Python that a panel needs in order
to ask for "token_count". A `PlaygroundError` that the function raises is shown to the user.
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from pydantic import BaseModel, Field, StrictInt, create_model

from playground.core.errors import InputError
from playground.core.limits import limits
from playground.core.trace import Step
from playground.inspector.live_runs import LiveRuns
from playground.inspector.model_registry import needs_model
from playground.inspector.protocol import Envelope, Setup, Snapshot, lost_run
from playground.inspector.recorded_runs import RecordedRuns
from playground.inspector.setups import whole_number

if TYPE_CHECKING:
    from playground.decoding.session import Session

Runs = LiveRuns | RecordedRuns
Index = Annotated[StrictInt, Field(ge=0)]


@dataclass(frozen=True)
class Handler:
    """A request's name, its function, and the types that the function's signature declares."""

    name: str
    function: Callable[..., Any]
    is_action: bool = False
    is_slow: bool = False

    @cached_property
    def arguments(self) -> type[BaseModel]:
        types = get_type_hints(self.function, include_extras=True)
        _context, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {}
        for parameter in parameters:
            is_required = parameter.default is inspect.Parameter.empty
            default = ... if is_required else parameter.default
            fields[parameter.name] = types[parameter.name], default
        return create_model(f"{self.name.title().replace('_', '')}Arguments", **fields)

    @property
    def result(self) -> Any:
        return get_type_hints(self.function)["return"]


def action(name: str) -> Callable[[Callable[..., Any]], Handler]:
    """Declare a request that may change the run. Its function returns the whole `Reply`."""
    return partial(Handler, name, is_action=True)


def query(name: str) -> Callable[[Callable[..., Any]], Handler]:
    """Declare a request that changes nothing, and reads only the editor and the snapshot."""
    return partial(Handler, name)


def slow_query(name: str) -> Callable[[Callable[..., Any]], Handler]:
    """Declare a query that has the session to itself, and so may run forward passes."""
    return partial(Handler, name, is_slow=True)


def handlers_in(*modules: ModuleType) -> dict[str, Handler]:
    """The handlers that these modules declare, by the name of their request."""
    handlers: dict[str, Handler] = {}
    for module in modules:
        for _, handler in inspect.getmembers(module, lambda member: isinstance(member, Handler)):
            if handlers.setdefault(handler.name, handler) is not handler:
                raise ValueError(f"Two handlers are called {handler.name!r}.")
    return handlers


@dataclass(frozen=True)
class RequestContext:
    """A handler's first argument. A property raises an error for the user if it has no value."""

    envelope: Envelope
    runs: Runs
    default_max_tokens: int
    session_lock: threading.RLock

    @property
    def setup(self) -> Setup:
        """What is in the editor. It differs from the run's own setup after an edit."""
        if self.envelope.setup is None:
            raise InputError("There is no editor here.")
        return self.envelope.setup

    @property
    def snapshot(self) -> Snapshot:
        """The run that the renderer was showing when it asked."""
        snapshot = self.runs.snapshot
        seen_id = self.envelope.seen.run
        if snapshot is None:
            raise lost_run() if seen_id else InputError("There is no run yet.")
        if seen_id not in (None, snapshot.run_id):
            raise InputError("The run has changed since this was asked.")
        return snapshot

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.snapshot.trace.steps

    @property
    def session(self) -> Session:
        """The snapshot's session. Outside `session_lock`, read only its fixed settings."""
        session = self.snapshot.session
        if session is None:
            raise needs_model()
        return session

    @property
    def max_tokens(self) -> int:
        """The token limit in the editor."""
        if "max_tokens" not in self.envelope.model_fields_set:
            return self.default_max_tokens
        limit = whole_number("The token limit", self.envelope.max_tokens, least=1)
        limits.check("tokens", limit, f"The token limit is {limit:,}")
        return limit

    @property
    def valid_max_tokens(self) -> int | None:
        """As `max_tokens`, but None if it is half typed. That stops a step, and nothing else."""
        with suppress(InputError):
            return self.max_tokens
        return None

    @property
    def max_tokens_or_default(self) -> int:
        return self.valid_max_tokens or self.default_max_tokens

    def step_at(self, index: int) -> Step:
        if index >= len(self.steps):
            raise InputError(f"There is no step {index} in a run of {len(self.steps)}.")
        return self.steps[index]
