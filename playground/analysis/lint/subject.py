"""What a search may ask of the thing that it holds against the validator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from playground.engines.matcher import Matcher
from playground.engines.shipped import probes
from playground.engines.shipped.spellings import Spelling, Steps, spell
from playground.engines.shipped.trial import LibraryTrial

_Answer = TypeVar("_Answer")


class Subject(Protocol):
    @property
    def puts_required_first(self) -> bool:
        """Whether it wants required properties before optional ones, and not the schema's order."""

    def accepts(self, texts: Sequence[str]) -> list[bool]: ...

    def confirms(self, text: str) -> bool:
        """Like `accepts`, but in the way that counts: for an engine, through its masks."""

    def own_texts(self, count: int) -> list[str]:
        """Up to so many random texts that it accepts."""

    def spell(self, value: Any, changed: Steps) -> Spelling:
        """Try other spellings of a JSON value that it refused after a change at `changed`."""


@dataclass(frozen=True)
class RunningEngine:
    trial: LibraryTrial

    @property
    def puts_required_first(self) -> bool:
        return self.trial.library == "llama.cpp"

    def accepts(self, texts: Sequence[str]) -> list[bool]:
        return self._each(probes.accepts, texts)

    def confirms(self, text: str) -> bool:
        return self.trial.ask(probes.masks_allow, text)

    def own_texts(self, count: int) -> list[str]:
        texts = self.trial.ask(probes.each, probes.walk, range(count))
        return [text for text in dict.fromkeys(texts) if text is not None]

    def spell(self, value: Any, changed: Steps) -> Spelling:
        return self.trial.ask(spell, value)

    def _each(
        self, probe: Callable[[Matcher, str], _Answer], texts: Sequence[str]
    ) -> list[_Answer]:
        answers: list[_Answer] = []
        while len(answers) < len(texts):
            answers += self.trial.ask(probes.each, probe, texts[len(answers) :])
        return answers


@dataclass(frozen=True)
class Predicate:
    """A function of the text that, like a validator, minds no spelling."""

    function: Callable[[str], bool]
    puts_required_first = False

    def accepts(self, texts: Sequence[str]) -> list[bool]:
        return [self.function(text) for text in texts]

    def confirms(self, text: str) -> bool:
        return self.function(text)

    def own_texts(self, count: int) -> list[str]:
        return []

    def spell(self, value: Any, changed: Steps) -> Spelling:
        return Spelling(lost_at=changed)
