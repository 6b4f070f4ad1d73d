"""Where a constraint stands at a step, and how the allowed mass divides among its ways out."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from playground.analysis.automaton.containers import JsonJunction
from playground.analysis.automaton.junction import Edge, Frame, Graph, Junction, Node, Outlook, Way
from playground.analysis.automaton.places import QuoteJunction, call_junction
from playground.analysis.automaton.states import StateJunction
from playground.analysis.automaton.terminals import OfferJunction, RuleJunction
from playground.analysis.odds import odds_at
from playground.constraints.explain.judge import judge_for
from playground.constraints.tools import ToolCalls
from playground.core.errors import InputError
from playground.core.trace import Candidate, bytes_of

if TYPE_CHECKING:
    from playground.decoding.session import Session

__all__ = ["Edge", "Frame", "Graph", "Node", "Outlook", "Way", "automaton"]

TOKENS_NAMED = 3
_END = "the end"
_ELSEWHERE = (_END, "an answer", "a call")


def automaton(session: Session, step: int | None = None) -> Outlook:
    """The constraint's state before a step's token, by default the last step's.

    Each allowed token belongs to one way out, so their probabilities add up to the allowed mass.
    The model runs only if the session no longer keeps that step's logits.
    """
    steps, constraint, vocabulary = session.steps, session.constraint, session.vocabulary
    if constraint is None:
        raise InputError("A run with no constraint has no automaton.")
    index = max(0, len(steps) - 1) if step is None else step
    if not isinstance(index, Integral) or not 0 <= index < len(steps):
        raise InputError(f"There is no step {index!r} in a run of {len(steps)}.")
    prefix, odds = bytes_of(steps[:index]), odds_at(session, index)
    judge = judge_for(constraint).branch(prefix + steps[index].chosen.token_bytes)
    kind, others = judge.constraint.describe().kind, judge.constraint != constraint

    def candidate(token_id: int) -> Candidate:
        _, text, name, is_end = vocabulary.token(token_id)
        log_prob, is_bound = float(odds.log_probs[token_id]), not odds.known[token_id]
        return Candidate(token_id, text, log_prob, True, name, is_end, is_bound)

    with judge.asked():
        junction: Junction
        if kind == "json_schema":
            junction = JsonJunction(prefix)
        elif isinstance(judge.constraint, ToolCalls):
            junction = call_junction(judge.constraint, judge.tracker, prefix)
        elif kind == "quotes":
            junction = QuoteJunction(judge.tracker, prefix)
        else:
            reader = {"lark": RuleJunction, "python": OfferJunction}.get(kind, StateJunction)
            junction = reader(judge.tracker, prefix)
        groups: dict[Hashable, list[int]] = {}
        for token_id in np.flatnonzero(steps[index].mask).tolist():
            text = vocabulary.tokens[token_id]
            key: Hashable = _END
            if text and others and not judge.tracker.position(prefix + text):
                key = "an answer" if kind == "tools" else "a call"
            elif text:
                key = junction.way_of(text)
            groups.setdefault(key, []).append(token_id)
        masses = {key: odds.mass(ids) for key, ids in groups.items()}
        keys = sorted(groups, key=lambda key: -masses[key][0])
        ways = []
        for key in keys:
            ranked, (least, most) = odds.ranked(np.array(groups[key])), masses[key]
            label, rule = (str(key), None) if key in _ELSEWHERE else junction.describe(key)
            likeliest = tuple(map(candidate, ranked[:TOKENS_NAMED].tolist()))
            taken = steps[index].token_id in groups[key]
            ways.append(Way(label, rule, least, taken, likeliest, tuple(groups[key]), most - least))
        graph = junction.graph(keys) if isinstance(junction, StateJunction) else None
        return Outlook(kind, index, steps[index].exact, junction.frames, tuple(ways), graph)
