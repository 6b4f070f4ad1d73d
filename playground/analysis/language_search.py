"""Both distributions of a small language, by a best-first search of the tree of token sequences.

A text's probability is a sum over all its tokenizations, and they are too many to score. So first
`enumerate_language` lists the prefixes of the language, with no model. Then a `SearchTree` scores
the token sequences that hold the most probability, until what is unexplored is within a tolerance.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playground.analysis import importance
from playground.analysis.importance import Floats, Job, logsumexp, softmax
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.engines.matcher import Matcher

if TYPE_CHECKING:
    from playground.decoding.session import Session

_MAX_TEXTS = 1_000
_MAX_PREFIXES = 10_000
_MAX_TEXT_BYTES = 1_000
_MAX_BATCH = 32
_MIN_BATCH = 8  # A forward pass over this many sequences costs little more than over one.
_CANONICAL_TEXTS = 50
_NO_TEXT = "No text that the constraint accepts can be spelt in this model's tokens."


@dataclass(eq=False)
class LanguagePrefix:
    """A prefix of the language. All tokenizations of the same bytes lead to the same one."""

    text: str | None = None  # Set if the prefix is itself an accepted text.
    children: dict[int, LanguagePrefix] = field(default_factory=dict)  # By allowed token.
    only_outcome: str | None = None  # Set if every run from here ends in this one text.
    texts_ahead: int = 0  # The most accepted texts that one run can still pass through.

    @property
    def is_dead_end(self) -> bool:
        return self.text is None and not self.texts_ahead


def enumerate_language(start: Matcher) -> tuple[LanguagePrefix, list[str]] | None:
    """The empty prefix and all accepted texts, or None if the language is too large to list."""
    vocabulary = start.vocabulary
    prefixes = {b"": LanguagePrefix()}
    texts: list[str] = []
    stack = [(b"", start)]
    while stack:
        data, matcher = stack.pop()
        prefix = prefixes[data]
        mask = matcher.mask()
        if np.count_nonzero(mask) > _MAX_PREFIXES:  # Give up before the slow `exact_mask`.
            return None
        for token_id in np.flatnonzero(mask if matcher.exact else matcher.exact_mask()).tolist():
            if token_id in vocabulary.eos_ids:
                prefix.text = data.decode()
                continue
            longer = data + vocabulary.tokens[token_id]
            if longer not in prefixes:
                prefixes[longer] = LanguagePrefix()
                advanced = matcher.fork()
                advanced.advance(token_id)
                stack.append((longer, advanced))
            prefix.children[token_id] = prefixes[longer]
        if prefix.text is not None:
            texts.append(prefix.text)
        if len(prefixes) > _MAX_PREFIXES or len(texts) > _MAX_TEXTS or len(data) > _MAX_TEXT_BYTES:
            return None
    for data in sorted(prefixes, key=len, reverse=True):  # Children come before their parents.
        _summarise_children(prefixes[data], backtracks=not start.exact)
    return prefixes[b""], sorted(texts)


def _summarise_children(prefix: LanguagePrefix, backtracks: bool) -> None:
    if backtracks:  # A run that backs out of dead ends draws as if their tokens were masked.
        prefix.children = {i: c for i, c in prefix.children.items() if not c.is_dead_end}
    children = prefix.children.values()
    prefix.texts_ahead = max((c.texts_ahead + (c.text is not None) for c in children), default=0)
    outcomes = {child.only_outcome for child in children} | ({prefix.text} - {None})
    prefix.only_outcome = outcomes.pop() if len(outcomes) == 1 else None


class _SearchNode(NamedTuple):
    tokens: tuple[int, ...]
    prefix: LanguagePrefix
    log_prob: float  # Of `tokens` under the raw model.
    masked: float  # Their probability under masking, or 0 once a text has been credited with it.


class SearchTree:
    """`masked` and `log_probs` hold what has been found for each text. The frontier is the rest."""

    def __init__(
        self, start: Session, root: LanguagePrefix, texts: list[str], count_end: bool
    ) -> None:
        self._start = start
        self.count_end = count_end
        self.masked = dict.fromkeys(texts, 0.0)
        self.log_probs = dict.fromkeys(texts, -math.inf)
        self.unfinished = 0.0
        self._frontier: list[_SearchNode] = []
        self._add(_SearchNode((), root, 0.0, 1.0))

    def search(self, tolerance: float) -> Job[tuple[float, str]]:
        """Returns the probability that is left unexplored, and what can have stopped the search."""
        if not (texts := list(self.masked)):
            raise InputError(_NO_TEXT)
        # Canonical tokenizations go first, so that even a very unlikely text gets a figure.
        encoded = [self._start.vocabulary.encode(text) for text in texts[:_CANONICAL_TEXTS]]
        canonical = {tuple(ids[:length]) for ids in encoded for length in range(len(ids) + 1)}
        room = self._start.context_left
        searched = 0
        while True:
            unexplored, bounds = self._unexplored()
            yield _progress(searched, unexplored, tolerance)
            nodes = self._frontier
            ranked = [i for i in np.argsort(-bounds).tolist() if len(nodes[i].tokens) < room]
            batch = [i for i in ranked if nodes[i].tokens in canonical]
            if unexplored > tolerance:  # Add enough of the best nodes to leave half the tolerance.
                left_after_each = unexplored - bounds[ranked].cumsum()
                needed = int((left_after_each > tolerance / 2).sum()) + 1
                batch = list(dict.fromkeys(batch + ranked[: max(needed, _MIN_BATCH)]))
            batch = batch[: min(_MAX_BATCH, limits.searched_nodes - searched)]
            if not batch:
                limit = f"the limit searched_nodes ({searched:,})"
                return unexplored, limit if ranked else "the end of the context"
            self._expand(batch)
            searched += len(batch)

    def _expand(self, indices: list[int]) -> None:
        """Replace these nodes of the frontier by their children, in one forward pass."""
        nodes = [self._frontier[i] for i in indices]
        expanded = set(indices)
        self._frontier = [node for i, node in enumerate(self._frontier) if i not in expanded]
        rows = importance.log_probs_after(self._start, [node.tokens for node in nodes])
        eos_ids = list(self._start.vocabulary.eos_ids)
        for (tokens, prefix, log_prob, masked), row in zip(nodes, rows, strict=True):
            log_end = -math.inf if prefix.text is None else logsumexp(row[eos_ids])
            log_allowed_mass = logsumexp([*row[list(prefix.children)], log_end])
            if log_allowed_mass == -math.inf:
                self.unfinished += masked
                continue
            if prefix.text is not None:
                self.masked[prefix.text] += masked * math.exp(log_end - log_allowed_mass)
                if self.count_end:
                    self._credit(prefix.text, log_prob + log_end)
            for token_id, child in prefix.children.items():
                log_next = float(row[token_id])
                share = masked * math.exp(log_next - log_allowed_mass)
                self._add(_SearchNode((*tokens, token_id), child, log_prob + log_next, share))

    def _unexplored(self) -> tuple[float, Floats]:
        """The most of either distribution that the frontier may hold: in all, and node by node."""
        masked = np.array([node.masked for node in self._frontier])
        # Without the end token, a run's probability counts once for each text that it passes.
        repeats = [1 if self.count_end else node.prefix.texts_ahead or 1 for node in self._frontier]
        log_bounds = np.array([node.log_prob for node in self._frontier]) + np.log(repeats)
        log_found = logsumexp(list(self.log_probs.values()))
        # The only text of a language has conditional probability 1, as soon as it is found.
        conditional = np.zeros_like(masked)
        if len(self.log_probs) > 1 or log_found == -math.inf:
            conditional = softmax(np.append(log_bounds, log_found))[:-1]
        return float(max(masked.sum(), conditional.sum())), np.maximum(masked, conditional)

    def _add(self, node: _SearchNode) -> None:
        prefix = node.prefix
        if prefix.is_dead_end:
            self.unfinished += node.masked
            return
        if prefix.only_outcome is not None:
            self.masked[prefix.only_outcome] += node.masked
            node = node._replace(masked=0.0)
        if prefix.text is not None and not self.count_end:
            self._credit(prefix.text, node.log_prob)
        if (prefix.children or self.count_end) and node.log_prob > -math.inf:
            self._frontier.append(node)

    def _credit(self, text: str, log_prob: float) -> None:
        self.log_probs[text] = float(np.logaddexp(self.log_probs[text], log_prob))


def _progress(searched: int, unexplored: float, tolerance: float) -> tuple[str, float]:
    """The unexplored mass falls by orders of magnitude, so progress goes by its logarithm."""
    goal = min(max(tolerance, 1e-12), 0.5)
    by_mass = math.log(max(unexplored, goal), goal)
    by_limit = searched / max(limits.searched_nodes, 1)
    return f"{searched:,} prefixes searched, {unexplored:.2g} unexplored", max(by_limit, by_mass)
