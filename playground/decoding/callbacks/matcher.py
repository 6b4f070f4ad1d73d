"""A schema's matcher that asks a callback when a value at its path is about to begin.

One token, such as `":"9`, can cross from a name into the value. So the callback is asked when a
token is drawn that holds the value's first byte. That token is not written. Its bytes before the
value are kept, as the model has chosen them, and the callback's answer governs the rest.
"""

from __future__ import annotations

import copy
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from playground.constraints.base import Constraint, Lowered
from playground.constraints.convert import as_constraint
from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.schema import JsonSchema
from playground.constraints.schema.places import parts_at
from playground.core.errors import ConstraintError, EngineError, PlaygroundError
from playground.core.trace import Step, bytes_of
from playground.core.vocabulary import Mask, unfinished, utf8
from playground.decoding.callbacks import answers
from playground.decoding.callbacks.paths import JsonPath, read_path
from playground.decoding.callbacks.state import DECLINE, Callback, State
from playground.engines import csd
from playground.engines.matcher import Aside, Matcher

Answers = dict[tuple[str, str, str], Any]
"""What each callback returned, by its path, the value's path and a hash of the document."""


@dataclass(frozen=True)
class _Hold:
    """A value that a callback governs. It begins at byte `start`, inside `depth` containers.

    `queue` holds the tokens still to insert, and is None if the model writes the value.
    """

    path: str
    start: int
    depth: int
    matcher: Matcher
    queue: tuple[int, ...] | None


class _Opening(NamedTuple):
    """A value that begins at byte `start`, with a callback whose path it matches."""

    start: int
    prefix: JsonPrefix
    path: JsonPath
    function: Callback


class _Reading(NamedTuple):
    """What a token does to the JSON. `closings` has the depth and the end of each value."""

    token_id: int
    prefix: JsonPrefix
    openings: list[_Opening]
    closings: list[tuple[int, int]]


