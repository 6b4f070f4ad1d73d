"""Replay one run through every engine, and hold each mask against the definition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from playground import engines as core
from playground.analysis.peers import installed_peers
from playground.constraints.base import Constraint, Declared
from playground.constraints.choice import Choice
from playground.constraints.convert import from_source
from playground.constraints.explain.explain import explain
from playground.constraints.lark_engine import LarkCompletionEngine, grammar_of, overrides
from playground.constraints.tools import ToolCalls
from playground.core.display import Displayed
from playground.core.errors import ConstraintError, InputError, PlaygroundError
from playground.core.vocabulary import Mask, Token, Vocabulary, pack, unpack
from playground.engines.matcher import Matcher

if TYPE_CHECKING:
    from playground.decoding.session import Session

PLAIN_GRAMMAR = "grammar alone"
Build = Callable[[Constraint, Vocabulary], Matcher]
Standing = Literal["wrong", "permitted", "semantics", "unjudged"]


@dataclass(frozen=True)
class Disagreement:
    """A token on which an engine's mask is not the reference's.

    `standing` is "wrong" for a fault, "permitted" for a narrowing that the definitions allow,
    "semantics" for what a completion engine prunes from its grammar, and "unjudged" where no
    engine is exact.
    """

    engine: str
    step: int
    token: Token
    engine_allows: bool
    standing: Standing
    reason: str


@dataclass(frozen=True)
class EngineRun:
    """One engine over the run's tokens. If it has a `refusal`, it has no figures.

    `differing[i]` holds the ids on which its mask at step `i` is not the reference's. `stopped`
    says why it could not follow the run to its end.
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

    @property
    def disagreement_count(self) -> int:
        return sum(map(len, self.differing))


