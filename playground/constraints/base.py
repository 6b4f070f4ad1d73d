r"""`Constraint`, and the small tree that each constraint is lowered to.

A constraint is a set of accepted texts, and it defines that set twice. `validation_error` asks a
validator that knows nothing of masks, such as `re`, `jsonschema` or lark. `lowered_form` translates
the constraint for the engines, as a compiler's front end makes an intermediate representation. The
tests hold the two to each other.

Most constraints lower to one `Syntax`, which is a grammar over regular terminals:

>>> import playground as pg
>>> type(pg.Regex("[0-9]+").lowered_form()).__name__
'ExactSyntax'

No grammar can follow a backreference. This regex lowers to a wider one, and a check of the rest:

>>> form = pg.Regex(r"([ab])\1").lowered_form()
>>> type(form).__name__, form.violation(b"ab", 0)
('RelaxedSyntax', 'the text does not meet a backreference')

`engines.compiler` and `explain.judge` walk these forms, and never ask what kind of constraint one
came from. Sequences, unions and tool calls lower to a `Composite` of other constraints.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from playground.automata.parsing.recogniser import PrefixRecogniser
from playground.automata.regex.tree import Node
from playground.automata.syntax import Syntax
from playground.core.errors import ConstraintError, OverLimit
from playground.core.limits import limits
from playground.core.pickling import without_caches
from playground.core.timeouts.deadline import Deadline, current_deadline
from playground.core.trace import ConstraintSource


class Constraint(ABC):
    """A set of accepted texts."""

    validator: str
    """The name of the validator, for messages. Any `class_names` join it in `validators`."""
    noun: ClassVar[str] = "constraint"
    hint_if_empty: ClassVar[str] = "Look for conditions that exclude each other."
    notes: tuple[str, ...] = ()
    """What `load_constraint` assumed in reading it."""
    gbnf: str | None = None
    """The GBNF that it was translated from, if it was. An engine as shipped is given that text."""
    lowering_seconds = 0.0
    _spent_reading = 0.0

    @abstractmethod
    def describe(self) -> ConstraintSource:
        """The constraint as it is stored and edited. `kinds.from_source` leads back."""

    @abstractmethod
    def validation_error(self, text: str) -> str | None:
        """What the validator has against a whole text, or None if it is valid."""

    @abstractmethod
    def lowered_form(self) -> LoweredForm: ...

    def lowered_exactly(self) -> LoweredForm:
        """The form for an engine that the user named. A kind may then work harder to be exact."""
        return self.lowered_form()

    def lowered_for_dfa(self, engine: str) -> LoweredForm:
        """The form for an engine that has no parser. A kind may narrow itself, or refuse."""
        return self.lowered_form()

    @property
    def class_names(self) -> tuple[str, ...]:
        """The pydantic classes that `validation_error` asks too. No mask follows them."""
        return ()

    @property
    def validators(self) -> str:
        names = ", ".join(self.class_names)
        return f"{self.validator} (with pydantic for {names})" if names else self.validator

    def without_classes(self) -> Constraint:
        """The same constraint, as its source alone defines it and as the masks follow it."""
        return self

    @property
    def is_cacheable(self) -> bool:
        """Whether work that was done for one constraint holds for any with an equal description."""
        return True

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

    def unsatisfiable(self) -> ConstraintError:
        return ConstraintError(f"No text satisfies this {self.noun}.", hint=self.hint_if_empty)

    def deadline(self, doing: str) -> Deadline:
        """The time limit of a job that may compile it. The time taken to read it counts too."""
        return Deadline("compile_seconds", f"{doing} the {self.noun}", self._spent_reading)

    def validating(self) -> Deadline:
        return Deadline("step_seconds", f"Validating the text with {self.validator}")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a deep copy leaves out what was built on first use, and builds it again."""
        return without_caches(self, "_syntax")

    def __copy__(self) -> Self:
        """A shallow copy shares all that was built."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class SyntaxConstraint(Constraint):
    """A constraint that can be written as a grammar. It builds its `syntax` on first use."""

    _syntax: Syntax | None = None

    @abstractmethod
    def _build_syntax(self) -> Syntax: ...

    @property
    def syntax(self) -> Syntax:
        if self._syntax is None:
            with self.deadline("Compiling") as deadline:
                self._syntax = self._build_syntax().pruned()
            self.lowering_seconds = deadline.seconds
        if self._syntax.is_empty:
            raise self.unsatisfiable()
        return self._syntax

    def lowered_form(self) -> LoweredForm:
        return ExactSyntax(self.syntax)

    @contextmanager
    def _reading(self, source: str) -> Iterator[None]:
        """Hold a constructor to the limit on size, and remember the CPU time that it took."""
        check_size(source, self.noun)
        before = current_deadline().spent
        yield
        self._spent_reading = current_deadline().spent - before

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SyntaxConstraint) and self.describe() == other.describe()

    def __hash__(self) -> int:
        return hash(self.describe())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.describe().source!r})"


def check_size(source: str, noun: str) -> None:
    what = f"The {noun} has {len(source):,} characters"
    limits.check("constraint_characters", len(source), what, OverLimit)


@dataclass(frozen=True)
class ExactSyntax:
    """A grammar of the accepted texts. If it leaves some of them out, `narrowing` says which."""

    syntax: Syntax
    narrowing: str | None = None


@dataclass(frozen=True)
class SpecialTokenSyntax:
    """A grammar with fixed texts, such as `<tool_call>`, that may name special tokens."""

    syntax: Syntax
    """The grammar with each name spelt as plain text."""
    markers: tuple[str, ...]
    """The fixed texts. Which special tokens they name depends on the vocabulary."""
    respell: Callable[[Mapping[str, str]], Syntax]
    """The same grammar, with some names each replaced by the given stand-in."""
    is_free_text: bool = False
    """It has few states, and each allows nearly every token."""


def with_stand_ins(text: str, stand_ins: Mapping[str, str]) -> str:
    for name in sorted(stand_ins, key=len, reverse=True):  # One name may hold another.
        text = text.replace(name, stand_ins[name])
    return text


@dataclass(frozen=True)
class RelaxedSyntax:
    """A grammar that accepts too much, and a check of each drawn token for what it leaves out."""

    wider: ExactSyntax | SpecialTokenSyntax
    constructs: tuple[str, ...]
    """What the grammar cannot follow, such as "uniqueItems" or "a backreference"."""
    violation: Callable[[bytes, int], str | None]
    """Why surely no accepted text begins with these bytes. The int is how many were checked."""
    may_violate: Callable[[bytes], object]
    """False for a token in which `violation` surely finds nothing new."""
    refusal: Callable[[str], ConstraintError]
    """The error for a user who named an engine, and so asked for exact masks."""
    needs_backtracking: bool = False
    """Whether the grammar is best followed by a lexer that can look around and back up."""


@dataclass(frozen=True, kw_only=True)
class LLGuidanceSource(RelaxedSyntax):
    """A grammar in llguidance's dialect. That engine masks by its text, and needs no `wider`."""

    special_names: tuple[str, ...]
    text: Callable[[Mapping[str, int]], str]
    """The grammar for llguidance, given the id of each special token."""


