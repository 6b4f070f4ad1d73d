"""A schema's matcher that calls a function when the value at its path is about to begin.

One token, such as `":"9`, can reach from a property's name into its value. So the callback is
called when a token is drawn that holds the value's first byte, and that token is *intercepted*: it
is not written. Its bytes before the value are kept, since the model has chosen them. For the rest,
an *override* joins the schema's matcher, and allows only what the callback has answered.

With the callback `{"$.id": lambda state: 42}`, the text `{"id` and the drawn token `":7`, the
override allows just `":42`, and the next steps insert its tokens.
"""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.schema import JsonSchema
from playground.core.errors import Busy, ConstraintError, EngineError, PlaygroundError
from playground.core.reply import ReplyFormat
from playground.core.trace import Step, bytes_of
from playground.core.vocabulary import Mask, partial_char, utf8
from playground.decoding.callbacks import answers
from playground.decoding.callbacks.paths import JsonPath, read_path
from playground.decoding.callbacks.state import DECLINE, Callback, CallbackState
from playground.engines import csd
from playground.engines.matcher import Matcher

if TYPE_CHECKING:
    from playground.models.clock import StepTimer  # It imports torch, which the page does without.

_CallKey = tuple[str, str, str]
CallbackResults = dict[_CallKey, Any]
"""What each call returned, so that a rewound or replayed run does not call again."""


class CallbackHooks(Protocol):
    """What a decoding loop asks of callbacks. The defaults are those of a run that has none."""

    @property
    def path(self) -> str | None:
        """The path of the value that a callback governs at this step."""
        return None

    @property
    def pending(self) -> tuple[int, ...]:
        """The tokens that a callback has supplied, and that are still to be inserted."""
        return ()

    def path_at(self, token_id: int) -> str | None:
        """The path of the callback that this token would call. It is not called."""
        return None

    def intercept(self, token_id: int, timer: StepTimer | None = None) -> bool:
        """If the token begins a callback's value, call it. True if that has changed the mask."""
        return False

    def restore(self, steps: Sequence[Step]) -> None:
        """Learn from a saved run what the callbacks returned."""
        return None


class _NoCallbacks(CallbackHooks):
    pass


def hooks_of(matcher: Matcher) -> CallbackHooks:
    return matcher if isinstance(matcher, CallbackMatcher) else _NoCallbacks()


@dataclass(frozen=True)
class _Override:
    """A value that a callback governs. It begins at byte `start`, inside `depth` containers.

    `pending` holds the tokens still to insert. It is empty if the model writes the value.
    """

    path: str
    start: int
    depth: int
    matcher: Matcher
    pending: tuple[int, ...]


class _ValueStart(NamedTuple):
    """A value that begins at byte `start`, with a callback whose path matches it."""

    start: int
    prefix: JsonPrefix
    path: JsonPath
    function: Callback


class _ParsedToken(NamedTuple):
    """What a token does to the JSON. `ends` has the depth and the end of each value it closes."""

    token_id: int
    prefix: JsonPrefix
    starts: list[_ValueStart]
    ends: list[tuple[int, int]]