class Comparison(Displayed):
    """`engines` maps each name to its `EngineRun`. The reference is `csd`'s mask."""

    def __init__(self, session: Session, names: Iterable[str] | None) -> None:
        if session.constraint is None:
            raise InputError("A run with no constraint has no engines to compare.")
        self._constraint, self._vocabulary = session.constraint, session.model.vocabulary
        self._spelling = session.vocabulary
        self._tokens = [step.token_id for step in session.steps]
        builders = _builders(self._constraint)
        if unknown := sorted(set(names or ()) - set(builders)):
            raise InputError(
                f"There is no engine {unknown[0]!r}.", hint=f"Choose {', '.join(builders)}."
            )
        self._reference, self._judged = self._reference_masks()
        self._narrows: set[str] = set()
        self.engines = {name: self._replay(name, builders[name]) for name in names or builders}

    def disagreements(
        self, engine: str | None = None, step: int | None = None
    ) -> Iterator[Disagreement]:
        """Each token on which a mask is not the reference's. There can be thousands a step."""
        for run in self.engines.values() if engine is None else [self.engines[engine]]:
            for index, token_ids in enumerate(run.differing):
                for token_id in token_ids.tolist() if step in (None, index) else ():
                    yield self.disagreement(run.name, index, token_id)

    def disagreement(self, engine: str, step: int, token_id: int) -> Disagreement:
        vocabulary = self._spelling
        allows = not unpack(self._reference[step], vocabulary.size)[token_id]
        prefix = b"".join(vocabulary.tokens[i] for i in self._tokens[:step])
        token, standing = vocabulary.token(token_id), self._standing(engine, allows)
        # A narrowing is explained as the engine's verdict, and all else as the reference's.
        reason = explain(
            self._constraint, prefix, token, not allows and standing != "permitted"
        ).reason
        return Disagreement(engine, step, token, allows, standing, reason)

    def counts(self, engine: str) -> dict[Standing, int]:
        """How many of the engine's disagreements have each standing."""
        found: dict[Standing, int] = {}
        for bits, token_ids in zip(self._reference, self.engines[engine].differing, strict=False):
            lacking = int(unpack(bits, self._vocabulary.size)[token_ids].sum())
            for allows, count in ((False, lacking), (True, len(token_ids) - lacking)):
                standing = self._standing(engine, allows)
                found[standing] = found.get(standing, 0) + count
        return {standing: count for standing, count in found.items() if count}

    def __str__(self) -> str:
        lines = [f"{'engine':<22}{'compile':>12}{'median mask':>14}  masks"]
        for name, run in self.engines.items():
            if run.refusal:
                lines.append(f"{name:<22}{run.refusal}")
                continue
            verdict = ", ".join(f"{n:,} {s}" for s, n in self.counts(name).items()) or "as defined"
            mask = f"{median(run.mask_seconds) * 1e3:.3f} ms" if run.mask_seconds else ""
            figures = f"{run.compile_seconds * 1e3:>9.1f} ms{mask:>14}"
            lines.append(
                f"{name:<22}{figures}  {verdict}" + (f". {run.stopped}" if run.stopped else "")
            )
        return "\n".join(lines)

    __repr__ = __str__

    def _standing(self, engine: str, allows: bool) -> Standing:
        if engine == PLAIN_GRAMMAR:
            return "semantics"
        if not self._judged and not allows:
            return "unjudged"
        return "permitted" if engine in self._narrows and not allows else "wrong"

    def _reference_masks(self) -> tuple[list[bytes], bool]:
        try:
            matcher = core.compile(self._constraint, self._vocabulary, "csd")
        except ConstraintError:
            matcher = core.compile(self._constraint, self._vocabulary)
        masks = []
        for token_id in self._tokens:
            masks.append(pack(matcher.mask()))
            matcher.advance(token_id)
        return masks, matcher.exact

    def _replay(self, name: str, build: Build) -> EngineRun:
        # Tables of the vocabulary are made once for all constraints, so they are not compile time.
        with suppress(ConstraintError):
            build(Choice(["a"]), self._vocabulary)
        began = perf_counter()
        try:
            # Read anew, so that each engine pays for reading and lowering it, as a peer does.
            declared = isinstance(self._constraint, Declared)
            constraint = from_source(self._constraint.describe()) if declared else self._constraint
            matcher = build(constraint, self._vocabulary)
        except ConstraintError as error:
            return EngineRun(name, refusal=error.message)
        compile_seconds = perf_counter() - began - matcher._transit
        if matcher.narrows:
            self._narrows.add(name)
        rows, stopped = [], None
        for index, token_id in enumerate(self._tokens):
            try:
                mask, taken, seconds = _timed_step(matcher, token_id)
            except Exception as error:  # A peer may raise anything.
                detail = error.message if isinstance(error, PlaygroundError) else repr(error)
                stopped = f"It failed after {index} tokens: {detail}"
                break
            differing = np.flatnonzero(mask != unpack(self._reference[index], len(mask)))
            rows.append((*seconds, int(mask.sum()), differing.astype(np.int32)))
            if not taken:
                stopped = f"It refuses the run's token after {index} tokens."
                break
        masks, advances, counts, differences = zip(*rows, strict=True) if rows else [()] * 4
        return EngineRun(
            name,
            None,
            matcher.notes,
            compile_seconds,
            masks,
            advances,
            counts,
            differences,
            stopped,
        )


def compare(session: Session, engines: Iterable[str] | None = None) -> Comparison:
    """Replay the session's tokens through every installed engine, or those named. No model runs."""
    return Comparison(session, None if engines is None else list(engines))


def _builders(constraint: Constraint) -> dict[str, Build]:
    builders: dict[str, Build] = {
        name: partial(core.compile_anew, engine=name) for name in core.ENGINES
    }
    if isinstance(constraint, LarkCompletionEngine) and overrides(constraint, "narrow", "complete"):
        builders[PLAIN_GRAMMAR] = lambda _, vocabulary: core.compile_anew(
            grammar_of(constraint), vocabulary
        )
    has_peers = isinstance(constraint, Declared) and not isinstance(constraint, ToolCalls)
    return builders | (installed_peers() if has_peers else {})


def _timed_step(matcher: Matcher, token_id: int) -> tuple[Mask, bool, tuple[float, float]]:
    began = perf_counter()
    mask = matcher.mask()
    masked = perf_counter()
    taken = bool(mask[token_id]) and matcher.try_advance(token_id)
    return mask, taken, (masked - began, perf_counter() - masked)
