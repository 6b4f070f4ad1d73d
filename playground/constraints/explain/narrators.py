"""The wording of reasons, with one row for each kind of constraint."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from playground.constraints.base import Constraint
from playground.constraints.explain.choice import ChoiceNarrator
from playground.constraints.explain.completion import CompletionNarrator
from playground.constraints.explain.grammar import GrammarNarrator
from playground.constraints.explain.quotes import QuoteNarrator
from playground.constraints.explain.reason import Narrator
from playground.constraints.explain.regex import RegexNarrator
from playground.constraints.explain.tracker import Tracker
from playground.constraints.kinds import kind_of


@dataclass(frozen=True)
class Wording:
    narrator: Callable[[Any, Tracker], Narrator]
    """Makes the narrator from a constraint of this kind, and the tracker of its judge."""
    narrowing: str = "the constraint allows it, so the engine's mask is at fault"
    """Why an engine would mask a token that the constraint allows."""
    misspelling: Callable[[str, int], str | None] | None = None
    """Set if the validator takes more spellings than the masks. It may name that at a position."""


def _schema_narrator(schema: Any, _: Tracker) -> Narrator:
    from playground.constraints.explain.schema import SchemaNarrator  # It imports jsonschema.

    return SchemaNarrator(schema)


def _call_narrator(calls: Any, _: Tracker) -> Narrator:
    from playground.constraints.explain.calls import CallNarrator  # It imports jsonschema.

    return CallNarrator(calls)


def _json_misspelling(text: str, position: int) -> str | None:
    if re.match(r"[0-9.]+[eE]", text[position:]) and not text[:position].endswith('"'):
        return "a number is written without an exponent here"
    return None


WORDINGS = {
    "regex": Wording(lambda regex, _: RegexNarrator(regex)),
    "json_schema": Wording(
        _schema_narrator,
        "the schema allows it, but this engine leaves out undeclared properties",
        _json_misspelling,
    ),
    "lark": Wording(
        GrammarNarrator,
        "the grammar allows it, but this engine's lexer always takes the longer terminal",
    ),
    "choice": Wording(lambda choice, _: ChoiceNarrator(choice)),
    "python": Wording(CompletionNarrator),
    "tools": Wording(
        _call_narrator,
        "the call syntax has a special token for this mark, which only a call may hold",
    ),
    "quotes": Wording(QuoteNarrator),
}


def wording_of(constraint: Constraint) -> Wording:
    return WORDINGS[kind_of(constraint).name]