class Steered(Matcher):
    def __init__(
        self, inner: Matcher, schema: object, callbacks: Mapping[str, Callback], known: Answers
    ) -> None:
        if not isinstance(schema, JsonSchema):
            raise ConstraintError("Callbacks need a JsonSchema as the constraint.")
        for path, function in callbacks.items():
            if not callable(function):
                raise ConstraintError(
                    f"The callback at {path} is not a function.", hint="Use lambda state: value."
                )
        super().__init__(inner.vocabulary)
        self.engine, self.exact, self.notes = inner.engine, inner.exact, inner.notes
        self.compile_seconds, self.cached = inner.compile_seconds, inner.cached
        self._inner, self._schema, self._known = inner, schema, known
        self._callbacks = [(read_path(p, schema.document), f) for p, f in callbacks.items()]
        self._prefix = JsonPrefix()
        self._reading: _Reading | None = None
        self._holds: tuple[_Hold, ...] = ()

    @property
    def path(self) -> str | None:
        return self._holds[-1].path if self._holds else None

    @property
    def queue(self) -> tuple[int, ...]:
        return self._holds[-1].queue or () if self._holds else ()

    def commit(self, token_id: int, aside: Aside = nullcontext) -> bool:
        if any(hold.queue for hold in self._holds):
            return False
        for start, prefix, path, function in self._openings(token_id):
            state = State.at(prefix)
            try:
                answer = self._ask(path, function, state, aside)
                if answer is not DECLINE:
                    before = self.vocabulary.tokens[token_id][: start - self._prefix.length]
                    self._holds += (self._hold(answer, prefix, before),)
                    return True
            except PlaygroundError as error:
                cause = error.message.rstrip(".")
                raise EngineError(f"The callback at {state.path} failed: {cause}.") from error
        return False

    def callback_at(self, token_id: int) -> str | None:
        openings = [] if self.queue else self._openings(token_id)
        return openings[0].prefix.path() if openings else None

    def recall(self, steps: Sequence[Step]) -> None:
        """Take from a saved run the values that were inserted, and where callbacks declined."""
        owners = [step for step in steps for _ in step.chosen.token_bytes]
        waiting: dict[int, tuple[str, str, str]] = {}

        def opened(prefix: JsonPrefix, start: int) -> None:
            step, path = owners[start], [container.step for container in prefix.containers]
            for entry, _ in self._callbacks:
                if entry.matches(path) and step.callback is None:
                    self._known[_key(entry, State.at(prefix))] = DECLINE
                elif entry.matches(path) and step.inserted and step.callback == prefix.path():
                    waiting.setdefault(len(path), _key(entry, State.at(prefix)))

        def closed(prefix: JsonPrefix, value: Any, end: int) -> None:
            if prefix.expecting != "key" and (key := waiting.pop(len(prefix.containers), None)):
                self._known[key] = copy.deepcopy(value)

        read_prefix(bytes_of(steps), closed, opened)

    def fork(self) -> Self:
        twin = super().fork()
        twin._inner = self._inner.fork()
        twin._holds = tuple(replace(hold, matcher=hold.matcher.fork()) for hold in self._holds)
        return twin

    def exact_mask(self) -> Mask:
        return self.mask() & self._inner.exact_mask()

    def _text_mask(self) -> Mask:
        mask = self._inner._text_mask()
        for hold in self._holds:
            mask &= hold.matcher._text_mask()
        return mask

    def _may_end(self) -> bool:
        return self._inner._may_end() and all(hold.matcher._may_end() for hold in self._holds)

    def _accept_end(self) -> bool:
        return self._may_end() and self._inner._accept_end()

    def _take(self, token_id: int) -> bool:
        holds = self._holds
        while self.commit(token_id):
            pass
        reading = self._read(token_id)
        if reading is None or not self._holds_allow(token_id):
            self._holds = holds
            return False
        for matcher in (self._inner, *(hold.matcher for hold in self._holds)):
            matcher.advance(token_id)
        self._prefix, self._reading = reading.prefix, None
        self._holds = tuple(
            replace(hold, queue=self._rest(hold.queue, token_id))
            for hold in self._holds
            if not any(depth == hold.depth and end > hold.start for depth, end in reading.closings)
        )
        return True

    def _read(self, token_id: int) -> _Reading | None:
        """None if the schema refuses the token. A step asks twice, so the last is kept."""
        if self._reading and self._reading.token_id == token_id:
            return self._reading
        token = self.vocabulary.tokens[token_id]
        if not token or not self._inner._allows(token_id):
            return None
        openings: list[_Opening] = []
        closings: list[tuple[int, int]] = []

        def opened(prefix: JsonPrefix, start: int) -> None:
            steps = [container.step for container in prefix.containers]
            matching = (entry for entry in self._callbacks if entry[0].matches(steps))
            openings.extend(_Opening(start, prefix.copy(), *entry) for entry in matching)

        def closed(prefix: JsonPrefix, value: Any, end: int) -> None:
            if prefix.expecting != "key":
                closings.append((len(prefix.containers), end))

        after = self._prefix.after(token, closed, opened)
        self._reading = _Reading(token_id, after, openings, closings)
        return self._reading

    def _holds_allow(self, token_id: int) -> bool:
        return all(hold.matcher._allows(token_id) for hold in self._holds)

    def _rest(self, queue: tuple[int, ...] | None, taken: int) -> tuple[int, ...] | None:
        if not queue or queue[0] == taken:
            return queue and queue[1:]
        tokens = self.vocabulary.tokens  # Another spelling was forced.
        return tuple(
            self.vocabulary.encode_bytes(b"".join(tokens[i] for i in queue)[len(tokens[taken]) :])
        )

    def _openings(self, token_id: int) -> list[_Opening]:
        """Those of an allowed token that no callback governs yet."""
        reading = self._read(token_id)
        if not (reading and reading.openings and self._holds_allow(token_id)):
            return []
        governed = {hold.start for hold in self._holds}
        return [opening for opening in reading.openings if opening.start not in governed]

    def _ask(self, path: JsonPath, function: Callback, state: State, aside: Aside) -> Any:
        key = _key(path, state)
        if key not in self._known:
            try:
                with aside():
                    answer = function(state)
                # A copy, since the function may go on to change the list that it returned.
                self._known[key] = (
                    copy.deepcopy(answer) if isinstance(answer, dict | list) else answer
                )
            except PlaygroundError:
                raise
            except Exception as error:
                raise EngineError(f"it raised {type(error).__name__}: {error}") from error
        return self._known[key]

    def _hold(self, answer: Any, prefix: JsonPrefix, before: bytes) -> _Hold:
        depth, vocabulary = len(prefix.containers), self.vocabulary
        options = parts_at(self._schema.document, prefix, depth)
        part = unfinished(self._prefix.partial)
        opening, queue = (part + before).decode(), None
        if isinstance(answer, Constraint | re.Pattern) or type(answer).__module__.startswith(
            "outlines"
        ):
            syntax = answers.syntax_under(self._schema, options, opening, as_constraint(answer))
        else:
            text = answers.spelt(self._schema, options, answer)
            syntax = answers.syntax_of_text(opening, text)
            queue, trial = tuple(vocabulary.encode_bytes(before + utf8(text))), self._inner.fork()
            if not all(map(trial.try_advance, queue)):
                raise EngineError(
                    f"it returned {text:.80}, which the schema does not take after what is written"
                )
        matcher = csd.build(Lowered(syntax), vocabulary)
        matcher.take_bytes(part)
        return _Hold(prefix.path(), self._prefix.length + len(before), depth, matcher, queue)


def _key(path: JsonPath, state: State) -> tuple[str, str, str]:
    return path.text, state.path, hashlib.sha256(json.dumps(state.document).encode()).hexdigest()
