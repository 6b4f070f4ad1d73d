"""Both distributions of a small language, by a best-first search of the token tree."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playground.analysis import importance
from playground.analysis.distortion.language import Place
from playground.analysis.distortion.result import Distortion
from playground.analysis.importance import Floats, Work
from playground.core.errors import InputError
from playground.core.limits import limits

if TYPE_CHECKING:
    from playground.decoding.session import Session

_BATCH = 32
_NEARLY_FREE = 8  # A pass over this many sequences costs little more than one over a single one.
_USUAL_TEXTS = 50


class _Node(NamedTuple):
    """`masked` is the chance that a masked run comes this way, and 0 once its text is certain."""

    tokens: tuple[int, ...]
    place: Place
    log_raw: float
    masked: float


class _Tree:
    def __init__(self, start: Session, root: Place, texts: list[str], count_end: bool) -> None:
        self._start, self._count_end = start, count_end
        self._ends = list(start.vocabulary.eos_ids)
        self.masked = dict.fromkeys(texts, 0.0)
        self.log_weights = dict.fromkeys(texts, -math.inf)
        self.unfinished = 0.0
        self.frontier: list[_Node] = []
        self._reach(_Node((), root, 0.0, 1.0))

    def expand(self, indices: list[int]) -> None:
        nodes, taken = [self.frontier[i] for i in indices], set(indices)
        rows = importance.log_probs_after(self._start, [node.tokens for node in nodes])
        self.frontier = [node for i, node in enumerate(self.frontier) if i not in taken]
        for (tokens, place, log_raw, masked), row in zip(nodes, rows, strict=True):
            log_end = -math.inf if place.text is None else importance.log_sum(row[self._ends])
            log_probs = row[list(place.moves)].tolist()
            if (log_mass := importance.log_sum([*log_probs, log_end])) == -math.inf:
                self.unfinished += masked
                continue
            if place.text is not None:
                self.masked[place.text] += masked * math.exp(log_end - log_mass)
                if self._count_end:
                    self._credit(place.text, log_raw + log_end)
            for (token_id, heir), log_prob in zip(place.moves.items(), log_probs, strict=True):
                share = masked * math.exp(log_prob - log_mass)
                self._reach(_Node((*tokens, token_id), heir, log_raw + log_prob, share))

    def stakes(self) -> tuple[float, Floats]:
        """The probability unexplored, and how much of either distribution each node may hold."""
        masked = np.array([node.masked for node in self.frontier])
        # Without the end token, a run's probability counts once for each text that it passes.
        passes = [1 if self._count_end else node.place.ahead or 1 for node in self.frontier]
        log_raw = np.array([node.log_raw for node in self.frontier]) + np.log(passes)
        log_found = importance.log_sum(list(self.log_weights.values()))
        conditional = np.zeros_like(masked)
        if len(self.log_weights) > 1 or log_found == -math.inf:
            conditional = importance.shares(np.append(log_raw, log_found))[:-1]
        return float(max(masked.sum(), conditional.sum())), np.maximum(masked, conditional)

    def _reach(self, node: _Node) -> None:
        place = node.place
        if place.is_dead:
            self.unfinished += node.masked
            return
        if place.fate is not None:
            self.masked[place.fate] += node.masked
            node = node._replace(masked=0.0)
        if place.text is not None and not self._count_end:
            self._credit(place.text, node.log_raw)
        if (place.moves or self._count_end) and node.log_raw > -math.inf:
            self.frontier.append(node)

    def _credit(self, text: str, log_weight: float) -> None:
        self.log_weights[text] = float(np.logaddexp(self.log_weights[text], log_weight))


def explore(
    start: Session, root: Place, texts: list[str], count_end: bool, tolerance: float
) -> Work[Distortion]:
    if not texts:
        raise InputError("No text that the constraint accepts can be spelt in this model's tokens.")
    tree, room, spent = _Tree(start, root, texts, count_end), importance.room_of(start), 0
    # These come first, so that even a very unlikely text has its figure, and not just a bound.
    spellings = [start.vocabulary.encode(text) for text in texts[:_USUAL_TEXTS]]
    usual = {tuple(ids[:count]) for ids in spellings for count in range(len(ids) + 1)}
    while True:
        unexplored, stakes = tree.stakes()
        yield _report(spent, unexplored, tolerance)
        ranked = [i for i in np.argsort(-stakes).tolist() if len(tree.frontier[i].tokens) < room]
        first = [i for i in ranked if tree.frontier[i].tokens in usual]
        needed = int((unexplored - stakes[ranked].cumsum() > tolerance / 2).sum()) + 1
        best = ranked[: max(needed, _NEARLY_FREE)] if unexplored > tolerance else []
        batch = list(dict.fromkeys(first + best))[: min(_BATCH, limits.searched_nodes - spent)]
        if not batch:
            break
        tree.expand(batch)
        spent += len(batch)

    log_weights = list(tree.log_weights.values())
    cause = f"the limit searched_nodes ({spent:,})" if ranked else "the end of the context"
    if max(log_weights) == -math.inf:
        raise InputError(f"The search reached {cause} before it found a whole text.")
    conditional = importance.by_text(texts, importance.shares(log_weights))
    notes = () if count_end else importance.prefix_warning(conditional)
    if unexplored > tolerance:
        notes += (f"The search stopped at {cause}, with {unexplored:.2g} unexplored.",)
    if tree.unfinished:
        notes += (f"Masking runs into a dead end with probability {tree.unfinished:.2g}.",)
    return Distortion(
        masked=importance.by_text(texts, tree.masked.values()),
        conditional=conditional,
        count_end=count_end,
        unfinished=tree.unfinished,
        unexplored=unexplored,
        notes=notes,
    )


def _report(spent: int, unexplored: float, tolerance: float) -> tuple[str, float]:
    """What is unexplored falls by orders of magnitude, so progress is its logarithm."""
    floor = min(max(tolerance, 1e-12), 0.5)
    share = max(spent / max(limits.searched_nodes, 1), math.log(max(unexplored, floor), floor))
    return f"{spent:,} prefixes searched, {unexplored:.2g} unexplored", share
