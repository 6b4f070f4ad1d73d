r"""Compile a constraint into a matcher: lower it, then give each `Syntax` in it to an engine.

An engine that the user names either gives exact masks or refuses. `auto` takes the first engine
that is exact, and where none is, it masks by a wider grammar. Its first note says which it did:

>>> import playground as pg
>>> vocabulary = pg.Vocabulary([b"", b"a", b"b"], eos_ids=[0])
>>> compile(pg.Regex("[ab]a"), vocabulary).notes[0]
'auto chose llguidance: it is the first exact engine for a regex.'
>>> compile(pg.Regex(r"([ab])\1"), vocabulary).notes[0]
'auto chose csd: no engine is exact here.'
"""

import copy
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import assert_never
from weakref import WeakValueDictionary

from cachetools import LRUCache

from playground.automata.syntax import Syntax
from playground.constraints.base import (
    Composite,
    Constraint,
    ExactSyntax,
    LLGuidanceSource,
    LoweredForm,
    Procedural,
    RelaxedSyntax,
    SpecialTokenSyntax,
    errors_in,
)
from playground.constraints.convert import as_constraint
from playground.constraints.kinds import cache_key
from playground.constraints.refusals import EmptyLanguage, irregular_refusal, refusal
from playground.constraints.sequences.joined import Joined
from playground.constraints.sequences.text import Literal, Text
from playground.constraints.tools import ToolCalls
from playground.core.errors import ConstraintError, InputError, UnsupportedConstraint
from playground.core.limits import limits
from playground.core.timeouts.deadline import deadline_paused, has_deadline
from playground.core.trace import ConstraintSource, name_of
from playground.core.vocabulary import Vocabulary
from playground.engines import llguidance
from playground.engines.custom import CustomMatcher, MatcherFactory
from playground.engines.matcher import Matcher
from playground.engines.sequence import SequenceMatcher, vocabulary_for_parts
from playground.engines.shipped import SHIPPED_ENGINES, build_shipped
from playground.engines.special_tokens import marker_vocabularies
from playground.engines.unspellable import unspellable_note
from playground.engines.wrappers import InexactMatcher, WrappingMatcher


@dataclass(frozen=True)
class Engine:
    module: str  # Its `build(syntax, vocabulary)` returns an exact matcher, or raises a refusal.
    has_parser: bool = True


ENGINES = {
    "llguidance": Engine("playground.engines.llguidance"),
    "outlines": Engine("playground.engines.outlines", has_parser=False),
    "csd": Engine("playground.engines.csd"),
}
"""To add an engine, write its module and list it here. The law tests then run on it."""
if find_spec("xgrammar"):
    ENGINES["xgrammar"] = Engine("playground.engines.xgrammar")

EngineChoice = str | MatcherFactory
"""The name of an engine, or "auto", or a user's own."""

# Roughly what a compiled constraint holds, beside the tables that its engine counts.
_BASE_BYTES = 1_000_000
_BYTES_PER_CHARACTER = 200


