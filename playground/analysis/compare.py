"""Differential testing: replay a run through each engine, and compare its masks with `csd`'s."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from playground.constraints.base import Constraint, SyntaxConstraint
from playground.constraints.choice import Choice
from playground.constraints.explain.check import explain
from playground.constraints.grammar import Grammar
from playground.constraints.kinds import from_source
from playground.constraints.lark_completion import LarkCompletionEngine, grammar_of, overrides
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import Busy, ConstraintError, InputError, PlaygroundError
from playground.core.vocabulary import Token, Vocabulary, pack_mask, unpack_mask
from playground.engines import ENGINES, compile, compile_anew
from playground.engines.custom import MatcherFactory
from playground.engines.shipped import SHIPPED_ENGINES, build_shipped, format_enforcer

if TYPE_CHECKING:
    from playground.decoding.session import Session

PLAIN_GRAMMAR = "grammar alone"
DisagreementKind = Literal["wrong", "permitted", "semantics", "unjudged"]


@dataclass(frozen=True)
class Disagreement:
    """A token on which an engine's mask differs from the reference.

    `standing` is "wrong" for a bug, "permitted" for a narrowing that the definitions allow,
    "semantics" for what a completion engine prunes from its grammar, and "unjudged" where no
    engine is exact.
    """

    engine: str
    step: int
    token: Token
    engine_allows: bool
    standing: DisagreementKind
    reason: str


@dataclass(frozen=True)
class EngineRun:
    """One engine over the run's tokens. If it has a `refusal`, it has no figures.

    `differing[i]` holds the ids on which its mask at step `i` differs from the reference. `stopped`
    says why it could not follow the run to its end. `narrows` and `exact` are the matcher's.
    """

    name: str
    refusal: str | None = None
    notes: tuple[str, ...] = ()
    compile_seconds: float = 0.0
    mask_seconds: tuple[float, ...] = ()
    advance_seconds: tuple[float, ...] = ()
    allowed_counts: tuple[int, ...] = ()
    differing: tuple[NDArray[np.int32], ...] = field(default=(), repr=False, compare=False)
    stopped: str | None = None
    narrows: bool = field(default=False, repr=False)
    exact: bool = field(default=True, repr=False)

    @property
    def disagreement_count(self) -> int:
        return sum(map(len, self.differing))


@dataclass(frozen=True)
class _ReferenceRun:
    constraint: Constraint
    vocabulary: Vocabulary  # The session's, in which a special token may spell text.
    token_ids: tuple[int, ...]
    packed_masks: list[bytes]
    exact: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(NotebookDisplay):
    engines: dict[str, EngineRun]
    _reference: _ReferenceRun

    @check_types()
    def disagreements(
        self, engine: str | None = None, step: int | None = None
    ) -> Iterator[Disagreement]:
        """Each token on which a mask differs from the reference. A step can have thousands."""
        if engine is not None and engine not in self.engines:
            hint = f"Choose {', '.join(self.engines)}."
            raise InputError(f"The engine {engine!r} was not compared.", hint=hint)
        for run in self.engines.values() if engine is None else [self.engines[engine]]:
            for index, token_ids in enumerate(run.differing):
                if step in (None, index):
                    yield from (self.disagreement(run.name, index, i) for i in token_ids.tolist())

    def disagreement(self, engine: str, step: int, token_id: int) -> Disagreement:
        reference = self._reference
        vocabulary = reference.vocabulary
        engine_allows = not unpack_mask(reference.packed_masks[step], vocabulary.size)[token_id]
        standing = self._standing(engine, engine_allows)
        prefix = b"".join(vocabulary.tokens[i] for i in reference.token_ids[:step])
        token = vocabulary.token(token_id)
        # The reason is for the reference's verdict, but that of a narrowing is for the engine's.
        allowed = not engine_allows and standing != "permitted"
        reason = explain(reference.constraint, prefix, token, allowed).reason
        return Disagreement(engine, step, token, engine_allows, standing, reason)

    def counts(self, engine: str) -> dict[DisagreementKind, int]:
        """How many of the engine's disagreements have each standing."""
        run = self.engines[engine]
        steps = zip(self._reference.packed_masks, run.differing, strict=False)
        size = self._reference.vocabulary.size
        missing = sum(int(unpack_mask(mask, size)[token_ids].sum()) for mask, token_ids in steps)
        counts = Counter({self._standing(engine, engine_allows=False): missing})
        counts[self._standing(engine, engine_allows=True)] += run.disagreement_count - missing
        return {standing: count for standing, count in counts.items() if count}

    def __repr__(self) -> str:
        lines = [f"{'engine':<22}{'compile':>12}{'median mask':>14}  masks"]
        for name, run in self.engines.items():
            if run.refusal:
                lines.append(f"{name:<22}{run.refusal}")
                continue
            verdict = ", ".join(f"{n:,} {s}" for s, n in self.counts(name).items())
            verdict = verdict or ("as defined" if run.exact else "wider than defined")
            verdict += f". {run.stopped}" if run.stopped else ""
            mask = f"{median(run.mask_seconds) * 1e3:.3f} ms" if run.mask_seconds else ""
            lines.append(f"{name:<22}{run.compile_seconds * 1e3:>9.1f} ms{mask:>14}  {verdict}")
        return "\n".join(lines)

    def _standing(self, engine: str, engine_allows: bool) -> DisagreementKind:
        if engine == PLAIN_GRAMMAR:
            return "semantics"
        if engine_allows:  # Even an inexact reference masks only what the constraint refuses.
            return "wrong"
        if not self._reference.exact:
            return "unjudged"
        return "permitted" if self.engines[engine].narrows else "wrong"