class CallbackMatcher(Matcher):
    """Allows what the schema's matcher and all overrides allow. It has the `CallbackHooks`."""

    def __init__(
        self,
        inner: Matcher,
        schema: object,
        callbacks: Mapping[str, Callback],
        results: CallbackResults,
        reply: ReplyFormat,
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
        self._inner, self._schema, self._results = inner, schema, results
        self._callbacks = [(read_path(p, schema.document), f) for p, f in callbacks.items()]
        self._reply = reply
        self._preamble: bytes | None = b""  # The text so far, until the answer has begun.
        self._prefix = JsonPrefix()
        self._parsed: _ParsedToken | None = None
        self._overrides: tuple[_Override, ...] = ()  # The innermost value is the last.

    # The matcher.

    def compute_mask(self) -> Mask:
        mask = self._inner.compute_mask()
        for override in self._overrides:
            mask &= override.matcher.compute_mask()
        return mask

    def consume_token(self, token_id: int) -> bool:
        parsed = self._admit(token_id)
        if parsed is None:
            return False
        self._inner.advance(token_id)
        self.at_budget = self._inner.at_budget
        if self._preamble is not None:
            text = self._preamble + self.vocabulary.tokens[token_id]
            self._preamble = text if self._reply.answer_offset(text) is None else None
        still_open = []
        for override in self._overrides:
            if not any(d == override.depth and end > override.start for d, end in parsed.ends):
                override.matcher.advance(token_id)
                pending = self._pending_after(override.pending, token_id)
                still_open.append(replace(override, pending=pending))
        self._prefix, self._parsed, self._overrides = parsed.prefix, None, tuple(still_open)
        return True

    def validate_token(self, token_id: int) -> bool:
        overrides = self._overrides
        try:
            return self._admit(token_id) is not None
        finally:
            self._overrides = overrides

    def is_accepting(self) -> bool:
        return self._inner.is_accepting() and all(o.matcher.is_accepting() for o in self._overrides)

    def validate_end(self) -> bool:
        return self.is_accepting() and self._inner.validate_end()

    def exact_mask(self) -> Mask:
        return self.mask() & self._inner.exact_mask()

    def fork(self) -> Self:
        twin = super().fork()
        twin._inner = self._inner.fork()
        twin._overrides = tuple(replace(o, matcher=o.matcher.fork()) for o in self._overrides)
        return twin

    # The hooks.

    @property
    def path(self) -> str | None:
        return self._overrides[-1].path if self._overrides else None

    @property
    def pending(self) -> tuple[int, ...]:
        return self._overrides[-1].pending if self._overrides else ()

    def path_at(self, token_id: int) -> str | None:
        starts = [] if self.pending else self._new_values(token_id)
        return starts[0].prefix.path() if starts else None

    def intercept(self, token_id: int, timer: StepTimer | None = None) -> bool:
        if any(override.pending for override in self._overrides):
            return False
        for start, prefix, path, function in self._new_values(token_id):
            state = CallbackState.at(prefix)
            try:
                result = self._call(path, function, state, timer)
                if result is not DECLINE:
                    before = self.vocabulary.tokens[token_id][: start - self._prefix.length]
                    self._overrides += (self._override(result, prefix, before),)
                    return True
            except Busy:
                raise
            except PlaygroundError as error:
                cause = error.message.rstrip(".")
                raise EngineError(f"The callback at {state.path} failed: {cause}.") from error
        return False

    def restore(self, steps: Sequence[Step]) -> None:
        step_of_byte = [step for step in steps for _ in step.chosen.token_bytes]
        inserting: dict[int, _CallKey] = {}  # By the depth of the value.

        def opened(prefix: JsonPrefix, start: int) -> None:
            step = step_of_byte[start]
            for path, _ in self._callbacks_at(prefix):
                key = _call_key(path, CallbackState.at(prefix))
                if step.callback is None:
                    self._results[key] = DECLINE
                elif step.inserted and step.callback == prefix.path():
                    inserting.setdefault(len(prefix.containers), key)

        def closed(prefix: JsonPrefix, value: Any, end: int) -> None:
            if prefix.expecting != "key" and (key := inserting.pop(len(prefix.containers), None)):
                self._results[key] = copy.deepcopy(value)

        # A text that is not JSON is refused when its steps are taken.
        with suppress(ValueError, IndexError):
            read_prefix(self._as_json(bytes_of(steps)), closed, opened)

    def _admit(self, token_id: int) -> _ParsedToken | None:
        """Call the callbacks that the token reaches. If it is then refused, undo their effect."""
        overrides = self._overrides
        while self.intercept(token_id):
            pass
        parsed = self._parse(token_id)
        if parsed is None or not self._overrides_allow(token_id):
            self._overrides = overrides
            return None
        return parsed

    def _parse(self, token_id: int) -> _ParsedToken | None:
        """None if the schema refuses the token. A step asks twice, so the last one is cached."""
        if self._parsed and self._parsed.token_id == token_id:
            return self._parsed
        token = self.vocabulary.tokens[token_id]
        if not token or not self._inner.validate_token(token_id):
            return None
        starts: list[_ValueStart] = []
        ends: list[tuple[int, int]] = []

        def opened(prefix: JsonPrefix, start: int) -> None:
            starts.extend(_ValueStart(start, prefix.copy(), *c) for c in self._callbacks_at(prefix))

        def closed(prefix: JsonPrefix, value: Any, end: int) -> None:
            if prefix.expecting != "key":
                ends.append((len(prefix.containers), end))

        if self._preamble is not None:
            token = self._as_json(self._preamble + token)[len(self._preamble) :]
        after = self._prefix.after(token, closed, opened)
        self._parsed = _ParsedToken(token_id, after, starts, ends)
        return self._parsed

    def _as_json(self, completion: bytes) -> bytes:
        """With spaces in place of the reasoning, the text is JSON and keeps its offsets."""
        offset = self._reply.answer_offset(completion)
        answer = b"" if offset is None else completion[offset:]
        return answer.rjust(len(completion))

    def _callbacks_at(self, prefix: JsonPrefix) -> list[tuple[JsonPath, Callback]]:
        location = [container.step for container in prefix.containers]
        return [(path, function) for path, function in self._callbacks if path.matches(location)]

    def _new_values(self, token_id: int) -> list[_ValueStart]:
        """The callbacks' values that an allowed token begins, and that have no override yet."""
        parsed = self._parse(token_id)
        if not (parsed and parsed.starts and self._overrides_allow(token_id)):
            return []
        overridden = {override.start for override in self._overrides}
        return [value for value in parsed.starts if value.start not in overridden]

    def _overrides_allow(self, token_id: int) -> bool:
        return all(override.matcher.validate_token(token_id) for override in self._overrides)

    def _pending_after(self, pending: tuple[int, ...], taken: int) -> tuple[int, ...]:
        if not pending or pending[0] == taken:
            return pending[1:]
        # The user has forced another spelling, so the rest of the text is split anew.
        tokens = self.vocabulary.tokens
        text = b"".join(tokens[token_id] for token_id in pending)
        return tuple(self.vocabulary.encode_bytes(text[len(tokens[taken]) :]))

    def _call(
        self, path: JsonPath, function: Callback, state: CallbackState, timer: StepTimer | None
    ) -> Any:
        key = _call_key(path, state)
        if key not in self._results:
            try:
                with timer.phase("callback") if timer else nullcontext():
                    result = function(state)
                # The function may go on to change the list that it returned.
                is_mutable = isinstance(result, dict | list)
                self._results[key] = copy.deepcopy(result) if is_mutable else result
            except PlaygroundError:
                raise
            except Exception as error:
                raise EngineError(f"it raised {type(error).__name__}: {error}") from error
        return self._results[key]

    def _override(self, result: Any, prefix: JsonPrefix, before: bytes) -> _Override:
        """`before` holds the bytes of the intercepted token that precede the value."""
        depth = len(prefix.containers)
        # The override's text is whole characters, so it may have to begin in the last token.
        begun = partial_char(self._prefix.partial)
        syntax, text = answers.resolve(self._schema, prefix, (begun + before).decode(), result)
        pending: tuple[int, ...] = ()
        if text is not None:
            pending = tuple(self.vocabulary.encode_bytes(before + utf8(text)))
            if not all(map(self._inner.fork().try_advance, pending)):
                raise EngineError(
                    f"it returned {text:.80}, which the schema does not take after what is written"
                )
        matcher = csd.build(syntax, self.vocabulary)
        matcher.consume_bytes(begun)
        return _Override(prefix.path(), self._prefix.length + len(before), depth, matcher, pending)


def _call_key(path: JsonPath, state: CallbackState) -> _CallKey:
    return path.text, state.path, hashlib.sha256(json.dumps(state.document).encode()).hexdigest()
