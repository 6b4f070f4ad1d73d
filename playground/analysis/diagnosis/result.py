"""What `diagnose` returns: the causes that it proved, and what became of the other suspects."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from playground.analysis.findings.finding import Fix
from playground.analysis.findings.wording import code
from playground.constraints.explain.reason import Span
from playground.core.display import NotebookDisplay

_SUSPECTS_NAMED = 3


@dataclass(frozen=True)
class Suspect:
    """A rule that masked a token which the model might have taken. `remark` says how it fared."""

    path: str
    keyword: str
    rule: str
    step: int
    spans: tuple[Span, ...] = field(default=(), repr=False)
    remark: str = ""

    def __str__(self) -> str:
        return code(self.rule) + ("" if self.path == "$" else f" at {code(self.path)}")


@dataclass(frozen=True)
class Cause:
    """With the rule, the value at `path` is `got`. Run again from `step`, it is `without`.

    `title`, `text` and `proof` are whole sentences, in which backticks mark code. `fix` has been
    run, and is None if no fix that was tried brought the model's value back.
    """

    path: str
    keyword: str
    step: int
    got: Any
    without: Any
    fix: Fix | None
    rule: str
    spans: tuple[Span, ...] = field(repr=False)
    title: str = field(repr=False)
    text: str = field(repr=False)
    proof: str = field(repr=False)

    def __str__(self) -> str:
        fix = f" Fix: {self.fix.label}." if self.fix else ""
        return f"Step {self.step}: {self.title} {self.text}{fix}"


class Diagnosis(list[Cause], NotebookDisplay):
    """The causes, most harmful first.

    The `cleared` suspects were tested and changed no value. The `untested` ones have no verdict.
    """

    def __init__(
        self,
        causes: Iterable[Cause] = (),
        cleared: Iterable[Suspect] = (),
        untested: Iterable[Suspect] = (),
        has_ended: bool = True,
        is_constrained: bool = True,
    ) -> None:
        super().__init__(causes)
        self.cleared = list(cleared)
        self.untested = list(untested)
        self._has_ended = has_ended
        self._is_constrained = is_constrained
        self.was_interrupted = False

    @property
    def summary(self) -> str:
        """It says that no value was changed only if every suspect was cleared."""
        if not self._is_constrained:
            return "The run has no constraint."
        if self:
            verdict = f"{_count(len(self), 'cause')} proved."
        elif self.untested:
            verdict = "No cause was proved."
        else:
            verdict = f"The constraint changed no value{'' if self._has_ended else ' so far'}."
        if not self.untested:
            return verdict
        # A rule that is a suspect at several steps is named once, with its first remark.
        by_name: dict[str, list[Suspect]] = {}
        for suspect in self.untested:
            by_name.setdefault(str(suspect), []).append(suspect)
        groups = list(by_name.values())[:_SUSPECTS_NAMED]
        named = ", ".join(f"{g[0]} ({len(g)} times)" if len(g) > 1 else str(g[0]) for g in groups)
        more = ", …" if len(by_name) > _SUSPECTS_NAMED else "."
        remarks = " ".join(dict.fromkeys(group[0].remark for group in groups))
        count = _count(len(self.untested), "suspect")
        return f"{verdict} No verdict on {count}: {named}{more} {remarks}"

    def __str__(self) -> str:
        return "\n".join([*map(str, self), self.summary])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
