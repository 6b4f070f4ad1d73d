"""A target's library with a constraint compiled, in a worker process that may crash or hang."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from playground.core.errors import Busy, EngineError, EngineFailed, OverLimit, UnsupportedConstraint
from playground.core.timeouts.deadline import Deadline, deadline_paused
from playground.core.timeouts.workers import ReservedWorker
from playground.core.vocabulary import BYTE_VOCABULARY, Vocabulary
from playground.engines.matcher import Matcher
from playground.engines.shipped import libraries, llama_server
from playground.engines.shipped.libraries import LIBRARIES, Source, installed_version
from playground.engines.shipped.routes import ROUTES, Attempt

T = TypeVar("T")
_MAX_MESSAGE = 300
_start: Matcher | None = None  # In a worker, this is the matcher of the trial that holds it.


class LibraryTrial:
    """Entering it compiles the source with the first library of the target's route that takes it.

    That raises `UnsupportedConstraint` if none does, and `EngineFailed` at a crash or a hang.
    `library` and `version` then name the last one that was tried.
    """

    def __init__(
        self, target: str, source: Source, vocabulary: Vocabulary = BYTE_VOCABULARY
    ) -> None:
        self.source = source
        """Once it is compiled, this is what the library itself was given."""
        self.library = self.version = ""
        self._route, self._vocabulary = ROUTES[target], vocabulary
        self.notes = [self._route.caveat] if self._route.caveat else []
        self._worker = ReservedWorker()

    def __enter__(self) -> Self:
        *earlier, last = self._route.attempts(self.source)
        for attempt in earlier:
            try:
                return self._compile(attempt)
            except EngineFailed:
                raise
            except UnsupportedConstraint as error:
                turn = f"{self._route.label} turns to {last.library}"
                self.notes.append(f"{turn}, as {attempt.library} refuses it: {error.message}")
        return self._compile(last)

    def __exit__(self, *_: object) -> None:
        self._worker.release()

    def ask(self, probe: Callable[..., T], *arguments: Any) -> T:
        """Call `probe(matcher, *arguments)` in the worker. It must not advance that matcher."""
        answer: T = self._call(_probe_here, probe, arguments)
        return answer

    def _compile(self, attempt: Attempt) -> Self:
        self.library, source = attempt.library, attempt.source
        self.version = installed_version(self.library)
        self.notes += [attempt.note] if attempt.note else []
        module = LIBRARIES[self.library].module
        self._worker = ReservedWorker(preload=module)
        tokens = self._vocabulary.tokens, self._vocabulary.eos_ids
        try:
            if self.library == "llama.cpp":
                gbnf = self._limited(llama_server.grammar_for, source.notation, source.text)
                source = Source("gbnf", gbnf)
            self._call(_compile_here, module, source, *tokens)
        except BaseException as error:
            self._worker.release()
            if isinstance(error, UnsupportedConstraint):
                raise type(error)(_in_one_line(error.message)) from None
            raise
        self.source = source
        return self

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        answer: T = self._limited(self._worker.call, function, *arguments)
        return answer

    def _limited(self, work: Callable[..., T], *arguments: Any) -> T:
        """Each call has its own time limit, so that the library is blamed for no other work."""
        try:
            with deadline_paused(), Deadline("compile_seconds", "it"):
                self._worker.reserve()  # This bounds the number of llama-servers too.
                return work(*arguments)
        except Busy:
            raise
        except EngineError as error:
            if isinstance(error, OverLimit):
                raise EngineFailed(error.message) from None
            if self._worker.exit_code is not None:
                raise EngineFailed("it crashed.") from None
            raise  # The worker is alive, and says that the library cannot be used at all.


def _in_one_line(message: str) -> str:
    line = " ".join(message.split())
    return line[:_MAX_MESSAGE] + "…" if len(line) > _MAX_MESSAGE else line


def _compile_here(
    module: str, source: Source, tokens: tuple[bytes, ...], eos_ids: frozenset[int]
) -> None:
    global _start
    is_bytes = tokens == BYTE_VOCABULARY.tokens
    vocabulary = BYTE_VOCABULARY if is_bytes else Vocabulary(tokens, eos_ids)
    _start = libraries.build(module, source, vocabulary)
    _start.fork().mask()  # Some faults only show at the first mask.


def _probe_here(probe: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return probe(_start, *arguments)
