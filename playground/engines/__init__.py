"""From a constraint and a vocabulary to a `Matcher`."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

from playground.constraints.base import Constraint, Declared, Lowered
from playground.constraints.choice import Choice
from playground.constraints.convert import as_constraint
from playground.constraints.grammar import Grammar
from playground.constraints.quotes import Quotes
from playground.constraints.regex import Regex
from playground.constraints.relaxation import relaxation_of
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import ConstraintError, InputError, UnsupportedConstraint
from playground.core.timeouts.deadline import paused
from playground.core.vocabulary import Vocabulary
from playground.engines import calls
from playground.engines.cache import compiled_for
from playground.engines.inexact import InexactMatcher
from playground.engines.matcher import Matcher

ENGINES = {
    "llguidance": "playground.engines.llguidance",
    "outlines": "playground.engines.outlines",
    "csd": "playground.engines.csd",
    **({"xgrammar": "playground.engines.xgrammar"} if find_spec("xgrammar") else {}),
}
"""Each module has `build(constraint, vocabulary)`, which is exact or raises."""
_WRITTEN_OUT = (Regex, Choice, JsonSchema, Grammar)  # A source says all, and can be a key.
_LEAST_BYTES, _BYTES_A_CHARACTER = 1_000_000, 200  # What a compiled constraint holds, roughly.


def compile(constraint: object, vocabulary: Vocabulary, engine: str = "auto") -> Matcher:
    """A matcher at the start of the text. Raises `ConstraintError` rather than mask wrongly."""
    if engine == "xgrammar" and engine not in ENGINES:
        hint = 'In the checkout, run `make peers` or pip install ".[xgrammar]".'
        raise ConstraintError("The engine xgrammar is not installed.", hint=hint)
    if engine != "auto" and engine not in ENGINES:
        names = ", ".join(["auto", *ENGINES])
        raise ConstraintError(f"There is no engine called {engine!r}.", hint=f"Choose {names}.")
    if not isinstance(vocabulary, Vocabulary):
        raise InputError(
            f"A {type(vocabulary).__name__} is not a vocabulary.",
            hint="Pass model.vocabulary, or load_vocabulary(name).",
        )
    checked = as_constraint(constraint)
    only_calls = isinstance(checked, ToolCalls) and not checked.branches
    if type(checked) not in _WRITTEN_OUT and not only_calls:
        return compile_anew(checked, vocabulary, engine)
    cache, key = compiled_for(vocabulary), (checked.describe(), engine)
    if (matcher := cache.get(key)) is None:
        matcher = compile_anew(checked, vocabulary, engine)
        matcher.memory_bytes += _LEAST_BYTES + _BYTES_A_CHARACTER * len(key[0].source)
        cache.keep(key, matcher)
    return matcher


def compile_anew(constraint: Constraint, vocabulary: Vocabulary, engine: str = "auto") -> Matcher:
    """As `compile`, with no cache."""
    lowered_before = constraint.lowering_seconds
    with constraint.deadline("Compiling") as deadline:
        if isinstance(constraint, ToolCalls):
            matcher = calls.build(constraint, vocabulary, engine, compile)
        elif engine == "auto":
            matcher = _auto(constraint, vocabulary)
        else:
            matcher = _build(engine, constraint, vocabulary)
    matcher.compile_seconds = lowered_before + deadline.seconds - matcher.transit_seconds
    matcher.notes += constraint.warnings
    return matcher


def _build(engine: str, constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    with paused():
        module = import_module(ENGINES[engine])
    matcher: Matcher = module.build(constraint, vocabulary)
    return matcher


def _auto(constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    """The first engine that is exact, else an inexact matcher. Its first note says why."""
    if not isinstance(constraint, Declared):
        job = "searches documents" if isinstance(constraint, Quotes) else "runs completion engines"
        return _noted(_build("csd", constraint, vocabulary), f"only it {job}.")
    if relaxation := relaxation_of(constraint):
        if relaxation.syntax.is_empty:
            raise constraint.unsatisfiable()
        # A regex's relaxation keeps its lookaround, and a grammar's needs a lexer that backs up.
        engine = "auto" if isinstance(constraint, JsonSchema) else "csd"
        wider = compile(Lowered(relaxation.syntax), vocabulary, engine)
        return _noted(InexactMatcher(constraint, relaxation, wider), "no engine is exact here.")
    syntax = constraint.syntax
    first, second = ("csd", "llguidance") if syntax.first_match else ("llguidance", "csd")
    try:
        matcher = _build(first, constraint, vocabulary)
        return _noted(matcher, f"it is the first exact engine for a {constraint.noun}.")
    except UnsupportedConstraint as refusal:
        try:
            return _noted(_build(second, constraint, vocabulary), refusal.message)
        except UnsupportedConstraint as other:
            message = " ".join(dict.fromkeys([refusal.message, other.message]))
            raise UnsupportedConstraint(message, line=refusal.line or other.line) from None


def _noted(matcher: Matcher, why: str) -> Matcher:
    matcher.notes = (f"auto chose {matcher.engine}: {why}", *matcher.notes)
    return matcher