@dataclass(frozen=True)
class Part:
    """One constraint of a `Composite`."""

    constraint: Constraint
    label: str | None = None
    """What a message calls it. With None, its reasons stand as they are."""
    offset: int | None = 0
    """Where its source begins in that of the whole, or None if it does not stand there."""
    ruled_out: str | None = None
    """A few words that a reason adds if this alternative fails at the same byte as another."""
    max_tokens: int | None = None
    closing: str | None = None
    """The name of the part, a literal text, that takes over after `max_tokens`."""


@dataclass(frozen=True)
class Composite:
    """Parts in an `order`, which is a regex over their names: "0", "1" and so on."""

    order: Node
    parts: Mapping[str, Part]


class Procedural(ABC):
    """Texts that code recognises byte by byte, with no grammar. The phrases are for messages."""

    what: ClassVar[str]  # "llguidance cannot take {what}"
    job: ClassVar[str]  # "auto chose csd: only it {job}"
    job_while_masking: ClassVar[str]  # "only csd {job_while_masking} while it masks"
    equivalent: SyntaxConstraint | None = None
    """A grammar of the same texts, if there is one. It is quicker to mask by."""

    @abstractmethod
    def recogniser(self) -> PrefixRecogniser: ...


LoweredForm = ExactSyntax | SpecialTokenSyntax | RelaxedSyntax | Composite | Procedural


def grammar_form(form: LoweredForm) -> ExactSyntax | SpecialTokenSyntax | None:
    """The grammar that the masks of a form follow, if they follow just one."""
    if isinstance(form, RelaxedSyntax):
        return form.wider
    return None if isinstance(form, Composite | Procedural) else form


@contextmanager
def errors_in(label: str | None) -> Iterator[None]:
    """Put an error's line into words, as it is a line of a nested constraint's own source."""
    try:
        yield
    except ConstraintError as error:
        if label is None:
            raise
        place = f", line {error.line}" if error.line else ""
        where = f"{label}'s constraint" if label.startswith("the ") else label
        message = f"In {where}{place}: {error.message}"
        raise type(error)(message, hint=error.hint) from None