@dataclass
class _SharedCompile:
    """One compile that several threads want at the same time. They hold `lock` in turn."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    matcher: Matcher | None = None
    refusal: ConstraintError | None = None


_cache_lock = threading.Lock()
_in_flight = WeakValueDictionary[Hashable, _SharedCompile]()


def engine_names() -> list[str]:
    """All that `compile` takes: our own engines, and then other libraries as they are shipped."""
    return ["auto", *ENGINES, *SHIPPED_ENGINES]


def compile(constraint: object, vocabulary: Vocabulary, engine: EngineChoice = "auto") -> Matcher:
    """A matcher at the start of the text. Raises `ConstraintError` rather than mask wrongly."""
    if engine == "xgrammar" and engine not in ENGINES:
        hint = 'In the checkout, run `make peers` or pip install ".[xgrammar]".'
        raise ConstraintError("The engine xgrammar is not installed.", hint=hint)
    if isinstance(engine, Matcher):
        hint = "Pass its class, or a function of the constraint and the vocabulary."
        raise ConstraintError("The engine must make a Matcher, not be one.", hint=hint)
    if not callable(engine) and engine not in engine_names():
        hint = f"Choose {', '.join(engine_names())}."
        raise ConstraintError(f"There is no engine called {engine!r}.", hint=hint)
    if not isinstance(vocabulary, Vocabulary):
        raise InputError(
            f"A {type(vocabulary).__name__} is not a vocabulary.",
            hint="Pass model.vocabulary, or load_vocabulary(name).",
        )
    checked = as_constraint(constraint)
    if callable(engine):
        return _compile_custom(checked, vocabulary, engine)
    if engine in SHIPPED_ENGINES:
        return _compile_shipped(checked, vocabulary, engine)
    if (source := cache_key(checked)) is None:
        return compile_anew(checked, vocabulary, engine)
    return _compile_once(checked, source, vocabulary, engine)


def _compile_once(
    constraint: Constraint, source: ConstraintSource, vocabulary: Vocabulary, engine: str
) -> Matcher:
    """A copy from the cache, or from a thread that is compiling the same, or else a new one.

    If that thread is interrupted or crowded out, it leaves no result, and the next one compiles.
    """
    cache = _matcher_cache(vocabulary, limits.compiled_bytes)
    key = vocabulary, source, engine
    with _cache_lock:
        stored = cache.get((source, engine))
        shared = _in_flight.setdefault(key, _SharedCompile())
    if stored is not None:
        return _warm_copy(stored)
    with shared.lock:
        if shared.refusal:
            raise copy.copy(shared.refusal)
        if shared.matcher is None:
            try:
                matcher = compile_anew(constraint, vocabulary, engine)
            except ConstraintError as error:
                if not has_deadline():  # Else a larger job may have used up the time.
                    _in_flight.pop(key, None)
                    shared.refusal = copy.copy(error)
                raise
            matcher.memory_bytes += _BASE_BYTES + _BYTES_PER_CHARACTER * len(source.source)
            shared.matcher = matcher.cold_copy()
            with _cache_lock:
                if matcher.memory_bytes <= cache.maxsize:
                    cache[source, engine] = shared.matcher
                _in_flight.pop(key, None)
            return matcher
    return _warm_copy(shared.matcher)


def _warm_copy(stored: Matcher) -> Matcher:
    matcher = stored.cold_copy()
    matcher.warm_up()
    matcher.cached = True
    return matcher


@lru_cache(maxsize=2)  # A matcher keeps its vocabulary alive, so only the last two have a cache.
def _matcher_cache(vocabulary: Vocabulary, max_bytes: int) -> LRUCache[Hashable, Matcher]:
    return LRUCache(max_bytes, getsizeof=lambda matcher: matcher.memory_bytes)


def compile_anew(constraint: Constraint, vocabulary: Vocabulary, engine: str = "auto") -> Matcher:
    """Like `compile`, without the cache."""
    earlier_lowering_seconds = constraint.lowering_seconds
    with constraint.deadline("Compiling") as deadline:
        if engine == "auto":
            form = constraint.lowered_form()
        elif ENGINES[engine].has_parser:
            form = constraint.lowered_exactly()
        else:
            form = constraint.lowered_for_dfa(engine)
        try:
            matcher = _compile_form(form, constraint, vocabulary, engine)
        except EmptyLanguage:
            raise constraint.unsatisfiable() from None
    matcher.compile_seconds = earlier_lowering_seconds + deadline.seconds - matcher.transit_seconds
    matcher.notes += constraint.warnings
    return matcher


def _compile_custom(
    constraint: Constraint, vocabulary: Vocabulary, factory: MatcherFactory
) -> Matcher:
    """The factory gets the constraint itself or, of a sequence, each part but the plain texts."""
    began = perf_counter()
    matcher: Matcher
    if isinstance(constraint, ToolCalls):
        raise refusal(name_of(factory), "tools", "only a built-in engine knows their call syntax")
    if isinstance(constraint, Joined):
        matcher = _compile_parts(constraint.lowered_form(), vocabulary, factory)
        matcher.engine = name_of(factory)
    else:
        matcher = CustomMatcher(factory, constraint, vocabulary)
    matcher.compile_seconds = perf_counter() - began
    return matcher


def _compile_shipped(constraint: Constraint, vocabulary: Vocabulary, engine: str) -> Matcher:
    """Like a server, it gives the library each part of a sequence, such as the answer alone."""
    if not isinstance(constraint, Joined):
        return build_shipped(engine, constraint, vocabulary)
    began = perf_counter()
    matcher = _compile_parts(constraint.lowered_form(), vocabulary, engine)
    matcher.engine, matcher.compile_seconds = engine, perf_counter() - began
    return matcher


def _compile_parts(form: Composite, vocabulary: Vocabulary, engine: EngineChoice) -> Matcher:
    for_parts = vocabulary_for_parts(form, vocabulary)
    starts = {}
    for name, part in form.parts.items():
        # Plain texts may spell special tokens, which a foreign engine need not know about.
        is_foreign = callable(engine) or engine in SHIPPED_ENGINES
        is_ours = is_foreign and isinstance(part.constraint, Literal | Text)
        with errors_in(part.label):
            starts[name] = compile(part.constraint, for_parts, "auto" if is_ours else engine)
    return SequenceMatcher(form, starts, vocabulary)


def _compile_form(
    form: LoweredForm, constraint: Constraint, vocabulary: Vocabulary, engine: str
) -> Matcher:
    match form:
        case ExactSyntax():
            if engine == "auto":
                matcher = _build_with_first_exact(form.syntax, vocabulary, constraint.noun)
            else:
                matcher = _build(form.syntax, vocabulary, engine)
            matcher.notes += unspellable_note(form, vocabulary)
            if form.narrowing:
                matcher.narrows = True
                matcher.notes += (form.narrowing,)
            return matcher

        case LLGuidanceSource() if engine in ("auto", "llguidance"):
            matcher = llguidance.build_from_source(form, vocabulary)
            why = "the grammar is in its dialect, and these are its own masks."
            return _chosen(matcher, why) if engine == "auto" else matcher

        case RelaxedSyntax():
            if engine != "auto":
                raise form.refusal(engine)
            if form.wider.syntax.is_empty:
                raise constraint.unsatisfiable()
            wider_engine = "csd" if form.needs_backtracking else "auto"
            wider = _compile_form(form.wider, constraint, vocabulary, wider_engine)
            return _chosen(InexactMatcher(wider, form, constraint), "no engine is exact here.")

        case SpecialTokenSyntax():
            views = marker_vocabularies(vocabulary, form.markers)
            syntax = form.respell(views.stand_ins) if views else form.syntax
            for_engine = views.for_engine if views else vocabulary
            if form.is_free_text and engine == "auto":
                why = "it keeps the few masks of free text."
                matcher = _chosen(_build(syntax, for_engine, "csd"), why)
            else:
                matcher = _compile_form(ExactSyntax(syntax), constraint, for_engine, engine)
            return WrappingMatcher(matcher, views.for_run) if views else matcher

        case Composite():
            matcher = _compile_parts(form, vocabulary, engine)
            # Parts that meet at a seam are given a token for each byte, so they miss none.
            if vocabulary_for_parts(form, vocabulary) is not vocabulary:
                matcher.notes += unspellable_note(form, vocabulary)
            return matcher

        case Procedural():
            if engine not in ("auto", "csd"):
                why = f"only csd {form.job_while_masking} while it masks"
                raise refusal(engine, form.what, why)
            with deadline_paused():
                from playground.engines import csd
            if form.equivalent:
                matcher = compile_anew(form.equivalent, vocabulary, "csd")
            else:
                matcher = csd.build_procedural(form, vocabulary)
            return _chosen(matcher, f"only it {form.job}.") if engine == "auto" else matcher

    assert_never(form)


def _build(syntax: Syntax, vocabulary: Vocabulary, engine: str) -> Matcher:
    if any(terminal.irregular_construct for terminal in syntax.terminals.values()):
        raise irregular_refusal(syntax, engine)
    with deadline_paused():  # Importing an engine is not the constraint's doing.
        module = import_module(ENGINES[engine].module)
    matcher: Matcher = module.build(syntax, vocabulary)
    return matcher


def _build_with_first_exact(syntax: Syntax, vocabulary: Vocabulary, noun: str) -> Matcher:
    # llguidance is the quicker. But its lexer takes the longest match, where Lark takes the first.
    first, second = ("csd", "llguidance") if syntax.first_match else ("llguidance", "csd")
    try:
        matcher = _build(syntax, vocabulary, first)
        return _chosen(matcher, f"it is the first exact engine for a {noun}.")
    except UnsupportedConstraint as error:
        try:
            return _chosen(_build(syntax, vocabulary, second), error.message)
        except UnsupportedConstraint as other:
            message = " ".join(dict.fromkeys([error.message, other.message]))
            raise UnsupportedConstraint(message, line=error.line or other.line) from None


def _chosen(matcher: Matcher, why: str) -> Matcher:
    matcher.notes = (f"auto chose {matcher.engine}: {why}", *matcher.notes)
    return matcher