@check_types()
def compare(session: Session, engines: Iterable[str] | None = None) -> Comparison:
    """Replay the session's tokens through every installed engine, or those named. No model runs.

    If each of our engines refuses the constraint, "auto" is compared too. It may mask by a wider
    grammar, or give the parts of a sequence to different engines.
    """
    constraint = session.whole_constraint
    vocabulary = session.model.vocabulary
    if constraint is None:
        raise InputError("A run with no constraint has no engines to compare.")
    factories = _factories(constraint)
    names = list(() if engines is None else engines) or list(factories)
    factories |= {name: partial(build_shipped, name) for name in SHIPPED_ENGINES}
    if unknown := sorted(set(names) - set(factories)):
        hint = f"Choose {', '.join(factories)}."
        raise InputError(f"There is no engine {unknown[0]!r}.", hint=hint)
    try:
        matcher = compile(constraint, vocabulary, "csd")
    except ConstraintError:
        matcher = compile(constraint, vocabulary)
    token_ids = session.token_ids
    masks = []
    for token_id in token_ids:
        masks.append(pack_mask(matcher.mask()))
        if not matcher.try_advance(token_id):  # The run's own engine let a wrong token through.
            token_ids = token_ids[: len(masks)]
            break
    reference = _ReferenceRun(constraint, session.vocabulary, token_ids, masks, matcher.exact)
    runs = {name: _run_engine(name, factories[name], vocabulary, reference) for name in names}
    if all(name in runs and runs[name].refusal for name in ENGINES):
        runs = {"auto": _run_engine("auto", compile_anew, vocabulary, reference)} | runs
    return Comparison(runs, reference)


def _factories(constraint: Constraint) -> dict[str, MatcherFactory]:
    ours: dict[str, MatcherFactory] = {name: partial(compile_anew, engine=name) for name in ENGINES}
    if isinstance(constraint, LarkCompletionEngine) and overrides(constraint, "narrow", "complete"):
        ours[PLAIN_GRAMMAR] = lambda _, vocabulary: compile_anew(grammar_of(constraint), vocabulary)
    return ours | _peers(constraint)


def _peers(constraint: Constraint) -> dict[str, MatcherFactory]:
    """The optional libraries that are installed. They have none of the kinds that only we have."""
    peers: dict[str, MatcherFactory] = {}
    if isinstance(constraint, Regex | Choice | Grammar | JsonSchema):
        if "xgrammar" in ENGINES:
            peers["xgrammar as shipped"] = partial(build_shipped, "xgrammar as shipped")
        if find_spec("lmformatenforcer"):
            peers[format_enforcer.NAME] = format_enforcer.build
    return peers


def _run_engine(
    name: str, factory: MatcherFactory, vocabulary: Vocabulary, reference: _ReferenceRun
) -> EngineRun:
    # An engine builds its tables of the vocabulary once for all constraints. Do that off the clock.
    with suppress(ConstraintError):
        factory(Choice(["a"]), vocabulary)
    constraint = reference.constraint
    began = perf_counter()
    try:
        # Parse it again, as the other libraries have to.
        if isinstance(constraint, SyntaxConstraint):
            constraint = from_source(constraint.describe())
        matcher = factory(constraint, vocabulary)
    except ConstraintError as error:
        return EngineRun(name, refusal=error.message)
    compile_seconds = perf_counter() - began - matcher.transit_seconds

    mask_seconds, advance_seconds, allowed_counts, differing = [], [], [], []
    stopped = None
    for index, token_id in enumerate(reference.token_ids):
        try:
            began = perf_counter()
            mask = matcher.mask()
            masked = perf_counter()
            taken = bool(mask[token_id]) and matcher.try_advance(token_id)
            advance_seconds.append(perf_counter() - masked)
        except Busy:
            raise
        except Exception as error:  # Another library may raise anything.
            detail = error.message if isinstance(error, PlaygroundError) else repr(error)
            stopped = f"It failed after {index} tokens: {detail}"
            break
        mask_seconds.append(masked - began)
        allowed_counts.append(int(mask.sum()))
        expected = unpack_mask(reference.packed_masks[index], len(mask))
        differing.append(np.flatnonzero(mask != expected).astype(np.int32))
        if not taken:
            stopped = f"It refuses the run's token after {index} tokens."
            break
    return EngineRun(
        name,
        notes=matcher.notes,
        compile_seconds=compile_seconds,
        mask_seconds=tuple(mask_seconds),
        advance_seconds=tuple(advance_seconds),
        allowed_counts=tuple(allowed_counts),
        differing=tuple(differing),
        stopped=stopped,
        narrows=matcher.narrows,
        exact=matcher.exact,
    )
